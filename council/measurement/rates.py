"""`measure`: a rate or a mean score, with an interval that the labels back."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Self, Unpack

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Ints, Mask
from council.aggregators.base import leaders
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, notice_of
from council.base.settings import nearest
from council.calibration.coverage import FEWEST_LABELS
from council.files.layout import Columns, FileSettings, checked_path
from council.files.loading import Reading, Traces
from council.grading.cross_fitting import Graded, RowOutcome, labels_unlike_rows
from council.grading.sources import load_labelled, rule_of, standing_verdicts
from council.grading.verdicts import Verdicts
from council.labels.checks import in_one_block, unlike_the_votes
from council.labels.design import MAX_GROUPS, Partition, SampleDesign
from council.labels.sheets import GoldSource
from council.measurement.prediction_powered import Interval, Mean, Sample, difference_interval, estimate_mean
from council.protocols.labels import as_label, match_label
from council.protocols.rows import CellTable
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.task import Task

#: A group's value in the column `by`, or its values in several.
GroupKey = str | tuple[str, ...]

_STANDARD_ERRORS = 4.0
_STANDARD_ERRORS_IN_A_BLOCK = 3.0
# The labelled rows' posteriors come from fits on fewer labels, so small gaps are to be expected.
_LARGE_GAP = 0.08
_LARGE_GAP_IN_DOUBT = 0.04
_FEWEST_IN_A_GROUP = 20
# So small a share of the rows can't move a rate by much, whatever is true of them.
_MOST_UNREPRESENTED = 0.01
_MOST_GROUPS_IN_FULL = 6


class Rate(Frozen):
    """A rate from 0 to 1, or a mean score on its scale.

    Attributes:
        value: The estimate. With no labels it is only the count of the verdicts, and may be far off.
        interval: Its 95% interval, or None with no labels or if it is `withheld`.
        counted: What counting the verdicts gives. It is biased, and is here to show by how much.
        rows: The rows that it is over, and `labels` how many of them have a gold, less their repeats.
        worth: How many labels alone would give as narrow an interval.
        more_labels: How many more would narrow it to `width`; None with no labels, or if the rows are too few.
        withheld: Why no interval would hold, though there are labels.
    """

    value: float
    interval: Interval | None
    counted: float
    rows: int
    labels: int
    worth: float
    width: float | None
    more_labels: int | None
    withheld: str | None = None


class Gap(Frozen):
    """The `first` group's value less the `second`'s, with its 95% interval, or None if either has none.

    `paired` counts the prompts that both have. Each makes the interval narrower than two separate ones would.
    """

    first: GroupKey
    second: GroupKey
    value: float
    interval: Interval | None
    paired: int


class Measurement(Rate, WithNotices):
    """The `Rate` of a whole table, with those of its groups.

    Attributes:
        of: The verdicts whose rate it is. Empty for a mean score.
        values: What each of them counts for, unless each counts for 1.
        excluding: The verdicts that say that the rate doesn't apply to a row.
        scale: For a mean score, the values of the lowest and the highest level.
        by: The column that the rows are grouped by, if any, or a list of several.
        groups: Each group's own `Rate`, the highest first. With several columns, a key is a tuple.
        paired_by: The column by which the groups' rows were paired, if any were.
        differences: A `Gap` for every two groups, the higher first.
        assumes: What the intervals rest on.
        notices: Whatever speaks against that, and what was assumed of the table. `warnings` is their text.
    """

    of: list[str]
    scale: Interval | None = None
    values: dict[str, float] = Field(default_factory=dict)
    excluding: list[str] = Field(default_factory=list)
    by: str | list[str] | None = None
    paired_by: str | None = None
    groups: dict[GroupKey, Rate] = Field(default_factory=dict)
    differences: list[Gap] = Field(default_factory=list, repr=False)
    assumes: str = "the labelled rows are a random sample of the rows"

    @property
    def title(self) -> str:
        counts = [x if self.values.get(x, 1) == 1 else f"{x} (as {self.values[x]:g})" for x in self.of]
        title = f"Rate of {' or '.join(counts)}" if self.of else "Mean score"
        return f"{title}, excluding {' and '.join(self.excluding)}" if self.excluding else title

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

    def _group(self, given: object) -> GroupKey:
        if not self.groups:
            raise InputError("there are no groups; name their column with `by`")
        keys = {name_of(key): key for key in self.groups}
        wanted = name_of(tuple(map(as_label, _several(given))))
        name = match_label(wanted, keys)
        if name is None:
            raise InputError(f"there is no group {wanted!r}; {nearest(wanted, keys)}")
        return keys[name]


@dataclass(frozen=True)
class Quantity:
    """What each candidate counts for, from 0 to 1. For a mean score, those stand for the ends of the `scale`."""

    values: dict[str, float]
    of: list[str]
    excluding: list[str]
    scale: Interval | None = None

    @classmethod
    def asked(cls, graded: Graded, of: object, declared: Task | None, excluding: object = None) -> Self:
        """The rate of the verdicts `of`, or else the mean score of the rows' task, or of one that is `declared`."""
        labels = list(dict.fromkeys(label for outcome in graded.outcomes for label in _posterior_of(outcome)))
        if not labels:
            raise InputError(f"{graded.rows.table.name}: no row has a verdict")
        task = declared if declared and not declared.is_implicit else graded.rows.task
        if task.is_implicit:
            labels += [label for label in task.labels if label not in labels]
        excluded = list(dict.fromkeys(_candidate(name, labels, "excluding") for name in _several(excluding)))
        if wanted := _values_asked(of, labels):
            if both := wanted.keys() & set(excluded):
                raise InputError(f"{min(both)!r:.80} is both counted and excluded")
            return cls(wanted, list(wanted), excluded)
        levels = (task if task.candidates else replace(task, candidates=tuple(labels))).values()
        if levels is None:
            raise InputError(
                f"say what to measure: the rate of a verdict, as in --of {labels[0]:.60} (the candidates are "
                f"{', '.join(labels):.200}), or a mean score with --scale"
            )
        levels = {level: value for level, value in levels.items() if not match_label(level, excluded)}
        if len(levels) < 2:
            raise InputError("a mean score needs two levels that are not excluded")
        low, high = min(levels.values()), max(levels.values())
        values = {}
        for label in (label for label in labels if label not in excluded):
            if (level := match_label(label, levels)) is None:
                raise InputError(f"the candidate {label!r:.80} is not a level of the scale {list(levels)!r:.200}")
            values[label] = (levels[level] - low) / (high - low)
        of_levels = {level: (value - low) / (high - low) for level, value in levels.items()}
        return cls(of_levels | values, [], excluded, (low, high))

    @property
    def is_a_rate(self) -> bool:
        return self.scale is None and set(self.values.values()) == {1}

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0] if self.scale else 1.0

    def shown(self, share: float) -> float:
        return (self.scale[0] if self.scale else 0.0) + share * self.span


