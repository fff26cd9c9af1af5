"""Isotonic recalibration of any rule's confidence, learned inside the split."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.isotonic import IsotonicRegression

from council.aggregators._core.labelled import FOLDS, group_numbers, stratified_folds
from council.aggregators.base import Aggregator, leaders
from council.evaluation.metrics import Scores
from council.evaluation.stopping import as_stopped
from council.protocols.trace import Trace


def held_out_posteriors(blank: Aggregator, traces: Sequence[Trace], golds: Sequence[str]) -> list[dict[str, float]]:
    """Each trace's posterior from a rule that was fitted without its group."""
    fold = stratified_folds(np.unique(golds, return_inverse=True)[1], group_numbers(traces), FOLDS)
    found: dict[int, dict[str, float]] = {}
    for number in np.unique(fold):
        train, test = np.flatnonzero(fold != number).tolist(), np.flatnonzero(fold == number).tolist()
        rule = copy.deepcopy(blank).fit([traces[row] for row in train], [golds[row] for row in train])
        heard = as_stopped(rule, [traces[row] for row in test])
        found |= zip(test, rule.posteriors(heard), strict=True)
    return [found[row] for row in range(len(traces))]


class Isotonic:
    """A monotone map from confidence to the chance of being right. It never changes an answer."""

    def fit(self, posteriors: Sequence[dict[str, float]], golds: Sequence[str]) -> Self:
        scores = Scores.of(posteriors, golds)
        self._curve = IsotonicRegression(out_of_bounds="clip").fit(scores.confidence, scores.right)
        return self

    def apply(self, posteriors: Sequence[dict[str, float]]) -> list[dict[str, float]]:
        """The rivals share what is left, in their old proportions."""
        mapped = []
        for posterior, chance in zip(
            posteriors, self._curve.predict([max(p.values()) for p in posteriors]), strict=True
        ):
            answer = leaders(posterior)[0]
            rest = sum(p for label, p in posterior.items() if label != answer)
            shares = {label: p / rest if rest > 0 else 1 / (len(posterior) - 1) for label, p in posterior.items()}
            mapped.append({label: (1 - chance) * share for label, share in shares.items()} | {answer: float(chance)})
        return mapped
