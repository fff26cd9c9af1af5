"""`measure`: a rate or a mean score, with an interval that the labels back."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple, Self, Unpack

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array
from scipy.special import chdtrc

from council.aggregators._core.tally import Floats, Ints, Mask
from council.aggregators.base import leaders
from council.base.cells import cell_text, column_named, numbered
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, notice_of
from council.base.settings import nearest
from council.calibration.coverage import FEWEST_LABELS
from council.files.layout import Columns, FileSettings, checked_path
from council.files.loading import Reading, Traces
from council.files.votes.ballots import id_key
from council.grading.cross_fitting import Graded, RowOutcome
from council.grading.sources import load_labelled, rule_of, standing_verdicts
from council.grading.verdicts import Verdicts
from council.labels.checks import in_one_block
from council.labels.sheets import GoldSource
from council.measurement.prediction_powered import (
    Interval,
    Mean,
    Sample,
    difference_interval,
    estimate_mean,
    weighted_mean,
)
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.rows import Rows
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.task import Task

MAX_GROUPS = 200
_NO_GROUP = "(empty)"
# With more rows to a value, the column is of topics, and not of questions.
_MOST_ROWS_OF_A_QUESTION = 2 * MAX_GROUPS
_STANDARD_ERRORS = 4.0
# The labelled rows' posteriors come from fits on fewer labels, so small gaps are to be expected.
_LARGE_GAP = 0.08
_LARGE_GAP_IN_DOUBT = 0.04
_FEWEST_IN_A_GROUP = 20
_MOST_GROUPS_IN_FULL = 6


class Rate(Frozen):
    """A rate from 0 to 1, or a mean score on its scale.

    Attributes:
        value: The estimate. With no labels it is only what the judges say, and may be far off.
        interval: Its 95% interval, or None with no labels.
        counted: What counting the verdicts gives. It is biased, and is here to show by how much.
        rows: The rows that it is over, and `labels` how many of them have a gold, less their repeats.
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


@dataclass(frozen=True)
class Quantity:
    """What each candidate counts for, from 0 to 1. For a mean score, those stand for the ends of the `scale`."""

    values: dict[str, float]
    of: list[str]
    scale: Interval | None = None

    @classmethod
    def asked(cls, graded: Graded, of: object, declared: Task | None) -> Self:
        """The rate of the verdicts `of`, or else the mean score of the rows' task, or of one that is `declared`."""
        labels = list(dict.fromkeys(label for outcome in graded.outcomes for label in _posterior_of(outcome)))
        if not labels:
            raise InputError(f"{graded.rows.table.name}: no row has a verdict")
        task = declared if declared and not declared.is_implicit else graded.rows.task
        if task.is_implicit:
            labels += [label for label in task.labels if label not in labels]
        if of is not None:
            given = [of] if isinstance(of, str) or not isinstance(of, Iterable) else of
            wanted = list(dict.fromkeys(_candidate(name, labels) for name in given))
            if wanted:
                return cls(dict.fromkeys(wanted, 1.0), wanted)
        levels = (task if task.candidates else replace(task, candidates=tuple(labels))).values()
        if levels is None:
            raise InputError(
                f"say what to measure: the rate of a verdict, as in --of {labels[0]:.60} (the candidates are "
                f"{', '.join(labels):.200}), or a mean score with --scale"
            )
        low, high = min(levels.values()), max(levels.values())
        values = {}
        for label in labels:
            if (level := match_label(label, levels)) is None:
                raise InputError(f"the candidate {label!r:.80} is not a level of the scale {list(levels)!r:.200}")
            values[label] = (levels[level] - low) / (high - low)
        return cls({level: (value - low) / (high - low) for level, value in levels.items()} | values, [], (low, high))

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0] if self.scale else 1.0

    def shown(self, share: float) -> float:
        return (self.scale[0] if self.scale else 0.0) + share * self.span


class Grouping(NamedTuple):
    names: list[str]
    of_row: Ints

    def rows(self) -> dict[str, Ints]:
        return {name: np.flatnonzero(self.of_row == number) for number, name in enumerate(self.names)}