@dataclass(frozen=True)
class MeasuredValues:
    """What each row counts for in a quantity: as `predicted`, by its gold, and as `counted` from its verdict.

    A gold is NaN where there is none, and so is a verdict that is missing or that the quantity excludes.
    """

    design: SampleDesign
    predicted: Floats
    applies: Floats
    golds: Floats
    gold_applies: Mask
    counted: Floats

    @classmethod
    def of(cls, graded: Graded, quantity: Quantity, design: SampleDesign) -> Self:
        value, excluded = quantity.values, quantity.excluding
        outcomes = [(_answer_of(outcome), _posterior_of(outcome)) for outcome in graded.outcomes]
        outcome_of = np.array(graded.outcome_of)

        def expected(value_of: Callable[[str], float]) -> Floats:
            means = [sum(p * value_of(x) for x, p in chances.items()) if chances else np.nan for _, chances in outcomes]
            of_rows: Floats = np.array(means)[outcome_of]
            # Any guess will do for a row with no verdict, since the labels correct it like every other.
            of_rows[np.isnan(of_rows)] = np.nanmean(of_rows)
            return of_rows

        golds = graded.rows.gold_labels
        verdicts = [value.get(answer, 0) if answer and answer not in excluded else np.nan for answer, _ in outcomes]
        return cls(
            design=design,
            predicted=expected(lambda label: value.get(label, 0)),
            applies=1 - expected(lambda label: label in excluded),
            golds=np.array([np.nan if gold is None else value.get(gold, 0) for gold in golds]),
            gold_applies=np.array([gold is not None and gold not in excluded for gold in golds]),
            counted=np.array(verdicts)[outcome_of],
        )

    def within(self, rows: Ints) -> Self:
        return replace(
            self,
            design=self.design.within(rows),
            predicted=self.predicted[rows],
            applies=self.applies[rows],
            golds=self.golds[rows],
            gold_applies=self.gold_applies[rows],
            counted=self.counted[rows],
        )

    def mean(self, quantity: Quantity) -> Mean | None:
        if not self.gold_applies.any():
            return None
        design = self.design
        sample = Sample(
            self.predicted,
            self.golds,
            design.clusters,
            design.contents,
            design.weights,
            self.applies,
            self.gold_applies,
        )
        return estimate_mean(sample, quantity.is_a_rate)


