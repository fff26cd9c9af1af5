"""Prediction-powered inference for a mean between 0 and 1.

The estimate is that of PPI++ (Angelopoulos, Duchi and Zrnic 2023), on cross-fitted predictions (Zrnic and Candès 2024).
Its usual interval is too narrow when few labels contradict the judges. So the judges' help is counted as a number of
labels, and the interval is Wilson's for that many, as Korn and Graubard (1998) do for surveys.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from council.aggregators._core.tally import Floats, Ints, Mask

Interval = tuple[float, float]

_Z = 1.959964
# Judges that are too timid need a slope above 1. A far larger one would only magnify noise.
_STEEPEST = 2.0
# The squared error of mistakes that the labels happened not to show: one each way, as in Bonett and Price's interval
# for paired proportions, or one rating that is off by the whole scale.
_UNSEEN_MISTAKES = 2.0
_UNSEEN_MISRATING = 1.0


class Sample(NamedTuple):
    """Each row's prediction and gold, which is NaN where a row has none.

    Rows of one question share a number, as do one system's answers to it.
    """

    predicted: Floats
    golds: Floats
    questions: Ints
    answers: Ints


@dataclass(frozen=True)
class Mean:
    """An estimate from `labels` of so many `rows`.

    Attributes:
        unexplained: The share of the labels' variance that the judges leave. Labels in clusters may make it over 1.
        repetition: How many rows tell as much as one independent row would.
        dispersion: The golds' variance, over the most that values between 0 and 1 with this mean can have.
        influence: Each row's part in the estimate's error, scaled so that their squares sum to just under 1.
    """

    value: float
    rows: int
    labels: int
    unexplained: float
    repetition: float
    dispersion: float
    influence: Floats

    def worth(self, labels: int) -> float:
        """How many independent labels alone would be as good as so many with the judges."""
        labelled = labels / self.rows
        return labels / (labelled * self.repetition + (1 - labelled) * self.unexplained)

    def interval(self, labels: int | None = None) -> tuple[float, float]:
        return wilson(self.value, self.worth(labels or self.labels) / self.dispersion)

    def labels_for(self, width: float) -> int | None:
        """How many labels in all would narrow the interval to this. None if labelling every row would not."""
        counts = range(self.labels, self.rows + 1)
        place = bisect_left(counts, True, key=lambda labels: np.diff(self.interval(labels))[0] <= width)
        return counts[place] if place < len(counts) else None


def estimate_mean(sample: Sample, is_a_rate: bool) -> Mean:
    """The PPI++ estimate of the mean. At least one row must have a gold."""
    predicted, golds, _, answers = sample
    is_labelled = ~np.isnan(golds)
    labels = int(is_labelled.sum())
    alone = float(golds[is_labelled].mean())
    gold = golds[is_labelled] - alone
    guess = predicted[is_labelled] - predicted[is_labelled].mean()
    # A few labels may hardly differ in what was predicted, so that spread is taken from all the rows too.
    spread = (guess @ guess + labels * predicted.var()) / 2
    slope = float(np.clip(gold @ guess / (spread + 1e-12), 0, _STEEPEST))
    residual = gold - slope * guess
    explained = slope * (predicted - predicted.mean())

    unseen = _UNSEEN_MISTAKES if is_a_rate else _UNSEEN_MISRATING
    variation = float(gold @ gold)
    best_guess = explained.copy()
    best_guess[is_labelled] = gold
    shared = _squared_totals(best_guess, answers) - float(best_guess @ best_guess)
    influence = explained / len(predicted)
    influence[is_labelled] += residual / labels
    return Mean(
        value=float(np.clip(alone - explained[is_labelled].mean(), 0, 1)),
        rows=len(predicted),
        labels=labels,
        unexplained=_unexplained(variation, residual, _clusters(sample, is_labelled), unseen),
        repetition=1 + max(shared, 0) / (len(predicted) * (variation + 1e-9) / labels),
        dispersion=1 if is_a_rate else min(1, (variation + unseen) / (labels * alone * (1 - alone) + unseen)),
        influence=influence / math.sqrt(influence @ influence + unseen / 2 / labels**2),
    )


def weighted_mean(whole: Mean, parts: Sequence[Mean]) -> Mean:
    """The mean of the parts, weighted by rows. It replaces the `whole` if they were labelled at different rates."""
    shares = np.array([part.rows / whole.rows for part in parts])
    value = float(shares @ [part.value for part in parts])
    margins = np.array([np.diff(part.interval())[0] / 2 for part in parts])
    worth = max(value * (1 - value), 0.01) * whole.dispersion * _Z**2 / ((shares * margins) ** 2).sum()
    labelled = whole.labels / whole.rows
    unexplained = max(whole.labels / worth - labelled * whole.repetition, 0) / (1 - labelled)
    return replace(whole, value=value, unexplained=max(unexplained, whole.unexplained))


def wilson(rate: float, trials: float) -> tuple[float, float]:
    """The 95% score interval (Wilson 1927)."""
    shrunk = _Z**2 / trials
    centre = (rate + shrunk / 2) / (1 + shrunk)
    margin = _Z * math.sqrt(rate * (1 - rate) / trials + shrunk / (4 * trials)) / (1 + shrunk)
    return min(max(centre - margin, 0), rate), max(min(centre + margin, 1), rate)


def difference_interval(first: Mean, second: Mean, correlation: float) -> tuple[float, float]:
    """The interval of a difference, from each mean's own, by recovering its variance at either end (Newcombe 1998)."""
    first_low, first_high = first.interval()
    second_low, second_high = second.interval()

    def margin(one: float, other: float) -> float:
        return math.sqrt(max(one**2 + other**2 - 2 * correlation * one * other, 0))

    gap = first.value - second.value
    below = margin(first.value - first_low, second_high - second.value)
    above = margin(first_high - first.value, second.value - second_low)
    return gap - below, gap + above


def _squared_totals(values: Floats, clusters: Ints) -> float:
    totals = np.bincount(clusters, values)
    return float(totals @ totals)


def _clusters(sample: Sample, is_labelled: Mask) -> Ints:
    """The labels that may err together: those of one question, if they share one more often than by chance."""
    sizes = np.bincount(sample.questions)
    labelled = np.bincount(sample.questions[is_labelled])
    by_chance = sizes @ (sizes - 1) * is_labelled.mean() ** 2
    by_question = labelled @ (labelled - 1) > 1.5 * by_chance + 0.5 * is_labelled.sum()
    return (sample.questions if by_question else sample.answers)[is_labelled]


def _unexplained(variation: float, residual: Floats, clusters: Ints, unseen: float) -> float:
    count = len(np.unique(clusters))
    size = len(residual) / count
    left = max(_squared_totals(residual, clusters), float(residual @ residual)) * (count - 1) / max(count - 2, 1)
    # A mistake that was not seen is of a whole cluster. At worst, each cluster is one label.
    return min(size, (left + unseen * size**2) / (variation + unseen * size))
