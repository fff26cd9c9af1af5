"""What the built-in rules share: each seat adds a score to each candidate."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import PROPOSE, Floats, Tally
from council.aggregators.base import Aggregator, Lead, SeatEvidence, Unit, first_two
from council.base.errors import InputError
from council.base.frozen import Frozen
from council.protocols.labels import match_label
from council.protocols.moves import Move
from council.protocols.openings import challengers
from council.protocols.question import Label
from council.protocols.trace import Trace

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(gt=0, lt=1)]
Prior = Mapping[Label, Positive]

NEGLIGIBLE_WEIGHT = 0.05


class AdditiveRule(Aggregator):
    """Base class of rules that add up a score from each seat.

    Subclasses learn in `learn`, keep the result in the pydantic model `learned_`, and score in `seat_scores`.
    """

    learned_: Any = None
    prior: Prior | None = None
    state_type: ClassVar[type[Frozen] | None] = None
    unit: ClassVar[Unit] = "log-odds"

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        self.fitted_ = True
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
        """The score that each seat adds to each candidate, as [pattern, seat, candidate]."""

    def reliability(self, seat: str, trace: Trace) -> float | None:
        return None

    def base_scores(self, tally: Tally) -> Floats:
        """Each candidate's score before any seat has spoken, as [pattern, candidate]."""
        scores = np.zeros((len(tally.options), tally.shape[2]))
        for row, options in zip(scores, tally.options, strict=True):
            if self.prior and not options.kind.is_open:
                row[: len(options.labels)] = _log_prior(self.prior, options.labels)
        return scores[tally.options_of]

    def base_terms(self, tally: Tally) -> dict[str, Floats]:
        """The parts of `base_scores`, by their names in an explanation."""
        return {"base_rate": self.base_scores(tally)}

    def probabilities(self, tally: Tally) -> Floats:
        return tally.softmax(self.seat_scores(tally).sum(axis=1) + self.base_scores(tally))

    def tally_of(self, traces: Sequence[Trace]) -> Tally:
        return Tally.of(list(traces))

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        tally = self.tally_of(traces)
        return tally.named(self.probabilities(tally)) if len(tally.pattern_of) else []

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        tally = self.tally_of([trace])
        ranked = first_two(tally.named(self.probabilities(tally))[0])
        return self._evidence(trace, tally, self.seat_scores(tally)[0], *ranked)

    def lead_between(self, trace: Trace, answer: str, rival: str) -> Lead:
        tally = self.tally_of([trace])
        scores = self.seat_scores(tally)[0]
        first = trace.labels.index(answer)
        second = trace.labels.index(rival)
        terms = {name: float(term[0, first] - term[0, second]) for name, term in self.base_terms(tally).items()}
        evidence = self._evidence(trace, tally, scores, answer, rival)
        return Lead(evidence, terms, self._later_weights(trace, tally, scores), self.unit)

    def seat_parts(self, trace: Trace) -> dict[str, SeatEvidence]:
        """Each seat of the tally, with what is known of it before any weighing."""
        return super().evidence(trace)

    def _evidence(self, trace: Trace, tally: Tally, scores: Floats, answer: str, rival: str) -> dict[str, SeatEvidence]:
        lead = scores[:, trace.labels.index(answer)] - scores[:, trace.labels.index(rival)]
        weights = self.seat_weights(tally)
        rows = {seat: row for row, seat in enumerate(tally.seats)}
        replies = challengers(trace)
        found = {}
        for seat, said in self.seat_parts(trace).items():
            row = rows[seat]
            weight = self._weight_of_reply(trace, replies[seat], row) if seat in replies else float(weights[row])
            found[seat] = SeatEvidence(
                answer=said.answer,
                reliability=self.reliability(seat, trace),
                weight=weight,
                contribution=float(lead[row]),
                stance=_stance(weight) if tally.moves_made[0, row] else "silent",
                position_bias=said.position_bias,
            )
        return found

    def _weight_of_reply(self, trace: Trace, reply: Move, row: int) -> float:
        """The mean lead that a lone concession gives its answer, or that a lone challenge takes from it."""
        alone = trace.keeping(move for move in trace.moves if move.id in (reply.id, reply.target))
        scores = self.seat_scores(self.tally_of([alone]))[0, row]
        own = scores[trace.labels.index(trace.answer_of(reply))]
        lead = float(own - (scores.sum() - own) / (len(trace.labels) - 1))
        return -lead if reply.force == "challenge" else lead

    def _later_weights(self, trace: Trace, tally: Tally, scores: Floats) -> dict[str, float]:
        """The lead over the mean rival that a seat's later moves gave the answer that it ended on."""
        endorsed_later = tally.later[0].any(axis=1)
        if not endorsed_later.any():
            return {}
        openings = self.tally_of([trace.keeping(move for move in trace.moves if move.opens)])
        added = scores - self.seat_scores(openings)[0]
        to_its_own = (added * tally.final[0]).sum(axis=1)
        leads = to_its_own - (added.sum(axis=1) - to_its_own) / (len(trace.labels) - 1)
        return {seat: float(leads[row]) for row, seat in enumerate(tally.seats) if endorsed_later[row]}

    def seat_weights(self, tally: Tally) -> Floats:
        """Each seat's weight on one question: the mean lead that its lone proposal would give an answer.

        Here every seat proposes the first candidate, which stands for all. A rule overrides this if it tells labels
        apart, or if one seat's score depends on another's moves.
        """
        seats = np.arange(len(tally.seats))
        zeros = np.zeros_like(seats)
        proposing = replace(
            tally,
            pattern=zeros,
            seat=seats,
            force=np.full_like(seats, PROPOSE),
            candidate=zeros,
            opens=np.ones(len(seats), dtype=bool),
        )
        scores = self.seat_scores(proposing)[0]
        return np.asarray(scores[:, 0] - scores[:, 1])

    def state(self) -> dict[str, Any] | None:
        return {} if self.learned_ is None else dict(self.learned_.model_dump(mode="json"))

    def restore(self, state: dict[str, Any]) -> None:
        if self.state_type and state:
            self.learned_ = self.state_type.model_validate(state)
        else:
            self.learned_ = self.unlearned()


def mean_lead(diagonal: Floats, total: Floats, size: int) -> Floats:
    """By how much, on average, a proposed answer outscores a rival, from the sums of a matrix [proposed, scored]."""
    return np.asarray((size * diagonal - total) / (size * (size - 1)))


def _log_prior(prior: Prior, labels: Sequence[str]) -> Floats:
    values = []
    for label in labels:
        name = label if label in prior else match_label(label, prior)
        if name is None:
            raise InputError(f"`prior` has no value for the candidate {label!r}")
        values.append(prior[name])
    return np.log(values)


def _stance(weight: float) -> Literal["trusted", "inverted", "ignored"]:
    if abs(weight) < NEGLIGIBLE_WEIGHT:
        return "ignored"
    return "trusted" if weight > 0 else "inverted"
