"""Which tasks a fit's labels were of, and whether a question is of one of them."""

from collections import Counter
from collections.abc import Sequence

from council.protocols.labels import label_key
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

# If this share of the labels had candidates of their own, any such candidates are of the fit's task.
_MANY = 0.2
# Only the council can say whether a list is of classes or of options. Where it doesn't, these are taken for classes.
_JUDGEMENTS = frozenset(
    "yes no maybe true false pass fail valid invalid correct incorrect safe unsafe good bad accept reject "  # noqa: SIM905
    "supported unsupported refuted relevant irrelevant".split()
)


def as_declared(task: Task, declared: Task) -> Task:
    """A question's task as its council sees it, since only a council can say that a mapping describes classes."""
    if task.is_implicit and declared.is_implicit and not task.is_open:
        return declared.for_question(task.candidates)
    return task


def tasks_among(examples: Sequence[Trace], declared: Task) -> list[Task]:
    """The tasks that these labels speak for, the commonest first."""
    asked = [trace.task for trace in examples]
    # Most traces share their task with many others.
    shared = {id(task): task for task in asked}
    times: Counter[object] = Counter()
    task_with: dict[object, Task] = {}
    for identity, count in Counter(map(id, asked)).items():
        task = as_declared(shared[identity], declared)
        key: object = (task.name, _candidates_key(task))
        times[key] += count
        task_with[key] = task
    with_candidates = [count for key, count in times.items() if not task_with[key].is_open]
    one_offs_are_many = with_candidates.count(1) >= _MANY * sum(with_candidates)
    found: dict[object, Task] = {}
    for key, count in times.most_common():
        task = task_with[key]
        recurs = count > 1 or not one_offs_are_many
        if _is_declared(task, declared):
            recurs = task.expects_every_class
        for general in task.generalised(recurs):
            found.setdefault((general.name, _candidates_key(general)), general)
    return list(found.values())


def task_mismatch(known: Sequence[Task], task: Task, declared: Task) -> str | None:
    """How a question's task differs from all that a fit knows, in words; None if the fit covers it."""
    asked = as_declared(task, declared)
    # A fit on candidates that vary has not seen these very classes.
    are_classes = _is_declared(asked, declared) or set(map(label_key, asked.labels)) <= _JUDGEMENTS
    needs_its_own = asked.expects_every_class and are_classes
    for other in known:
        if other.covers(asked) and (other.candidates or not needs_its_own):
            return None
    return f"the fit is for questions {known[0].description}, and saw no question {asked.description}"


def _is_declared(task: Task, declared: Task) -> bool:
    return type(task) is type(declared) and declared.candidates in (None, task.candidates)


def _candidates_key(task: Task) -> frozenset[object]:
    if isinstance(task.candidates, dict):
        return frozenset((label_key(label), text) for label, text in task.candidates.items())
    return frozenset(map(label_key, task.labels))
