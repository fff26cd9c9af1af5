"""The change in a rate or a mean score from one run to the next.

Rows that say the same cancel, so the change is the share of the rows that changed, times the difference between the
runs' means on those. Each of the two means is corrected by its own labels, so neither run's judges are trusted.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints, Mask
from council.measurement.prediction_powered import Z_95, Interval, difference_interval, wilson
from council.measurement.quantity import Quantity
from council.measurement.rates import MeasuredValues, unrepresented_in
from council.measurement.totals import correlations_at_worst, margin_of_a_sum


class EstimatedChange(NamedTuple):
    """A change in a quantity that runs from 0 to 1.

    Attributes:
        interval: It is not yet cut at `most`, the most that the changed rows could do.
        influence: As in a `Mean`, for pairs that are in these `clusters`.
    """

    value: float
    interval: Interval | None
    most: float
    clusters: Ints
    influence: Floats

    def cut(self) -> Self:
        """The estimate, held within the most that the changed rows could do."""

        def held(value: float) -> float:
            return min(max(value, -self.most), self.most) + 0.0

        interval = self.interval and (held(self.interval[0]), held(self.interval[1]))
        return self._replace(value=held(self.value), interval=interval)


def estimate_change(
    old: MeasuredValues, new: MeasuredValues, is_changed: Mask, quantity: Quantity, has_doubts: bool = False
) -> EstimatedChange:
    """The new mean less the old. Row `n` of `old` and row `n` of `new` are a pair, and are in one cluster.

    If it `has_doubts`, the labels of the unchanged rows are not relied on. Only a mean that excludes rows needs them.
    """
    if not is_changed.any():
        return EstimatedChange(0.0, (0.0, 0.0), 0.0, new.design.clusters, np.zeros(len(is_changed)))
    if quantity.excluding:
        return _among_those_that_apply(old, new, is_changed, quantity, has_doubts)
    return _over_all_rows(old, new, is_changed, quantity)


def total_change(parts: Sequence[EstimatedChange], weights: Floats) -> EstimatedChange:
    """The weighted mean of some changes. Its interval is recovered from theirs, as that of any total is."""
    weights = weights / weights.sum()
    values = weights * [part.value for part in parts]
    value = float(values.sum())
    interval = None
    if all(part.interval for part in parts):
        correlation = correlations_at_worst(parts)
        margins = (weights * ends - values for ends in np.array([part.interval for part in parts]).T)
        below, above = (margin_of_a_sum(margin, correlation) for margin in margins)
        interval = (value - below, value + above)
    return parts[0]._replace(value=value, interval=interval, most=float(weights @ [part.most for part in parts]))


def _over_all_rows(old: MeasuredValues, new: MeasuredValues, is_changed: Mask, quantity: Quantity) -> EstimatedChange:
    changed = np.flatnonzero(is_changed)
    share = len(changed) / len(is_changed)
    clusters = new.design.clusters
    before, after = (run.within(changed).mean(quantity) for run in (old, new))
    if before is None or after is None:
        # Their posteriors may be from unlike fits, so only the verdicts are set against each other.
        gaps = np.nan_to_num(new.counted[changed] - old.counted[changed])
        return EstimatedChange(share * float(gaps.mean()), None, share, clusters, np.zeros(len(clusters)))
    correlation = float(
        np.bincount(clusters[changed], before.influence) @ np.bincount(clusters[changed], after.influence)
    )
    gap = after.value - before.value
    low, high = difference_interval((after.value, after.interval()), (before.value, before.interval()), correlation)

    # On other prompts, another share of the rows would have changed.
    deviations = (is_changed - share) / len(is_changed)
    variance = max(float(np.sum(np.bincount(clusters, deviations) ** 2)), float(deviations @ deviations))
    fewest, most = wilson(share, share * (1 - share) / variance) if variance else (share, share)
    below = math.hypot(share * (gap - low), low * ((most if low < 0 else fewest) - share))
    above = math.hypot(share * (high - gap), high * ((most if high > 0 else fewest) - share))
    influence = Z_95 * gap * deviations
    for sign, mean in [(1, after), (-1, before)]:
        influence[changed] += sign * share * np.ptp(mean.interval()) / 2 * mean.influence
    value = share * gap
    return EstimatedChange(value, (value - below, value + above), share, clusters, 2 * influence / (below + above))


def _among_those_that_apply(
    old: MeasuredValues, new: MeasuredValues, is_changed: Mask, quantity: Quantity, has_doubts: bool
) -> EstimatedChange:
    """The change in a mean that excludes some rows.

    Let an excluded row count for the old mean. The change is then that over all the rows, divided by the share of the
    new rows that apply. The old mean and that share are estimates too, so the interval spans the ends of theirs.
    """

    def counting(run: MeasuredValues, scale: float, excluded: float) -> MeasuredValues:
        """Values in which a row that applies counts `scale` times, and any other for `excluded`."""
        return replace(
            run,
            predicted=scale * run.predicted + excluded * (1 - run.applies),
            applies=np.ones(len(run.applies)),
            golds=scale * run.golds + excluded * ~run.gold_applies,
            gold_applies=run.design.is_labelled,
            counted=np.where(np.isnan(run.counted), excluded, scale * run.counted),
        )

    def mean_of(run: MeasuredValues, kind: Quantity) -> tuple[float, Interval]:
        mean = None if has_doubts or unrepresented_in(run.design) else run.mean(kind)
        return (mean.value, mean.interval()) if mean else (run.predicted.sum() / max(run.applies.sum(), 1e-9), (0, 1))

    usual, usual_ends = mean_of(old, quantity)
    are_excluded, a_rate = counting(new, 0, 1), Quantity({"": 1}, [], [])
    excluded, (fewest, most) = mean_of(are_excluded, a_rate)
    _, (_, most_of_the_changed) = mean_of(are_excluded.within(np.flatnonzero(is_changed)), a_rate)
    least_share = max(1 - most, float(is_changed.mean()) * (1 - most_of_the_changed), 1e-9)
    middle, *at_the_ends = (
        _over_all_rows(counting(old, 1, x), counting(new, 1, x), is_changed, quantity) for x in (usual, *usual_ends)
    )
    share = max(1 - excluded, least_share)
    ends = [end / x for one in (middle, *at_the_ends) for end in one.interval or () for x in (least_share, 1 - fewest)]
    interval = (min(ends), max(ends)) if ends else None
    return middle._replace(value=middle.value / share, interval=interval, most=min(middle.most / least_share, 1))
