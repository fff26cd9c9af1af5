"""Recorded votes on pairs, which are known by a column `NAME:swapped`."""

from collections import Counter
from collections.abc import Sequence

from council.base.notices import Notice
from council.protocols.pairs import OrderEffects, pair_order
from council.protocols.trace import Trace, as_kind


def as_pairs(patterns: list[Trace], pattern_of: Sequence[int], are_listed: bool) -> tuple[list[Trace], list[Notice]]:
    """Of three candidates that `are_listed` by the user, the last is the tie unless another is called one."""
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
        pairs.append(as_kind(trace, "pair", order))
    suspects = order_effects(pairs, pattern_of).seats_that_name_positions()
    if not suspects:
        return pairs, []
    message = (
        f"the swapped votes of {', '.join(suspects):.200} mostly contradict the others, as if they named a position; "
        "in both columns, a vote must name the item"
    )
    return pairs, [Notice(code="suspect_seat", message=message)]


def order_effects(patterns: Sequence[Trace], pattern_of: Sequence[int]) -> OrderEffects:
    effects = OrderEffects()
    for number, times in Counter(pattern_of).items():
        if patterns[number].kind == "pair":
            effects.add(patterns[number].labels, patterns[number].moves, times)
    return effects
