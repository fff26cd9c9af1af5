"""A seat's model, behind its limits and the only retry layer."""

import re

from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random

from council.protocols.records import Call
from council.seats.gateway import SYSTEM_ROLE, Gateway
from council.seats.limits import Limits
from council.seats.request import CallFailed, Request

MAX_RETRY_AFTER = 120
_NAMED_AS = {
    "temperature": "temperature",
    "response_format": "response_format|json.schema",
    SYSTEM_ROLE: "system (role|message|prompt)|developer instruction|roles must alternate",
}
BACKOFF = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.5)


class Client:
    def __init__(self, gateway: Gateway, limits: Limits) -> None:
        self.gateway = gateway
        self.seat = gateway.seat
        self._limits = limits
        self._unsupported: frozenset[str] = frozenset()

    async def complete(self, request: Request) -> Call:
        """The model's reply, or `CallFailed`. A parameter that the provider refuses is left out from then on."""
        await self.gateway.prepare()
        if (
            self.seat.context_window
            and request.estimated_tokens + (self.seat.max_tokens or 0) > self.seat.context_window
        ):
            raise CallFailed("context_window", f"the prompt doesn't fit in {self.seat.context_window} tokens")
        sent, without = {*self.gateway.arguments(request), SYSTEM_ROLE}, self._unsupported
        while True:
            try:
                call = await self._with_retries(request, without)
            except CallFailed as failure:
                suspect = _suspect(failure, sent - without)
                if suspect is None:
                    raise
                without |= {suspect}
            else:
                self._unsupported |= without
                notes = tuple(f"sent without {name}, which the provider refused" for name in sorted(sent & without))
                return call.model_copy(update={"notes": notes}) if notes else call

    async def _with_retries(self, request: Request, without: frozenset[str]) -> Call:
        timeouts = 0

        def should_retry(state: RetryCallState) -> bool:
            nonlocal timeouts
            failure = _failure(state)
            if failure is None or not failure.transient or state.attempt_number > self.seat.retries:
                return False
            # Each timeout has already cost a whole deadline, so a second one ends the call.
            timeouts += failure.kind == "timeout"
            return timeouts < 2 and (failure.retry_after or 0) <= MAX_RETRY_AFTER

        async for attempt in AsyncRetrying(retry=should_retry, wait=_wait, reraise=True):
            with attempt:
                async with self._limits.admit():
                    call = await self.gateway.send(request, without)
        attempts = attempt.retry_state.attempt_number
        return call.model_copy(update={"attempts": attempts}) if attempts > 1 else call


def _failure(state: RetryCallState) -> CallFailed | None:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, CallFailed) else None


def _wait(state: RetryCallState) -> float:
    failure = _failure(state)
    return BACKOFF(state) if failure is None or failure.retry_after is None else failure.retry_after


def _suspect(failure: CallFailed, sent: set[str]) -> str | None:
    """The optional parameter to try without. Providers word their refusal of a schema in too many ways to match."""
    if failure.kind not in ("bad_request", "server"):
        return None
    named = (
        name for name, words in _NAMED_AS.items() if name in sent and re.search(words, str(failure), re.IGNORECASE)
    )
    return next(named, "response_format" if "response_format" in sent and failure.kind == "bad_request" else None)
