"""A question, with its candidate answers and, if known, the right one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from council.base.errors import InputError
from council.base.frozen import Frozen, digest
from council.protocols.labels import as_label, match_label
from council.protocols.text import Text, encodable

MAX_CANDIDATES = 1000
MAX_TEXT = 4_000_000


def clean_candidates(value: object) -> tuple[str, ...] | dict[str, str] | None:
    if value is None:
        return None
    if isinstance(value, str | set) or not isinstance(value, Iterable):
        raise ValueError("give a list of labels, or a mapping from label to text")
    labels = tuple(map(as_label, value))
    if not 2 <= len(labels) <= MAX_CANDIDATES:
        raise ValueError(f"a question needs 2 to {MAX_CANDIDATES} candidates, not {len(labels)}")
    if "" in labels:
        raise ValueError("a candidate is empty")
    if len(set(labels)) < len(labels):
        raise ValueError(f"{Counter(labels).most_common(1)[0][0]!r} is listed twice")
    # One search of them all is far quicker, and a large file of votes comes here for each row.
    encodable(", ".join(labels))
    if isinstance(value, Mapping):
        return encodable(dict(zip(labels, map(as_label, value.values()), strict=True)))
    return labels


Label = Annotated[Text, BeforeValidator(as_label)]
LongText = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(encodable)]
Candidates = Annotated[tuple[str, ...] | dict[str, str] | None, BeforeValidator(clean_candidates)]


class Question(Frozen):
    """A question, with its candidate answers and, if it is known, the right one.

    Attributes:
        id: Its name in files and reports. By default, a fingerprint of its content.
        question: What the seats are asked.
        context: Material that is shown with it, such as a passage.
        candidates: A list of labels that mean the same on every question (`["yes", "no"]`); a mapping from
            positional label to text (`{"A": "Paris", "B": "Rome"}`); or None for a bare question, whose candidates
            are the answers that the seats give.
        gold: The right answer, as a label or as a candidate's text. Honest seats never see it.
        group: Questions that share a group are never split between fitting and testing.

    Example:
        >>> from council import Question
        >>> question = Question(question="Capital of Italy?", candidates={"A": "Paris", "B": "Rome"}, gold="rome")
        >>> question.labels, question.gold
        (('A', 'B'), 'B')
        >>> question.find("Paris"), question.text_of("B")
        ('A', 'Rome')
    """

    id: Label = ""
    question: LongText
    context: LongText | None = None
    candidates: Candidates = None
    gold: Label | None = None
    group: Label | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        # Frozen for users; these two are part of construction.
        fields: dict[str, Any] = self.__dict__
        if self.gold is not None and self.candidates is not None:
            fields["gold"] = self.gold_label(self.gold)
        if not self.id:
            fields["id"] = self.content()
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The candidates' labels, in order. A bare question has none."""
        return tuple(self.candidates or ())

    def content(self) -> str:
        """A fingerprint of what the seats are shown."""
        return digest([self.question, self.context, self.candidates])

    def text_of(self, label: str) -> str:
        """What a candidate says: its text if the labels are positional, else the label itself."""
        return self.candidates[label] if isinstance(self.candidates, dict) else label

    def find(self, answer: object) -> str | None:
        """The label of the candidate that `answer` names, by its label or by its text; None if there isn't just one.

        Letter case and spacing don't matter.
        """
        label = match_label(answer, self.labels)
        if label is None and isinstance(self.candidates, dict):
            text = match_label(answer, self.candidates.values())
            owners = [label for label, candidate in self.candidates.items() if candidate == text]
            return owners[0] if len(owners) == 1 else None
        return label

    def gold_label(self, gold: object) -> str:
        """The label of the candidate that a right answer stands for.

        Raises:
            InputError: If it names no candidate.
        """
        label = self.find(gold)
        if label is None:
            raise InputError(f"gold {as_label(gold)!r:.80} is not one of the candidates {list(self.labels)!r:.200}")
        return label
