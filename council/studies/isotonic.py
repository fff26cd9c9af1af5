"""Isotonic recalibration of any rule's confidence, learned inside the split."""

from collections.abc import Sequence
from typing import Self

from council.aggregators.base import leaders
from council.studies.metrics import Scores


class Isotonic:
    """A monotone map from confidence to the chance of being right. It never changes an answer."""

    def fit(self, posteriors: Sequence[dict[str, float]], golds: Sequence[str]) -> Self:
        from sklearn.isotonic import IsotonicRegression  # It takes most of a second, and few comparisons need it.

        scores = Scores.of(posteriors, golds)
        self._curve = IsotonicRegression(out_of_bounds="clip").fit(scores.confidence, scores.right)
        return self

    def apply(self, posteriors: Sequence[dict[str, float]]) -> list[dict[str, float]]:
        """Recalibrate each confidence. The rivals share what is left, in their old proportions."""
        chances = self._curve.predict([max(posterior.values()) for posterior in posteriors])
        return [_with_confidence(posterior, chance) for posterior, chance in zip(posteriors, chances, strict=True)]


def _with_confidence(posterior: dict[str, float], confidence: float) -> dict[str, float]:
    answer = leaders(posterior)[0]
    rest = sum(chance for label, chance in posterior.items() if label != answer)
    mapped = {}
    for label, chance in posterior.items():
        share = chance / rest if rest > 0 else 1 / (len(posterior) - 1)
        mapped[label] = (1 - confidence) * share
    mapped[answer] = float(confidence)
    return mapped
