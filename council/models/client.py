"""A seat's model, behind its limits and the only retry layer."""

import hashlib
import logging
import re

from pydantic_core import to_json
from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random

from council.models.breaker import Breaker
from council.models.gateway import SYSTEM_ROLE, Gateway
from council.models.optional_cache import with_note
from council.models.request import CallFailed, Request
from council.models.scheduler import REPLIES_SINCE, RUN_SCHEDULER, CallScheduler, Scheduler
from council.protocols.records import Call

logger = logging.getLogger(__name__)

MAX_RETRY_AFTER = 120
_FIRST_REPLY = 500
# How providers name what they refuse, as in "System role not supported" or "Invalid json_schema".
_NAMED_AS = {
    "temperature": "temperature",
    "response_format": "response_format|json.schema",
    SYSTEM_ROLE: "system (role|message|prompt)|developer instruction|roles must alternate",
}
BACKOFF = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.5)


class Client:
    def __init__(self, gateway: Gateway, scheduler: CallScheduler) -> None:
        self.gateway = gateway
        self.seat = gateway.seat
        self._own_scheduler = scheduler
        self._breaker = Breaker()
        self._unsupported: frozenset[str] = frozenset()
        # The most seen so far, from which a call's tokens are reserved before it is made.
        self._prompt_ratio = 1.0
        self._longest_reply: int | None = None

    async def complete(self, request: Request) -> Call:
        """The model's reply, or `CallFailed`. A parameter that the provider refuses is left out from then on."""
        await self.gateway.prepare()
        window = self.seat.context_window
        if window and request.estimated_tokens + (self.seat.max_tokens or 0) > window:
            raise CallFailed("context_window", f"the prompt doesn't fit in {window} tokens")
        key = self._key(request)
        stored = await self._scheduler.recall(key)
        if stored and (not stored.cached or (stored.time or 0) >= REPLIES_SINCE.get()):
            logger.debug("seat %s: round %d is answered from stored replies", self.seat.name, request.round)
            return stored
        sent = {*self.gateway.arguments(request), SYSTEM_ROLE}
        without = self._unsupported
        probing = self._breaker.check()
        while True:
            try:
                call = await self._with_retries(request, key, without & sent, probing)
            except CallFailed as failure:
                suspect = _suspect(failure, sent - without)
                if suspect is None:
                    self._breaker.failed(failure)
                    raise
                without |= {suspect}
            else:
                self._unsupported |= without
                return call

    async def forget(self, request: Request) -> None:
        """The reply was of no use, so it must not be served again."""
        await self._scheduler.forget(self._key(request))

    @property
    def _scheduler(self) -> Scheduler:
        return RUN_SCHEDULER.get() or self._own_scheduler

    def _key(self, request: Request) -> str:
        """The seat's name and the seed keep apart two seats of one model, and two samples of one prompt."""
        parts = [self.seat.name, self.seat.api_base, request.seed, request.purpose, self.gateway.arguments(request)]
        return hashlib.sha256(to_json(parts)).hexdigest()

    async def _with_retries(self, request: Request, key: str, without: frozenset[str], probing: bool) -> Call:
        # tenacity costs a fiftieth of a call, so it is brought in only once there is something to retry.
        try:
            return await self._attempt(request, key, without, probing, 1)
        except CallFailed as failure:
            first_failure = failure
        timeouts = 0

        def should_retry(state: RetryCallState) -> bool:
            nonlocal timeouts
            failure = _failure(state)
            if failure is None or not failure.transient or state.attempt_number > self.seat.retries or probing:
                return False
            # Each timeout has already cost a whole deadline, so a second one ends the call.
            if failure.kind == "timeout":
                timeouts += 1
            return timeouts < 2 and (failure.retry_after or 0) <= MAX_RETRY_AFTER

        async for attempt in AsyncRetrying(retry=should_retry, wait=_wait, reraise=True):
            with attempt:
                if (number := attempt.retry_state.attempt_number) == 1:
                    raise first_failure
                call = await self._attempt(request, key, without, probing, number)
        return call

    async def _attempt(self, request: Request, key: str, without: frozenset[str], probing: bool, number: int) -> Call:
        estimate = request.estimated_tokens
        expected = (int(estimate * self._prompt_ratio) + 1, self.seat.max_tokens or self._longest_reply or _FIRST_REPLY)
        scheduler = self._scheduler
        call = None
        dollars = 0.0
        ticket = await scheduler.enter(self.seat, sum(expected))
        try:
            if not probing:  # The seat may have gone down while this call was queued.
                self._breaker.check(probing=False)
            call = await self.gateway.send(request, without)
            if without or number > 1:
                notes = tuple(f"sent without {name}, which the provider refused" for name in sorted(without))
                call = call.model_copy(update={"notes": notes, "attempts": number})
            dollars = (self.gateway.price(*expected) or 0.0) if call.cost is None else call.cost
        except CallFailed as failure:
            dollars = failure.dollars
            logger.info("seat %s, attempt %d: %s: %s", self.seat.name, number, failure.kind, failure)
            raise
        finally:
            note = await scheduler.leave(ticket, key, call, dollars)
        logger.debug("seat %s answered round %d in %.2f s", self.seat.name, request.round, call.latency)
        self._breaker.succeeded()
        self._prompt_ratio = max(self._prompt_ratio, call.prompt_tokens / estimate)
        self._longest_reply = max(self._longest_reply or 0, call.completion_tokens)
        return with_note(call, note)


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