def _several(given: object) -> list[object]:
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _values_asked(of: object, labels: Sequence[str]) -> dict[str, float]:
    """What each of the verdicts `of` counts for. They are a mapping, or names that may end as in `tie=0.5`."""
    values: dict[str, float] = {}
    for given in _several(of):
        name, value = given, of[given] if isinstance(of, Mapping) else 1
        if "=" in as_label(given) and not match_label(given, labels):
            name, _, value = as_label(given).rpartition("=")
        label = _candidate(name, labels, "of")
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not 0 <= number <= 1:
            raise InputError(f"of: {label!r:.80} must count for a number from 0 to 1, and not {value!r:.80}")
        if values.setdefault(label, number) != number:
            raise InputError(f"of: {label!r:.80} is given two values")
    return values


def _candidate(name: object, labels: Sequence[str], setting: str) -> str:
    label = Classes(tuple(labels)).read_vote(as_label(name))
    if label is None:
        raise InputError(
            f"{setting}: {as_label(name)!r:.80} is not a candidate (a class that no seat gave needs --candidates); "
            f"{nearest(as_label(name), labels)}"
        )
    return label


def _answer_of(outcome: RowOutcome) -> str:
    """The verdict, or the likeliest answer where a table's verdict has been overwritten with no candidate."""
    is_a_candidate = not outcome.posterior or outcome.answer in outcome.posterior
    return outcome.answer if is_a_candidate else leaders(outcome.posterior)[0]


def _posterior_of(outcome: RowOutcome) -> dict[str, float]:
    """A verdict's posterior. That of a rule which gives only an answer is all on that answer."""
    return outcome.posterior or ({outcome.answer: 1.0} if outcome.answer else {})


def measure(
    source: Traces | Verdicts,
    *,
    of: object = None,
    excluding: object = None,
    by: str | Sequence[str] | None = None,
    scale: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    width: float | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    columns: Columns | None = None,
    **settings: Unpack[FileSettings],
) -> Measurement:
    """A rate or a mean score with a 95% interval, from judged rows and a random few that have a gold.

    Counting verdicts is biased, since judges err more in one direction. So the judges' mean over all the rows is
    corrected by their mean error on the labelled ones. The better they are, the narrower the interval; if they are
    useless, it is that of the labels alone. The labels must be a random sample. No model is called.

    Args:
        source: A verdict table, recorded votes or traces: a file, a data frame, rows, or what `decide` returned.
        of: The verdict whose rate is wanted, a list of several, or a mapping to what each counts for, such as
            `{"new": 1, "tie": 0.5}`. Leave it out for the mean score on a scale.
        excluding: The verdict, or several, for rows to which the question doesn't apply. The rate is among the rest.
        by: A column, such as `system`, or a list of several. Each group is corrected by its own labels.
        scale: The levels that the votes are ratings on, from lowest to highest.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, a mapping from id to gold, or
            a list of such files.
        width: The width of interval that you want, end to end, such as 0.05. By default, halfway from the present
            one to that with every row labelled.
        seats: The seats to keep, of votes or traces. Other columns are then left alone.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        settings: `header`, `sheet`, `gold_as` and `missing`, as for `aggregate`.

    Returns:
        The `value` and its `interval`, the same for each of the `groups`, and the `difference` between any two.

    Raises:
        InputError: If the table can't be read in just one way, or a setting is not valid.

    >>> rate = measure("systems.csv", of="pass", by="system")
    >>> rate.interval[0] < rate.value < rate.interval[1], sorted(rate.groups)
    (True, ['new', 'old'])
    >>> rate.difference("new", "old").interval[0] > 0
    True
    """
    if width is not None and not 0 < width < math.inf:
        raise InputError(f"`width` is that of the interval that you want, such as 0.05, and not {width:g}")
    reading = grouped_by(by, Reading.of(seats, candidates, scale, columns, **settings))
    loaded = load_labelled(source, reading, golds, needs_games=seats is not None)
    graded = standing_verdicts(source, loaded, reading, rule_of(loaded)).graded
    return measured(graded, Quantity.asked(graded, of, reading.task, excluding), by, width)


