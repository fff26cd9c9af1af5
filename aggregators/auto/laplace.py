"""A conditional logit with a Gaussian prior: its most probable weights, and its evidence by Laplace's approximation."""

import numpy as np

from council.aggregators._core.tally import Floats, Tally

_MOST_STEPS = 50
_SETTLED = 1e-6


def fit_logit(
    tally: Tally, features: Floats, offset: Floats, truth: Floats, mean: Floats, covariance: Floats
) -> tuple[Floats, float]:
    """The most probable weights and the log evidence, by Newton's method.

    `features` is [pattern, candidate, weight]. A weight with no prior variance stays at its mean.
    """
    free = covariance.diagonal() > 0
    start = features @ mean + offset
    rows = features[:, :, free]
    flat = rows.reshape(-1, rows.shape[2])
    asked = truth.sum(axis=1, keepdims=True)
    precision = np.linalg.inv(covariance[np.ix_(free, free)])

    def evaluate(shift: Floats) -> tuple[float, Floats]:
        chances = tally.softmax(start + rows @ shift)
        log_posterior = np.vdot(truth, np.log(chances + 1e-300)) - shift @ precision @ shift / 2
        return float(log_posterior), chances

    shift = np.zeros(len(precision))
    value, chances = evaluate(shift)
    for _ in range(_MOST_STEPS):
        expected = (asked * chances).ravel()
        centres = np.einsum("pk,pkd->pd", chances, rows)
        gradient = (truth.ravel() - expected) @ flat - precision @ shift
        curvature = (flat.T * expected) @ flat - (centres * asked).T @ centres + precision
        # SciPy's solvers have a thread pool of their own, which would fight NumPy's for the cores.
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < _SETTLED:
            break
        # Newton's step overshoots when the labels contradict a confident prior.
        new_value, chances = evaluate(shift + step)
        while new_value < value and gradient @ step >= _SETTLED:
            step /= 2
            new_value, chances = evaluate(shift + step)
        shift = shift + step
        value = new_value
    weights = mean.copy()
    weights[free] += shift
    log_evidence = value + (np.linalg.slogdet(precision)[1] - np.linalg.slogdet(curvature)[1]) / 2
    return weights, float(log_evidence)
