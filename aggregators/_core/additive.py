"""What the built-in rules share: each seat adds a score to each candidate."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import PROPOSE, Floats, Tally
from council.aggregators.base import Aggregator, SeatEvidence, leaders
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.protocols.labels import match_label
from council.protocols.question import Label
from council.protocols.trace import Trace

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
Prior = Mapping[Label, Positive]

_NEGLIGIBLE_WEIGHT = 0.05


class AdditiveRule(Aggregator):
    """Subclasses learn in `learn`, keep the result in the pydantic model `learned_`, and score in `seat_scores`."""

    learned_: Any = None
    prior: Prior | None = None
    state_type: ClassVar[type[Frozen] | None] = None

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        if not self.supervised:
            self.learned_ = self.learn_unlabelled(Tally.of(list(traces)))
            return self
        data = Labelled(list(traces), list(golds))
        self.warnings_ = data.warnings()
        self.learned_ = self.learn(data) if len(data.golds) else self.unlearned()
        return self

    def learn(self, data: Labelled) -> Frozen | None:
        return None

    def learn_unlabelled(self, tally: Tally) -> Frozen | None:
        return None

    def unlearned(self) -> Frozen | None:
        """What the rule assumes before it has seen a label."""
        return None

    @abstractmethod
    def seat_scores(self, tally: Tally) -> Floats:
        """[pattern, seat, candidate]"""

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return None

    def base_scores(self, tally: Tally) -> Floats:
        """[pattern, candidate]: each candidate's score before any seat has spoken."""
        scores = np.zeros((len(tally.options), tally.shape[2]))
        for row, options in zip(scores, tally.options, strict=True) if self.prior else ():
            if self.prior and options.kind != "bare":
                names = [match_label(label, self.prior) for label in options.labels]
                if None in names:
                    raise InputError(f"`prior` has no value for the candidate {options.labels[names.index(None)]!r}")
                row[: len(names)] = np.log([self.prior[name or ""] for name in names])
        return scores[tally.options_of]

    def probabilities(self, tally: Tally) -> Floats:
        return tally.softmax(self.seat_scores(tally).sum(axis=1) + self.base_scores(tally))

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        tally = Tally.of(list(traces))
        return tally.named(self.probabilities(tally)) if len(tally.pattern_of) else []

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        tally = Tally.of([trace])
        posterior = tally.named(self.probabilities(tally))[0]
        answer = leaders(posterior)[0]
        runner_up = leaders({label: chance for label, chance in posterior.items() if label != answer})[0]
        scores = self.seat_scores(tally)[0]
        lead = scores[:, trace.labels.index(answer)] - scores[:, trace.labels.index(runner_up)]
        weights = self._weights(tally)
        found = {}
        for seat, said in super().evidence(trace).items():
            row = tally.seats.index(seat)
            weight = float(weights[row])
            sign = "ignored" if abs(weight) < _NEGLIGIBLE_WEIGHT else "trusted" if weight > 0 else "inverted"
            found[seat] = SeatEvidence.model_validate(
                {
                    "answer": said.answer,
                    "reliability": self.reliability(seat, trace),
                    "weight": weight,
                    "contribution": float(lead[row]),
                    "stance": sign if tally.moves_made[0, row] else "silent",
                }
            )
        return found

    def _weights(self, tally: Tally) -> Floats:
        """Each seat's weight on one question: the mean lead that its lone proposal would give an answer."""
        size, seats = int(tally.sizes[0]), len(tally.seats)
        weights = np.empty(seats)
        every, zeros = np.arange(size), np.zeros(size, dtype=np.intp)
        for seat in range(seats):
            alone = Tally(tally.seats, tally.options, zeros, every, every, zeros + seat, zeros, zeros + PROPOSE, every)
            scores = self.seat_scores(alone)[:, seat, :]
            weights[seat] = (size * np.trace(scores) - scores.sum()) / (size * (size - 1))
        return weights

    def state(self) -> dict[str, Any] | None:
        return {} if self.learned_ is None else dict(self.learned_.model_dump(mode="json"))

    def restore(self, state: dict[str, Any]) -> None:
        self.learned_ = self.state_type.model_validate(state) if self.state_type and state else self.unlearned()
