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
    def __init__(
        self,
        scores: Mapping[str, Sequence[Scores]],
        splits: Sequence[Split],
        clusters: Ints,
        seed: int,
        resamples: int = RESAMPLES,
    ) -> None:
        self._by_split, self._splits = scores, splits
        self.pooled = {arm: Scores.joined(parts) for arm, parts in scores.items()}
        shape = (splits[-1].draw + 1, int(clusters.max()) + 1)
        cell = np.concatenate([split.draw * shape[1] + clusters[split.test] for split in splits])

        def totals(values: Floats | None) -> Floats:
            return np.bincount(cell, values, shape[0] * shape[1]).reshape(shape).astype(np.float64)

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
        parts = list(zip(self._splits, self._by_split[arm], strict=True))
        numbers = range(self._splits[-1].draw + 1)
        return [Scores.joined([scores for split, scores in parts if split.draw == draw]) for draw in numbers]

    def head_to_head(self, arm: str, baseline: str) -> HeadToHead:
        both = self.has_probability(arm) and self.has_probability(baseline)
        accuracy, brier = (
            self._difference(arm, baseline, "right"),
            self._difference(arm, baseline, "brier") if both else None,
        )
        return HeadToHead(arm=arm, baseline=baseline, accuracy=accuracy, brier=brier)

    def _difference(self, arm: str, baseline: str, metric: Metric) -> Difference:
        gap = (self._resampled[arm, metric] - self._resampled[baseline, metric]).round(12)
        wins = (1 + np.sign(gap if metric == "right" else -gap).mean()) / 2
        return Difference(mean=self.mean(arm, metric) - self.mean(baseline, metric), interval=interval(gap), wins=wins)
