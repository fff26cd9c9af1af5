"""A rate or a mean score, with an interval that the labels back."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Ints, Mask
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.coverage import FEWEST_LABELS
from council.files.layout import checked_path
from council.grading.cross_fitting import Graded, labels_unlike_rows
from council.labels.checks import in_one_block, unlike_the_votes
from council.labels.design import MAX_GROUPS, Partition, SampleDesign
from council.measurement.pooled_rates import contradictions, with_pooled
from council.measurement.pooling import PooledMean, pooled_means
from council.measurement.prediction_powered import Mean, Sample, difference_interval, estimate_mean
from council.measurement.quantity import Quantity, answer_of, posterior_of, several
from council.measurement.results import Gap, GroupKey, Measurement, Rate, name_of
from council.protocols.labels import as_label
from council.protocols.rows import CellTable

_STANDARD_ERRORS = 4.0
_STANDARD_ERRORS_IN_A_BLOCK = 3.0
# The labelled rows' posteriors come from fits on fewer labels, so small gaps are to be expected.
_LARGE_GAP = 0.08
_LARGE_GAP_IN_DOUBT = 0.04
_FEWEST_IN_A_GROUP = 20
# With fewer labels in all, a pooled figure would be mostly its prior.
_FEWEST_TO_POOL = 10
# So small a share of the rows can't move a rate by much, whatever is true of them.
_MOST_UNREPRESENTED = 0.01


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
        outcomes = [(answer_of(outcome), posterior_of(outcome)) for outcome in graded.outcomes]
        outcome_of = np.array(graded.outcome_of)

        def expected(value_of: Callable[[str], float]) -> Floats:
            means = [sum(p * value_of(x) for x, p in chances.items()) if chances else np.nan for _, chances in outcomes]
            of_rows: Floats = np.array(means)[outcome_of]
            # Any guess will do for a row with no verdict, since the labels correct it like every other.
            of_rows[np.isnan(of_rows)] = np.nanmean(of_rows)
            return of_rows

        golds = graded.rows.gold_labels
        gold_values = np.array([np.nan if gold is None else value.get(gold, 0) for gold in golds])
        for row, split in graded.rows.splits.items():
            if golds[row] not in excluded:
                gold_values[row] = np.mean([value.get(gold, 0) for gold in split if gold not in excluded])
        verdicts = [value.get(answer, 0) if answer and answer not in excluded else np.nan for answer, _ in outcomes]
        return cls(
            design=design,
            predicted=expected(lambda label: value.get(label, 0)),
            applies=1 - expected(lambda label: label in excluded),
            golds=gold_values,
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

    @property
    def sample(self) -> Sample:
        design = self.design
        return Sample(
            self.predicted,
            self.golds,
            design.clusters,
            design.contents,
            design.weights,
            self.applies,
            self.gold_applies,
        )

    def mean(self, quantity: Quantity) -> Mean | None:
        return estimate_mean(self.sample, quantity.is_a_rate) if self.gold_applies.any() else None


class Figure(NamedTuple):
    """A rate, with what it takes to set it against another or add it to one.

    For each of its rows, it has the row's place, its cluster, its prompt, and its `influence` as in a `Mean`.
    A group's figure has its `sample` if it was pooled with others.
    """

    rate: Rate
    rows: Ints
    clusters: Ints
    prompts: Ints
    influence: Floats
    sample: Sample | None = None


class MeasuredFigures(NamedTuple):
    """A `measurement`, with the figure of its `whole` table and those of its `groups`."""

    measurement: Measurement
    whole: Figure
    groups: dict[GroupKey, Figure]
    prompt_column: str | None


def measured(graded: Graded, quantity: Quantity, by: str | Sequence[str] | None, width: float | None) -> Measurement:
    """The measurement of a quantity over graded rows, and over the groups of the columns `by`."""
    return figures_of(graded, quantity, by, width).measurement


def figures_of(
    graded: Graded, quantity: Quantity, by: str | Sequence[str] | None, width: float | None
) -> MeasuredFigures:
    if width is not None and width > quantity.span:
        raise InputError(f"`width` is {width:g}, which is more than the whole range; 5 points are 0.05")
    rows = graded.rows
    partitions = partitions_by(rows.table, by)
    design = SampleDesign.of(rows, partitions)
    values = MeasuredValues.of(graded, quantity, design)
    members = members_of(partitions)
    parts = {name: values.within(its_rows) for name, its_rows in members.items()}

    in_a_block = in_one_block(np.flatnonzero(design.is_labelled).tolist(), range(len(rows)))
    doubts = doubts_about(graded, values, bool(in_a_block))
    why_not = {name: doubts or unrepresented_in(part.design) for name, part in parts.items()}
    unrepresented = unrepresented_in(design)

    def figure(part: MeasuredValues, mean: Mean | None, its_rows: Ints, why_not: Sequence[Notice]) -> Figure:
        rate = _rate(part, mean, quantity, width, why_not)
        influence = mean.influence if mean else np.zeros(len(its_rows))
        return Figure(rate, its_rows, part.design.clusters, part.design.prompts, influence)

    whole = figure(values, values.mean(quantity), np.arange(len(rows)), doubts or unrepresented)
    means = {name: part.mean(quantity) for name, part in parts.items()}
    figures = {name: figure(parts[name], means[name], members[name], why_not[name]) for name in parts}
    # A group that the labels don't speak for is the very one that the judges may treat differently.
    spoken_for = [x for x in parts if not why_not[x] and design.unrepresented[members[x]].mean() <= _MOST_UNREPRESENTED]
    pooled = _pooled({name: parts[name] for name in spoken_for}, means, quantity)
    for name, own in figures.items():
        rate = with_pooled(own.rate, pooled.get(name), quantity.scale)
        figures[name] = own._replace(rate=rate, sample=parts[name].sample if name in pooled else None)
    figures = highest_first(figures)
    groups = {name: found.rate for name, found in figures.items()}
    columns = [partition.column for partition in partitions]
    differences = differences_between(figures)
    notices = [
        *_without_labels(values, groups),
        *doubts,
        *contradictions(pooled),
        *(unrepresented or design.about_the_weights()),
        *chain.from_iterable(why_not.values()),
        *_without_verdicts(graded),
        *in_a_block,
        *rows.notices,
    ]
    measurement = Measurement(
        **dict(whole.rate),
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
    return MeasuredFigures(measurement, whole, figures, design.prompt_column)


def _pooled(
    parts: Mapping[GroupKey, MeasuredValues], means: Mapping[GroupKey, Mean | None], quantity: Quantity
) -> dict[GroupKey, PooledMean]:
    """The groups' pooled means, if they have enough labels to share."""
    own_means = [means[name] for name in parts]
    if len(parts) < 2 or sum(mean.labels for mean in own_means if mean) < _FEWEST_TO_POOL:
        return {}
    samples = [part.sample for part in parts.values()]
    return dict(zip(parts, pooled_means(samples, own_means, quantity.is_a_rate), strict=True))


