"""`auto` on pairs: a seat's votes in the two orders are one vote, so that which item is called first can't matter."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self, cast

import numpy as np

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import Floats, Mask, Tally
from council.aggregators.auto.model import SeatLogit
from council.aggregators.auto.priors import Hypothesis
from council.aggregators.auto.redundancy import COPY_POWER, SeatCorrelation
from council.aggregators.base import SeatEvidence
from council.base.forking import cached_property
from council.protocols.order_effects import OrderEffects
from council.protocols.tasks.pair import seat_of
from council.protocols.trace import Trace

# A bias that was measured on few pairs is shrunk toward none, as by so many more without it.
_UNBIASED_PAIRS = 2
# Some sets of pairs have no true tie, and in others a third are ties.
_DEVIATION_OF_A_TIE = 2.5
# Where some golds are ties, these are the prior odds that the seats are alike, and how much less their weights vary.
_LOG_ODDS_OF_ALIKE_SEATS = np.log(3)
_SPREAD_OF_ALIKE_SEATS = 0.3


@dataclass(frozen=True)
class PairTally(Tally):
    """A tally that merges each seat's two orders of a pair. `swapped` is by move, and `bias` by seat."""

    swapped: Mask
    bias: Floats

    @classmethod
    def merging(cls, tally: Tally, bias: Mapping[str, float]) -> Self:
        seats = tuple(sorted(set(map(seat_of, tally.seats))))
        owner = np.array([seats.index(seat_of(voter)) for voter in tally.seats], dtype=np.intp)
        swapped = np.array([voter not in seats for voter in tally.seats], dtype=bool)
        parts = {field.name: getattr(tally, field.name) for field in fields(Tally)}
        parts |= {"seats": seats, "seat": owner[tally.seat]}
        return cls(**parts, swapped=swapped[tally.seat], bias=np.array([bias.get(seat, 0.0) for seat in seats]))

    @cached_property
    def opening(self) -> Floats:
        """Each seat's two opening votes as one. Alone, a vote for the position that it favours counts for less."""
        for_the_first_shown = (1 - self.bias) / 2
        for_the_second_shown = (1 + self.bias) / 2
        for_a_tie = np.full_like(self.bias, 0.5)
        width = self.shape[2]
        straight = np.stack([for_the_first_shown, for_the_second_shown, for_a_tie], axis=1)[:, :width]
        swapped = np.stack([for_the_second_shown, for_the_first_shown, for_a_tie], axis=1)[:, :width]
        votes = self.count(self.opens & ~self.swapped) * straight + self.count(self.opens & self.swapped) * swapped
        return np.asarray(votes.round(9) * ~self.reverses[:, :, None])

    @cached_property
    def reverses(self) -> Mask:
        """Whether a seat chose each item once, and so said nothing of which is better, as [pattern, seat]."""
        return np.asarray(self.count(self.opens)[:, :, :2].all(axis=2))


class PairLogit(SeatLogit):
    """The model of `SeatLogit`, with no weight that tells the two items apart."""

    def fit(self, traces: Sequence[Trace], golds: Sequence[str | None]) -> Self:
        effects = OrderEffects()
        for trace in traces:
            effects.add(trace.labels, trace.moves)
        trust = len(traces) / (len(traces) + _UNBIASED_PAIRS)
        measured = {"position_bias": {seat: bias * trust for seat, bias in effects.position_bias().items()}}
        self.learned_ = self.learned_.model_copy(update=measured)
        super().fit(traces, golds)
        self.learned_ = self.learned_.model_copy(update=measured)
        return self

    def tally_of(self, traces: Sequence[Trace]) -> Tally:
        return PairTally.merging(Tally.of(traces), self.learned_.position_bias)

    def signals(self, tally: Tally) -> dict[str, Floats]:
        """The usual features, plus tie votes and reversals.

        Votes for a tie may be worth more or less than others. A reversal may mean a close pair, or only bias.
        """
        is_the_tie = tally.valid[:, None, :] & (np.arange(tally.shape[2]) == 2)
        reverses = cast(PairTally, tally).reverses[:, :, None]
        return super().signals(tally) | {"tied": tally.opening * is_the_tie, "reversed": 1.0 * (reverses & is_the_tie)}

    def classes_in(self, tally: Tally) -> list[str]:
        return sorted({name for options in tally.options for name in options.classes[2:]})

    def hypotheses(self, data: Labelled, correlation: SeatCorrelation, has_classes: bool) -> Iterator[Hypothesis]:
        """The priors for pairs. A seat's weight has the freedom of two, unless its second vote copies its first.

        A gold that is a tie says little of which seat is better, and with that freedom the weights would chase the
        ties. So if there is one, each council without a liar is also tried with seats that are alike.
        """
        votes = data.tally.opening
        asked = data.truth.sum(axis=1)
        consistent = asked @ (votes == 1).any(axis=2) / np.maximum(asked @ (data.tally.moves_made > 0), 1)
        freedom = 2 / (1 + np.maximum(2 * consistent - 1, 0) ** COPY_POWER)
        has_ties = data.truth[:, 2:].any()
        for hypothesis in super().hypotheses(data, correlation, has_classes):
            deviation = hypothesis.deviation | {"opening": freedom * hypothesis.deviation["opening"]}
            if "bias" in deviation:
                deviation["bias"] = _DEVIATION_OF_A_TIE
                deviation["tied"] = deviation["reversed"] = deviation["opening"]
            yield replace(hypothesis, deviation=deviation)
            has_a_liar = "unanimous" in hypothesis.mean or np.min(hypothesis.mean["opening"]) < 0
            if has_ties and not has_a_liar:
                of_seats = deviation.keys() & {"opening", "tied", "reversed"}
                alike = deviation | {name: _SPREAD_OF_ALIKE_SEATS * deviation[name] for name in of_seats}
                yield replace(hypothesis, deviation=alike, log_prior=hypothesis.log_prior + _LOG_ODDS_OF_ALIKE_SEATS)

    def seat_parts(self, trace: Trace) -> dict[str, SeatEvidence]:
        """Each seat's answer and position bias. A seat whose two answers differ has no answer."""
        said: dict[str, set[str]] = {}
        for voter, part in super().seat_parts(trace).items():
            said.setdefault(seat_of(voter), set()).update(filter(None, [part.answer]))
        bias = self.learned_.position_bias
        return {
            seat: SeatEvidence(answer=answers.pop() if len(answers) == 1 else None, position_bias=bias.get(seat))
            for seat, answers in said.items()
        }
