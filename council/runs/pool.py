"""Runs a coroutine on each item of a stream, a bounded number at a time."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from council.protocols.concurrency import together

T = TypeVar("T")


async def for_each(items: Iterable[T], handle: Callable[[T], Awaitable[None]], width: int) -> None:
    """The stream is read only as fast as it is worked through. The first error cancels what is in flight."""
    stream = iter(items)

    async def worker() -> None:
        for item in stream:
            await handle(item)

    await together(worker() for _ in range(width))
