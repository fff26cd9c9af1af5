"""Prediction-powered inference for a mean between 0 and 1.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic 2023), on cross-fitted predictions (Zrnic and Candès 2024).
Its usual interval is too narrow when few labels contradict the judges. So the judges' help is counted as a number of
labels, and the interval is Wilson's for that many, as Korn and Graubard (1998) do for surveys.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from council.aggregators._core.tally import Floats, Ints, Mask

Interval = tuple[float, float]
#: A value with its interval.
Estimated = tuple[float, Interval]

Z_95 = 1.959964
# Judges that are too timid need a slope above 1. A far larger one would only magnify noise.
_STEEPEST = 2.0
# The squared error of mistakes that the labels happened not to show: one each way, as in Bonett and Price's interval
# for paired proportions, or one rating that is off by the whole scale.
_UNSEEN_MISTAKES = 2.0
_UNSEEN_MISRATING = 1.0


class Sample(NamedTuple):
    """Each row's prediction and gold, which is NaN where a row has none.

    Attributes:
        clusters: A number that rows which err together share, and `contents` one that repeats share.
        weights: Those of the labelled rows, with a mean of 1.
        applies: The predicted chance that the mean applies to each row. `gold_applies` is whether it does, by the gold.
            A row to which it doesn't has a value of 0.
    """

    predicted: Floats
    golds: Floats
    clusters: Ints
    contents: Ints
    weights: Floats | None = None
    applies: Floats | None = None
    gold_applies: Mask | None = None


@dataclass(frozen=True)
class Mean:
    """The estimated mean of so many `rows`, of which `labels` have a gold.

    Attributes:
        unexplained: The share of the labels' variance that the judges leave, with an allowance for mistakes that the
            labels didn't show. Labels in clusters may make it over 1. `unexplained_as_seen` has no such allowance.
        repetition: How many rows tell as much as one independent row would.
        dispersion: The golds' variance, over the most that values between 0 and 1 with this mean can have.
        influence: Each row's part in the estimate's error. The squares of its clusters' totals sum to under 1.
        applicable: The share of the labels to which the mean applies.
    """

    value: float
    rows: int
    labels: int
    unexplained: float
    unexplained_as_seen: float
    repetition: float
    dispersion: float
    influence: Floats
    applicable: float

    def worth(self, labels: int) -> float:
        """How many independent labels alone would be as good as so many with the judges."""
        labelled = labels / self.rows
        # The allowance makes up for the skew of an error that rests on a few mistakes. Where the draw of the
        # clusters adds more than the allowance does, the error is near enough to normal without it.
        with_the_allowance = labelled + (1 - labelled) * self.unexplained
        with_the_clusters = labelled * self.repetition + (1 - labelled) * self.unexplained_as_seen
        return labels / max(with_the_allowance, with_the_clusters)

    def interval(self, labels: int | None = None) -> tuple[float, float]:
        return wilson(self.value, self.worth(labels or self.labels) * self.applicable / self.dispersion)

    def labels_for(self, width: float) -> int | None:
        """How many labels in all would narrow the interval to this. None if labelling every row would not."""
        counts = range(self.labels, self.rows + 1)
        place = bisect_left(counts, True, key=lambda labels: np.diff(self.interval(labels))[0] <= width)
        return counts[place] if place < len(counts) else None


def estimate_mean(sample: Sample, is_a_rate: bool) -> Mean:
    """The PPI++ estimate of the mean. It must apply to at least one row that has a gold.

    A mean over the rows that apply is a ratio. It is linearised about the labels' own, as in a survey's domain mean.
    """
    is_labelled = ~np.isnan(sample.golds)
    rows, labels = len(is_labelled), int(is_labelled.sum())
    weights = np.ones(labels) if sample.weights is None else sample.weights
    gold_applies = np.ones(labels) if sample.gold_applies is None else sample.gold_applies[is_labelled]
    applicable = float(weights @ gold_applies) / labels
    alone = float(weights @ sample.golds[is_labelled]) / (labels * applicable)
    gold = sample.golds[is_labelled] - alone * gold_applies
    predicted = sample.predicted if sample.applies is None else sample.predicted - alone * sample.applies
    guess = predicted[is_labelled] - weights @ predicted[is_labelled] / labels
    # A few labels may hardly differ in what was predicted, so that spread is taken from all the rows too.
    spread = (weights @ guess**2 + labels * predicted.var()) / 2
    slope = float(np.clip(weights @ (gold * guess) / (spread + 1e-12), 0, _STEEPEST))
    residual = weights * (gold - slope * guess)
    explained = slope * (predicted - predicted.mean())

    unseen = _UNSEEN_MISTAKES if is_a_rate else _UNSEEN_MISRATING
    variation = float(weights @ gold**2)
    influence = explained / rows
    influence[is_labelled] += residual / labels
    drawn_together = _drawn_together(sample, is_labelled)
    # Errors that labels share through being drawn together are in `unexplained`. Any other are of the whole table.
    shared = _cross_products(influence, sample.clusters)
    shared -= (1 - labels / rows) * _cross_products(residual / labels, drawn_together)
    clustered = max(squared_totals(influence, sample.clusters), float(influence @ influence))
    weighting = float(weights @ weights) / labels
    return Mean(
        value=float(np.clip(alone - weights @ explained[is_labelled] / (labels * applicable), 0, 1)),
        rows=rows,
        labels=labels,
        unexplained=_unexplained(variation, residual, drawn_together, unseen, weighting),
        unexplained_as_seen=_unexplained(variation, residual, drawn_together, 1e-9, weighting),
        repetition=_repetition(shared * rows**2, variation * rows / labels, sample.clusters, is_labelled, gold),
        dispersion=1
        if is_a_rate
        else min(1, (variation + unseen) / (labels * applicable * alone * (1 - alone) + unseen)),
        influence=influence / math.sqrt(clustered + unseen / 2 / labels**2),
        applicable=applicable,
    )


def wilson(rate: float, trials: float) -> tuple[float, float]:
    """The 95% score interval (Wilson 1927)."""
    shrunk = Z_95**2 / trials
    centre = (rate + shrunk / 2) / (1 + shrunk)
    margin = Z_95 * math.sqrt(rate * (1 - rate) / trials + shrunk / (4 * trials)) / (1 + shrunk)
    return min(max(centre - margin, 0), rate), max(min(centre + margin, 1), rate)


def difference_interval(first: Estimated, second: Estimated, correlation: float) -> Interval:
    """The interval of a difference, from each mean's own, by recovering its variance at either end (Newcombe 1998)."""
    first_value, (first_low, first_high) = first
    second_value, (second_low, second_high) = second

    def margin(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    gap = first_value - second_value
    below = margin(first_value - first_low, second_high - second_value)
    above = margin(first_high - first_value, second_value - second_low)
    return gap - below, gap + above


def squared_totals(values: Floats, clusters: Ints) -> float:
    totals = np.bincount(clusters, values)
    return float(totals @ totals)


def _cross_products(values: Floats, clusters: Ints) -> float:
    """The sum of the products of every two different rows of one cluster."""
    return squared_totals(values, clusters) - float(values @ values)


def _repetition(shared: float, variation: float, clusters: Ints, is_labelled: Mask, gold: Floats) -> float:
    """The design effect of the clusters, from the table's sum of squares and of `shared` products within clusters."""
    sizes = np.bincount(clusters)
    # At worst, each cluster is one row.
    size = float(sizes @ sizes) / len(clusters)
    seen = len(np.unique(clusters[is_labelled]))
    if size == 1 or seen < 2:
        return size
    # It is estimated from so many clusters, hence Student's t.
    caution = (float(stdtrit(seen - 1, 0.975)) / Z_95) ** 2 * seen / (seen - 1)
    # Where few clusters show the rarer value, a whole cluster of it may have been missed.
    rarer = min(len(np.unique(clusters[is_labelled][side])) for side in (gold > 0, gold < 0))
    missed = size / (1 + rarer) ** 2
    return min(size, (variation + caution * max(shared, 0) + missed * size) / (variation + missed))


def _drawn_together(sample: Sample, is_labelled: Mask) -> Ints:
    """A number that labels share if they were drawn as one: their cluster, if they share one more than by chance."""
    sizes = np.bincount(sample.clusters)
    labelled = np.bincount(sample.clusters[is_labelled])
    by_chance = sizes @ (sizes - 1) * is_labelled.mean() ** 2
    by_cluster = labelled @ (labelled - 1) > 1.5 * by_chance + 0.5 * is_labelled.sum()
    return (sample.clusters if by_cluster else sample.contents)[is_labelled]


def _unexplained(variation: float, residual: Floats, clusters: Ints, unseen: float, weighting: float) -> float:
    """A `Mean`'s `unexplained` share. `weighting` is the factor by which unequal weights add to a variance."""
    count = len(np.unique(clusters))
    size = len(residual) / count
    left = max(squared_totals(residual, clusters), float(residual @ residual)) * (count - 1) / max(count - 2, 1)
    # A mistake that was not seen is of a whole cluster. At worst, each cluster is one label.
    most = max(size * weighting, float(residual @ residual) / (variation + unseen)) if weighting > 1 else size
    return min(most, (left + unseen * weighting * size**2) / (variation + unseen * size))
