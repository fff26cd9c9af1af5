"""Shares and kappas with their intervals, by the Bayesian bootstrap (Rubin 1981) over clusters of labels.

A figure is an array: its estimate, and then its value in each draw. All figures use the same draws, so the difference
of two is paired. Resampling alone can't produce an error that was never seen. So each draw has one more label, which is
wrong in half of the draws and right in the rest. For a share of independent rows, that gives the mid-p interval.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Ints, Mask
from council.measurement.agreement_results import Estimate

_DRAWS = 4000
# More clusters than this are merged by lot, which keeps the variance and bounds the memory.
_MOST_CLUSTERS = 1000
# Open answers may all differ. Only the commonest can agree by chance.
_MOST_CLASSES = 200
_NOTHING = 1e-9


class Matches(NamedTuple):
    """Golds beside answers, both as numbers. A label that counts in part has several entries, each with its `part`."""

    label: Ints
    gold: Ints
    answer: Ints
    part: Floats

    @classmethod
    def of(cls, entries: Iterable[tuple[int, int, int, float]]) -> "Matches":
        table = np.array(sorted(entries), float).reshape(-1, 4)
        label, gold, answer = table[:, :3].T.astype(np.intp)
        return cls(label, gold, answer, table[:, 3])

    @property
    def is_right(self) -> Mask:
        is_right: Mask = self.gold == self.answer
        return is_right

    def where(self, kept: Mask) -> "Matches":
        return Matches(self.label[kept], self.gold[kept], self.answer[kept], self.part[kept])


class Resampler:
    """Draws of some labels, which come in a random order with their `clusters`, numbered from 0, and their `weights`.

    `levels` are the classes' values, on a scale.
    """

    def __init__(self, clusters: Ints, weights: Floats, levels: Sequence[float] | None = None) -> None:
        self._clusters = clusters % _MOST_CLUSTERS
        self._weights = weights
        self._levels = levels
        dice = _dice(int(self._clusters.max(initial=0)) + 1)
        self._extra, self._draws = dice[0], dice[1:]
        self._extra_is_right = np.arange(_DRAWS + 1) % 2 == 0

    def share(self, matches: Matches, hits: Mask, opposed: bool = False) -> Floats:
        """The share of the matches that are `hits`. Of two figures to be compared, one should be `opposed`."""
        missed, hit = self._totals(matches, hits.astype(np.intp), 2)
        is_right, extra = self._one_more(matches, hits, opposed)
        return _ratio(hit + extra * is_right, hit + missed + extra)

    def kappa(self, matches: Matches, opposed: bool = False) -> Floats:
        """Cohen's kappa (1960), with quadratic weights on a scale (Cohen 1968)."""
        seen, places, counts = np.unique(np.r_[matches.gold, matches.answer], return_inverse=True, return_counts=True)
        if len(seen) < 2:
            return np.full(_DRAWS + 1, np.nan)
        ranks = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_CLASSES)
        golds, answers = np.split(ranks[places], 2)
        size = min(len(seen), _MOST_CLASSES + 1)
        if self._levels is None:
            distance = 1 - np.diag(np.arange(size) < _MOST_CLASSES)
            apart = 1.0 - matches.is_right
        else:
            values = np.array(self._levels)[seen[np.argsort(ranks)]]
            distance = (values[:, None] - values) ** 2
            apart = distance[golds, answers]
        is_right, extra = self._one_more(matches, matches.is_right, opposed)
        draws = np.arange(_DRAWS + 1)
        its_gold = draws // 2 % size
        its_answer = np.where(is_right, its_gold, (its_gold + 1 + draws // (2 * size) % (size - 1)) % size)
        by_gold, by_answer = self._totals(matches, golds, size), self._totals(matches, answers, size)
        by_gold[its_gold, draws] += extra
        by_answer[its_answer, draws] += extra
        [found] = self._totals(matches._replace(part=matches.part * apart), np.zeros_like(golds), 1)
        found += extra * distance[its_gold, its_answer]
        by_chance = (by_gold * (distance @ by_answer)).sum(axis=0) / by_gold.sum(axis=0)
        return 1 - _ratio(found, by_chance)

    def _totals(self, matches: Matches, kinds: Ints, size: int) -> Floats:
        """The weight of each kind of match in each draw."""
        places = (kinds, self._clusters[matches.label])
        weights = csr_array((matches.part * self._weights[matches.label], places), (size, len(self._draws)))
        totals: Floats = weights @ self._draws
        return totals

    def _one_more(self, matches: Matches, hits: Mask, opposed: bool) -> tuple[Mask, Floats]:
        """For each draw, whether the extra label is right, and its weight: as much as such labels come together."""
        clusters, weights = self._clusters[matches.label], self._weights[matches.label]
        # As if one more cluster were all right, or all wrong. A few scattered errors don't show that none is.
        whole = _usual(np.bincount(clusters, weights * matches.part))
        lots = (np.append(np.bincount(clusters, weights * matches.part * kind), whole) for kind in (hits, ~hits))
        sizes = [max(_usual(weights), _usual(own)) for own in lots]
        is_right = self._extra_is_right != opposed
        return is_right, self._extra * np.where(is_right, *sizes)


def estimate(figure: Floats) -> Estimate:
    """A figure's value and its 95% interval."""
    if np.isnan(value := figure[0]):
        return Estimate()
    draws = np.sort(figure[~np.isnan(figure)])
    low, high = draws[len(draws) // 40], draws[-1 - len(draws) // 40]
    return Estimate(value=value, interval=(min(low, value), max(high, value)))


def mean_of(estimates: Iterable[Estimate]) -> Estimate:
    """The mean of those that are defined. Its interval is as wide as if they all erred together."""
    if not (defined := [(x.value, *x.interval) for x in estimates if x.interval]):
        return Estimate()
    value, low, high = np.mean(np.array(defined), axis=0)
    return Estimate(value=value, interval=(low, high))


@lru_cache(maxsize=1)
def _dice(clusters: int) -> Floats:
    """The weight of the extra label and of each cluster: as they are, and then in each draw."""
    dice = np.random.default_rng(0).exponential(size=(clusters + 1, _DRAWS + 1))
    dice[:, 0] = np.arange(clusters + 1) > 0
    return dice


def _usual(sizes: Floats | Ints) -> float:
    """The size of the lot that a unit of weight is in, on average."""
    return float(sizes @ sizes / max(sizes.sum(), _NOTHING))


def _ratio(above: Floats, below: Floats) -> Floats:
    ratio: Floats = np.divide(above, below, out=np.full(len(below), np.nan), where=below > _NOTHING)
    return ratio
