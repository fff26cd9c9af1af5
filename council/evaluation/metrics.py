"""Accuracy, calibration error and Brier scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.aggregators.base import leaders


@dataclass(frozen=True)
class Scores:
    """One value for each prediction. `confidence` and `brier` are NaN where the arm gave no probability."""

    right: Floats
    confidence: Floats
    brier: Floats

    @classmethod
    def of(
        cls,
        posteriors: Sequence[Mapping[str, float]],
        golds: Sequence[str],
        answers: Sequence[str | None] | None = None,
    ) -> Self:
        answers = [leaders(posterior)[0] for posterior in posteriors] if answers is None else answers
        rows = [
            (answer == gold, p[answer] if answer else 0.0, sum([x * x for x in p.values()]) - 2 * p[gold] + 1)
            if p
            else (answer == gold, np.nan, np.nan)
            for p, gold, answer in zip(posteriors, golds, answers, strict=True)
        ]
        return cls(*np.array(rows, dtype=np.float64).reshape(-1, 3).T)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def top_brier(self) -> Floats:
        return (self.confidence - self.right) ** 2

    def bins(self, count: int = 10) -> Ints:
        """Each prediction's bin of confidence. The bins are of equal width, and closed above."""
        return np.searchsorted(np.linspace(0, 1, count + 1)[1:-1] + 1e-12, self.confidence)

    def ece(self) -> float:
        """Expected calibration error."""
        return self._ece(self.bins())

    def ece_equal_mass(self, bins: int = 15) -> float:
        """The same in bins of about equal count. Equal confidences share a bin, so row order can't matter."""
        return self._ece(
            np.searchsorted(np.quantile(self.confidence, np.linspace(0, 1, bins + 1)[1:-1]), self.confidence)
        )

    def _ece(self, bin_of: Ints) -> float:
        return float(np.abs(np.bincount(bin_of, self.confidence - self.right)).sum() / len(bin_of))