def grouped_by(by: str | Sequence[str] | None, reading: Reading) -> Reading:
    """The reading, with the columns `by` taken for a system's name, and so for no seats."""
    layout = reading.layout
    for column in map(as_label, _several(by)):
        if column_named(column, ["gold", "verdict", *layout.mapped.get("gold", ())]):
            raise InputError(f"the rows can't be grouped by {column!r}, which is what is being measured")
        layout = layout.with_a_system(column)
    return replace(reading, layout=layout)


def measured(graded: Graded, quantity: Quantity, by: str | Sequence[str] | None, width: float | None) -> Measurement:
    """The measurement of a quantity over graded rows, and over the groups of the columns `by`."""
    if width is not None and width > quantity.span:
        raise InputError(f"`width` is {width:g}, which is more than the whole range; 5 points are 0.05")
    rows = graded.rows
    partitions = _partitions(rows.table, by)
    design = SampleDesign.of(rows, partitions)
    values = MeasuredValues.of(graded, quantity, design)
    members = _members(partitions)
    parts = {name: values.within(its_rows) for name, its_rows in members.items()}

    in_a_block = in_one_block(np.flatnonzero(design.is_labelled).tolist(), range(len(rows)))
    doubts = _doubts(graded, values, bool(in_a_block))
    why_not = {name: doubts or _unrepresented(part.design) for name, part in parts.items()}
    means = {name: part.mean(quantity) for name, part in parts.items()}
    rates = {name: _rate(parts[name], means[name], quantity, width, why_not[name]) for name in parts}
    groups = dict(sorted(rates.items(), key=lambda item: -item[1].value))
    unrepresented = _unrepresented(design)
    columns = [partition.column for partition in partitions]
    differences = _differences(design, {name: members[name] for name in groups}, means, groups, quantity)
    notices = [
        *_without_labels(values, groups),
        *doubts,
        *(unrepresented or design.about_the_weights()),
        *chain.from_iterable(why_not.values()),
        *_without_verdicts(graded),
        *in_a_block,
        *rows.notices,
    ]
    return Measurement(
        **dict(_rate(values, values.mean(quantity), quantity, width, doubts or unrepresented)),
        of=quantity.of,
        values={} if quantity.is_a_rate or quantity.scale else quantity.values,
        excluding=quantity.excluding,
        scale=quantity.scale,
        by=columns if len(columns) > 1 else next(iter(columns), None),
        groups=groups,
        differences=differences,
        paired_by=design.prompt_column if any(gap.paired for gap in differences) else None,
        notices=list(dict.fromkeys(notices)),
    )


def _partitions(table: CellTable, by: str | Sequence[str] | None) -> list[Partition]:
    paths = (
        checked_path(as_label(name), table.name, table.columns, map(table.__getitem__, range(len(table))))
        for name in _several(by)
    )
    return [Partition.of(path, table.column(path)) for path in dict.fromkeys(paths)]


def _members(partitions: Sequence[Partition]) -> dict[GroupKey, Ints]:
    """The rows of each value, or each combination of values, that occurs."""
    if not partitions:
        return {}
    cells, cell_of = np.unique([partition.of_row for partition in partitions], axis=1, return_inverse=True)
    if cells.shape[1] > MAX_GROUPS:
        columns = " with ".join(repr(partition.column) for partition in partitions)
        raise InputError(f"{columns} has {cells.shape[1]:,} values, and there may be at most {MAX_GROUPS} groups")
    members: dict[GroupKey, Ints] = {}
    for number, cell in enumerate(cells.T):
        names = tuple(partition.names[part] for partition, part in zip(partitions, cell, strict=True))
        members[names if len(names) > 1 else names[0]] = np.flatnonzero(cell_of.ravel() == number)
    return members


