"""Bradley-Terry ratings, in logits, from battles on which judges have voted and people on a few.

A logistic model learns the people's vote from the labelled battles and predicts it on the others. The ratings are
those of the completed table, and their covariance follows Rubin's rule for imputed data. Every feature changes its sign
when a battle's two sides are exchanged, and nothing has an intercept, so which side is listed first can't matter.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, hstack
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, softmax

from council.aggregators._core.tally import Floats, Ints, Mask
from council.base.forking import cached_property

_MOST_STEPS = 50
_CONVERGED = 1e-7
# Priors of the people's vote, in logits. They were chosen on simulations, and a few dozen labels outweigh most.
_WEIGHT_OF_ALL_SEATS, _SPREAD_OF_ALL_SEATS, _SPREAD_BETWEEN_SEATS = 1.0, 1.5, 0.5
_WEIGHT_OF_THE_GAP, _SPREAD_OF_THE_GAP = 0.3, 0.5
#: The standard deviations that the judges' bias may have across systems, and their prior: a half-Cauchy of this scale.
_BIAS_SPREADS, _USUAL_BIAS_SPREAD = np.geomspace(0.04, 2.5, 13), 0.6
#: The chance that one system is an exception to that, and the standard deviation of its bias if it is.
_CHANCE_OF_AN_EXCEPTION, _SPREAD_OF_AN_EXCEPTION = 0.3, 1.5


@dataclass(frozen=True)
class Battles:
    """Battles between `size` numbered systems.

    Attributes:
        votes: A column for each seat: 1 for the `first` system, -1 for the `second`, and 0 for a tie or no vote.
        voters: How many seats voted.
        golds: The people's vote: 1 for the `first`, 0 for the `second`, a half for a tie, and NaN for none.
        clusters: A number that the battles on one prompt share.
    """

    size: int
    first: Ints
    second: Ints
    votes: csr_array
    voters: Ints
    golds: Floats
    clusters: Ints

    def within(self, some: Mask) -> "Battles":
        columns: tuple[Any, ...] = (self.first, self.second, self.votes, self.voters, self.golds, self.clusters)
        return Battles(self.size, *(column[np.flatnonzero(some)] for column in columns))

    @cached_property
    def is_labelled(self) -> Mask:
        return ~np.isnan(self.golds)

    @cached_property
    def by_the_judges(self) -> Floats:
        """The first system's share of the seats' votes."""
        shares: Floats = (1 + self.votes.sum(axis=1) / np.maximum(self.voters, 1)) / 2
        return shares

    @cached_property
    def sides(self) -> csr_array:
        """A column for each system: 1 where it is the first, and -1 where it is the second."""
        return _signed(self.first, self.second, self.size)

    @cached_property
    def answers(self) -> csr_array:
        """As `sides`, with a column for each system on each prompt. Battles that share one err together."""
        cells = np.array([self.first, self.second]) + self.clusters * self.size
        distinct, places = np.unique(cells.ravel(), return_inverse=True)
        return _signed(places[: len(self.first)], places[len(self.first) :], len(distinct))

    @cached_property
    def leagues(self) -> Ints:
        """For each system, a number that those share which it has met, even through others."""
        numbers: Ints = connected_components(self.sides.T @ self.sides, directed=False)[1]
        return numbers

    def count(self, some: Mask | None = None) -> Ints:
        """How many of the battles, or of `some`, each system was in."""
        counts: Ints = (abs(self.sides).T @ (np.ones(len(self.first)) if some is None else some)).astype(np.intp)
        return counts


class Ratings(NamedTuple):
    """Each system's rating, with a mean of 0 in its league, and the `outcomes` that they were fitted to.

    `exceptions` has the chance, for each system, that the judges treat it unlike the others.
    """

    values: Floats
    covariance: Floats
    outcomes: Floats
    exceptions: Floats


def rate(battles: Battles) -> Ratings:
    """The ratings that people's votes on every battle would give. With no labels, they are the judges' own."""
    is_labelled, is_judged = battles.is_labelled, battles.voters > 0
    outcomes = np.where(is_labelled, battles.golds, battles.by_the_judges)
    exceptions = np.zeros(battles.size)
    of_imputing = np.zeros((battles.size, battles.size))
    if (is_labelled & is_judged).any() and not is_labelled.all():
        judged = battles.within(is_judged)
        gaps = battles.sides @ bradley_terry(judged, judged.by_the_judges)[0]
        features = hstack([battles.votes, csr_array(gaps[:, None]), battles.sides], format="csr")
        labels = is_labelled & is_judged
        model = _model_of_the_people(battles.within(labels), features[np.flatnonzero(labels)])
        rest, its_features = battles.within(~is_labelled), features[np.flatnonzero(~is_labelled)]
        outcomes[~is_labelled] = predicted = expit(its_features @ model.mean)
        slopes = _weighted(rest.sides, predicted * (1 - predicted), its_features)
        # The votes that nobody cast count twice: between imputations, and as sampling noise within each.
        of_imputing = slopes @ model.covariance @ slopes.T + 2 * model.noise.of_wins(rest, predicted)
        exceptions = model.exceptions
    values, sensitivity = bradley_terry(battles, outcomes)
    expected = expit(battles.sides @ values)
    free = battles.size - len(set(battles.leagues))
    of_sampling = _Noise.of(battles, outcomes, expected, free).of_wins(battles, expected)
    return Ratings(values, sensitivity @ (of_sampling + of_imputing) @ sensitivity, outcomes, exceptions)


def bradley_terry(battles: Battles, outcomes: Floats) -> tuple[Floats, Floats]:
    """The most likely ratings, and how they move with each system's wins.

    Each system has one more tie, spread over its battles, which keeps the rating of an unbeaten one finite.
    """
    counts = battles.count()
    ties = (1 / counts[battles.first] + 1 / counts[battles.second]) / 2
    # Battles of the same two systems are added up, since there are far fewer such pairs than battles.
    pairs, pair_of = np.unique(battles.first * battles.size + battles.second, return_inverse=True)
    played, won = np.bincount(pair_of, 1 + ties), np.bincount(pair_of, outcomes + ties / 2)
    sides = _signed(pairs // battles.size, pairs % battles.size, battles.size)
    together = battles.leagues[:, None] == battles.leagues
    means = together / together.sum(axis=1)
    values = np.zeros(battles.size)
    for _ in range(_MOST_STEPS):
        expected = expit(sides @ values)
        sensitivity = np.linalg.inv(_weighted(sides, played * expected * (1 - expected), sides) + means) - means
        step = sensitivity @ (sides.T @ (won - played * expected))
        values += step / max(1, np.abs(sides @ step).max() / 2)
        if np.abs(step).max() < _CONVERGED:
            break
    return values, sensitivity


class _Noise(NamedTuple):
    """How outcomes scatter about their expectation.

    `dispersion` is their variance against a coin's, which ties lower. The `shared` part of it belongs to a system's
    answer to a prompt, and so comes again in each of that answer's battles.
    """

    dispersion: float
    shared: float

    @classmethod
    def of(cls, battles: Battles, outcomes: Floats, expected: Floats, fitted: float) -> "_Noise":
        """By the method of moments, after `fitted` parameters. With few battles it leans to the worst case of each."""
        residuals = outcomes - expected
        squares = residuals @ residuals
        dispersion = (squares + 1) / (expected @ (1 - expected) * max(0, 1 - fitted / len(outcomes)) + 1)
        totals, overlaps = battles.answers.T @ residuals, (battles.answers.T @ battles.answers).data
        found = (totals @ totals / 2 - squares) / max(squares / len(outcomes), _CONVERGED)
        shared = (found + 2) / (overlaps @ overlaps / 4 - len(outcomes) + 2)
        return cls(float(dispersion), float(np.clip(shared, 0, 1)))

    def of_wins(self, battles: Battles, expected: Floats) -> Floats:
        """The covariance of the systems' wins in these battles."""
        variances = self.dispersion * expected * (1 - expected)
        alone = _weighted(battles.sides, variances, battles.sides)
        by_answer = battles.answers.T @ battles.sides.multiply(np.sqrt(variances)[:, None]).tocsr()
        covariance: Floats = (1 - self.shared) * alone + self.shared / 2 * (by_answer.T @ by_answer).toarray()
        return covariance


