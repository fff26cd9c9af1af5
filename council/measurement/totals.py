"""A scorecard: each group's figure on each criterion, and their weighted total.

One row's criteria err together, so the total's interval is made from theirs with their correlations (Zou and Donner
2008). Those come from each row's part in each criterion's error, added up by cluster.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from council.aggregators._core.tally import Floats, Ints
from council.base.notices import Notice, notice_of, of_criteria
from council.labels.design import MAX_GROUPS
from council.measurement.pooled_rates import adding_up_to, contradictions, with_pooled
from council.measurement.pooling import PooledMean, pooled_totals
from council.measurement.rates import (
    Figure,
    Influenced,
    MeasuredFigures,
    correlations,
    differences_between,
    highest_first,
)
from council.measurement.results import Gap, GroupKey, Measurement, Pooled, Rate, group_id, name_of
from council.protocols.rows import Rows, joined


class Totals:
    """Adds up the `criteria`'s figures by the `weights` of those that count. Their `rows` may be shared."""

    def __init__(
        self, criteria: Mapping[str, MeasuredFigures], rows: Mapping[str, Rows], weights: Mapping[str, float]
    ) -> None:
        self._criteria = _numbered_alike(criteria, rows)
        total = sum(weights.values())
        self._weights = {name: weight / total for name, weight in weights.items()}
        self._labelled = {
            name: figures.whole.rows[[gold is not None for gold in rows[name].golds]]
            for name, figures in self._criteria.items()
        }
        counted = [criteria[name].measurement for name in weights]
        scales = {measurement.scale for measurement in counted}
        self._scale = scales.pop() if len(scales) == 1 else (0.0, 1.0)
        self._pooled = self._pooled_totals()
        self._move_to_the_pooled_totals()

    def measurement(self, by: Sequence[str], criterion_at: int | None, notices: Iterable[Notice]) -> Measurement:
        """The total, by the columns `by`. If the one at `criterion_at` is the criterion, a group is one cell."""
        measurements = {name: figures.measurement for name, figures in self._criteria.items()}
        parts = self._parts_of_groups()
        if criterion_at is None:
            groups = highest_first(
                {
                    key: self._total(own, self._pooled.get(key))
                    for key, own in parts.items()
                    if own.keys() & self._weights
                }
            )
            differences = differences_between(groups)
        else:
            groups, differences = self._cells(parts, criterion_at)
        first = next(iter(self._criteria.values()))
        whole = self._total({name: figures.whole for name, figures in self._criteria.items()})
        kinds = {(tuple(x.of), tuple(x.excluding)) for name, x in measurements.items() if name in self._weights}
        of, excluding = kinds.pop() if len(kinds) == 1 else ((), ())
        return Measurement(
            **dict(whole.rate),
            of=list(of),
            excluding=list(excluding),
            scale=self._scale,
            by=list(by) if len(by) > 1 else next(iter(by), None),
            groups={key: figure.rate for key, figure in groups.items()},
            differences=differences,
            paired_by=first.prompt_column if any(gap.paired for gap in differences) else None,
            criteria=measurements,
            weights=self._weights,
            notices=[
                *notices,
                *self._about_the_incomplete(parts),
                *contradictions(self._pooled),
                *of_criteria({name: measurement.notices for name, measurement in measurements.items()}),
            ],
        )

    def _parts_of_groups(self) -> dict[GroupKey, dict[str, Figure]]:
        """Each group's figure on each criterion that it has rows for."""
        spellings: dict[str, GroupKey] = {}
        parts: dict[GroupKey, dict[str, Figure]] = {}
        for name, figures in self._criteria.items():
            for key, figure in figures.groups.items():
                parts.setdefault(spellings.setdefault(group_id(key), key), {})[name] = figure
        return parts

    def _pooled_totals(self) -> dict[GroupKey, PooledMean]:
        """The pooled total of each group that is pooled on every criterion that counts."""
        samples = {}
        for key, own in self._parts_of_groups().items():
            figures = [own[name] for name in self._weights if name in own]
            found = [x.sample._replace(clusters=x.clusters) for x in figures if x.sample]
            if len(found) == len(self._weights):
                samples[key] = found
        criteria = list(zip(*samples.values(), strict=True))
        have_labels = all(any(np.any(sample.gold_applies) for sample in own) for own in criteria)
        if min(len(samples), len(criteria)) < 2 or not have_labels:
            return {}
        return dict(zip(samples, pooled_totals(criteria, list(self._weights.values())), strict=True))

    def _move_to_the_pooled_totals(self) -> None:
        """Make each group's pooled figures on the criteria add up to its pooled total."""
        parts = self._parts_of_groups()
        scales = [self._criteria[name].measurement.scale for name in self._weights]
        moved = {}
        for key, total in self._pooled.items():
            rates = [parts[key][name].rate for name in self._weights]
            rates = adding_up_to(total, rates, scales, list(self._weights.values()))
            moved[group_id(key)] = dict(zip(self._weights, rates, strict=True))
        for name, figures in self._criteria.items():
            groups = {
                key: figure._replace(rate=moved.get(group_id(key), {}).get(name, figure.rate))
                for key, figure in figures.groups.items()
            }
            measurement = figures.measurement.model_copy(update={"groups": {x: groups[x].rate for x in groups}})
            self._criteria[name] = figures._replace(measurement=measurement, groups=groups)

    def _cells(
        self, parts: Mapping[GroupKey, Mapping[str, Figure]], criterion_at: int
    ) -> tuple[dict[GroupKey, Figure], list[Gap]]:
        """Each group's figure on each criterion, and the differences between those that can be compared."""
        by_criterion: dict[str, dict[GroupKey, Figure]] = {name: {} for name in self._criteria}
        for key, own in parts.items():
            others = (key,) if isinstance(key, str) else key
            for name, figure in own.items():
                by_criterion[name][*others[:criterion_at], name, *others[criterion_at:]] = figure
        if not parts:
            by_criterion = {name: {name: figures.whole} for name, figures in self._criteria.items()}
        cells = highest_first({key: figure for own in by_criterion.values() for key, figure in own.items()})
        if len(cells) <= MAX_GROUPS and len({x.measurement.scale for x in self._criteria.values()}) == 1:
            return cells, differences_between(cells)
        return cells, [gap for own in by_criterion.values() for gap in differences_between(highest_first(own))]

    def _total(self, parts: Mapping[str, Figure], pooled: PooledMean | None = None) -> Figure:
        """The weighted mean of one group's figures."""
        names = [name for name in parts if name in self._weights]
        figures = [parts[name] for name in names]
        rates = [figure.rate for figure in figures]
        weights = np.array([self._weights[name] for name in names])
        weights /= weights.sum()

        def weighted(values: Iterable[float]) -> Floats:
            on_its_scale = [self._rescaled(name, value) for name, value in zip(names, values, strict=True)]
            terms: Floats = weights * np.array(on_its_scale)
            return terms

        values = weighted(rate.value for rate in rates)
        rows = np.concatenate([figure.rows for figure in figures])
        influence = np.zeros(len(rows))
        interval = None
        if intervals := [rate.interval for rate in rates if rate.interval and all(x.interval for x in rates)]:
            lows, highs = (weighted(ends) for ends in zip(*intervals, strict=True))
            correlation = correlations_at_worst(figures)
            below, above = margin_of_a_sum(values - lows, correlation), margin_of_a_sum(highs - values, correlation)
            interval = (float(values.sum()) - below, float(values.sum()) + above)
            shares = (highs - lows) / margin_of_a_sum(highs - lows, correlation)
            influence = np.concatenate([share * x.influence for share, x in zip(shares, figures, strict=True)])
        labelled = np.concatenate([self._labelled[name] for name in names])
        lacking = [name for name, rate in zip(names, rates, strict=True) if rate.interval is None]
        causes = (f"{name} has none: {parts[name].rate.withheld or 'it has no labels'}" for name in lacking)
        rate = Rate(
            value=float(values.sum()),
            interval=interval,
            counted=float(weighted(rate.counted for rate in rates).sum()),
            rows=len(np.unique(rows)),
            labels=len(np.intersect1d(rows, labelled)),
            worth=float(weights @ [rate.worth for rate in rates]),
            width=None,
            more_labels=None,
            withheld=next(causes, None) if any(rate.labels for rate in rates) else None,
            pooled=_sum_of_pooled([rate.pooled for rate in rates if rate.pooled], weighted),
        )
        if pooled:
            rate = with_pooled(rate, pooled, self._scale)
        clusters = np.concatenate([figure.clusters for figure in figures])
        return Figure(rate, rows, clusters, np.concatenate([figure.prompts for figure in figures]), influence)

    def _rescaled(self, criterion: str, value: float) -> float:
        """A value on a criterion's own scale, on that of the total."""
        own = self._criteria[criterion].measurement.scale
        return value if own is None or own == self._scale else (value - own[0]) / (own[1] - own[0])

    def _about_the_incomplete(self, parts: Mapping[GroupKey, Mapping[str, Figure]]) -> list[Notice]:
        names = [name_of(key) for key, own in parts.items() if self._weights.keys() - own.keys()]
        if not names:
            return []
        message = f"{', '.join(names):.200} lack some criteria, so their totals are over fewer than the others' are"
        return [notice_of("not_scored", message, groups=names)]


