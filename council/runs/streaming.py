"""Verdicts for a stream of questions, in its order, with a bounded number under way."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from council.calibration.verdict import Verdict
from council.models.loop import submit
from council.protocols.question import Question
from council.protocols.records import NoAnswerError
from council.runs.watchdog import Watchdog

Asked = str | Question
Result = Verdict | NoAnswerError


class Pipeline:
    # Room for later questions to keep the seats busy while an early one is slow.
    _LOOKAHEAD = 8

    def __init__(
        self, deliberate: Callable[[Asked], Coroutine[Any, Any, Verdict]], width: int, return_exceptions: bool
    ) -> None:
        self._deliberate = deliberate
        self._window = width * self._LOOKAHEAD
        self._playing = asyncio.Semaphore(width)
        self._return_exceptions = return_exceptions
        self._pending: deque[Future[Result]] = deque()
        self._watchdog = Watchdog()

    def results(self, questions: Iterable[Asked]) -> Iterator[Result]:
        try:
            for question in questions:
                self._pending.append(submit(self._one(question)))
                while self._head_is_due():
                    yield self._checked(self._pending[0].result())
            while self._pending:
                yield self._checked(self._pending[0].result())
        finally:
            self._cancel()

    async def async_results(self, questions: Iterable[Asked] | AsyncIterable[Asked]) -> AsyncIterator[Result]:
        try:
            async for question in questions if isinstance(questions, AsyncIterable) else _as_async(questions):
                self._pending.append(submit(self._one(question)))
                while self._head_is_due():
                    yield self._checked(await asyncio.wrap_future(self._pending[0]))
            while self._pending:
                yield self._checked(await asyncio.wrap_future(self._pending[0]))
        finally:
            self._cancel()

    async def _one(self, question: Asked) -> Result:
        async with self._playing:
            try:
                return await self._deliberate(question)
            except NoAnswerError as error:
                return error

    def _head_is_due(self) -> bool:
        return bool(self._pending) and (len(self._pending) >= self._window or self._pending[0].done())

    def _checked(self, result: Result) -> Result:
        self._pending.popleft()
        if isinstance(result, Verdict):
            self._watchdog.passed(result.trace)
        elif self._return_exceptions:
            self._watchdog.unanswered(result)
        else:
            raise result
        return result

    def _cancel(self) -> None:
        for future in self._pending:
            future.cancel()


async def _as_async(items: Iterable[Asked]) -> AsyncIterator[Asked]:
    for item in items:
        yield item
