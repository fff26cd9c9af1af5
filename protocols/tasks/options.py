"""Options: candidates that each question brings, as in a multiple-choice test."""

import re

from council.protocols.tasks.task import GoldAs, Task, task_of

# "A", "2", "iv" or "model_b".
_POSITION = re.compile(r"(?:[A-Za-z]+[ _])?[A-Za-z\d]|[ivx]+|[IVX]+")


class Options(Task):
    """A choice among a question's own options. A label such as `B` only says which one is meant."""

    name = "options"
    is_implicit = True

    @property
    def description(self) -> str:
        if self.candidates:
            return f"with the options {self.candidates!r:.120}"
        return "with options of their own"

    def covers(self, asked: Task) -> bool:
        """Whether it has options too. A plain list may be of options, and a mapping from words describes classes."""
        if not asked.is_implicit or asked.is_open:
            return False
        return not isinstance(asked.candidates, dict) or Options() in asked.generalised(recurs=False)

    def generalised(self, recurs: bool) -> list[Task]:
        """Any options, unless this is a mapping that recurs or has words as its labels. That describes classes."""
        has_words = not all(label.isdecimal() or is_a_position(label) for label in self.labels)
        if isinstance(self.candidates, dict) and (recurs or has_words):
            return task_of("classes", self.candidates).generalised(recurs)
        return [Options()]

    def read_gold(self, written: str, reading: GoldAs | None = None, is_guessed: bool = False) -> str:
        """An option may also be named by its letter."""
        if reading and (label := self.named_by(written, reading)):
            return label
        by_letter = None if self.read_vote(written) else self.named_by(written, "letter")
        return by_letter or super().read_gold(written, reading)


def is_a_position(label: str) -> bool:
    """Whether a label only says which option is meant."""
    return bool(_POSITION.fullmatch(label))
