"""What a calibration does with each label from feedback: use its stored answers, ask it again, or leave it out."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from council.aggregators.drift.history import MOST_EXAMPLES
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.carry_over import CarryOver
from council.calibration.store.memory import FEEDBACK
from council.files.image_store import are_at_hand
from council.files.trace_log import TraceLog
from council.protocols.parsing.open_answers import NONE_OF_THESE
from council.protocols.question import Question
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace

_REASONS = {
    "unknown": "their questions are not on record, so the seats can't be asked them again; "
    "to use them, add their questions to the labelled file",
    "no_candidate": "their golds are not among the candidates of the task as it is now",
    "held": "they were held back, as they seem sorted by class or picked by whether the verdict was right",
    "recorded": "their questions would have to be asked again, and a fit on recorded answers calls no model",
    "too_many": f"at most {MOST_EXAMPLES:,} are asked again",
}


class FeedbackPlan(NamedTuple):
    """The feedback that is `answered` already, the questions `to_ask` again, and `notices` of the rest."""

    answered: list[Trace]
    to_ask: list[Question]
    notices: list[Notice]
    #: Whether the seats are asked afresh. Only feedback that can't be asked again is then among the `answered`.
    afresh: bool

    def in_doubt(self) -> list[Notice]:
        """A dry run's notice of the stored answers that fresh ones may show to be stale."""
        outcome = "will be left out of the new fit if the fresh answers hint that a seat has changed"
        return _left_out("unknown", len(self.answered), outcome) if self.afresh else []

    def without_stored_answers(self) -> "FeedbackPlan":
        outcome = "are left out of the new fit, since a seat seems to have changed"
        return self._replace(answered=[], notices=self.notices + _left_out("unknown", len(self.answered), outcome))


def plan_feedback(
    carried: CarryOver,
    labelled: Sequence[Question],
    task: Task,
    logs: Sequence[Path] | None = None,
    afresh: bool = False,
) -> FeedbackPlan:
    """The plan for the feedback on other questions than the `labelled`.

    `logs` are files of traces that may hold its questions. With None, no question can be asked.
    """
    taken = {FEEDBACK + question.content() for question in labelled} | {question.id for question in labelled}
    is_uniform = bool(task.default_candidates) and all(x.labels == task.labels for x in labelled)
    answered = {
        label.trace.id: label.trace
        for label in carried.answered
        if label.trace.id not in taken and (not is_uniform or task.covers(label.trace.task))
    }
    labels = {label.trace.id: label.trace for label in carried.fair if label.trace.id not in taken}
    known: dict[str, Question] = {label.trace.id: label.trace for label in carried.fair if _is_whole(label.trace)}
    wanted = {name: trace for name, trace in labels.items() if afresh or name not in answered}
    known |= _questions_in(logs or (), wanted.keys() - known.keys())
    to_ask: dict[str, Question] = {}
    still_waiting = set() if afresh else {label.trace.id for label in carried.held}
    held = {label.trace.id for label in carried.unfair} - still_waiting - labels.keys() - taken
    left_out = dict.fromkeys(_REASONS, 0) | {"held": len(held)}
    for name, trace in wanted.items():
        if logs is None or name not in known:
            left_out["recorded" if logs is None else "unknown"] += name not in answered
            continue
        answered.pop(name, None)
        try:
            question = _posed_again(trace, known[name], task, is_uniform)
        except InputError:
            left_out["no_candidate"] += 1
            continue
        if FEEDBACK + question.content() not in taken:
            to_ask[question.content()] = question
    left_out["too_many"] = max(len(to_ask) - MOST_EXAMPLES, 0)
    notices = [notice for reason, count in left_out.items() for notice in _left_out(reason, count)]
    return FeedbackPlan(list(answered.values()), list(to_ask.values())[-MOST_EXAMPLES:], notices, afresh)


def _questions_in(logs: Sequence[Path], names: Collection[str]) -> dict[str, Question]:
    """The questions of the labels with these names, as far as the logs hold them."""
    found: dict[str, Question] = {}
    for path in logs:
        if len(found) < len(names):
            with suppress(InputError, OSError):  # A file beside the fit need not be one of traces.
                for trace in TraceLog(path).recover(repair=False):
                    for name in (trace.id, FEEDBACK + trace.as_question().content()):
                        if name in names and _is_whole(trace):
                            found[name] = trace
    return found


def _is_whole(asked: Question) -> bool:
    """Whether all that the seats were shown is still there."""
    return bool(asked.question) and are_at_hand(asked.images)


def _posed_again(label: Trace, asked: Question, task: Task, is_uniform: bool) -> Question:
    """A label as a question of the task. If that `is_uniform`, it takes the council's candidates for its own."""
    gold = label.gold_text or label.gold or ""
    if gold == NONE_OF_THESE or (not is_uniform and label.kind != task.trace_kind):
        raise InputError("the gold is of another task")
    own = task if is_uniform else task.for_question(None if label.bare else label.candidates)
    fields = label.model_dump(include={"id", "group", "row"}) | asked.model_dump(include={"question", "context"})
    images = tuple(image.in_memory() for image in asked.images)
    return Question(**fields, images=images, candidates=own.candidates, gold=own.read_gold(gold))


def _left_out(reason: str, labels: int, outcome: str = "are left out of the new fit") -> list[Notice]:
    message = f"{labels} label(s) from feedback {outcome}: {_REASONS[reason]}"
    return [notice_of("feedback_dropped", message, labels=labels, reason=reason)] if labels else []