class _Model(NamedTuple):
    """The posterior of the weights of each seat, of the gap in the judges' ratings, and of each system."""

    mean: Floats
    covariance: Floats
    exceptions: Floats
    noise: _Noise


def _model_of_the_people(labels: Battles, features: csr_array) -> _Model:
    """A quasi-binomial regression of the golds, by Laplace's approximation about the posterior mean."""
    mean, fitted = np.zeros(features.shape[1]), 0.0
    for _ in range(_MOST_STEPS):
        expected = expit(features @ mean)
        variances = expected * (1 - expected)
        noise = _Noise.of(labels, labels.golds, expected, fitted)
        inflation = np.trace(noise.of_wins(labels, expected)) / (2 * variances.sum())
        information = _weighted(features, variances, features) / inflation
        pull = information @ mean + features.T @ (labels.golds - expected) / inflation
        target, covariance, exceptions = _posterior(information, pull, labels.size)
        step, fitted = target - mean, float((covariance * information).sum())
        mean += step / max(1, np.abs(features @ step).max() / 2)
        if np.abs(step).max() < np.sqrt(_CONVERGED):
            break
    return _Model(mean, covariance, exceptions, noise)


def _posterior(information: Floats, pull: Floats, systems: int) -> tuple[Floats, Floats, Floats]:
    """The weights' mean and covariance under a normal likelihood, and each system's chance of being the exception.

    It is averaged over the spread of the systems' biases, and over which of them, if any, is an exception. That adds
    to one variance of the prior, so Sherman and Morrison's formula gives every such case from the one without.
    """
    seats = len(pull) - systems - 1
    of_seats = (_SPREAD_OF_ALL_SEATS / seats) ** 2 + np.eye(seats) * _SPREAD_BETWEEN_SEATS**2 / seats
    centre = np.concatenate([np.full(seats, _WEIGHT_OF_ALL_SEATS / seats), [_WEIGHT_OF_THE_GAP], np.zeros(systems)])
    pull = pull - information @ centre
    odds = _CHANCE_OF_AN_EXCEPTION / (1 - _CHANCE_OF_AN_EXCEPTION) / systems
    evidence, means, squares, exceptions = [], [], [], []
    for spread in _BIAS_SPREADS:
        prior = block_diag(of_seats, _SPREAD_OF_THE_GAP**2, np.eye(systems) * spread**2)
        gain = np.linalg.inv(np.eye(len(pull)) + prior @ information)
        covariance = gain @ prior
        mean = covariance @ pull
        # What the labels say of each system's exceptional bias, and how that would move the weights.
        moves = gain[:, -systems:]
        variances = 1 / ((information[:, -systems:] * moves).sum(axis=0) + _SPREAD_OF_AN_EXCEPTION**-2)
        biases = variances * (pull @ moves)
        log_odds = np.log(odds * np.sqrt(variances) / _SPREAD_OF_AN_EXCEPTION) + biases**2 / variances / 2
        total = np.logaddexp.reduce([0, *log_odds])
        chances = np.exp(log_odds - total)
        shift = moves @ (chances * biases)
        of_exceptions = (moves * chances * (variances + biases**2)) @ moves.T - np.outer(shift, shift)
        log_prior = np.log(spread / (1 + (spread / _USUAL_BIAS_SPREAD) ** 2))
        evidence.append(log_prior + (pull @ mean + np.linalg.slogdet(gain)[1]) / 2 + total)
        means.append(mean + shift)
        squares.append(covariance + of_exceptions + np.outer(mean + shift, mean + shift))
        exceptions.append(chances)
    weights = softmax(evidence)
    mean = weights @ means
    return centre + mean, np.tensordot(weights, squares, 1) - np.outer(mean, mean), weights @ exceptions


def _signed(first: Ints, second: Ints, columns: int) -> csr_array:
    entries = np.tile([1.0, -1.0], len(first)), np.stack([first, second], axis=1).ravel()
    return csr_array((*entries, np.arange(len(first) + 1) * 2), shape=(len(first), columns))


def _weighted(left: csr_array, weights: Floats, right: csr_array) -> Floats:
    product: Floats = (left.T @ right.multiply(weights[:, None]).tocsr()).toarray()
    return product
