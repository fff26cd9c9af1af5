"""What `agreement` returns."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.display.result import Record, Result

#: By how much the council's kappa may fall short of a rater's, and still count as just as good.
MARGIN = 0.1
Finding = Literal["better", "as well", "worse", "can't tell"]
_SENTENCES: dict[Finding, str] = {
    "better": "The council agrees with a rater better than another rater does.",
    "as well": f"The council agrees with a rater as well as another rater does, to within {MARGIN} of kappa.",
    "worse": "The council agrees with a rater less well than another rater does.",
    "can't tell": "These labels can't show whether the council agrees with a rater as well as another rater does.",
}


class Estimate(Frozen):
    """A `value` with its 95% `interval`. Both are None if it is undefined, as is the recall of a class with no gold."""

    value: float | None = None
    interval: tuple[float, float] | None = None


class ClassFigures(Frozen):
    """A class's `precision` and `recall`, and how many `golds` are of it."""

    precision: Estimate
    recall: Estimate
    golds: float


class Figures(Frozen):
    """How well the council, or one seat, agrees with the golds.

    Attributes:
        labels: The labelled rows that it answered. The figures are over these.
        unanswered: The labelled rows that it didn't answer.
        kappa: Cohen's kappa: 0 is what chance gives, and 1 is perfect. On a scale it has quadratic weights.
        classes: Each class's figures. Empty if each question has answers of its own.
        confusion: `confusion[gold][answer]` is a count of rows. A row on which the raters are split counts in part.
        confusion_shares: Each count that isn't 0, as a share of its gold's rows.
    """

    labels: int = 0
    unanswered: int = 0
    accuracy: Estimate = Estimate()
    kappa: Estimate = Estimate()
    classes: dict[str, ClassFigures] = Field(default_factory=dict)
    confusion: dict[str, dict[str, float]] = Field(default_factory=dict)
    confusion_shares: dict[str, dict[str, Estimate]] = Field(default_factory=dict, repr=False)


class AsARater(Frozen):
    """The kappa with a rater of the `council`, and of the `other_raters`, on the `rows` that all of them labelled.

    Attributes:
        difference: The council's kappa less theirs.
        finding: `better` or `worse` if its interval leaves out 0; else `as well` if it is above -0.1, or `can't tell`.
    """

    rows: int
    council: Estimate
    other_raters: Estimate
    difference: Estimate
    finding: Finding

    @property
    def sentence(self) -> str:
        return _SENTENCES[self.finding]


class Slice(Frozen):
    """The rows that have one `value` in a `column`. `errs_more` is whether they err more than chance explains."""

    column: str
    value: str
    labels: int
    accuracy: Estimate
    errs_more: bool


class Mistake(Frozen):
    """A row whose `verdict` is not its `gold`, with its seats' `votes` and `reasons`.

    `text` has the start of each column that was judged.
    """

    id: str
    gold: str
    verdict: str
    confidence: float | None
    text: str
    raters: dict[str, str]
    votes: dict[str, str | None]
    reasons: dict[str, str]


class Comparison(Frozen):
    """This council's `accuracy` and `kappa` less the other's, on the `labels` that both answered.

    It is right on the `fixed` rows, where the other is wrong, and the reverse on the `broken` ones.
    """

    labels: int
    accuracy: Estimate
    kappa: Estimate
    other_accuracy: Estimate
    other_kappa: Estimate
    fixed: int
    broken: int
    fixed_ids: list[str] = Field(repr=False)
    broken_ids: list[str] = Field(repr=False)


class Agreement(Result, Figures, WithNotices):
    """The council's `Figures`, with those of its seats and raters, and where it errs.

    Attributes:
        is_weighted: Whether the task is a scale, so that every kappa has quadratic weights.
        holdout: Whether the figures are of the held-out labels. Nothing is then listed.
        abstained: The labelled rows on which it abstained. Its best guess counts there.
        accuracy_when_sure: Its accuracy on the other rows, if it abstained on any.
        seats: Each seat's figures, by its first answer. On a pair, each order counts for half.
        between_raters: The raters' kappa on the rows that they share: Cohen's of two raters, and Fleiss's of more.
        as_a_rater: Whether the council, fitted without a rater, agrees with them as well as another rater does.
        raters: The same for each rater alone.
        slices: Each value of each column `by`, the least accurate first.
        mistakes: The surest 20. On a scale, one that is further off comes sooner.
        change: With `against`, the comparison with the other council.
        criteria: Each criterion's own `Agreement`. The whole then has the sums of their counts, and the means of
            their `accuracy`, `kappa`, `between_raters` and `classes`.
    """

    is_weighted: bool = False
    holdout: bool = False
    abstained: int = 0
    accuracy_when_sure: Estimate | None = None
    seats: dict[str, Figures] = Field(default_factory=dict, repr=False)
    between_raters: Estimate = Estimate()
    as_a_rater: AsARater | None = None
    raters: dict[str, AsARater] = Field(default_factory=dict, repr=False)
    slices: list[Slice] = Field(default_factory=list, repr=False)
    mistakes: list[Mistake] = Field(default_factory=list, repr=False)
    change: Comparison | None = None
    criteria: dict[str, "Agreement"] = Field(default_factory=dict, repr=False)

    __view__ = "council.measurement.agreement_view:agreement_view"

    def _records(self) -> Iterator[Record]:
        for name, own in (self.criteria or {"": self}).items():
            for who, figure, of, found in own._estimates():
                yield ({"criterion": name} if name else {}) | {"who": who, "figure": figure, "of": of, **dict(found)}

    def _estimates(self) -> Iterator[tuple[str, str, str | None, Estimate]]:
        for who, own in [("council", self), *self.seats.items()]:
            yield from ((who, name, None, getattr(own, name)) for name in ("accuracy", "kappa"))
            for label, figures in own.classes.items():
                yield from ((who, name, label, getattr(figures, name)) for name in ("precision", "recall"))
        if self.as_a_rater:
            yield "raters", "kappa", None, self.between_raters
            yield "council - raters", "kappa", None, self.as_a_rater.difference
        yield from (("council", "accuracy", f"{x.column}={x.value}", x.accuracy) for x in self.slices)
        if self.change:
            yield from (("council - other", name, None, getattr(self.change, name)) for name in ("accuracy", "kappa"))