def _rate(
    values: MeasuredValues, mean: Mean | None, quantity: Quantity, width: float | None, why_not: Sequence[Notice]
) -> Rate:
    """`why_not` says why no interval would hold, if none would."""
    verdicts = values.counted[~np.isnan(values.counted)]
    guess = verdicts.mean() if len(verdicts) else values.predicted.sum() / max(values.applies.sum(), 1e-12)
    counted = quantity.shown(float(guess))
    rate = Rate(
        value=quantity.shown(mean.value) if mean else counted,
        interval=None,
        counted=counted,
        rows=len(values.counted),
        labels=values.design.labels,
        worth=0,
        width=width,
        more_labels=None,
        withheld=why_not[0].message if mean and why_not else None,
    )
    if mean is None or why_not:
        return rate
    low, high = mean.interval()
    if width is None:
        start, end = mean.interval(mean.rows)
        width = float(f"{(high - low + end - start) / 2 * quantity.span:.2g}")
    needed = mean.labels_for(width / quantity.span)
    backed = {
        "interval": (quantity.shown(low), quantity.shown(high)),
        "worth": mean.worth(mean.labels),
        "width": width,
        "more_labels": None if needed is None else needed - mean.labels,
    }
    return rate.model_copy(update=backed)


def _differences(
    design: SampleDesign,
    members: dict[GroupKey, Ints],
    means: dict[GroupKey, Mean | None],
    rates: dict[GroupKey, Rate],
    quantity: Quantity,
) -> list[Gap]:
    if len(members) < 2:
        return []
    influence = np.zeros(len(design.clusters))
    group_of = np.zeros(len(design.clusters), np.intp)
    for number, (name, rows) in enumerate(members.items()):
        mean = means[name]
        influence[rows] = mean.influence if mean else 0
        group_of[rows] = number
    by_cluster = csr_array((influence, (group_of, design.clusters)))
    correlation = (by_cluster @ by_cluster.T).toarray()
    has_the_prompt = csr_array((np.ones(len(group_of)), (group_of, design.prompts))).sign()
    paired = (has_the_prompt @ has_the_prompt.T).toarray()
    gaps = []
    for (one, first), (other, second) in combinations(enumerate(members), 2):
        higher, lower = means[first], means[second]
        interval = None
        if higher and lower and rates[first].interval and rates[second].interval:
            low, high = difference_interval(higher, lower, float(correlation[one, other]))
            interval = (low * quantity.span, high * quantity.span)
        value = rates[first].value - rates[second].value
        gaps.append(Gap(first=first, second=second, value=value, interval=interval, paired=int(paired[one, other])))
    return gaps


def _without_labels(values: MeasuredValues, groups: dict[GroupKey, Rate]) -> list[Notice]:
    gold = "a gold" if (values.gold_applies == values.design.is_labelled).all() else "a gold that is not excluded"
    advice = "so the figure is only the judges' word, with no interval; label rows from `council sample`"
    if not values.gold_applies.any():
        return [Notice(code="no_interval", message=f"no row has {gold}, {advice}")]
    if names := [name_of(name) for name, rate in groups.items() if not (rate.interval or rate.withheld)]:
        return [notice_of("no_interval", f"no row of {', '.join(names):.300} has {gold}, {advice}", groups=names)]
    return []


def _without_verdicts(graded: Graded) -> list[Notice]:
    has_failed = [not outcome.answer for outcome in graded.outcomes]
    if failed := sum(map(has_failed.__getitem__, graded.outcome_of)):
        message = f"{failed:,} rows have no verdict; they count all the same, and only the labels speak for them"
        return [notice_of("no_answer", message, rows=failed)]
    return []


def _unrepresented(design: SampleDesign) -> list[Notice]:
    if design.unrepresented.mean() <= _MOST_UNREPRESENTED:
        return []
    return [notice_of("labels_not_random", x.message, **x.data) for x in design.about_the_unrepresented()]


def _doubts(graded: Graded, values: MeasuredValues, are_in_a_block: bool) -> list[Notice]:
    """Whatever shows that the labels are no random sample, even within a system. No interval then holds."""
    rows = graded.rows
    doubts = [*rows.doubts, *unlike_the_votes(rows)]
    standard_errors = _STANDARD_ERRORS_IN_A_BLOCK if are_in_a_block else _STANDARD_ERRORS
    # Rows that the labels don't speak for are told of already, and would make the others' labels look picked.
    signs = [_sign(values.within(np.flatnonzero(~values.design.unrepresented)), standard_errors, "")]
    for _, names, of_row in values.design.strata:
        for number, name in enumerate(names):
            # A few labels of a rare class look picked too easily.
            if values.design.is_labelled[of_row == number].sum() >= _FEWEST_IN_A_GROUP:
                signs.append(
                    _sign(values.within(np.flatnonzero(of_row == number)), _STANDARD_ERRORS, f" of {name:.80}")
                )
    if sign := next(filter(None, signs), None):
        message = f"{sign}, so no interval would hold; label rows from `council sample`"
        doubts.append(Notice(code="labels_not_random", message=message))
    if values.design.is_even:
        unlike = labels_unlike_rows(graded, values.design)
        doubts += [notice_of("labels_not_random", notice.message, **notice.data) for notice in unlike]
    return doubts


