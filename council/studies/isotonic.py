"""Isotonic recalibration of any rule's confidence, learned inside the split."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from sklearn.isotonic import IsotonicRegression

from council.aggregators._core.labelled import FOLDS, group_numbers, stratified_folds
from council.aggregators.base import Aggregator, leaders
from council.protocols.trace import Trace
from council.studies.metrics import Scores
from council.studies.stopping import as_stopped


def held_out_posteriors(
    unfitted_rule: Aggregator, traces: Sequence[Trace], golds: Sequence[str]
) -> list[dict[str, float]]:
    """Each trace's posterior from a rule that was fitted without its group."""
    _, strata = np.unique(golds, return_inverse=True)
    fold = stratified_folds(strata, group_numbers(traces), FOLDS)
    found: dict[int, dict[str, float]] = {}
    for number in np.unique(fold):
        train = np.flatnonzero(fold != number).tolist()
        test = np.flatnonzero(fold == number).tolist()
        rule = copy.deepcopy(unfitted_rule).fit([traces[row] for row in train], [golds[row] for row in train])
        heard = as_stopped(rule, [traces[row] for row in test], prices={})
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
