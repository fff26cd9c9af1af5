"""How each seat does alone, and how far the seats err together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from council.aggregators._core.labelled import Labelled
from council.aggregators._core.tally import PROPOSE
from council.protocols.openings import answered_at_once, first_turns
from council.protocols.order_effects import order_effects
from council.protocols.trace import Trace
from council.studies.results import SeatResult


def seat_results(traces: Sequence[Trace]) -> list[SeatResult]:
    """Each seat's results. The correlation is Pearson's, of two seats' opening errors where both answered."""
    data = Labelled(traces, [trace.gold for trace in traces])
    tally = data.tally
    right = tally.opening[tally.pattern_of, :, data.golds]
    finally_right = tally.final[tally.pattern_of, :, data.golds]
    answered = tally.opening[tally.pattern_of].sum(axis=2) > 0

    # A seat that had no turn has not failed, and one that first spoke in reply was not asked for an opening.
    rounds = np.array([[first.get(seat, -1) for seat in tally.seats] for first in map(first_turns, traces)])
    asked = rounds >= 0
    asked_to_open = (rounds == 0) | answered
    proposes = asked_to_open.any(axis=0) | tally.count(tally.force == PROPOSE).any(axis=(0, 2))
    moved = np.array([[first.get(seat, False) for seat in tally.seats] for first in map(answered_at_once, traces)])

    def share(cells: Any, among: Any, own: int) -> float | None:
        return float(cells[among[:, own], own].mean()) if among[:, own].any() else None

    def correlation(one: int, other: int) -> float | None:
        both_answered = answered[:, one] & answered[:, other]
        pair = right[both_answered][:, [one, other]]
        if not len(pair) or not pair.std(axis=0).all():
            return None
        return float(np.corrcoef(pair.T)[0, 1])

    bias = order_effects(traces, range(len(traces))).position_bias()
    listed = dict.fromkeys(seat for trace in traces for seat in trace.seats)
    column = {seat: tally.seats.index(seat) for seat in listed}
    return [
        SeatResult(
            seat=seat,
            accuracy=share(right, asked_to_open, own),
            final_accuracy=share(finally_right, asked, own) if proposes[own] else None,
            answered=share(moved, asked, own) or 0.0,
            error_correlation={name: correlation(own, other) for name, other in column.items() if other != own},
            position_bias=bias.get(seat),
        )
        for seat, own in column.items()
    ]


def best_alone(seats: Sequence[SeatResult]) -> SeatResult:
    return max(seats, key=lambda seat: seat.accuracy or 0)
