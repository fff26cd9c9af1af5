"""`auto`'s setting `by`: a shrunken bias for each value of a column, on top of what the votes say.

Each value has a random effect on the log posterior. How far the values differ is inferred from the labels.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field
from scipy.special import log_softmax, logsumexp, softmax

from council.aggregators._core.tally import Floats, Ints
from council.aggregators.auto.features import offered_by_most
from council.aggregators.auto.scale_priors import positions
from council.aggregators.base import Posterior
from council.base.cells import pick, plain_text
from council.base.frozen import Frozen
from council.protocols.labels import label_key
from council.protocols.trace import Trace

# The prior deviations that are tried, of the trust in the votes and of the lean toward an answer. The first is none.
_SPREADS = np.array(list(product((0, 0.15, 0.5), (0, 0.2, 0.4, 0.8, 1.6))))
# This share of values stand apart from the rest, as a system that games the judges does. They have the widest spread.
_OUTLIERS = 0.03
# On a scale, a lean is mostly along it, and only in this proportion toward single levels.
_LEAN_TO_A_LEVEL = 0.5
# What all the values share is fitted with this many times the widest spread, so that none of it is left to them.
_FREEDOM_OF_THE_SHARED = 10
_LEAST_CHANCE = 1e-6
_MOST_STEPS = 50
_SETTLED = 1e-6


def value_in(trace: Trace, column: str) -> str:
    """The row's value in a column, without letter case. It is empty if the row has none."""
    return label_key(plain_text(pick(trace.row, column)))


class GroupBias(Frozen):
    """The fitted bias for each value of each column of `by`.

    `weights` is by column and then value: one for trust, one for the lean along a scale, and one for each class.
    """

    classes: list[str] = Field(default_factory=list)
    weights: dict[str, dict[str, list[float]]] = Field(default_factory=dict)

    @classmethod
    def fit(
        cls, by: Sequence[str], traces: Sequence[Trace], posteriors: Sequence[Posterior], golds: Sequence[str]
    ) -> Self:
        """Fit each column in turn, on what the ones before it have left."""
        labels = Scored.of([trace.task.is_ordered for trace in traces], posteriors, golds)
        weights = {}
        for column in by:
            effects = labels.effects([value_in(trace, column) for trace in traces])
            weights[column] = dict(zip(effects.values, effects.weights.tolist(), strict=True))
            labels = effects.left
        return cls(classes=labels.classes, weights=weights)

    def shifts(self, traces: Sequence[Trace], posteriors: Sequence[Posterior]) -> Floats:
        """What each row's values add to each candidate's score, as [row, candidate]."""
        features = _features([trace.task.is_ordered for trace in traces], posteriors, self.classes)
        weights = np.zeros((len(traces), features.shape[2]))
        for column, known in self.weights.items():
            weights += [known.get(value_in(trace, column), [0] * weights.shape[1]) for trace in traces]
        return np.asarray(np.einsum("nkd,nd->nk", features, weights))

    def applied(self, traces: Sequence[Trace], posteriors: list[Posterior]) -> list[Posterior]:
        if not (self.weights and traces):
            return posteriors
        shifts = self.shifts(traces, posteriors)
        chances = softmax(_log_chances(posteriors) + shifts, axis=1).tolist()
        return [
            dict(zip(posterior, row, strict=False)) if is_shifted else posterior
            for posterior, row, is_shifted in zip(posteriors, chances, np.count_nonzero(shifts, axis=1), strict=True)
        ]


class Effects(NamedTuple):
    """One column's random effects.

    Attributes:
        weights: The posterior mean, as [value, weight].
        evidence: The log Bayes factor that the values differ at all.
        own_evidence: The log Bayes factor that each value differs from the rest.
        left: The labels, scored with these effects.
    """

    values: list[str]
    weights: Floats
    evidence: float
    own_evidence: Floats
    left: "Scored"


