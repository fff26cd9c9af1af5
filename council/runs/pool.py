"""Runs a coroutine on each item of a stream, a bounded number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from itertools import islice
from typing import TypeVar

from council.base.concurrency import together

T = TypeVar("T")


async def for_each(
    items: Iterable[T], handle: Callable[[T], Awaitable[None]], width: int, may_block: bool = False
) -> None:
    """The stream is read only as fast as it is worked through. The first error cancels what is in flight."""
    stream, reading = iter(items), asyncio.Lock()

    async def worker() -> None:
        while True:
            async with reading:
                batch = await asyncio.to_thread(list, islice(stream, 1)) if may_block else list(islice(stream, 1))
            if not batch:
                return
            await handle(batch[0])

    await together(worker() for _ in range(width))
