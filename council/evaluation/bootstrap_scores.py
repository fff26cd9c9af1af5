"""Arms' scores on shared splits, with the resamples that give every interval."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.evaluation.bootstrap import RESAMPLES, interval, resampled_means
from council.evaluation.metrics import Scores
from council.evaluation.results import Difference, HeadToHead, Interval
from council.evaluation.splits import Split

Metric = Literal["right", "brier"]


class BootstrapScores:
    """All arms share the resamples, so the difference between two arms is paired."""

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
        self.pooled = {arm: Scores.joined(parts) for arm, parts in scores.items()}
        self._draw_count = splits[-1].draw + 1
        cluster_count = int(clusters.max()) + 1
        cell = np.concatenate([split.draw * cluster_count + clusters[split.test] for split in splits])

        def totals(values: Floats | None) -> Floats:
            """The sum of the values, or with None the number of predictions, as [draw, cluster]."""
            flat = np.bincount(cell, values, self._draw_count * cluster_count)
            return flat.reshape(self._draw_count, cluster_count).astype(np.float64)

        series = [(arm, metric) for arm in scores for metric in ("right", "brier")]
        sums = np.array([totals(np.nan_to_num(getattr(self.pooled[arm], metric))) for arm, metric in series])
        self._resampled = dict(zip(series, resampled_means(sums, totals(None), seed, resamples), strict=True))

    def has_probability(self, arm: str) -> bool:
        return not np.isnan(self.pooled[arm].brier).any()

    def mean(self, arm: str, metric: Metric) -> float:
        return float(getattr(self.pooled[arm], metric).mean())

    def interval(self, arm: str, metric: Metric) -> Interval:
        return interval(self._resampled[arm, metric])

    def draws(self, arm: str) -> list[Scores]:
        """Calibration error is taken within a draw: across draws, errors of opposite sign would cancel."""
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
