"""Prediction-powered inference for a mean between 0 and 1.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic 2023), on cross-fitted predictions (Zrnic and Candès 2024).
Its usual interval is too narrow when few labels contradict the judges. So the judges' help is counted as a number of
labels, and the interval is Wilson's for that many, as Korn and Graubard (1998) do for surveys.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from council.aggregators._core.tally import Floats, Ints, Mask

_Z = 1.959964
# Judges that are too timid need a slope above 1. A far larger one would only magnify noise.
_STEEPEST = 2.0
# The squared error of one mistake that the labels happened not to show.
_UNSEEN_MISTAKE = 1.0
_UNSEEN_MISRATING = 0.5


@dataclass(frozen=True)
class Mean:
    """An estimate from `labels` of so many `rows`.

    Attributes:
        unexplained: The share of the labels' variance that the judges leave, times any penalty for labels in clusters.
        dispersion: That variance, over the most that values between 0 and 1 with this mean can have. A rate's is 1.
        influence: Each row's part in the estimate's error, scaled so that their squares sum to just under 1.
    """

    value: float
    rows: int
    labels: int
    unexplained: float
    dispersion: float
    influence: Floats

    def worth(self, labels: int) -> float:
        """How many labels alone would be as good as so many with the judges. It is never more than the rows."""
        labelled = labels / self.rows
        return labels / (labelled + (1 - labelled) * self.unexplained)

    def interval(self, labels: int | None = None) -> tuple[float, float]:
        return wilson(self.value, self.worth(labels or self.labels) / self.dispersion)

    def labels_for(self, width: float) -> int | None:
        """How many in all would narrow the interval to this. None if labelling every row would not."""
        low, high = self.labels, self.rows + 1
        while low < high:
            middle = (low + high) // 2
            start, end = self.interval(middle)
            low, high = (low, middle) if end - start <= width else (middle + 1, high)
        return low if low <= self.rows else None


def estimate_mean(predicted: Floats, golds: Floats, questions: Ints, is_a_rate: bool) -> Mean:
    """`golds` is NaN where a row has none, and at least one row has. Rows of one question share a number."""
    is_labelled = ~np.isnan(golds)
    labels = int(is_labelled.sum())
    gold = golds[is_labelled] - golds[is_labelled].mean()
    guess = predicted[is_labelled] - predicted[is_labelled].mean()
    # A few labels may hardly differ in what was predicted, so that spread is taken from all the rows too.
    spread = (guess @ guess + labels * predicted.var()) / 2
    slope = float(np.clip(gold @ guess / (spread + 1e-12), 0, _STEEPEST))
    residual = gold - slope * guess
    value = golds[is_labelled].mean() + slope * (predicted.mean() - predicted[is_labelled].mean())

    unseen = _UNSEEN_MISTAKE if is_a_rate else _UNSEEN_MISRATING
    left = residual @ residual * (labels - 1) / max(labels - 2, 1)
    unexplained = min(1, (left + unseen) / (gold @ gold + unseen))
    dispersion = 1 if is_a_rate else min(1, (gold @ gold + unseen) / (labels * _most_variance(golds) + unseen))
    influence = slope * (predicted - predicted.mean()) / len(predicted)
    influence[is_labelled] += residual / labels
    return Mean(
        value=float(np.clip(value, 0, 1)),
        rows=len(predicted),
        labels=labels,
        unexplained=float(unexplained * _design_effect(residual, questions, is_labelled)),
        dispersion=float(dispersion),
        influence=influence / math.sqrt(influence @ influence + unseen / labels**2),
    )


def wilson(rate: float, trials: float) -> tuple[float, float]:
    """The 95% score interval (Wilson 1927)."""
    shrunk = _Z**2 / trials
    centre = (rate + shrunk / 2) / (1 + shrunk)
    margin = _Z * math.sqrt(rate * (1 - rate) / trials + shrunk / (4 * trials)) / (1 + shrunk)
    return min(max(centre - margin, 0), rate), max(min(centre + margin, 1), rate)


def difference_interval(first: Mean, second: Mean, correlation: float) -> tuple[float, float]:
    """From each mean's own interval, by recovering its variance at either end (Newcombe 1998)."""
    first_low, first_high = first.interval()
    second_low, second_high = second.interval()

    def margin(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    gap = first.value - second.value
    below = margin(first.value - first_low, second_high - second.value)
    above = margin(first_high - first.value, second.value - second_low)
    return gap - below, gap + above


def _most_variance(golds: Floats) -> float:
    mean = float(np.nanmean(golds))
    return mean * (1 - mean)


def _design_effect(residual: Floats, questions: Ints, is_labelled: Mask) -> float:
    """Labels of whole questions err together. Only those that share one more often than by chance count against it."""
    share = is_labelled.mean()
    sizes = np.bincount(questions)
    labelled = np.bincount(questions[is_labelled])
    by_chance = sizes @ (sizes - 1) * share**2
    together = labelled @ (labelled - 1)
    if together <= 1.5 * by_chance + 2 or not residual.any():
        return 1.0
    totals = np.bincount(questions[is_labelled], residual)
    clusters = np.count_nonzero(labelled)
    if clusters < 2:
        return float(labelled.max())
    # Few clusters tell little of their own variance, which Student's t allows for.
    for_few = clusters / (clusters - 1) * (stdtrit(clusters - 1, 0.975) / _Z) ** 2
    inflation = min(for_few * max(totals @ totals / (residual @ residual), 1), labelled.max())
    return float(1 + (inflation - 1) * (1 - by_chance / together))
