"""What `measure` returns."""

from pydantic import Field

from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.base.settings import nearest
from council.evaluation.results import Interval
from council.protocols.labels import as_label, match_label


class Rate(Frozen):
    """A rate from 0 to 1, or a mean score on its scale.

    Attributes:
        value: The estimate. With no labels it is only what the judges say, and may be far off.
        interval: Its 95% interval, or None with no labels.
        counted: What counting the verdicts gives. It is biased, and is here to show by how much.
        rows: The rows that it is over, and `labels` how many of them have a gold.
        worth: How many labels alone would give as narrow an interval.
        more_labels: How many more would narrow it to `width`; None with no labels, or if the rows are too few.
    """

    value: float
    interval: Interval | None
    counted: float
    rows: int
    labels: int
    worth: float
    width: float | None
    more_labels: int | None


class Gap(Frozen):
    """The `first` group's value less the `second`'s, with its 95% interval, or None if either has no labels.

    `paired` counts the questions that both have. Each makes the interval narrower than two separate ones would.
    """

    first: str
    second: str
    value: float
    interval: Interval | None
    paired: int


class Measurement(Rate, WithNotices):
    """The `Rate` of a whole table, with those of its groups.

    Attributes:
        of: The verdicts whose rate it is. Empty for a mean score.
        scale: For a mean score, the values of the lowest and the highest level.
        by: The column that the rows are grouped by, if any.
        groups: Each group's own `Rate`, the highest first.
        differences: A `Gap` for every two groups, the higher first.
        assumes: What the intervals rest on.
        notices: Whatever speaks against that, and what was assumed of the table. `warnings` is their text.
    """

    of: list[str]
    scale: Interval | None = None
    by: str | None = None
    groups: dict[str, Rate] = Field(default_factory=dict)
    differences: list[Gap] = Field(default_factory=list, repr=False)
    assumes: str = "the labelled rows are a random sample of the rows"

    @property
    def title(self) -> str:
        return f"Rate of {' or '.join(self.of)}" if self.of else "Mean score"

    def difference(self, first: object, second: object) -> Gap:
        """The first group's value less the second's."""
        names = (self._group(first), self._group(second))
        for gap in self.differences:
            if (gap.first, gap.second) == names:
                return gap
            if (gap.second, gap.first) == names:
                interval = (-gap.interval[1], -gap.interval[0]) if gap.interval else None
                return Gap(first=gap.second, second=gap.first, value=-gap.value, interval=interval, paired=gap.paired)
        raise InputError(f"a difference is between two groups, and both of these are {names[0]!r}")

    def _group(self, given: object) -> str:
        if not self.groups:
            raise InputError("there are no groups; name their column with `by`")
        name = match_label(given, self.groups)
        if name is None:
            raise InputError(f"there is no group {as_label(given)!r}; {nearest(as_label(given), self.groups)}")
        return name
