"""The model inside `auto`: a Bayesian conditional logit over the candidates."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import softmax

from council.aggregators._core.additive import AdditiveRule, mean_lead
from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Tally
from council.aggregators.auto.features import class_signals, council_signals, recurring_classes, seat_signals
from council.aggregators.auto.laplace import fit_logit
from council.aggregators.auto.priors import Constants, Hypothesis, hypotheses
from council.aggregators.auto.redundancy import SeatCorrelation, usual_redundancy
from council.base.frozen import Frozen
from council.protocols.trace import Trace

_MOST_CONFUSION_WEIGHTS = 200


class Weights(Frozen):
    """The fitted weights. `seats` is by signal, then seat; `confusion` by seat, then [class said, class scored]."""

    seats: dict[str, dict[str, float]] = Field(default_factory=dict)
    slope: dict[str, float] = Field(default_factory=dict)
    council: dict[str, float] = Field(default_factory=dict)
    classes: list[str] = Field(default_factory=list)
    bias: list[float] = Field(default_factory=list)
    confusion: dict[str, list[list[float]]] = Field(default_factory=dict)
    accuracy: dict[str, float] = Field(default_factory=dict)
    position_bias: dict[str, float] = Field(default_factory=dict)


class SeatLogit(AdditiveRule):
    """A conditional logit whose weights are averaged over hypotheses, by how well each explains the labels."""

    state_type = Weights
    learned_: Weights

    def __init__(self, constants: Constants) -> None:
        self._constants = constants
        self.learned_ = Weights()

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        """Fit the weights. Traces whose gold is None only show which seats move together."""
        known = [(trace, gold) for trace, gold in zip(traces, golds, strict=True) if gold is not None]
        labelled = [trace for trace, _ in known]
        data = Labelled(labelled, [gold for _, gold in known], self.tally_of(labelled))
        everything = data.tally if len(known) == len(traces) else self.tally_of(traces)
        self.warnings_ = data.warnings()
        if known and data.tally.seats:
            self.learned_ = self._learn(data, SeatCorrelation.of(everything, data.tally.seats))
        elif everything.seats:
            shares = SeatCorrelation.of(everything, everything.seats).shares(np.ones((1, 1), dtype=bool))
            honest = dict(zip(everything.seats, (self._constants.honest * shares).tolist(), strict=True))
            self.learned_ = Weights(seats={"opening": honest}, slope=honest)
        else:
            self.learned_ = Weights()
        return self

    def unlearned(self) -> Weights:
        return Weights()

    def signals(self, tally: Tally) -> dict[str, Floats]:
        """The features that have a weight for each seat, each as [pattern, seat, candidate]."""
        return seat_signals(tally)

    def classes_in(self, tally: Tally) -> list[str]:
        """The labels that may be likelier than others, whatever the seats say."""
        return recurring_classes(tally)

    def hypotheses(self, data: Labelled, correlation: SeatCorrelation, has_classes: bool) -> Iterator[Hypothesis]:
        return hypotheses(data, correlation, self._constants, has_classes)

    def seat_scores(self, tally: Tally) -> Floats:
        learned = self.learned_
        # A seat that the fit doesn't know is taken for honest, and as much like the others as models usually are.
        usual = self._constants.honest / usual_redundancy(tally)
        unfitted = np.outer(usual, [seat not in learned.slope for seat in tally.seats])
        growth = np.log(tally.sizes - 1)[:, None] * (tally.by_seat(learned.slope, 0) + unfitted)
        scores = tally.opening * (growth + unfitted)[:, :, None]
        for name, signal in self.signals(tally).items():
            scores += signal * tally.by_seat(learned.seats.get(name, {}), 0)[:, None]
        if learned.confusion:
            classes = class_signals(tally, learned.classes)
            confusions = self._confusions(tally)
            scores += np.einsum("psc,scg->psg", tally.opening @ classes, confusions) @ classes.transpose(0, 2, 1)
        return np.asarray(scores)

    def seat_weights(self, tally: Tally) -> Floats:
        learned = self.learned_
        size = int(tally.sizes[0])
        unfitted = np.array([0.0 if seat in learned.slope else self._constants.honest for seat in tally.seats])
        growth = np.log(size - 1) * (tally.by_seat(learned.slope, 0) + unfitted)
        weights = growth + unfitted + tally.by_seat(learned.seats.get("opening", {}), 0)
        if learned.confusion:
            offered = class_signals(tally, learned.classes)[0].sum(axis=0)
            confusions = self._confusions(tally)
            weights += mean_lead(confusions.diagonal(axis1=1, axis2=2) @ offered, confusions @ offered @ offered, size)
        return np.asarray(weights)

    def _confusions(self, tally: Tally) -> Floats:
        """The confusion weights, as [seat, class said, class scored]."""
        size = len(self.learned_.classes)
        confusions = [self.learned_.confusion.get(seat, np.zeros((size, size))) for seat in tally.seats]
        return np.array(confusions).reshape(-1, size, size)

    def base_terms(self, tally: Tally) -> dict[str, Floats]:
        terms = {"base_rate": class_signals(tally, self.learned_.classes) @ np.array(self.learned_.bias)}
        for name, signal in council_signals(tally).items():
            terms[name] = self.learned_.council.get(name, 0) * signal
        return terms

    def base_scores(self, tally: Tally) -> Floats:
        return np.asarray(sum(self.base_terms(tally).values()))

    def reliability(self, seat: str, trace: Trace) -> float | None:
        """The seat's opening accuracy, by Laplace's rule."""
        return self.learned_.accuracy.get(seat)

    def _learn(self, data: Labelled, correlation: SeatCorrelation) -> Weights:
        tally = data.tally
        classes = self.classes_in(tally)
        signals = self.signals(tally)
        blocks = _feature_blocks(tally, signals, classes)
        features = np.concatenate(list(blocks.values()), axis=2)
        growth = blocks["opening"] * np.log(tally.sizes - 1)[:, None, None]

        def spread_over_blocks(values: dict[str, Floats | float]) -> Floats:
            """A value for every weight, from one value for each block, or one for each of its seats."""
            parts = []
            for name, block in blocks.items():
                value = np.atleast_1d(values.get(name, 0.0))
                parts.append(np.repeat(value, block.shape[2] // len(value)))
            return np.concatenate(parts)

        fits = []
        slopes = []
        evidence = []
        for hypothesis in self.hypotheses(data, correlation, bool(classes)):
            common = spread_over_blocks({"opening": hypothesis.common})
            covariance = np.diag(spread_over_blocks(hypothesis.deviation) ** 2) + np.outer(common, common)
            mean = spread_over_blocks(hypothesis.mean)
            weights, likelihood = fit_logit(tally, features, growth @ hypothesis.slope, data.truth, mean, covariance)
            fits.append(weights)
            slopes.append(hypothesis.slope)
            evidence.append(hypothesis.log_prior + likelihood)
        belief = softmax(evidence)
        averaged = belief @ np.array(fits)
        ends = np.cumsum([block.shape[2] for block in blocks.values()])
        found = dict(zip(blocks, np.split(averaged, ends[:-1]), strict=True))
        confusion = {}
        if "confusion" in found:
            confusions = found["confusion"].reshape(len(tally.seats), len(classes), -1)
            confusion = dict(zip(tally.seats, confusions.tolist(), strict=True))
        return Weights(
            seats={name: data.by_name(found[name]) for name in signals if name in found},
            slope=data.by_name(belief @ np.array(slopes)),
            council={name: float(found[name][0]) for name in ("lone", "unanimous", "none_of_these")},
            classes=classes,
            bias=found["bias"].tolist(),
            confusion=confusion,
            accuracy=data.opening_accuracy(),
        )


def _feature_blocks(tally: Tally, signals: dict[str, Floats], classes: list[str]) -> dict[str, Floats]:
    """The design matrix in named blocks, each as [pattern, candidate, weight]."""
    signals = {name: signal for name, signal in signals.items() if name == "opening" or signal.any()}
    blocks = {name: signal.transpose(0, 2, 1) for name, signal in signals.items()}
    blocks |= {name: signal[:, :, None] for name, signal in council_signals(tally).items()}
    blocks["bias"] = class_signals(tally, classes)
    # With two classes, a bias and one weight a seat already say all that a confusion matrix can.
    if len(classes) > 2 and len(tally.seats) * len(classes) ** 2 <= _MOST_CONFUSION_WEIGHTS:
        confusions = np.einsum("psc,pkg->pkscg", tally.opening @ blocks["bias"], blocks["bias"])
        blocks["confusion"] = confusions.reshape(*tally.valid.shape, -1)
    return blocks
