"""The accounts of a council that `auto` weighs against each other. Each is a Gaussian prior on the weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import betaln

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Ints
from council.aggregators.auto.redundancy import SeatCorrelation

HONEST, LIAR, NOISE = range(3)
_TYPE_PRIOR = np.log([0.8, 0.1, 0.1])
_ROTATION_PRIOR = 0.1
_CASTS_TRIED = 3
_IMPLAUSIBLE = np.log(20)


@dataclass(frozen=True)
class Constants:
    #: One honest witness weighs `honest` * (1 + ln(K - 1)).
    honest: float = 0.8
    liar: float = -3.5
    unanimity_under_rotation: float = -5.0
    #: The prior standard deviation of a weight. The narrower and wider ones are multiples of it.
    spread: float = 1.0
    #: The relative standard deviation of all honest weights together.
    common: float = 0.6


@dataclass(frozen=True)
class Hypothesis:
    """`mean` and `deviation` are by block of weights. `slope` is added to the opening weights for each ln(K - 1)."""

    log_prior: float
    mean: dict[str, Floats | float]
    deviation: dict[str, Floats | float]
    slope: Floats
    common: Floats


def hypotheses(
    data: Labelled, correlation: SeatCorrelation, constants: Constants, has_classes: bool
) -> Iterator[Hypothesis]:
    asked, spread = data.truth.sum(axis=1), constants.spread
    log_rivals = np.average(np.log(data.tally.sizes - 1), weights=asked)
    # In a large council each seat has less to add, and copies split the freedom of one.
    room = spread * np.sqrt(min(1, 3 / (1 / correlation.copies).sum()) / correlation.copies)
    casts = [(_TYPE_PRIOR[cast].sum(), cast, False) for cast in _likely_casts(data)]
    if len(room) > 1:
        casts.append((np.log(_ROTATION_PRIOR) + _TYPE_PRIOR[HONEST] * len(room), np.full(len(room), HONEST), True))
    for (log_prior, cast, rotating), labels_matter in product(casts, (False, True)[: 1 + has_classes]):
        shares = correlation.shares(cast[:, None] == cast)
        honest = constants.honest * shares * (cast == HONEST)
        yield Hypothesis(
            log_prior=log_prior,
            mean={
                "opening": honest + constants.liar * shares * (cast == LIAR),
                "unanimous": constants.unanimity_under_rotation * rotating,
            },
            deviation={
                "opening": room * np.where(cast == NOISE, 0.3, 0.5 if rotating else 1),
                "later": room,
                "challenged": room,
                "lone": spread * (1 if rotating else 0.5),
                "unanimous": spread * rotating,
                "none_of_these": 2 * spread,
                "bias": spread * labels_matter,
                "confusion": room * np.where(cast == LIAR, 2, 0.3) * labels_matter,
            },
            slope=honest,
            common=constants.common * honest * (1 + log_rivals),
        )


def _likely_casts(data: Labelled) -> list[Ints]:
    """A few assignments of types to seats, picked by each seat's own record so that none need be enumerated."""
    tally, asked = data.tally, data.truth.sum(axis=1)
    hits, tries = np.einsum("psk,pk->s", tally.opening, data.truth), asked @ tally.opening.sum(axis=2)
    chance = np.average(1 / tally.sizes, weights=asked)
    rates, strengths = np.array([[(1 + chance) / 2, chance / 10, chance], [12, 10, 30]])[:, :, None]
    right, wrong = rates * strengths, (1 - rates) * strengths
    fit = (betaln(right + hits, wrong + tries - hits) - betaln(right, wrong)).T + _TYPE_PRIOR
    best, regret = fit.argmax(axis=1), fit.max(axis=1, keepdims=True) - fit
    nearest = np.argsort(regret, axis=None, kind="stable")
    # Where one seat alone explains the labels, the evidence can't rule out a type that another's own record does.
    changes = [
        (seat, kind)
        for seat, kind in zip(*np.divmod(nearest, 3), strict=True)
        if kind != best[seat] and regret[seat, kind] < _IMPLAUSIBLE
    ]
    return [best, *(np.where(np.arange(len(best)) == seat, kind, best) for seat, kind in changes[: _CASTS_TRIED - 1])]
