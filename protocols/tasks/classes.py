"""Classes: candidates such as `pass` and `fail`, which mean the same on every question."""

from council.protocols.labels import Candidates, label_key
from council.protocols.tasks.task import Task, has_only_labels_of, task_of


class Classes(Task):
    """A choice among classes. A mapping gives each a description."""

    name = "classes"
    is_implicit = True
    expects_every_class = True

    @property
    def description(self) -> str:
        if isinstance(self.candidates, dict):
            return f"with the classes {self.candidates!r:.120}"
        return f"with the classes {list(self.labels)!r:.120}" if self.candidates else "with classes of their own"

    def for_question(self, candidates: Candidates | None) -> Task:
        if self.candidates is None or candidates is None or candidates == self.candidates:
            return super().for_question(candidates)
        return task_of(None, candidates)

    def covers(self, asked: Task) -> bool:
        """Whether it has only these classes, and describes none of them otherwise. With none listed, any will do."""
        if not asked.is_implicit or asked.is_open:
            return False
        if self.candidates is None:
            return True
        ours = _descriptions(self)
        return has_only_labels_of(asked, self) and (not ours or _descriptions(asked).items() <= ours.items())

    def generalised(self, recurs: bool) -> list[Task]:
        """These classes if they recur, and otherwise any. Recorded votes for A, B, C speak for options too."""
        letters = [chr(ord("a") + place) for place in range(len(self.labels))]
        if sorted(map(label_key, self.labels)) == letters and not isinstance(self.candidates, dict):
            return [Classes(self.candidates), task_of("options", None)]
        return [Classes(self.candidates if recurs else None)]


def _descriptions(task: Task) -> dict[str, str]:
    texts = task.candidates if isinstance(task.candidates, dict) else {}
    return {label_key(label): label_key(text) for label, text in texts.items()}
