"""The paired, clustered bootstrap, which gives every interval of a study."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.measurement.prediction_powered import Interval
from council.studies.metrics import Scores
from council.studies.results import Difference, HeadToHead
from council.studies.splits import Split

RESAMPLES = 10_000
_ECE_RESAMPLES = 1000
_CELLS_AT_ONCE = 4_000_000
Metric = Literal["right", "brier"]


def resampled_means(sums: Floats, counts: Floats, seed: int, resamples: int = RESAMPLES) -> Floats:
    """Means of several series under the same resamples, as [series, resample].

    `sums` is [series, draw, cluster] and `counts` is [draw, cluster]. Clusters of questions and draws of labels are
    both resampled, so an interval covers the luck of the labels as well as that of the questions.
    """
    rng = np.random.default_rng(seed)
    series, draws, clusters = sums.shape
    # The counts go last, as one more series, so that they are resampled with the sums.
    table = np.concatenate([sums, counts[None]]).reshape(-1, clusters)
    step = max(1, _CELLS_AT_ONCE // max(clusters, len(table)))
    parts = []
    for start in range(0, resamples, step):
        size = min(step, resamples - start)
        by_draw = (table @ _times_picked(rng, size, clusters).T).reshape(series + 1, draws, size)
        totals = np.einsum("sdr,rd->sr", by_draw, _times_picked(rng, size, draws))
        # A resample that picked no tested question has no mean.
        totals = totals[:, totals[-1] > 0]
        parts.append(totals[:-1] / totals[-1])
    return np.concatenate(parts, axis=1)


def interval(resampled: Floats) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return float(low), float(high)


def _times_picked(rng: np.random.Generator, resamples: int, items: int) -> Floats:
    """How often each item is drawn with replacement, as [resample, item]."""
    picks = rng.integers(items, size=(resamples, items)) + items * np.arange(resamples)[:, None]
    return np.bincount(picks.ravel(), minlength=resamples * items).reshape(resamples, items).astype(np.float64)


class BootstrapScores:
    """Each arm's scores with bootstrap intervals. All share the resamples, so their differences are paired."""

    def __init__(
        self,
        scores: Mapping[str, Sequence[Scores]],
        splits: Sequence[Split],
        clusters: Ints,
        seed: int,
        resamples: int = RESAMPLES,
    ) -> None:
        self._by_split = scores
        self._splits = splits
        self._row_count = len(clusters)
        self._resamples = resamples
        self.pooled = {arm: Scores.joined(parts) for arm, parts in scores.items()}
        self._draw_count = max(split.draw for split in splits) + 1
        cluster_count = int(clusters.max()) + 1
        cell = np.concatenate([split.draw * cluster_count + clusters[split.test] for split in splits])

        def totals(values: Floats | None) -> Floats:
            """The sum of the values, or with None the number of predictions, as [draw, cluster]."""
            flat = np.bincount(cell, values, self._draw_count * cluster_count)
            return flat.reshape(self._draw_count, cluster_count).astype(np.float64)

        series = [(arm, metric) for arm in scores for metric in ("right", "brier")]
        sums = np.array([totals(np.nan_to_num(getattr(self.pooled[arm], metric))) for arm, metric in series])
        self._resampled = dict(zip(series, resampled_means(sums, totals(None), seed, resamples), strict=True))

    @classmethod
    def joined(cls, parts: Collection[Self], clusters: Ints, seed: int) -> Self:
        """Several criteria's scores as one, for the arms that all have. `clusters` are of their rows, end to end."""
        first = next(iter(parts))
        arms = [arm for arm in first.pooled if all(arm in part.pooled for part in parts)]
        scores = {arm: [x for part in parts for x in part._by_split[arm]] for arm in arms}
        splits: list[Split] = []
        start = 0
        for part in parts:
            splits += [Split(x.train + start, x.test + start, x.draw) for x in part._splits]
            start += part._row_count
        return cls(scores, splits, clusters, seed, first._resamples)

    def has_probability(self, arm: str) -> bool:
        return not np.isnan(self.pooled[arm].brier).any()

    def mean(self, arm: str, metric: Metric) -> float:
        return float(getattr(self.pooled[arm], metric).mean())

    def interval(self, arm: str, metric: Metric) -> Interval:
        return interval(self._resampled[arm, metric])

    def scores(self, arm: str) -> dict[str, Any]:
        """An arm's accuracy and, if it gives probabilities, its Brier scores and ECE, under their names in a result."""
        has_probability = self.has_probability(arm)
        return {
            "accuracy": self.mean(arm, "right"),
            "accuracy_interval": self.interval(arm, "right"),
            "brier": self.mean(arm, "brier") if has_probability else None,
            "brier_interval": self.interval(arm, "brier") if has_probability else None,
            "top_brier": self.pooled[arm].top_brier.mean() if has_probability else None,
            "ece": float(np.mean([draw.ece() for draw in self.draws(arm)])) if has_probability else None,
        }

    def draws(self, arm: str) -> list[Scores]:
        """An arm's scores by draw, for calibration error: across draws, errors of opposite sign would cancel."""
        by_draw: list[list[Scores]] = [[] for _ in range(self._draw_count)]
        for split, scores in zip(self._splits, self._by_split[arm], strict=True):
            by_draw[split.draw].append(scores)
        return [Scores.joined(parts) for parts in by_draw]

    def head_to_head(self, arm: str, baseline: str) -> HeadToHead:
        accuracy = self._difference(arm, baseline, "right")
        brier = None
        if self.has_probability(arm) and self.has_probability(baseline):
            brier = self._difference(arm, baseline, "brier")
        return HeadToHead(arm=arm, baseline=baseline, accuracy=accuracy, brier=brier)

    def _difference(self, arm: str, baseline: str, metric: Metric) -> Difference:
        gap = (self._resampled[arm, metric] - self._resampled[baseline, metric]).round(12)
        advantage = gap if metric == "right" else -gap
        wins = (1 + np.sign(advantage).mean()) / 2
        return Difference(mean=self.mean(arm, metric) - self.mean(baseline, metric), interval=interval(gap), wins=wins)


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
    means = resampled_means(sums.reshape(-1, 1, count), np.ones((1, count)), seed, _ECE_RESAMPLES)
    means = means.reshape(len(draws), bins + 1, -1)
    noise = means[:, :-1] / np.maximum(means[:, -1:], 1e-12) - gaps
    by_draw = np.abs(gaps).sum(axis=(1, 2))
    eces = np.random.default_rng(seed).choice(by_draw, (len(draws), _ECE_RESAMPLES)).mean(axis=0)
    low = np.quantile(eces - np.abs(noise).sum(axis=1).mean(axis=0), 0.025)
    high = np.quantile(eces - (np.sign(gaps) * noise).sum(axis=1).mean(axis=0), 0.975)
    return max(float(low), 0.0), min(float(high), 1.0)
