"""The sink of `deliberate_many`: verdicts in the order of the questions, with a bounded number under way."""

import asyncio
from collections import deque
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

from council.calibration.verdict import Verdict
from council.models.loop import call_soon, result_of, submit
from council.protocols.records import NoAnswerError
from council.protocols.trace import Trace
from council.runs.driver import Sink, drive
from council.runs.executor import Executor
from council.runs.jobs import Asked, Job
from council.runs.watchdog import Watchdog

# Room for later questions to keep the seats busy while an early one is slow.
_LOOKAHEAD = 8


class VerdictSink(Sink[Verdict]):
    """Yields verdicts in order. Questions are read in the caller's own thread or loop, and queued for the driver."""

    def __init__(
        self, executor: Executor[Verdict], job_for: Callable[[Any, int], Job], width: int, return_exceptions: bool
    ) -> None:
        super().__init__()
        self._executor = executor
        self._job_for = job_for
        self._window = width * _LOOKAHEAD
        self._return_exceptions = return_exceptions
        self._queue: asyncio.Queue[Job] = asyncio.Queue()
        self._pending: deque[Future[Verdict | Exception]] = deque()
        self._under_way: dict[int, Future[Verdict | Exception]] = {}
        self._asked = 0
        self._watchdog = Watchdog()

    def verdicts(self, questions: Iterable[Asked]) -> Iterator[Verdict | NoAnswerError]:
        run = submit(drive(self._jobs(), self._executor, self))
        try:
            for question in questions:
                self._ask(question)
                while self._head_is_due():
                    yield self._checked(result_of(self._pending.popleft()))
            while self._pending:
                yield self._checked(result_of(self._pending.popleft()))
        finally:
            run.cancel()

    async def async_verdicts(
        self, questions: Iterable[Asked] | AsyncIterable[Asked]
    ) -> AsyncIterator[Verdict | NoAnswerError]:
        run = submit(drive(self._jobs(), self._executor, self))
        try:
            async for question in questions if isinstance(questions, AsyncIterable) else _as_async(questions):
                self._ask(question)
                while self._head_is_due():
                    yield self._checked(await asyncio.wrap_future(self._pending.popleft()))
            while self._pending:
                yield self._checked(await asyncio.wrap_future(self._pending.popleft()))
        finally:
            run.cancel()

    def trace_of(self, result: Verdict) -> Trace:
        return result.trace

    def keep(self, job: Job, result: Verdict) -> None:
        _settle(self._under_way.pop(job.place), result)

    def fail(self, job: Job, error: Exception) -> None:
        """Queue the error in its question's place, so that the verdicts before it are not lost."""
        _settle(self._under_way.pop(job.place), error)

    async def _jobs(self) -> AsyncIterator[Job]:
        while True:
            yield await self._queue.get()

    def _ask(self, question: Asked) -> None:
        future: Future[Verdict | Exception] = Future()
        self._pending.append(future)
        try:
            job = self._job_for(question, self._asked)
        except ValueError as error:
            future.set_result(error)
        else:
            self._under_way[job.place] = future
            call_soon(self._queue.put_nowait, job)
        self._asked += 1

    def _head_is_due(self) -> bool:
        return bool(self._pending) and (len(self._pending) >= self._window or self._pending[0].done())

    def _checked(self, result: Verdict | Exception) -> Verdict | NoAnswerError:
        """Tell the watchdog of a result, and return or raise it.

        It hears of games in their order, since refusals come back first and would look like a streak.
        """
        if isinstance(result, Verdict):
            self._watchdog.answered(result.trace)
        elif self._return_exceptions and isinstance(result, NoAnswerError):
            self._watchdog.unanswered(result)
        else:
            raise result
        return result


def _settle(future: Future[Verdict | Exception], result: Verdict | Exception) -> None:
    if future.set_running_or_notify_cancel():
        future.set_result(result)


async def _as_async(items: Iterable[Asked]) -> AsyncIterator[Asked]:
    for item in items:
        yield item
