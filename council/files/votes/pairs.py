"""Recorded votes on pairs, which are known by a column `NAME:swapped`."""

from collections.abc import Sequence

from council.base.notices import Notice, notice_of
from council.protocols.order_effects import order_effects
from council.protocols.tasks.pair import Pair, pair_order
from council.protocols.trace import Trace, as_task


def as_pairs(patterns: list[Trace], pattern_of: Sequence[int], are_listed: bool) -> tuple[list[Trace], list[Notice]]:
    """The ballots as pairs. Of three candidates that `are_listed`, the last is the tie unless another is so named."""
    pairs = []
    for trace in patterns:
        order = pair_order(trace.labels) or (trace.labels if are_listed and len(trace.labels) == 3 else ())
        if not order or trace.bare:
            message = (
                f"the votes {list(trace.labels)!r:.200} are not two items and a tie, so each `:swapped` column counts "
                "as a seat of its own; say --candidates FIRST,SECOND,TIE, or name what is no vote with --missing"
            )
            separate = [trace.model_copy(update={"kind": None}) for trace in patterns]
            return separate, [Notice(code="not_a_pair", message=message)]
        pairs.append(as_task(trace, Pair(order)))
    suspects = order_effects(pairs, pattern_of).seats_that_name_positions()
    if not suspects:
        return pairs, []
    message = (
        f"the swapped votes of {', '.join(suspects):.200} mostly contradict the others, as if they named a position; "
        "in both columns, a vote must name the item"
    )
    return pairs, [notice_of("suspect_seat", message, seats=suspects)]
