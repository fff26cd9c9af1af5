"""How many calls may be in flight, and how many may start in a minute."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from asyncio_throttle import Throttler

# A little over a minute: calls reach the provider after unequal delays, and must be within the limit by its clock.
WINDOW = 61.2
_POLL = 0.02


class Limits:
    def __init__(self, concurrency: int, rpm: int | None = None) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._requests = Throttler(rpm, WINDOW, _POLL) if rpm else None
        # The throttler polls, and is not first come, first served: only the head of the queue may reach it.
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[None]:
        async with self._slots:
            if self._requests:
                async with self._queue:
                    await self._requests.acquire()
            yield
