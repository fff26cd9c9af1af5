"""How many calls may be in flight, and how many calls and tokens may start in a minute."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass

from asyncio_throttle import Throttler

from council.base.forking import renew_after_fork

# A little over a minute: calls reach the provider after unequal delays, and must be within the limit by its clock.
WINDOW = 61.2
_POLL = 0.02
_BURST = 10


class _Requests(Throttler):  # type: ignore[misc]
    """A limit on requests that can be checked without waiting."""

    def has_room(self) -> bool:
        self.flush()
        return bool(len(self._task_logs) < self.rate_limit)


@dataclass
class Reservation:
    """Tokens set aside for one call. Correct `tokens` once its real usage is known."""

    started: float
    tokens: int


class Limits:
    """The limits of one seat or account: concurrency, requests a minute and tokens a minute."""

    def __init__(self, concurrency: int | None = None, rpm: int | None = None, tpm: int | None = None) -> None:
        self._concurrency = concurrency
        self._requests: list[_Requests] = []
        if rpm:
            # A minute's calls let go at once would take seconds to leave, and spill into the provider's next minute.
            per_second = max(_BURST, math.ceil(rpm / 50))
            self._requests = [_Requests(rpm, WINDOW), _Requests(per_second, WINDOW / 60)]
        self._tpm = tpm
        self._reserved: deque[Reservation] = deque()
        self.renew()
        renew_after_fork(self)

    def renew(self) -> None:
        self.slots = asyncio.Semaphore(self._concurrency) if self._concurrency else None
        # Waiting is by polling, which is costly and unfair: only the head of this queue does it.
        self.queue = asyncio.Lock() if self._requests or self._tpm else None

    def has_room(self, tokens: int) -> bool:
        if not all(throttler.has_room() for throttler in self._requests):
            return False
        while self._reserved and time.monotonic() - self._reserved[0].started > WINDOW:
            self._reserved.popleft()
        # A call larger than the whole limit goes alone, rather than never.
        if not self._tpm or not self._reserved:
            return True
        return sum(reservation.tokens for reservation in self._reserved) + tokens <= self._tpm

    async def take(self, reservation: Reservation) -> None:
        for throttler in self._requests:
            await throttler.acquire()
        if self._tpm:
            self._reserved.append(reservation)


async def admit(chain: Sequence[Limits], tokens: int) -> tuple[Reservation, ExitStack]:
    """Wait for room under a seat's limits and then its account's. Close the stack when the call ends.

    The call is counted under all of them only at the moment that it may start.
    """
    with ExitStack() as slots:
        async with AsyncExitStack() as queues:
            for limits in chain:
                if limits.slots:
                    await limits.slots.acquire()
                    slots.callback(limits.slots.release)
                if limits.queue:
                    await queues.enter_async_context(limits.queue)
                    while not limits.has_room(tokens):
                        await asyncio.sleep(_POLL)
            reservation = Reservation(time.monotonic(), tokens)
            for limits in chain:
                await limits.take(reservation)
        return reservation, slots.pop_all()
