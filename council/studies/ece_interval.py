"""A bootstrap interval for the expected calibration error."""

from collections.abc import Sequence

import numpy as np

from council.aggregators._core.tally import Ints
from council.measurement.prediction_powered import Interval
from council.studies.bootstrap import resampled_means
from council.studies.metrics import Scores

_RESAMPLES = 1000


def ece_interval(draws: Sequence[Scores], clusters: Sequence[Ints], seed: int) -> Interval:
    """A 95% interval for the mean ECE of some draws. `clusters` has, for each draw, the cluster of each prediction.

    Noise only adds to a measured ECE, so the usual percentiles would never reach down to that of a calibrated rule.
    The lower end therefore takes off all the noise in the bins, and the upper end adds what could have hidden a gap.
    """
    count = max(int(own.max()) for own in clusters) + 1
    bins = max(int(scores.bins().max()) for scores in draws) + 1
    # As [draw, bin, cluster]: confidence less accuracy, summed; and last, the number of predictions.
    sums = np.zeros((len(draws), bins + 1, count))
    for table, scores, own in zip(sums, draws, clusters, strict=True):
        np.add.at(table, (scores.bins(), own), scores.confidence - scores.right)
        np.add.at(table[-1], own, 1)
    totals = sums.sum(axis=2, keepdims=True)
    gaps = totals[:, :-1] / totals[:, -1:]
    means = resampled_means(sums.reshape(-1, 1, count), np.ones((1, count)), seed, _RESAMPLES)
    means = means.reshape(len(draws), bins + 1, -1)
    noise = means[:, :-1] / np.maximum(means[:, -1:], 1e-12) - gaps
    by_draw = np.abs(gaps).sum(axis=(1, 2))
    eces = np.random.default_rng(seed).choice(by_draw, (len(draws), _RESAMPLES)).mean(axis=0)
    low = np.quantile(eces - np.abs(noise).sum(axis=1).mean(axis=0), 0.025)
    high = np.quantile(eces - (np.sign(gaps) * noise).sum(axis=1).mean(axis=0), 0.975)
    return max(float(low), 0.0), min(float(high), 1.0)
