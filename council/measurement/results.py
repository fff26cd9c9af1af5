"""What `measure` returns."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field

from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices
from council.base.settings import nearest
from council.display.result import Record, Result, fields_of, flat
from council.measurement.prediction_powered import Interval
from council.measurement.quantity import several
from council.protocols.labels import as_label, label_key, match_label

#: A group's value in the column `by`, or its values in several.
GroupKey = str | tuple[str, ...]


class Pooled(Frozen):
    """A group's figure, with the judges' bias learned from the labels of all the groups.

    It assumes that the judges treat the groups much alike, so no gate rests on it.

    Attributes:
        value: The estimate. With no labels at all it is only the count of the verdicts.
        interval: Its 95% interval, or None if none would hold.
        is_contradicted: Whether the group's own labels show that the judges treat it unlike the others.
    """

    value: float
    interval: Interval | None
    is_contradicted: bool = False


class WorseRow(Frozen):
    """A row that may have got worse, with its `old` and `new` verdicts and any golds. `id` is that of the new run.

    The `chance` goes by the golds where there are any. Elsewhere it is the judges' word.
    """

    id: str
    prompt: str
    system: str | None
    criterion: str | None = None
    old: str
    new: str
    old_gold: str | None
    new_gold: str | None
    chance: float


class Change(Frozen):
    """The new run's figure less the old run's, on the prompts that both have.

    Attributes:
        value: The estimate. Unless both runs have labels on changed rows, it is only a count of the verdicts.
        interval: Its 95% interval, or None if it is `withheld`.
        most: The most that the changed rows could move the figure, whatever is true of them.
        pairs: The rows that are in both runs, and `changed` how many of them are not known to say the same.
        lost: The share of the old run's rows that have no partner, and so are left out.
        labels: The golds of the changed rows, in the two runs together.
        withheld: Why no interval would hold.
        paired_by: The column that names the prompt.
        compared: The columns in which an unchanged row is the same. Empty if the tables don't hold what was judged.
        lower_is_better: Whether a rise is what is worse.
        worse: Up to 100 rows that more likely got worse than better, the likeliest first.
    """

    value: float
    interval: Interval | None
    most: float
    pairs: int
    changed: int
    lost: float
    labels: int
    withheld: str | None
    paired_by: str
    compared: list[str]
    lower_is_better: bool
    worse: list[WorseRow] = Field(repr=False)

    @property
    def worst(self) -> float:
        """How much worse the new run may be, on the rows that are paired."""
        low, high = self.interval or (-self.most, self.most)
        return high if self.lower_is_better else -low


class Rate(Frozen):
    """A rate from 0 to 1, or a mean score on its scale.

    Attributes:
        value: The estimate. With no labels it is only the count of the verdicts, and may be far off.
        interval: Its 95% interval, or None with no labels or if it is `withheld`.
        counted: What counting the verdicts gives. It is biased, and is here to show by how much.
        rows: The rows that it is over, and `labels` how many of them have a gold, less their repeats.
        repeats: Those repeats: the rows with a gold that say the same as another.
        worth: How many labels alone would give as narrow an interval.
        more_labels: How many more would narrow it to `width`; None with no labels, or if the rows are too few.
        withheld: Why no interval would hold, though there are labels.
        pooled: For a group, its figure with strength borrowed from the other groups.
        change: With `against`, its change from the old run.
    """

    value: float
    interval: Interval | None
    counted: float
    rows: int
    labels: int
    repeats: int = Field(default=0, exclude_if=lambda given: not given)
    worth: float
    width: float | None
    more_labels: int | None
    withheld: str | None = None
    pooled: Pooled | None = Field(default=None, exclude_if=lambda given: given is None)
    change: Change | None = Field(default=None, exclude_if=lambda given: given is None)

    @property
    def is_all_labelled(self) -> bool:
        return self.labels + self.repeats == self.rows


class Gap(Frozen):
    """The `first` group's value less the `second`'s, with its 95% interval, or None if either has none.

    `paired` counts the prompts that both have. Each makes the interval narrower than two separate ones would.
    """

    first: GroupKey
    second: GroupKey
    value: float
    interval: Interval | None
    paired: int


class Measurement(Result, Rate, WithNotices):
    """The `Rate` of a whole table, with those of its groups.

    Attributes:
        of: The verdicts whose rate it is. Empty for a mean score.
        values: What each of them counts for, unless each counts for 1.
        excluding: The verdicts that say that the rate doesn't apply to a row.
        scale: For a mean score, the values of the lowest and the highest level.
        by: The column that the rows are grouped by, if any, or a list of several.
        groups: Each group's own `Rate`, the highest `value` first. With several columns, a key is a tuple.
        paired_by: The column by which the groups' rows were paired, if any were.
        differences: A `Gap` for every two groups, the higher first.
        criteria: Each criterion's own `Measurement`, if the table has criteria.
        weights: Each criterion's part in the total, if the figure is one. They add up to 1. A total is on their
            scale if they all have the same, and otherwise from 0 to 1. Its `worth` is the mean of theirs.
        assumes: What the intervals rest on.
        notices: Whatever speaks against that, and what was assumed of the table. `warnings` is their text.
    """

    __view__ = "council.measurement.measurement_view:measurement_view"

    of: list[str]
    scale: Interval | None = None
    values: dict[str, float] = Field(default_factory=dict)
    excluding: list[str] = Field(default_factory=list)
    by: str | list[str] | None = None
    paired_by: str | None = None
    groups: dict[GroupKey, Rate] = Field(default_factory=dict)
    differences: list[Gap] = Field(default_factory=list, repr=False)
    criteria: dict[str, "Measurement"] = Field(default_factory=dict, repr=False, exclude_if=lambda given: not given)
    weights: dict[str, float] = Field(default_factory=dict, exclude_if=lambda given: not given)
    assumes: str = "the labelled rows are a random sample of the rows"

    @property
    def title(self) -> str:
        if self.weights:
            return (
                f"Total of {len(self.weights)} criteria" if len(self.weights) > 1 else f"Total of {min(self.weights)}"
            )
        counts = [x if self.values.get(x, 1) == 1 else f"{x} (counting {self.values[x]:g})" for x in self.of]
        # After "Rate of", a number or a letter would read as the rate itself.
        are_words = all(x[:2].isalpha() and len(x) > 1 for x in self.of)
        rate = "Rate of" if are_words else "Share of rows whose answer is"
        title = f"{rate} {' or '.join(counts)}" if self.of else "Mean score"
        return f"{title}, excluding {' and '.join(self.excluding)}" if self.excluding else title

    @property
    def is_by_criterion(self) -> bool:
        """Whether each of the groups is of one criterion."""
        return any(own.by != self.by for own in self.criteria.values())

    def with_notices(self, more: Iterable[Notice], **fields: Any) -> Self:
        """A copy with more notices, and with other values in any `fields`."""
        notices = list(dict.fromkeys([*self.notices, *more]))
        return self.model_copy(update={**fields, "notices": notices, "warnings": [x.message for x in notices]})

    def difference(self, first: object, second: object) -> Gap:
        """The first group's value less the second's."""
        names = (self._group(first), self._group(second))
        for gap in self.differences:
            if (gap.first, gap.second) == names:
                return gap
            if (gap.second, gap.first) == names:
                return reversed_gap(gap)
        if names[0] != names[1]:
            raise InputError(f"{name_of(names[0])!r} and {name_of(names[1])!r} are of criteria that can't be compared")
        raise InputError(f"a difference is between two groups, and both of these are {names[0]!r}")

    def _group(self, given: object) -> GroupKey:
        if not self.groups:
            raise InputError("there are no groups; name their column with `by`")
        keys = {name_of(key): key for key in self.groups}
        wanted = name_of(tuple(map(as_label, several(given))))
        name = match_label(wanted, keys)
        if name is None:
            raise InputError(f"there is no group {wanted!r}; {nearest(wanted, keys)}")
        return keys[name]

    def _records(self) -> list[Record]:
        """A row for each group, or one for the whole table. Under criteria, each criterion's follows it."""
        parts: dict[str, Measurement] = {"": self}
        if self.criteria and not self.is_by_criterion:
            parts = {"(all)": self, **self.criteria}
        keys = dict.fromkeys(key for own in parts.values() for key in ranked(own))
        rows: list[Record] = []
        for key in keys or [()]:
            for criterion, own in parts.items():
                if rate := own.groups.get(key) if keys else own:
                    figures = flat(({"criterion": criterion} if criterion else {}) | _figures(rate))
                    columns = [f"{x}_group" if x in figures else x for x in map(str, several(own.by))]
                    rows.append(dict(zip(columns, several(key), strict=False)) | figures)
        return rows


def leading(rate: Rate) -> Rate | Pooled:
    """The figure that tables and charts lead with."""
    return rate.pooled or rate


def ranked(result: Measurement) -> dict[GroupKey, Rate]:
    """The groups, the highest pooled value first."""
    return dict(sorted(result.groups.items(), key=lambda item: -leading(item[1]).value))


def _figures(rate: Rate) -> dict[str, Any]:
    pooled = {"pooled": rate.pooled.value, "pooled_interval": rate.pooled.interval} if rate.pooled else {}
    change = {"change": rate.change.value, "change_interval": rate.change.interval} if rate.change else {}
    return pooled | fields_of(rate, "value interval counted rows labels worth more_labels") | change


def reversed_gap(gap: Gap) -> Gap:
    """The second group's value less the first's."""
    interval = (-gap.interval[1], -gap.interval[0]) if gap.interval else None
    return Gap(first=gap.second, second=gap.first, value=-gap.value, interval=interval, paired=gap.paired)


def group_id(key: GroupKey) -> str:
    """What a group is known by under every spelling of its name."""
    return label_key(name_of(key))


def name_of(key: GroupKey | list[str]) -> str:
    """A group's name, or that of the columns that it is by, as one text."""
    return key if isinstance(key, str) else " / ".join(key)