def _sum_of_pooled(parts: Sequence[Pooled], weighted: Callable[[Iterable[float]], Floats]) -> Pooled | None:
    """The sum of a group's pooled figures, for want of a pooled total. They may err together, so the ends add up."""
    if not parts:
        return None
    interval = None
    if intervals := [part.interval for part in parts if part.interval and all(x.interval for x in parts)]:
        low, high = (float(weighted(ends).sum()) for ends in zip(*intervals, strict=True))
        interval = (low, high)
    value = float(weighted(part.value for part in parts).sum())
    return Pooled(value=value, interval=interval, is_contradicted=any(part.is_contradicted for part in parts))


def margin_of_a_sum(margins: Floats, correlation: Floats) -> float:
    return math.sqrt(max(float(margins @ correlation @ margins), 0))


def correlations_at_worst(figures: Sequence[Influenced]) -> Floats:
    """The figures' correlations, if the mistakes that the labels happened not to show are all on the same rows."""
    seen = correlations(figures)
    unseen = np.sqrt(np.clip(1 - np.diag(seen), 0, None))
    at_worst: Floats = seen + np.outer(unseen, unseen)
    return at_worst


def _numbered_alike(criteria: Mapping[str, MeasuredFigures], rows: Mapping[str, Rows]) -> dict[str, MeasuredFigures]:
    """The figures, with numbers for rows, clusters and prompts that mean the same under every criterion."""
    places = joined({name: rows[name].keys for name in criteria})
    row_of = {name: np.zeros(len(rows[name]), np.intp) for name in criteria}
    for name, own in places.items():
        for row, place in enumerate(own):
            if place is not None:
                row_of[name][place] = row
    clusters = merged(row_of, {name: figures.whole.clusters for name, figures in criteria.items()})
    prompts = merged(row_of, {name: figures.whole.prompts for name, figures in criteria.items()})

    def renumbered(name: str, figure: Figure) -> Figure:
        own = row_of[name][figure.rows]
        return figure._replace(rows=own, clusters=clusters[own], prompts=prompts[own])

    return {
        name: figures._replace(
            whole=renumbered(name, figures.whole),
            groups={key: renumbered(name, figure) for key, figure in figures.groups.items()},
        )
        for name, figures in criteria.items()
    }


def merged(row_of: Mapping[str, Ints], numbers: Mapping[str, Ints]) -> Ints:
    """A number for each row, which two share if any criterion's `numbers` put them together."""
    rows = np.concatenate(list(row_of.values()))
    firsts = []
    for name, own in numbers.items():
        _, first, place = np.unique(own, return_index=True, return_inverse=True)
        firsts.append(row_of[name][first[place]])
    links = coo_array((np.ones(len(rows)), (rows, np.concatenate(firsts))), shape=(rows.max() + 1,) * 2)
    merged: Ints = connected_components(links, directed=False)[1]
    return merged
