"""The hypotheses about a council that `auto` weighs against each other. Each is a Gaussian prior on the weights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Ints
from council.aggregators.auto.redundancy import SeatCorrelation

HONEST, LIAR, NOISE = range(3)
_TYPE_PRIOR = np.log([0.8, 0.1, 0.1])
_ROTATION_PRIOR = 0.1
_ASSIGNMENTS_TRIED = 3
_IMPLAUSIBLE = np.log(20)


@dataclass(frozen=True)
class Constants:
    """The hyperparameters of `auto`'s priors."""

    #: One honest, independent seat weighs `honest` * (1 + ln(K - 1)).
    honest: float = 0.8
    liar: float = -3.5
    unanimity_under_rotation: float = -5.0
    #: The prior standard deviation of a weight. The narrower and wider ones are multiples of it.
    spread: float = 1.0
    #: The relative standard deviation of all honest weights together.
    common: float = 0.6


@dataclass(frozen=True)
class Hypothesis:
    """A Gaussian prior on the weights, with its own prior probability.

    `mean` and `deviation` are by block of weights. `slope` is added to the opening weights for each ln(K - 1).
    """

    log_prior: float
    mean: dict[str, Floats | float]
    deviation: dict[str, Floats | float]
    slope: Floats
    common: Floats


def hypotheses(
    data: Labelled, correlation: SeatCorrelation, constants: Constants, has_classes: bool
) -> Iterator[Hypothesis]:
    """A hypothesis for each likely assignment of types to seats, and one for a rotating liar.

    If labels recur, each comes twice: with labels that don't matter, and with labels that do.
    """
    spread = constants.spread
    log_rivals = np.average(np.log(data.tally.sizes - 1), weights=data.truth.sum(axis=1))
    room = spread * correlation.relative_deviation

    def hypothesis(log_prior: float, types: Ints, rotating: bool, labels_matter: bool) -> Hypothesis:
        shares = correlation.shares(types[:, None] == types)
        honest = constants.honest * shares * (types == HONEST)
        liars = constants.liar * shares * (types == LIAR)
        # A block that is left out has a mean, or a deviation, of 0.
        mean: dict[str, Floats | float] = {"opening": honest + liars}
        deviation: dict[str, Floats | float] = {
            "opening": room * np.where(types == NOISE, 0.3, 0.5 if rotating else 1),
            "later": room,
            "challenged": room,
            "lone": spread if rotating else 0.5 * spread,
            "none_of_these": 2 * spread,
        }
        if rotating:
            mean["unanimous"] = constants.unanimity_under_rotation
            deviation["unanimous"] = spread
        if labels_matter:
            deviation["bias"] = spread
            deviation["confusion"] = room * np.where(types == LIAR, 2, 0.3)
        common = constants.common * honest * (1 + log_rivals)
        return Hypothesis(log_prior, mean, deviation, slope=honest, common=common)

    assignments = [(_TYPE_PRIOR[types].sum(), types, False) for types in _likely_types(data)]
    seats = len(data.tally.seats)
    if seats > 1:
        log_prior = np.log(_ROTATION_PRIOR) + _TYPE_PRIOR[HONEST] * seats
        assignments.append((log_prior, np.full(seats, HONEST), True))
    for log_prior, types, rotating in assignments:
        yield hypothesis(log_prior, types, rotating, labels_matter=False)
        if has_classes:
            yield hypothesis(log_prior, types, rotating, labels_matter=True)


def _likely_types(data: Labelled) -> list[Ints]:
    """The likely assignments of types to seats, from each seat's own record, so that none need be enumerated."""
    hits, tries = data.opening_record()
    chance = np.average(1 / data.tally.sizes, weights=data.truth.sum(axis=1))
    # The Beta prior on the accuracy of an honest seat, of a liar and of noise.
    means = np.array([(1 + chance) / 2, chance / 10, chance])[:, None]
    strengths = np.array([12, 10, 30])[:, None]
    alpha = means * strengths
    beta = (1 - means) * strengths
    log_posterior = (betaln(alpha + hits, beta + tries - hits) - betaln(alpha, beta)).T + _TYPE_PRIOR
    return likely_assignments(log_posterior)


def likely_assignments(log_posterior: Floats) -> list[Ints]:
    """Each seat's likeliest type, and then the likeliest changes of one seat. `log_posterior` is [seat, type]."""
    best = log_posterior.argmax(axis=1)
    regret = log_posterior.max(axis=1, keepdims=True) - log_posterior
    assignments = [best]
    # Where one seat alone explains the labels, the evidence can't rule out a type that another's own record does.
    for cell in np.argsort(regret, axis=None, kind="stable"):
        seat, seat_type = np.unravel_index(cell, regret.shape)
        if seat_type != best[seat] and regret[seat, seat_type] < _IMPLAUSIBLE:
            changed = best.copy()
            changed[seat] = seat_type
            assignments.append(changed)
        if len(assignments) == _ASSIGNMENTS_TRIED:
            break
    return assignments