def highest_first(figures: Mapping[GroupKey, Figure]) -> dict[GroupKey, Figure]:
    return dict(sorted(figures.items(), key=lambda item: -item[1].rate.value))


def partitions_by(table: CellTable, by: str | Sequence[str] | None) -> list[Partition]:
    paths = (
        checked_path(as_label(name), table.name, table.columns, map(table.__getitem__, range(len(table))))
        for name in several(by)
    )
    return [Partition.of(path, table.column(path)) for path in dict.fromkeys(paths)]


def members_of(partitions: Sequence[Partition]) -> dict[GroupKey, Ints]:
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
    """The rate as it is reported. `why_not` says why no interval would hold, if none would."""
    verdicts = values.counted[~np.isnan(values.counted)]
    guess = verdicts.mean() if len(verdicts) else values.predicted.sum() / max(values.applies.sum(), 1e-12)
    counted = quantity.shown(float(guess))
    # The rows that changed are often far better or worse than the rest, so their labels would only mislead.
    is_of_changed_rows = any("of_changed_rows" in notice.data for notice in why_not)
    rate = Rate(
        value=quantity.shown(mean.value) if mean and not is_of_changed_rows else counted,
        interval=None,
        counted=counted,
        rows=len(values.counted),
        labels=values.design.labels,
        repeats=int(values.design.is_labelled.sum()) - values.design.labels,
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


class Influenced(Protocol):
    """An estimate that has the `influence` of rows in these `clusters`."""

    @property
    def clusters(self) -> Ints: ...

    @property
    def influence(self) -> Floats: ...


def correlations(figures: Collection[Influenced]) -> Floats:
    """How every two figures' errors go together, by the clusters that they share. See `Mean.influence`."""
    return _products([figure.clusters for figure in figures], [figure.influence for figure in figures])


def _products(places: Sequence[Ints], values: Sequence[Floats]) -> Floats:
    """The dot product of every two sparse vectors, each of which has its `values` at its `places`."""
    vector_of = np.repeat(np.arange(len(places)), list(map(len, places)))
    vectors = csr_array((np.concatenate(values), (vector_of, np.concatenate(places))))
    products: Floats = (vectors @ vectors.T).toarray()
    return products


def differences_between(figures: Mapping[GroupKey, Figure]) -> list[Gap]:
    if len(figures) < 2:
        return []
    correlation = correlations(figures.values())
    prompts = [np.unique(figure.prompts) for figure in figures.values()]
    paired = _products(prompts, [np.ones(len(own)) for own in prompts])
    gaps = []
    for (one, first), (other, second) in combinations(enumerate(figures), 2):
        higher, lower = figures[first].rate, figures[second].rate
        interval = None
        if higher.interval and lower.interval:
            interval = difference_interval(
                (higher.value, higher.interval), (lower.value, lower.interval), float(correlation[one, other])
            )
        value = higher.value - lower.value
        gaps.append(Gap(first=first, second=second, value=value, interval=interval, paired=int(paired[one, other])))
    return gaps


def _without_labels(values: MeasuredValues, groups: dict[GroupKey, Rate]) -> list[Notice]:
    gold = "a gold" if (values.gold_applies == values.design.is_labelled).all() else "a gold that is not excluded"
    advice = "only the judges' word, with no interval; label rows from `council sample`"
    if not values.gold_applies.any():
        return [Notice(code="no_interval", message=f"no row has {gold}, so the figure is {advice}")]
    if names := [name_of(name) for name, rate in groups.items() if not (rate.interval or rate.withheld)]:
        message = f"no row of {', '.join(names):.300} has {gold}, so its own figure is {advice}"
        return [notice_of("no_interval", message, groups=names)]
    return []


def _without_verdicts(graded: Graded) -> list[Notice]:
    has_failed = [not outcome.answer for outcome in graded.outcomes]
    if failed := sum(map(has_failed.__getitem__, graded.outcome_of)):
        message = f"{failed:,} rows have no verdict; they count all the same, and only the labels speak for them"
        return [notice_of("no_answer", message, rows=failed)]
    return []


def unrepresented_in(design: SampleDesign) -> list[Notice]:
    if design.unrepresented.mean() <= _MOST_UNREPRESENTED:
        return []
    return [notice_of("labels_not_random", x.message, **x.data) for x in design.about_the_unrepresented()]


def doubts_about(graded: Graded, values: MeasuredValues, are_in_a_block: bool) -> list[Notice]:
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
    if gap := gap_of_the_labelled(predicted, design, _LARGE_GAP, standard_errors):
        return f"the judges put the labelled rows{where} far {'higher' if gap > 0 else 'lower'} than the rest"
    if gap := gap_of_the_labelled(predicted * (1 - predicted), design, _LARGE_GAP_IN_DOUBT, standard_errors):
        return f"the judges are far {'less' if gap > 0 else 'more'} sure of the labelled rows{where} than of the rest"
    return None


def gap_of_the_labelled(
    values: Floats, design: SampleDesign, large: float = _LARGE_GAP, standard_errors: float = _STANDARD_ERRORS
) -> float:
    """The labelled rows' mean less the others', if it is large and beyond chance; otherwise 0."""
    if min(design.is_labelled.sum(), (~design.is_labelled).sum()) < FEWEST_LABELS:
        return 0.0
    contrast = np.full(len(values), -1 / len(values))
    contrast[design.is_labelled] += design.weights / len(design.weights)
    contrast /= 1 - design.is_labelled.mean()
    gap = float(contrast @ values)
    by_cluster = np.bincount(design.clusters, contrast * (values - values.mean()))
    error = max(values.std() * math.sqrt(contrast @ contrast), math.sqrt(by_cluster @ by_cluster))
    return gap if abs(gap) > max(large, standard_errors * error) else 0.0