class Scored(NamedTuple):
    """Labels with a rule's `scores` [label, candidate], and the `features` [label, candidate, weight] of a bias."""

    classes: list[str]
    scores: Floats
    features: Floats
    truth: Floats
    #: Each weight's deviation under each of the spreads, as [spread, weight].
    deviations: Floats

    @classmethod
    def of(cls, are_ordered: Sequence[bool], posteriors: Sequence[Posterior], golds: Sequence[str]) -> Self:
        offered = Counter(label_key(label) for posterior in posteriors for label in posterior)
        classes = offered_by_most(offered, len(golds))
        features = _features(are_ordered, posteriors, classes)
        truth = np.eye(features.shape[1])[[list(x).index(gold) for x, gold in zip(posteriors, golds, strict=True)]]
        deviations = _SPREADS[:, [0, 1, *[1] * len(classes)]]
        deviations[:, 2:] *= _LEAN_TO_A_LEVEL if features[:, :, 1].any() else 1
        labels = cls(classes, _log_chances(posteriors), features, truth, deviations)
        # What all the labels share is no value's bias: on pairs, the better item may always be listed first.
        shared, _ = labels._fitted(np.zeros(len(golds), np.intp), _FREEDOM_OF_THE_SHARED * deviations[-1:])
        return labels._replace(scores=labels.scores + features @ shared[0, 0])

    def effects(self, value_of_label: Sequence[str]) -> Effects:
        """The effect of each value, averaged over the spreads by how well each explains the labels."""
        values, part = np.unique(np.array(value_of_label, object), return_inverse=True)
        weights, evidence = self._fitted(part, self.deviations)
        evidence -= evidence[0]
        as_usual = np.log1p(-_OUTLIERS) + evidence
        either = np.logaddexp(as_usual, np.log(_OUTLIERS) + evidence[-1])
        is_usual = np.exp(as_usual - either)[:, :, None]
        by_spread = either.sum(axis=1) - np.log(len(either))
        mean = np.einsum("s,svd->vd", softmax(by_spread), is_usual * weights + (1 - is_usual) * weights[-1])
        left = self._replace(scores=self.scores + np.einsum("nkd,nd->nk", self.features, mean[part]))
        own = logsumexp(evidence[1:], axis=0) - np.log(len(evidence) - 1)
        return Effects(values.tolist(), mean, float(logsumexp(by_spread)), own, left)

    def _fitted(self, part: Ints, deviations: Floats) -> tuple[Floats, Floats]:
        """The most probable weights [spread, value, weight], and the log evidence by Laplace's approximation.

        The values are independent, so Newton's method steps all at once. It works on weights in deviations.
        """
        order = np.argsort(part, kind="stable")
        starts = np.flatnonzero(np.diff(part[order], prepend=-1))
        part, scores, features, truth = part[order], self.scores[order], self.features[order], self.truth[order]
        right = truth.argmax(axis=1)
        found = []
        for deviation in deviations:
            rows = features * deviation

            def evaluate(weights: Floats, rows: Floats = rows) -> tuple[Floats, Floats]:
                log_chances = log_softmax(scores + np.einsum("nkd,nd->nk", rows, weights[part]), axis=1)
                likelihood = np.add.reduceat(log_chances[np.arange(len(right)), right], starts)
                return likelihood - (weights**2).sum(axis=1) / 2, np.exp(log_chances)

            weights = np.zeros((len(starts), len(deviation)))
            value, chances = evaluate(weights)
            for _ in range(_MOST_STEPS):
                centred = rows - chances[:, None] @ rows
                gradient = np.add.reduceat(centred[np.arange(len(right)), right], starts) - weights
                information = (centred * chances[:, :, None]).transpose(0, 2, 1) @ centred
                curvature = np.add.reduceat(information, starts) + np.eye(len(deviation))
                step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
                if np.vdot(gradient, step) < _SETTLED:
                    break
                new_value, chances = evaluate(weights + step)
                # Newton's step overshoots when the labels contradict a confident verdict.
                while (is_worse := new_value < value - _SETTLED).any():
                    step[is_worse] /= 2
                    new_value, chances = evaluate(weights + step)
                weights, value = weights + step, new_value
            found.append((weights * deviation, value - np.linalg.slogdet(curvature)[1] / 2))
        return np.array([weights for weights, _ in found]), np.array([evidence for _, evidence in found])


def _log_chances(posteriors: Sequence[Posterior]) -> Floats:
    """The log posteriors as [row, candidate], with minus infinity where a row has fewer candidates."""
    scores = np.full((len(posteriors), max(map(len, posteriors))), -np.inf)
    for row, posterior in zip(scores, posteriors, strict=True):
        row[: len(posterior)] = np.log(np.maximum(list(posterior.values()), 1e-300))
    return scores


def _features(are_ordered: Sequence[bool], posteriors: Sequence[Posterior], classes: Sequence[str]) -> Floats:
    """A bias's features [row, candidate, weight]: the votes' own score, the place on a scale, and the class."""
    trust = np.maximum(_log_chances(posteriors), np.log(_LEAST_CHANCE))
    features = np.zeros((*trust.shape, 2 + len(classes)))
    features[:, :, 0] = trust
    rows_of: dict[tuple[bool, tuple[str, ...]], list[int]] = {}
    for row, task in enumerate(zip(are_ordered, map(tuple, posteriors), strict=True)):
        rows_of.setdefault(task, []).append(row)
    for (is_ordered, labels), rows in rows_of.items():
        features[rows, : len(labels), 1] = positions(len(labels)) if is_ordered else 0
        features[rows, : len(labels), 2:] = [[label_key(label) == name for name in classes] for label in labels]
    return features
