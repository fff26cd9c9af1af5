"""Accuracy, calibration error and Brier scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np

from council.aggregators._core.tally import Floats, Ints
from council.aggregators.base import leaders

_BINS = 10
_EQUAL_MASS_BINS = 15


@dataclass(frozen=True)
class Scores:
    """The scores of each prediction. `confidence` and `brier` are NaN where the arm gave no probability.

    `rps`, the ranked probability score, is NaN there too, and wherever the candidates have no order.
    """

    right: Floats
    confidence: Floats
    brier: Floats
    rps: Floats

    @classmethod
    def of(
        cls,
        posteriors: Sequence[Mapping[str, float]],
        golds: Sequence[str],
        answers: Sequence[str | None] | None = None,
        ordered: bool = False,
    ) -> Self:
        if answers is None:
            answers = [leaders(posterior)[0] for posterior in posteriors]
        rows = []
        for posterior, gold, answer in zip(posteriors, golds, answers, strict=True):
            if posterior:
                confidence = posterior[answer] if answer else 0.0
                # The squared distance from the gold's one-hot vector, multiplied out.
                brier = sum(chance * chance for chance in posterior.values()) - 2 * posterior[gold] + 1
            else:
                confidence = brier = np.nan
            rps = _ranked_probability_score(posterior, gold) if ordered and posterior else np.nan
            rows.append((answer == gold, confidence, brier, rps))
        columns = np.array(rows, dtype=np.float64).reshape(-1, 4).T
        return cls(*columns)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> Self:
        return cls(
            right=np.concatenate([part.right for part in parts]),
            confidence=np.concatenate([part.confidence for part in parts]),
            brier=np.concatenate([part.brier for part in parts]),
            rps=np.concatenate([part.rps for part in parts]),
        )

    @property
    def top_brier(self) -> Floats:
        return (self.confidence - self.right) ** 2

    def bins(self) -> Ints:
        """Each prediction's bin of confidence. The bins are of equal width, and closed above."""
        return np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1] + 1e-12, self.confidence)

    def ece(self) -> float:
        """Expected calibration error."""
        return self._ece(self.bins())

    def ece_equal_mass(self) -> float:
        """ECE in bins of about equal count. Equal confidences share a bin, so row order can't matter."""
        edges = np.quantile(self.confidence, np.linspace(0, 1, _EQUAL_MASS_BINS + 1)[1:-1])
        return self._ece(np.searchsorted(edges, self.confidence))

    def _ece(self, bin_of: Ints) -> float:
        return float(np.abs(np.bincount(bin_of, self.confidence - self.right)).sum() / len(bin_of))


def _ranked_probability_score(posterior: Mapping[str, float], gold: str) -> float:
    """The mean Brier score of "at most this level", over every level but the last (Epstein 1969)."""
    errors = accumulate(chance - (level == gold) for level, chance in posterior.items())
    return sum(error**2 for error in errors) / (len(posterior) - 1)