def _sign(values: MeasuredValues, standard_errors: float, where: str) -> str | None:
    predicted, design = values.predicted, values.design
    if min(design.is_labelled.sum(), (~design.is_labelled).sum()) < FEWEST_LABELS:
        return None
    if gap := _gap(predicted, design, _LARGE_GAP, standard_errors):
        return f"the judges put the labelled rows{where} far {'higher' if gap > 0 else 'lower'} than the rest"
    if gap := _gap(predicted * (1 - predicted), design, _LARGE_GAP_IN_DOUBT, standard_errors):
        return f"the judges are far {'less' if gap > 0 else 'more'} sure of the labelled rows{where} than of the rest"
    return None


def _gap(values: Floats, design: SampleDesign, large: float, standard_errors: float) -> float:
    """The labelled rows' mean less the others', if it is large and beyond chance; otherwise 0."""
    contrast = np.full(len(values), -1 / len(values))
    contrast[design.is_labelled] += design.weights / len(design.weights)
    contrast /= 1 - design.is_labelled.mean()
    gap = float(contrast @ values)
    by_cluster = np.bincount(design.clusters, contrast * (values - values.mean()))
    error = max(values.std() * math.sqrt(contrast @ contrast), math.sqrt(by_cluster @ by_cluster))
    return gap if abs(gap) > max(large, standard_errors * error) else 0.0


def name_of(key: GroupKey | list[str]) -> str:
    """A group's name, or that of the columns that it is by, as one text."""
    return key if isinstance(key, str) else " / ".join(key)


def amount(result: Measurement, value: float) -> str:
    return f"{value:.2f}" if result.scale else f"{value:.1%}"


def step(result: Measurement, value: float, sign: str = "+") -> str:
    """A difference or a width. Between rates, it is in points."""
    return f"{value:{sign}.2f}" if result.scale else f"{100 * value:{sign}.1f}"


def span(result: Measurement, interval: Interval | None) -> str:
    return " to ".join(amount(result, end) for end in interval) if interval else "no interval"


def gap_span(result: Measurement, gap: Gap) -> str:
    return " to ".join(step(result, end) for end in gap.interval) if gap.interval else "no interval"


def gap_finding(gap: Gap) -> str:
    if gap.interval is None:
        return "unknown"
    return "higher" if gap.interval[0] > 0 else "can't tell"


def _wanted_width(result: Measurement, rate: Rate) -> str:
    return f"{step(result, rate.width or 0, '')}{'' if result.scale else ' points'}"


def more_labels(result: Measurement, rate: Rate) -> str:
    if rate.interval is None or rate.labels == rate.rows:
        return "-"
    needed = "more rows" if rate.more_labels is None else f"{rate.more_labels:,}"
    return f"{needed} for {_wanted_width(result, rate)}"


def main_differences(result: Measurement) -> list[Gap]:
    """All of them for a few groups. For more, each group against the highest."""
    if len(result.groups) <= _MOST_GROUPS_IN_FULL:
        return result.differences
    return result.differences[: len(result.groups) - 1]


def explanation(result: Measurement) -> list[str]:
    """What the whole table's figure rests on, a sentence at a time."""
    counted = f"Counting the verdicts would give {amount(result, result.counted)}."
    if result.withheld:
        return [f"There is no interval, since {result.withheld}.", counted]
    if result.interval is None:
        which = " that is not excluded" if result.labels else ""
        return [f"None of the {result.rows:,} rows has a label{which}, so nothing corrects the judges.", counted]
    if result.labels == result.rows:
        return [f"All {result.rows:,} rows have a label, so only more rows would narrow the interval.", counted]
    width = _wanted_width(result, result)
    if result.more_labels is None:
        more = f"Even labelling every row would not narrow the interval to {width}; that takes more rows."
    elif result.more_labels:
        more = f"About {result.more_labels:,} more labels would narrow the interval to {width}."
    else:
        more = f"The interval is no wider than {width} already."
    worth = f"With the judges, the {result.labels:,} labels of {result.rows:,} rows are worth {result.worth:,.0f}."
    return [worth, more, counted, f"This holds only if {result.assumes}."]
