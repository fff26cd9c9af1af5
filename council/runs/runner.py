"""Plays a stream of questions as fast as the limits allow, and hands on each finished trace."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from council.base.frozen import Frozen
from council.base.progress import progress_bar
from council.models.cache import ReplyStore
from council.models.scheduler import RUN_SCHEDULER, BudgetReached, CallScheduler
from council.protocols.question import Question
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.pool import for_each
from council.runs.watchdog import Watchdog


class Job(NamedTuple):
    question: Question
    seed: int
    calibrating: bool = False


class Budget(NamedTuple):
    """`journal` is where paid-for replies are kept. `spent` is what earlier traces of the run cost."""

    journal: Path | None
    budget: float | None
    spent: float = 0.0


Play = Callable[[Job], Awaitable[Trace]]
#: Where games are played: in this process, or on a cluster. Gives the way to play, and how many to play at once.
Executor = Callable[[Budget], AbstractAsyncContextManager[tuple[Play, int]]]


class RunSummary(Frozen):
    """`usage` and `failures` (by seat) are of the traces written now. `stopped` is why the run ended early."""

    written: int = 0
    already_done: int = 0
    unanswered: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    usage: Usage = Usage()
    stopped: str | None = None


def local_executor(play: Play, scheduler: CallScheduler, width: int) -> Executor:
    @asynccontextmanager
    async def executor(funds: Budget) -> AsyncIterator[tuple[Play, int]]:
        journal = ReplyStore(funds.journal) if funds.journal else None
        token = RUN_SCHEDULER.set(CallScheduler(scheduler.limits, scheduler.cache, journal, funds.budget, funds.spent))
        try:
            yield play, width
        finally:
            RUN_SCHEDULER.reset(token)
            if journal:
                journal.close()

    return executor


@dataclass
class Runner:
    executor: Executor
    progress: bool = False

    async def play(
        self,
        jobs: Iterable[Job],
        total: int | None,
        funds: Budget,
        keep: Callable[[Trace], None],
        working: Iterable[str] = (),
    ) -> tuple[RunSummary, NoAnswerError | None]:
        """Returns what happened, and the last error of a question that no seat answered."""
        watchdog, failures, started = Watchdog(working), Counter[str](), time.monotonic()
        written = unanswered = 0
        usage, stopped, last_error = Usage(), None, None

        def hand_on(traces: list[Trace]) -> None:
            nonlocal written, usage
            for trace in traces:
                keep(trace)
                written, usage = written + 1, usage + trace.usage
                failures.update({failure.seat for failure in trace.failures})

        async def handle(job: Job) -> None:
            nonlocal unanswered, stopped, last_error
            try:
                hand_on(watchdog.passed(await play(job)))
            except BudgetReached as error:
                stopped = str(error)
                return
            except NoAnswerError as error:
                unanswered, last_error = unanswered + 1, error
                watchdog.unanswered(error)
            spend = "cost unknown" if usage.cost is None else f"${usage.cost:.2f}"
            failed = "".join(f", {seat} failed {times}" for seat, times in failures.items())
            advance(f"{60 * written / (time.monotonic() - started):.0f} a minute, {spend}{failed}")

        async with self.executor(funds) as (play, width):
            with progress_bar("deliberating", total, self.progress) as advance:
                # A stream with no total is a caller's generator, which may block or call a council itself.
                await for_each(takewhile(lambda _: stopped is None, jobs), handle, width, may_block=total is None)
        hand_on(watchdog.finish())
        summary = RunSummary(
            written=written, unanswered=unanswered, failures=dict(failures), usage=usage, stopped=stopped
        )
        return summary, last_error
