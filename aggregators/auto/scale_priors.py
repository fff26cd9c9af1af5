"""The hypotheses that `auto` weighs on a rating scale: what each seat is, and whether a rating means what it says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaln

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Ints
from council.aggregators.auto.priors import likely_assignments
from council.aggregators.auto.redundancy import USUAL_AGREEMENT, SeatCorrelation

#: The weights of one honest, independent seat that uses the scale as people do.
AT_ITS_WORD = {"near": 1.0, "same": 0.5}

# A reversed seat turns the scale upside down. A liar gives any level but the right one.
HONEST, REVERSED, LIAR, NOISE = range(4)
_TYPE_PRIOR = np.log([0.8, 0.05, 0.05, 0.1])
# For each type, the mean and the deviation of Fisher's z of its correlation with the gold.
_CORRELATION = np.array([[0.7, -0.7, -0.2, 0.0], [0.5, 0.5, 0.2, 0.05]])
_LIARS_WEIGHT = -3.5
# Whether ratings mean what they say or only rank; how many times as precise as usual they are; and the prior.
_READINGS = ((True, 1, 0.4), (False, 1, 0.45), (True, 5, 0.07), (False, 5, 0.05), (True, 40, 0.03))


@dataclass(frozen=True)
class ScaleHypothesis:
    """A Gaussian prior for each block of weights. A mean that is left out is 0."""

    log_prior: float
    mean: dict[str, Floats]
    covariance: dict[str, Floats]


def positions(size: int) -> Floats:
    """The levels' positions from -2 to 2. Every scale gets the span of five levels, so that one prior serves all."""
    return np.linspace(-2, 2, size)


def scale_hypotheses(data: Labelled, correlation: SeatCorrelation) -> Iterator[ScaleHypothesis]:
    """A hypothesis for each likely assignment of types to seats, under each reading of the ratings."""
    # Seats that seldom give the very same level still rise and fall together.
    correlation = replace(correlation, agreement=np.maximum(correlation.agreement, USUAL_AGREEMENT))
    room = correlation.relative_deviation
    place = positions(data.tally.shape[2])
    bend = place**2 - (place**2).mean()
    for types in _likely_types(data):
        shares = correlation.shares(types[:, None] == types)
        honest = shares * (types == HONEST)
        reversing = shares * (types == REVERSED)
        lying = shares * (types == LIAR)
        for literal, sharpness, prior in _READINGS:
            mean = {
                "near": sharpness * AT_ITS_WORD["near"] * honest,
                "reversed": sharpness * AT_ITS_WORD["near"] * reversing,
                "same": AT_ITS_WORD["same"] * honest * literal + _LIARS_WEIGHT * lying,
            }
            covariance = {
                "near": sharpness**2 * _covariance(room * np.where(types == HONEST, 0.2, 0.05), 0.6 * honest),
                "reversed": sharpness**2 * _covariance(room * 0.2 * (types == REVERSED), 0.6 * reversing),
                "same": _covariance(room * np.where(types == LIAR, 1, 0.5 * literal), 0.7 * honest * literal),
                "later": sharpness**2 * _covariance(0.5 * room),
                "challenged": _covariance(room),
                # The levels' own scores undo a harsh or a lenient council (`place`), and a timid one (`bend`).
                "bias": _covariance(np.full(len(place), 0.4), 0.2 * place)
                if literal
                else _covariance(np.ones(len(place)), sharpness * place, 0.3 * sharpness * bend),
            }
            yield ScaleHypothesis(_TYPE_PRIOR[types].sum() + np.log(prior), mean, covariance)


def _covariance(own: Floats, *shared: Floats) -> Floats:
    """A covariance matrix: each weight has its `own` deviation, and all move along each `shared` direction."""
    return np.asarray(np.diag(own**2) + sum(np.outer(direction, direction) for direction in shared))


def _likely_types(data: Labelled) -> list[Ints]:
    """The likely assignments of types, by each seat's correlation with the gold and its exact hits.

    The assignment in which all are honest is always among them.
    """
    hits, tries = data.opening_record()
    mean, deviation = _CORRELATION
    variance = deviation**2 + 1 / np.maximum(tries - 3, 0.01)[:, None]
    z = np.arctanh(np.clip(_correlations(data), -0.9, 0.9))[:, None]
    log_posterior = _TYPE_PRIOR - (z - mean) ** 2 / (2 * variance) - np.log(variance) / 2
    # A harsh seat may never hit the gold either, so any share of hits is as likely for all but a liar.
    any_share = betaln(1 + hits, 1 + tries - hits)
    log_posterior[:, LIAR] += betaln(0.2 + hits, 10 + tries - hits) - betaln(0.2, 10) - any_share
    assignments = likely_assignments(log_posterior)
    all_honest = np.full(len(hits), HONEST)
    return assignments if any((types == HONEST).all() for types in assignments) else [*assignments, all_honest]


def _correlations(data: Labelled) -> Floats:
    """Pearson's correlation of each seat's opening with the gold; 0 where either never varies."""
    joint = np.einsum("psk,pg->skg", data.tally.opening, data.truth)
    joint /= np.maximum(joint.sum(axis=(1, 2), keepdims=True), 1)
    place = positions(joint.shape[1])
    said = place - (joint.sum(axis=2) @ place)[:, None]
    gold = place - (joint.sum(axis=1) @ place)[:, None]
    spread = np.einsum("skg,sk->s", joint, said**2) * np.einsum("skg,sg->s", joint, gold**2)
    return np.asarray(np.einsum("skg,sk,sg->s", joint, said, gold) / np.sqrt(spread + 1e-12))
