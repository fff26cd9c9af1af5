"""What recorded votes cost, where a row says so: `"cost": {"gpt": [241, 12, 0.9]}`."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from council.base.cells import structured
from council.protocols.labels import match_label
from council.protocols.records import Call

USAGE_NAMES = ("cost", "costs", "usage", "tokens")


def calls_in(cell: Any, voters: Collection[str]) -> tuple[Call, ...]:
    """The calls that a usage cell records, or none unless every seat has an entry.

    An entry is the seat's dollars, or its prompt tokens, reply tokens and perhaps seconds.
    """
    usage = structured(cell)
    if not isinstance(usage, Mapping):
        return ()
    calls = []
    for voter in voters:
        spent: Any = usage.get(voter if voter in usage else match_label(voter, map(str, usage)))
        numbers = spent if isinstance(spent, list) else [spent]
        if not 1 <= len(numbers) <= 3 or not all(type(x) in (int, float) and 0 <= x < math.inf for x in numbers):
            return ()
        calls.append(_call(voter, *numbers))
    return tuple(calls)


def _call(voter: str, first: float, reply: float | None = None, seconds: float = 0) -> Call:
    if reply is None:
        return Call(seat=voter, model=voter, cost=first)
    return Call(seat=voter, model=voter, prompt_tokens=round(first), completion_tokens=round(reply), latency=seconds)
