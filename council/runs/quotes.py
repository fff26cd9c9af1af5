"""The price of calls that have yet to be made, with its range."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from council.config.schema import SeatConfig
from council.models.catalogue import USUAL_TOKENS, as_uncached, listed_fact
from council.models.gateway import Gateway
from council.models.prompt_cache import CacheRules
from council.models.request import Request
from council.protocols.records import Usage

#: Calls, tokens in, tokens out, and dollars: the middle, the low end and the high end. An unknown price is NaN.
Quote = NDArray[np.float64]
COST, LOW, HIGH = 3, 4, 5
#: A prompt's tokens, and how many plain ones cost as much: if the provider's cache hits, and if it misses.
PromptSize = tuple[float, float, float]

_, ASSUMED_REPLY_TOKENS = USUAL_TOKENS
# The range of the mean reply of a model that has not been heard, and the top of it if the model may reason.
_SHORT_REPLY, _LONG_REPLY, _REASONED_REPLY = 10, 600, 3000
# How far off a count of tokens may be: one from characters or from a bare mean, and one that is scaled to a record.
_ROUGH, _SCALED = 0.3, 0.03


class PromptCaches:
    """The providers' prompt caches, as they would fill."""

    def __init__(self) -> None:
        self._prefixes: set[tuple[str, str]] = set()

    def size_of(self, seat: SeatConfig, request: Request) -> PromptSize:
        tokens = request.estimated_tokens
        read = cached = 0
        if not seat.is_local:
            minimum = CacheRules.of(seat, seat.model.partition("/")[0]).minimum
            for start in (replace(request, shared=0).cut_to_its_prefix(), request.cut_to_its_prefix()):
                if start.estimated_tokens > max(cached, minimum - 1):
                    cached = start.estimated_tokens
                    read = cached if (seat.name, start.prefix) in self._prefixes else read
                    self._prefixes.add((seat.name, start.prefix))
        return tokens, as_uncached(seat, tokens, read, cached - read), as_uncached(seat, tokens, 0, cached)


class Quoter:
    """Quotes one seat's calls.

    `ratio` is how many tokens its model counts for one of ours, and `reply` the mean tokens of its replies.
    """

    def __init__(self, gateway: Gateway, ratio: float | None = None, reply: float | None = None) -> None:
        seat = gateway.seat
        self._rate_in, self._rate_out = (
            math.nan if rate is None else rate for rate in (gateway.price(1, 0), gateway.price(0, 1))
        )
        self._ratio = ratio or 1.0
        self._doubt = _SCALED if ratio else _ROUGH
        replies: list[float]
        if reply is None:
            reasons = not seat.is_local and (seat.reasoning_effort or listed_fact(seat, "supports_reasoning"))
            replies = [ASSUMED_REPLY_TOKENS, _SHORT_REPLY, _REASONED_REPLY if reasons else _LONG_REPLY]
        else:
            replies = [reply, reply * (1 - _ROUGH), reply * (1 + _ROUGH)]
        self._replies = np.minimum(replies, seat.max_tokens or math.inf)

    @property
    def reply_tokens(self) -> float:
        return float(self._replies[0])

    def of_a_call(self, size: Iterable[float], reply: float | None = None) -> Quote:
        """The quote for a prompt of this `PromptSize`, and a reply of so many tokens if that is known."""
        tokens, on_a_hit, on_a_miss = (count * self._ratio for count in size)
        prompts = np.array([on_a_hit, on_a_hit * (1 - self._doubt), on_a_miss * (1 + self._doubt)])
        replies = self._replies if reply is None else np.full(3, reply)
        return np.array([1, tokens, replies[0], *(prompts * self._rate_in + replies * self._rate_out)])


def usage_in(quote: Quote) -> Usage:
    calls, prompt, reply = map(round, quote[:COST])
    return Usage(calls=calls, prompt_tokens=prompt, completion_tokens=reply, cost=known(quote[COST]))


def known(dollars: float) -> float | None:
    return None if math.isnan(dollars) else max(float(dollars), 0.0)
