"""A seat's model, behind its limits and the only retry layer."""

import asyncio
import hashlib
import logging
from collections.abc import Iterable
from contextlib import suppress

from pydantic_core import to_json
from tenacity import AsyncRetrying, RetryCallState, wait_exponential, wait_random

from council.base.errors import InputError
from council.models.breaker import Breaker
from council.models.gateway import Gateway
from council.models.optional_cache import with_note
from council.models.policy import LONGEST_WAIT, Retry
from council.models.prompt_cache import PrefixGate
from council.models.refused_settings import RefusedSettings
from council.models.request import CallFailed, Request
from council.models.scheduler import REPLIES_SINCE, RUN_SCHEDULER, CallScheduler, Scheduler
from council.protocols.images import Image
from council.protocols.records import Call

logger = logging.getLogger(__name__)

_FIRST_REPLY = 500
BACKOFF = wait_exponential(multiplier=0.5, max=30) + wait_random(0, 0.5)


class Client:
    """Calls one seat's model, with stored replies, limits, retries and a circuit breaker."""

    def __init__(self, gateway: Gateway, scheduler: CallScheduler) -> None:
        self.gateway = gateway
        self.seat = gateway.seat
        self._own_scheduler = scheduler
        self._breaker = Breaker()
        self._refused = RefusedSettings()
        self._prefixes = PrefixGate()
        # The most seen so far, from which a call's tokens are reserved before it is made.
        self._prompt_ratio = 1.0
        self._longest_reply: int | None = None

    async def complete(self, request: Request) -> Call:
        """The model's reply, or `CallFailed`. It is asked again without a setting that the provider refuses."""
        await self.gateway.prepare()
        window = self.seat.context_window
        if window and request.estimated_tokens + (self.seat.max_tokens or 0) > window:
            raise CallFailed("context_window", f"the prompt doesn't fit in {window} tokens")
        key = self._key(request)
        stored = await self._scheduler.recall(key)
        if stored and (not stored.cached or (stored.time or 0) >= REPLIES_SINCE.get()):
            logger.debug("seat %s: round %d is answered from stored replies", self.seat.name, request.round)
            return await self._replayed(stored, key)
        if not self.gateway.cache_rules.serves(request):
            return await self._asked(request, key)
        async with self._prefixes.turn(request.prefix):
            return await self._asked(request, key)

    async def _replayed(self, stored: Call, key: str) -> Call:
        """A stored reply, or the failure that it was."""
        if stored.refusal is None:
            return stored
        await self._scheduler.forget(key)
        failure = CallFailed(*stored.refusal)
        failure.call = stored.model_copy(update={"refusal": None})
        raise failure

    async def _asked(self, request: Request, key: str) -> Call:
        settings = self.gateway.settings(request)
        without = self._refused.to_leave_out(request) & settings
        refused: dict[str, CallFailed] = {}
        probing = self._breaker.check()
        while True:
            try:
                call = await self._with_retries(request, key, without, probing)
            except CallFailed as failure:
                suspect = self._refused.suspect(failure, settings - without)
                if suspect is None:
                    self._breaker.failed(failure)
                    raise
                refused[suspect] = failure
                without |= {suspect}
            else:
                self._refused.learn(request, settings - without, refused)
                return call

    async def forget(self, request: Request) -> None:
        """Drop the stored reply to a request. It was of no use, so it must not be served again."""
        await self._scheduler.forget(self._key(request))

    @property
    def _scheduler(self) -> Scheduler:
        return RUN_SCHEDULER.get() or self._own_scheduler

    def _key(self, request: Request) -> str:
        """A request's cache key. The seat's name and the seed keep apart seats of one model, and samples."""
        parts = [self.seat.name, self.seat.api_base, request.seed, request.purpose, self.gateway.arguments(request)]
        parts += [image.fingerprint for image in request.images]
        return hashlib.sha256(to_json(parts)).hexdigest()

    async def _with_retries(self, request: Request, key: str, without: frozenset[str], probing: bool) -> Call:
        # tenacity costs a fiftieth of a call, so it is brought in only once there is something to retry.
        try:
            return await self._attempt(request, key, without, probing, 1)
        except CallFailed as failure:
            first_failure = failure
        retried: list[str] = []

        def should_retry(state: RetryCallState) -> bool:
            failure = _failure(state)
            if failure is None or probing:
                return False
            if failure.kind == "rate_limit" and self.seat.service_tier == "flex":
                # Spare capacity comes and goes, and a refused call is not billed.
                return (state.seconds_since_start or 0) + (failure.retry_after or 0) < self.seat.timeout
            retry = failure.policy.retry
            if retry is Retry.NEVER or (retry is Retry.ONCE and failure.kind in retried):
                return False
            retried.append(failure.kind)
            return len(retried) <= self.seat.retries and (failure.retry_after or 0) <= LONGEST_WAIT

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
        likely_cost = self.gateway.price(expected[0], min(expected[1], self._longest_reply or _FIRST_REPLY))
        ticket = await scheduler.enter(self.seat, sum(expected), likely_cost or 0.0)
        sending = self._send(ticket, expected, request, key, without, probing, number)
        if not scheduler.outlasts_callers:
            return await sending
        task = asyncio.create_task(sending)
        # If the caller has left, nobody else reads the failure, and asyncio would print it.
        task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(task)

    async def _send(
        self,
        ticket: int,
        expected: tuple[int, int],
        request: Request,
        key: str,
        without: frozenset[str],
        probing: bool,
        number: int,
    ) -> Call:
        """Make a call, and give its ticket back. One whose reply is not waited for costs its `expected` tokens."""
        scheduler = self._scheduler
        call = None
        dollars: float | None = 0.0
        try:
            if not probing:  # The seat may have gone down while this call was queued.
                self._breaker.check(probing=False)
            call = await self.gateway.send(request, without)
            if without or number > 1:
                missed = sorted(name for name in without if self.gateway.would_be_missed(name, request))
                notes = tuple(f"sent without {name}, which the provider refused" for name in missed)
                call = call.model_copy(update={"notes": notes, "attempts": number})
            dollars = self.gateway.price(*expected) if call.cost is None else call.cost
        except asyncio.CancelledError:
            dollars = self.gateway.price(*expected)
            raise
        except CallFailed as failure:
            if failure.kind == "timeout":
                dollars = self.gateway.price(*expected)
            if failure.call:
                dollars = failure.call.cost or 0.0
                if failure.policy.is_a_response:
                    call = failure.call.model_copy(update={"refusal": (failure.kind, str(failure))})
            logger.info("seat %s, attempt %d: %s: %s", self.seat.name, number, failure.kind, failure)
            raise
        finally:
            note = await scheduler.leave(ticket, key, call, dollars)
            if call and call.refusal:  # Like any reply of no use, it is then kept only by an experiment's store.
                await scheduler.forget(key)
        logger.debug("seat %s answered round %d in %.2f s", self.seat.name, request.round, call.latency)
        self._breaker.succeeded()
        self._prompt_ratio = max(self._prompt_ratio, call.prompt_tokens / request.estimated_tokens)
        self._longest_reply = max(self._longest_reply or 0, call.completion_tokens)
        return with_note(call, note)


def require_sight(clients: Iterable[Client], images: Iterable[Image]) -> None:
    """Raise `InputError` unless each client's model can be shown all these images. May block."""
    links = set()
    image = None
    for image in images:
        if not image.url:
            raise InputError(f"only the fingerprint of image {image.fingerprint} is at hand, so it can't be shown")
        if not image.url.startswith("data:"):
            links.add(image.url)
    for client in clients if image else ():
        seat = client.seat
        with suppress(CallFailed):  # The seat's first turn will report it.
            if why := "it has `vision: false`" if seat.vision is False else client.gateway.why_not_shown(links):
                raise InputError(f"seat {seat.name} ({seat.model}) can't be shown the images: {why}")


def _failure(state: RetryCallState) -> CallFailed | None:
    error = state.outcome.exception() if state.outcome else None
    return error if isinstance(error, CallFailed) else None


def _wait(state: RetryCallState) -> float:
    failure = _failure(state)
    return BACKOFF(state) if failure is None or failure.retry_after is None else failure.retry_after