@dataclass(frozen=True)
class MeasuredValues:
    """`counted` is each row's verdict, or NaN. The `groups` are those asked for, or else the systems, or else one."""

    sample: Sample
    counted: Floats
    groups: Grouping
    contents: Ints

    @classmethod
    def of(cls, graded: Graded, quantity: Quantity, by: str | None) -> Self:
        rows = graded.rows
        value = quantity.values
        outcomes = [(_answer_of(outcome), _posterior_of(outcome)) for outcome in graded.outcomes]
        expected = [
            sum(chance * value.get(label, 0) for label, chance in posterior.items()) if posterior else np.nan
            for _, posterior in outcomes
        ]
        verdicts = [value.get(answer, 0) if answer else np.nan for answer, _ in outcomes]
        posterior_of = np.array(graded.outcome_of)
        predicted = np.array(expected)[posterior_of]
        # Any guess will do for a row with no verdict, since the labels correct it like every other.
        predicted = np.nan_to_num(predicted, nan=float(np.nanmean(predicted)))
        golds = np.array([np.nan if gold is None else value.get(gold, 0) for gold in rows.gold_labels])
        whole = Grouping([""], np.zeros(len(rows), np.intp))
        systems = _grouped(rows.systems) if rows.systems else whole
        groups = _grouped(rows.table.column(by)) if by else systems
        if len(groups.names) > MAX_GROUPS:
            if by:
                raise InputError(
                    f"{by!r} has {len(groups.names):,} values, and there may be at most {MAX_GROUPS} groups"
                )
            groups = whole
        questions = _questions(rows, len(groups.names))
        contents = np.array(numbered(rows.contents)[1], np.intp)
        _, answers = np.unique([questions, systems.of_row, groups.of_row], axis=1, return_inverse=True)
        # Repeats are one answer, in whatever groups they stand.
        first_of_content = np.full(len(rows), len(rows))
        np.minimum.at(first_of_content, contents, answers.ravel())
        sample = Sample(predicted, golds, questions, first_of_content[contents])
        return cls(sample, np.array(verdicts)[posterior_of], groups, contents)

    def of_rows(self, rows: Ints) -> Sample:
        predicted, golds, questions, answers = self.sample
        return Sample(predicted[rows], golds[rows], questions[rows], answers[rows])


def _candidate(name: object, labels: Sequence[str]) -> str:
    label = Classes(tuple(labels)).read_vote(as_label(name))
    if label is None:
        raise InputError(
            f"of: {as_label(name)!r:.80} is not a candidate (a class that no seat gave must be in --candidates); "
            f"{nearest(as_label(name), labels)}"
        )
    return label


def _grouped(cells: Iterable[object]) -> Grouping:
    """The groups of a column's cells. Names that differ only in letter case or spacing are one group."""
    spellings, spelling_of = numbered(list(map(cell_text, cells)))
    keys, key_of = numbered(list(map(label_key, spellings)))
    first_spelling = dict(zip(reversed(key_of), reversed(spellings), strict=True))
    names = [id_key(first_spelling[place]) or _NO_GROUP for place in range(len(keys))]
    return Grouping(names, np.array(key_of, np.intp)[spelling_of])


def _questions(rows: Rows, groups: int) -> Ints:
    """A number for each row's question: its group or else its prompt, unless those are as coarse as topics."""
    for names in (rows.given_groups, rows.groups):
        if any(names):
            distinct, places = numbered([name or content for name, content in zip(names, rows.contents, strict=True)])
            if len(distinct) > max(groups, len(rows) / _MOST_ROWS_OF_A_QUESTION) and len(distinct) < len(rows):
                return np.array(places, np.intp)
    return np.array(numbered(rows.contents)[1], np.intp)


def _answer_of(outcome: RowOutcome) -> str:
    """The verdict, or the likeliest answer where a table's verdict has been overwritten with no candidate."""
    is_a_candidate = not outcome.posterior or outcome.answer in outcome.posterior
    return outcome.answer if is_a_candidate else leaders(outcome.posterior)[0]


def _posterior_of(outcome: RowOutcome) -> dict[str, float]:
    """A verdict's posterior. That of a rule which gives only an answer is all on that answer."""
    return outcome.posterior or ({outcome.answer: 1.0} if outcome.answer else {})


def _unlike_the_rest(graded: Graded) -> list[Notice]:
    """What grading found of the labels' fairness, as it bears on a rate."""
    return [notice_of("labels_not_random", notice.message, **notice.data) for notice in graded.unfair_labels]


