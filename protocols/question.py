"""A question, with its candidate answers and, if known, the right one."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from council.base.cells import only_columns
from council.base.frozen import Frozen, digest
from council.protocols.images import MAX_IMAGES, Image
from council.protocols.labels import Candidates, as_label, clean_candidates, find_candidate
from council.protocols.tasks.task import task_of
from council.protocols.text import Text, encodable

MAX_TEXT = 4_000_000


Label = Annotated[Text, BeforeValidator(as_label)]
CheckedCandidates = Annotated[Candidates | None, BeforeValidator(clean_candidates)]
LongText = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(encodable)]


class Question(Frozen):
    """A question, with its candidate answers and, if it is known, the right one.

    Attributes:
        id: Its name in files and reports. By default, a fingerprint of its content.
        question: What the seats are asked.
        context: Material that is shown with it, such as a passage.
        candidates: A list of classes that mean the same on every question (`["yes", "no"]`); a mapping from
            an option's name to its text (`{"A": "Paris", "B": "Rome"}`); or None for a bare question, whose candidates
            are the answers that the seats give.
        gold: The right answer, as a candidate's name or its text. Honest seats never see it.
        group: Its cluster. Questions that share one are never split between fitting and testing.
        images: The pictures that its text marks as `[image 1]`, `[image 2]` and so on. Give each as a file's bytes, a
            data URL or an http(s) address.
        row: The other columns of the row that it came from, as text. A rule may read them, and no gold is among them.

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
    candidates: CheckedCandidates = None
    gold: Label | None = None
    group: Label | None = None
    images: tuple[Image, ...] = Field((), max_length=MAX_IMAGES, repr=False, exclude_if=lambda images: not images)
    row: dict[str, str] = Field(default_factory=dict, repr=False, exclude_if=lambda columns: not columns)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        # Frozen for users; these two are part of construction.
        fields: dict[str, Any] = self.__dict__
        if self.gold is not None and self.candidates is not None:
            fields["gold"] = self.gold_label(self.gold)
        if not self.id:
            fields["id"] = self.content()
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic's copy, at a third of its cost. A study makes many of each trace."""
        if deep or not update or self.__pydantic_private__ or self.__pydantic_extra__:
            return super().model_copy(update=update, deep=deep)
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", {**self.__dict__, **update})
        object.__setattr__(copy, "__pydantic_fields_set__", {*self.__pydantic_fields_set__, *update})
        object.__setattr__(copy, "__pydantic_extra__", None)
        object.__setattr__(copy, "__pydantic_private__", None)
        return copy

    def __eq__(self, other: object) -> bool:
        """Whether they are the same question, whatever other columns their rows had."""
        return type(other) is type(self) and self._without_its_row() == other._without_its_row()

    def __hash__(self) -> int:
        return hash(self._without_its_row())

    def _without_its_row(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in type(self).model_fields if name != "row")

    @property
    def labels(self) -> tuple[str, ...]:
        """The candidates' names, in order. A bare question has none."""
        return tuple(self.candidates or ())

    def content(self) -> str:
        """A fingerprint of what the seats are shown."""
        return content_of(self.question, self.context, self.candidates, self.images)

    def text_of(self, label: str) -> str:
        """What a candidate says: its text if it has one, else its name."""
        return self.candidates[label] if isinstance(self.candidates, dict) else label

    def find(self, answer: object) -> str | None:
        """The name of the candidate that `answer` gives by its name or by its text; None if there isn't just one.

        Letter case and spacing don't matter.
        """
        return find_candidate(answer, self.candidates or ())

    def gold_label(self, gold: object) -> str:
        """The name of the candidate that a right answer stands for.

        Raises:
            InputError: If it names no candidate.
        """
        return task_of(None, self.candidates or ()).read_gold(as_label(gold))


Q = TypeVar("Q", bound=Question)


def with_only_columns(question: Q, columns: Iterable[str]) -> Q:
    """The question or trace with no other columns in its `row`."""
    return question.model_copy(update={"row": only_columns(question.row, columns)}) if question.row else question


def with_only_fingerprints(question: Q) -> Q:
    """The question or trace without its images' data, which may be megabytes."""
    images = tuple(Image(fingerprint=image.fingerprint) for image in question.images)
    return question.model_copy(update={"images": images}) if images else question


def content_of(question: str, context: str | None, candidates: Candidates | None, images: Iterable[Image] = ()) -> str:
    """The fingerprint of a question that has these parts."""
    return digest([question, context, candidates, *(image.fingerprint for image in images)])
