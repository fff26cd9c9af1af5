"""What each seat's calls cost: as the traces say, as the user says, or by litellm's list."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from council.base.errors import InputError
from council.base.flags import FlagError, repeated
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.models.catalogue import USUAL_TOKENS, listed_price
from council.protocols.labels import match_label
from council.protocols.records import Call
from council.protocols.tasks.pair import seat_of
from council.protocols.trace import Trace, real_seats_in

#: For a seat: dollars a call, or dollars for a million tokens of input and of output.
Prices = Mapping[str, float | tuple[float, float]]
#: Or as `--price` has them: `gpt=0.002` or `gpt=2.5/10`, or a list of those.
GivenPrices = Prices | str | Sequence[str]


def prices_in(given: GivenPrices | None) -> Prices | None:
    if given is None or isinstance(given, Mapping):
        return given
    prices: dict[str, Any] = {}
    # A lone seat's name may have a comma in it.
    separate = [pair for text in repeated(given) for pair in (text.split(",") if text.count("=") > 1 else [text])]
    try:
        for seat, price in (pair.rsplit("=", 1) for pair in separate):
            parts = tuple(float(part.strip().removeprefix("$")) for part in price.split("/"))
            prices[seat.strip()] = parts if len(parts) > 1 else parts[0]
    except ValueError:
        raise FlagError("--price: write each as SEAT=DOLLARS or SEAT=INPUT/OUTPUT") from None
    return prices


def priced(
    traces: Sequence[Trace], prices: Prices | None, seats: Collection[str] = (), by_name: bool = False
) -> tuple[list[Trace], list[Notice]]:
    """The traces with a cost on every call that can have one. `prices` may also name any other `seats`.

    A recorded vote with no count of tokens becomes a call of the usual size, if there are `prices`, or if seats are
    to be looked up in the list `by_name`.
    """
    given = _checked(prices or {}, {*seats, *real_seats_in(traces)})
    listed: dict[str, tuple[float, float]] = {}
    assumed: set[str] = set()

    def with_its_cost(call: Call) -> Call:
        seat = seat_of(call.seat)
        price = given.get(seat)
        if price is None and call.cost is None and (call.prompt_tokens or call.completion_tokens):
            price = listed_price(seat_of(call.model))
            listed.update({seat: price} if price else {})
        if isinstance(price, tuple):
            price = (call.prompt_tokens * price[0] + call.completion_tokens * price[1]) / 1e6
        return call if price is None else call.model_copy(update={"cost": price})

    @cache
    def usual_calls(turns: frozenset[tuple[str, int]]) -> tuple[Call, ...]:
        assumed.update(seat_of(voter) for voter, _ in turns)
        tokens = dict(zip(("prompt_tokens", "completion_tokens"), USUAL_TOKENS, strict=True))
        calls = ({"seat": voter, "model": voter, "round": number} for voter, number in sorted(turns))
        return tuple(with_its_cost(Call.model_validate(call | tokens)) for call in calls)

    found = []
    for trace in traces:
        if trace.calls and (given or any(call.cost is None for call in trace.calls)):
            trace = trace.model_copy(update={"calls": tuple(map(with_its_cost, trace.calls))})
        elif not trace.calls and (given or by_name):
            trace = trace.model_copy(update={"calls": usual_calls(frozenset(trace.turns_given))})
        found.append(trace)
    by_tokens = {*listed, *(seat for seat, price in given.items() if isinstance(price, tuple))}
    notices = _assumptions(listed, bool(assumed & by_tokens))
    unpriced = sorted({seat_of(call.seat) for trace in found for call in trace.calls if call.cost is None})
    if unpriced and (given or by_name):
        message = f"no price is known for {', '.join(unpriced):.300}, so cost is counted in calls; --price gives one"
        notices = [notice_of("prices_unknown", message, seats=unpriced)]
    return found, notices


def _checked(prices: Prices, seats: set[str]) -> dict[str, float | tuple[float, float]]:
    checked: dict[str, float | tuple[float, float]] = {}
    for name, price in prices.items():
        seat = match_label(name, seats)
        if seat is None:
            raise InputError(f"there is no seat {name!r} to give a price; {nearest(name, seats)}")
        parts = list(price) if isinstance(price, tuple | list) else [price]
        if len(parts) not in (1, 2) or not all(isinstance(x, int | float) and 0 <= x < math.inf for x in parts):
            raise InputError(
                f"the price of {name} is {price!r:.60}; give dollars a call, or those for input and output"
            )
        checked[seat] = (parts[0], parts[1]) if len(parts) == 2 else parts[0]
    return checked


def _assumptions(listed: Mapping[str, tuple[float, float]], tokens_are_assumed: bool) -> list[Notice]:
    notices = []
    if listed:
        taken = ", ".join(f"{seat} {price[0]:g}/{price[1]:g}" for seat, price in listed.items())
        message = f"by litellm's list, a million tokens in/out cost: {taken:.1000}; --price corrects any"
        notices.append(notice_of("prices_assumed", message, prices={seat: list(x) for seat, x in listed.items()}))
    if tokens_are_assumed:
        message = "the votes have no counts of tokens, so each is taken as {} in and {} out".format(*USUAL_TOKENS)
        notices.append(notice_of("prices_assumed", message, tokens=list(USUAL_TOKENS)))
    return notices
