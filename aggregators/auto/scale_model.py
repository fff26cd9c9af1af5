"""`auto` on a rating scale: a rating also speaks for the levels near it."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field
from scipy.linalg import block_diag
from scipy.special import softmax

from council.aggregators._core.additive import AdditiveRule, mean_lead
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.aggregators.auto import features
from council.aggregators.auto.laplace import fit_logit
from council.aggregators.auto.redundancy import SeatCorrelation, usual_redundancy
from council.aggregators.auto.scale_priors import AT_ITS_WORD, positions, scale_hypotheses
from council.base.frozen import Frozen
from council.protocols.trace import Trace


class ScaleWeights(Frozen):
    """The fitted weights for one scale. `seats` is by signal, then seat. `bias` scores each of the `levels`."""

    levels: tuple[str, ...] = ()
    seats: dict[str, dict[str, float]] = Field(default_factory=dict)
    bias: list[float] = Field(default_factory=list)
    accuracy: dict[str, float] = Field(default_factory=dict)


class ScaleLogit(AdditiveRule):
    """An adjacent-category logit. It is fitted for one scale, and takes the ratings on any other at their word."""

    state_type = ScaleWeights
    learned_: ScaleWeights

    def __init__(self) -> None:
        self.learned_ = ScaleWeights()

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        """Fit the weights on the commonest scale. Traces whose gold is None only show which seats move together."""
        self.learned_ = ScaleWeights()
        scales = Counter(trace.labels for trace, gold in zip(traces, golds, strict=True) if gold is not None)
        if not scales:
            return self
        levels = scales.most_common(1)[0][0]
        rated = [(trace, gold) for trace, gold in zip(traces, golds, strict=True) if trace.labels == levels]
        known = [(trace, gold) for trace, gold in rated if gold is not None]
        data = Labelled([trace for trace, _ in known], [gold for _, gold in known])
        self.warnings_ = data.warnings()
        if data.tally.seats:
            everything = data.tally if len(known) == len(rated) else Tally.of([trace for trace, _ in rated])
            self.learned_ = _learn(data, SeatCorrelation.of(everything, data.tally.seats))
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        found: dict[int, dict[str, float]] = {}
        for levels in {trace.labels for trace in traces}:
            rows = [row for row, trace in enumerate(traces) if trace.labels == levels]
            found.update(zip(rows, super().posteriors([traces[row] for row in rows]), strict=True))
        return [found[row] for row in range(len(traces))]

    def seat_scores(self, tally: Tally) -> Floats:
        weights = self._weights(tally)
        return np.asarray(sum(signal * weights[name][:, :, None] for name, signal in _signals(tally).items()))

    def seat_weights(self, tally: Tally) -> Floats:
        size = tally.shape[2]
        weights = self._weights(tally)
        leads = {name: mean_lead(kernel.trace(), kernel.sum(), size) for name, kernel in _kernels(size).items()}
        return np.asarray(sum(lead * weights[name][0] for name, lead in leads.items()))

    def base_scores(self, tally: Tally) -> Floats:
        return np.zeros(tally.valid.shape) + (self._for(tally).bias or 0)

    def reliability(self, seat: str, trace: Trace) -> float | None:
        """How often the seat's opening is the very level, by Laplace's rule."""
        return self.learned_.accuracy.get(seat)

    def _for(self, tally: Tally) -> ScaleWeights:
        return self.learned_ if tally.options[0].labels == self.learned_.levels else ScaleWeights()

    def _weights(self, tally: Tally) -> dict[str, Floats]:
        """Each signal's weights, as [pattern, seat]. A seat that the fit doesn't know is taken at its word."""
        learned = self._for(tally).seats
        is_unfitted = [seat not in learned.get("near", {}) for seat in tally.seats]
        shares = np.outer(1 / usual_redundancy(tally), is_unfitted)
        # Whoever asks for finer levels expects ratings to be somewhat finer.
        usual = AT_ITS_WORD | {"near": AT_ITS_WORD["near"] * max(1, (tally.shape[2] - 1) / 4) ** 0.75}
        return {
            name: tally.by_seat(learned.get(name, {}), 0) + usual.get(name, 0) * shares
            for name in ("near", "same", "reversed", "later", "challenged")
        }


def _kernels(size: int) -> dict[str, Floats]:
    """What an opening adds under each signal, as [level said, level scored]."""
    place = positions(size)
    near = -((place[:, None] - place) ** 2) / 2
    return {"near": near, "same": np.eye(size), "reversed": near[::-1]}


def _signals(tally: Tally) -> dict[str, Floats]:
    """The features, as [pattern, seat, level]. Later ratings count only as far as they depart from the opening."""
    kernels = _kernels(tally.shape[2])
    moves = features.seat_signals(tally)
    change = moves["later"] - moves["opening"] * moves["later"].sum(axis=2, keepdims=True)
    signals = {name: moves["opening"] @ kernel for name, kernel in kernels.items()}
    return signals | {"later": change @ kernels["near"], "challenged": moves["challenged"]}


def _learn(data: Labelled, correlation: SeatCorrelation) -> ScaleWeights:
    tally = data.tally
    patterns, seats, size = tally.shape
    signals = {name: signal for name, signal in _signals(tally).items() if name == "near" or signal.any()}
    blocks = [signal.transpose(0, 2, 1) for signal in signals.values()]
    design = np.concatenate([*blocks, np.tile(np.eye(size), (patterns, 1, 1))], axis=2)
    fits = []
    evidence = []
    for hypothesis in scale_hypotheses(data, correlation):
        mean = np.concatenate([*(hypothesis.mean.get(name, np.zeros(seats)) for name in signals), np.zeros(size)])
        covariance = block_diag(*(hypothesis.covariance[name] for name in (*signals, "bias")))
        weights, likelihood = fit_logit(tally, design, np.zeros((patterns, size)), data.truth, mean, covariance)
        fits.append(weights)
        evidence.append(hypothesis.log_prior + likelihood)
    averaged = softmax(evidence) @ np.array(fits)
    return ScaleWeights(
        levels=tally.options[0].labels,
        seats=dict(zip(signals, map(data.by_name, averaged[:-size].reshape(-1, seats)), strict=True)),
        bias=averaged[-size:].tolist(),
        accuracy=data.opening_accuracy(),
    )