def measure(
    source: Traces | Verdicts,
    *,
    of: object = None,
    by: str | None = None,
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
        of: The verdict whose rate is wanted, or a list of several. Leave it out for the mean score on a scale.
        by: A column, such as `system`. Each of its groups is corrected by its own labels.
        scale: The levels that the votes are ratings on, from lowest to highest.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, or a mapping from id to gold.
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
    return measured(graded, Quantity.asked(graded, of, reading.task), by, width)


def grouped_by(by: str | None, reading: Reading) -> Reading:
    """The reading, with the column `by` taken for a system's name, and so for no seat."""
    layout = reading.layout
    if by is None:
        return reading
    if column_named(by, ["gold", "verdict", *layout.mapped.get("gold", ())]):
        raise InputError(f"the rows can't be grouped by {by!r}, which is what is being measured")
    return replace(reading, layout=layout.with_a_system(by))


def measured(graded: Graded, quantity: Quantity, by: str | None, width: float | None) -> Measurement:
    """The measurement of a quantity over graded rows, and over the groups of the column `by`."""
    table = graded.rows.table
    if by is not None:
        by = checked_path(by, table.name, table.columns, map(table.__getitem__, range(len(table))))
    if width is not None and width > quantity.span:
        raise InputError(f"`width` is {width:g}, which is more than the whole range; 5 points are 0.05")
    values = MeasuredValues.of(graded, quantity, by)
    everything = np.arange(len(values.counted))
    whole = _mean(values, everything, quantity)
    members = values.groups.rows()
    means = {name: _mean(values, its_rows, quantity) for name, its_rows in members.items()}
    if whole and all(means.values()) and favoured_group(values) is not None:
        whole = weighted_mean(whole, list(filter(None, means.values())))
    rates = {name: _rate(values, members[name], means[name], quantity, width) for name in members if by}
    groups = dict(sorted(rates.items(), key=lambda item: -item[1].value))
    return Measurement(
        **dict(_rate(values, everything, whole, quantity, width)),
        of=quantity.of,
        scale=quantity.scale,
        by=by,
        groups=groups,
        differences=_differences(values, {name: members[name] for name in groups}, means, groups, quantity),
        notices=[*_notices(values, groups), *graded.rows.notices, *_unlike_the_rest(graded)],
    )


def _mean(values: MeasuredValues, rows: Ints, quantity: Quantity) -> Mean | None:
    sample = values.of_rows(rows)
    return None if np.isnan(sample.golds).all() else estimate_mean(sample, quantity.scale is None)


def _rate(values: MeasuredValues, rows: Ints, mean: Mean | None, quantity: Quantity, width: float | None) -> Rate:
    guess = float(values.sample.predicted[rows].mean())
    verdicts = values.counted[rows][~np.isnan(values.counted[rows])]
    counted = quantity.shown(float(verdicts.mean()) if len(verdicts) else guess)
    if mean is None:
        value = quantity.shown(guess)
        return Rate(
            value=value,
            interval=None,
            counted=counted,
            rows=len(rows),
            labels=0,
            worth=0,
            width=width,
            more_labels=None,
        )
    low, high = mean.interval()
    if width is None:
        start, end = mean.interval(mean.rows)
        width = float(f"{(high - low + end - start) / 2 * quantity.span:.2g}")
    needed = mean.labels_for(width / quantity.span)
    return Rate(
        value=quantity.shown(mean.value),
        interval=(quantity.shown(low), quantity.shown(high)),
        counted=counted,
        rows=mean.rows,
        labels=len(np.unique(values.contents[rows][~np.isnan(values.sample.golds[rows])])),
        worth=mean.worth(mean.labels),
        width=width,
        more_labels=None if needed is None else needed - mean.labels,
    )


def _differences(
    values: MeasuredValues,
    members: dict[str, Ints],
    means: dict[str, Mean | None],
    rates: dict[str, Rate],
    quantity: Quantity,
) -> list[Gap]:
    if len(members) < 2:
        return []
    questions = values.sample.questions
    influence = np.zeros(len(questions))
    group_of = np.zeros(len(questions), np.intp)
    for number, (name, rows) in enumerate(members.items()):
        mean = means[name]
        influence[rows] = mean.influence if mean else 0
        group_of[rows] = number
    # Only a question that a group has once is paired: more rows than that are of a topic.
    _, cell_of, sizes = np.unique(questions * len(members) + group_of, return_inverse=True, return_counts=True)
    is_single = sizes[cell_of] == 1

    def over_shared_questions(by_row: Floats) -> Floats:
        table = csr_array((by_row * is_single, (group_of, questions)))
        return np.asarray((table @ table.T).toarray())

    correlation = over_shared_questions(influence)
    paired = over_shared_questions(np.ones(len(influence)))
    gaps = []
    for (one, first), (other, second) in combinations(enumerate(members), 2):
        higher, lower = means[first], means[second]
        interval = None
        if higher and lower:
            low, high = difference_interval(higher, lower, float(correlation[one, other]))
            interval = (low * quantity.span, high * quantity.span)
        value = rates[first].value - rates[second].value
        gaps.append(Gap(first=first, second=second, value=value, interval=interval, paired=int(paired[one, other])))
    return gaps


def _notices(values: MeasuredValues, groups: dict[str, Rate]) -> list[Notice]:
    is_labelled = ~np.isnan(values.sample.golds)
    notices = []
    advice = "so the figure is only the judges' word, with no interval; label rows from `council sample`"
    if not is_labelled.any():
        notices.append(Notice(code="no_interval", message=f"no row has a gold, {advice}"))
    elif unlabelled := [name for name, rate in groups.items() if not rate.labels]:
        notices.append(
            notice_of("no_interval", f"no row of {', '.join(unlabelled):.300} has a gold, {advice}", groups=unlabelled)
        )
    if failed := int(np.isnan(values.counted).sum()):
        message = f"{failed:,} rows have no verdict; they count all the same, and only the labels speak for them"
        notices.append(notice_of("no_answer", message, rows=failed))
    return notices + not_random(values)


def not_random(values: MeasuredValues) -> list[Notice]:
    predicted, golds, _, _ = values.sample
    is_labelled = ~np.isnan(golds)
    signs = [_sign(predicted, is_labelled, "")]
    for name, rows in values.groups.rows().items():
        # A few labels of a rare class look picked too easily.
        if name and is_labelled[rows].sum() >= _FEWEST_IN_A_GROUP:
            signs.append(_sign(predicted[rows], is_labelled[rows], f" of {name:.80}"))
    sign = next(filter(None, signs), None)
    messages = [f"{sign}, so the interval may be wrong; label rows from `council sample`"] if sign else []
    if (favoured := favoured_group(values)) is not None:
        has_all = len(set(values.groups.of_row[is_labelled])) == len(values.groups.names)
        outcome = "weighs each group by its rows" if has_all else "may be wrong"
        messages.append(
            f"{favoured:.80} has far more than its share of the labels, so the whole table's figure {outcome}"
        )
    notices = [Notice(code="labels_not_random", message=message) for message in messages]
    return notices + in_one_block(np.flatnonzero(is_labelled).tolist(), range(len(is_labelled)))


def favoured_group(values: MeasuredValues) -> str | None:
    """By the G-test, which a small group with a label or two can't set off as it would Pearson's."""
    names, group_of = values.groups
    is_labelled = ~np.isnan(values.sample.golds)
    if len(names) < 2 or not is_labelled.any():
        return None
    expected = np.bincount(group_of) * is_labelled.mean()
    found = np.bincount(group_of, is_labelled)
    statistic = 2 * found @ np.log(np.maximum(found, 1e-9) / expected)
    return names[int((found - expected).argmax())] if chdtrc(len(names) - 1, statistic) < 1e-4 else None


def _sign(predicted: Floats, is_labelled: Mask, where: str) -> str | None:
    if min(is_labelled.sum(), (~is_labelled).sum()) < FEWEST_LABELS:
        return None
    if gap := _gap(predicted, is_labelled, _LARGE_GAP):
        return f"the judges put the labelled rows{where} far {'higher' if gap > 0 else 'lower'} than the rest"
    if gap := _gap(predicted * (1 - predicted), is_labelled, _LARGE_GAP_IN_DOUBT):
        return f"the judges are far {'less' if gap > 0 else 'more'} sure of the labelled rows{where} than of the rest"
    return None


def _gap(values: Floats, is_labelled: Mask, large: float) -> float:
    """The labelled rows' mean less the others', if it is large and beyond chance; otherwise 0."""
    gap = float(values[is_labelled].mean() - values[~is_labelled].mean())
    error = values.std() * np.sqrt(1 / is_labelled.sum() + 1 / (~is_labelled).sum())
    return gap if abs(gap) > max(large, _STANDARD_ERRORS * error) else 0.0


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
    if result.interval is None:
        return [f"None of the {result.rows:,} rows has a label, so nothing corrects the judges.", counted]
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
