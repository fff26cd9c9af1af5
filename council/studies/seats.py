"""How each seat does alone, and how far the seats err together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from council.aggregators._core.labelled import Labelled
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

    # A seat that was not asked did not fail.
    asked = np.array([[seat in voters for seat in tally.seats] for voters in (x.voters_asked for x in traces)])

    def share(cells: Any, own: int) -> float:
        return float(cells[:, own].sum() / max(asked[:, own].sum(), 1))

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
            accuracy=share(right, own),
            final_accuracy=share(finally_right, own),
            answered=share(answered, own),
            error_correlation={name: correlation(own, other) for name, other in column.items() if other != own},
            position_bias=bias.get(seat),
        )
        for seat, own in column.items()
    ]
