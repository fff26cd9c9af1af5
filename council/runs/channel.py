"""Calls in both directions between two processes, over any transport that carries batches of bytes in order."""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from council.base.errors import CouncilError


class Channel:
    """One end of the line. What the other end asks is answered by `serve`. Use it from one event loop.

    The transport takes all the messages that have gathered, so the busier the line, the less a message costs.
    """

    def __init__(self, serve: Callable[..., Awaitable[Any]]) -> None:
        self._serve = serve
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._serving: set[asyncio.Task[None]] = set()

    async def ask(self, *request: object) -> Any:
        number = next(self._numbers)
        self._post("request", number, request)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    async def outgoing(self) -> list[bytes]:
        """The messages for the other end, once there is one."""
        batch = [await self._outbox.get()]
        return batch + [self._outbox.get_nowait() for _ in range(self._outbox.qsize())]

    async def deliver(self, batch: list[bytes]) -> None:
        for kind, number, body in map(pickle.loads, batch):
            if kind == "request":
                task = asyncio.create_task(self._answer(number, body))
                self._serving.add(task)
                task.add_done_callback(self._serving.discard)
            elif (answer := self._waiting.get(number)) and not answer.done():
                (answer.set_result if kind == "result" else answer.set_exception)(body)

    def fail(self, error: Exception) -> None:
        """Raise the error in all who wait for an answer."""
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(error)

    async def _answer(self, number: int, request: tuple[object, ...]) -> None:
        try:
            self._post("result", number, await self._serve(*request))
        except Exception as error:
            self._post("error", number, _portable(error))

    def _post(self, kind: str, number: int, body: object) -> None:
        self._outbox.put_nowait(pickle.dumps((kind, number, body)))


def _portable(error: Exception) -> Exception:
    """The error, or just its message if the other end could not rebuild it."""
    if not isinstance(error, CouncilError):
        return CouncilError(f"{type(error).__name__}: {error}")
    with suppress(Exception):
        pickle.loads(pickle.dumps(error))
        return error
    return CouncilError(str(error))
