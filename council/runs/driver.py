"""The one driver: plays a stream of jobs as fast as the limits allow, and hands each result to a sink."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from pydantic import Field

from council.base.concurrency import together
from council.base.notices import WithNotices
from council.base.progress import progress_bar
from council.display.result import Record, Result, fields_of
from council.models.scheduler import BudgetReached
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.convoy import LANE
from council.runs.executor import Budget, Executor, Play
from council.runs.jobs import Job
from council.runs.resume import ResumeIndex
from council.runs.savings import Savings, SavingsTally
from council.runs.watchdog import Watchdog

logger = logging.getLogger(__name__)

R = TypeVar("R")


class RunSummary(Result, WithNotices):
    """What one call of `Council.run` did.

    Attributes:
        written: The traces written now.
        already_done: The traces that the output held before.
        unanswered: The questions that no seat answered. The next run tries them.
        failures: For each seat, on how many of the traces written now it failed.
        usage: The calls, tokens and dollars of the games played now.
        saved: What the `reply_cache`, the providers' `prompt_cache` and `escalation` saved on them.
        stopped: Why the run ended early, if it did.
        notices: What was assumed of the table's columns. `warnings` is their text.
    """

    __view__ = "council.runs.run_view:run_view"

    written: int = 0
    already_done: int = 0
    unanswered: int = 0
    failures: dict[str, int] = Field(default_factory=dict)
    usage: Usage = Usage()
    saved: Savings = Savings()
    stopped: str | None = None

    def _failure(self) -> str | None:
        if not self.stopped and self.unanswered:
            return f"no seat answered {self.unanswered} questions; run it again to retry them"
        return self.stopped

    def _records(self) -> list[Record]:
        return [fields_of(self, "written already_done unanswered stopped failures") | dict(self.usage)]

    def _warnings(self) -> list[str]:
        again = "--retry-failed plays them again"
        return [*self.warnings, *(f"seat {x} failed on {n} questions; {again}" for x, n in self.failures.items())]


class Sink(ABC, Generic[R]):
    """Where results go. It is all that one kind of run has of its own."""

    #: Whether a kept result is never played again. The driver then holds back those that a broken seat spoiled, and
    #: stops if the seat stays broken.
    durable = False

    def __init__(self) -> None:
        self.index = ResumeIndex()
        self.last_unanswered: NoAnswerError | None = None

    def needs(self, job: Job) -> bool:
        return not self.index.holds(job)

    def earlier(self, job: Job) -> Sequence[Trace]:
        """Traces that don't serve whole for a job that it `needs`, but may hold some seats' answers."""
        return ()

    @abstractmethod
    def trace_of(self, result: R) -> Trace: ...

    @abstractmethod
    def keep(self, job: Job, result: R) -> None: ...

    def fail(self, job: Job, error: Exception) -> None:
        """Handle a job that failed. Raising the error ends the run."""
        if not isinstance(error, NoAnswerError):
            raise error
        self.last_unanswered = error


class TraceSink(Sink[Trace]):
    """A sink that keeps the games themselves, and plays none of them again."""

    durable = True

    def trace_of(self, result: Trace) -> Trace:
        return result


async def drive(
    jobs: Iterable[Job] | AsyncIterator[Job],
    executor: Executor[R],
    sink: Sink[R],
    *,
    budget: float | None = None,
    title: str = "deliberating",
    progress: bool = False,
) -> RunSummary:
    """Play the jobs into the sink. They are read twice if they can be, to find a mistake before paying for a call."""
    total = None
    if not isinstance(jobs, Iterator | AsyncIterator):
        total = await asyncio.to_thread(lambda: sum(1 for job in jobs if sink.needs(job)))
        logger.info("%s: %d games to play, %d done before", title, total, len(sink.index.done))
    run = _Run(sink)
    lane = LANE.get()
    if lane:
        lane.begin(total or 0, sink.index.spent)
    if total != 0:
        # A stream with no total is a caller's generator, which may block or call a council itself.
        stream = jobs if isinstance(jobs, AsyncIterator) else _read(iter(jobs), may_block=total is None)
        reading = asyncio.Lock()
        async with executor(Budget(sink.index.journal, budget, sink.index.spent)) as (play, width):
            with progress_bar(title, total, progress) as advance:

                async def worker() -> None:
                    while not run.stopped:
                        async with reading:
                            job = None if run.stopped else await anext(stream, None)
                            if job is None:
                                return
                            if not sink.needs(job):
                                continue
                            if lane:
                                await lane.reach(job.place)
                        if not await run.play(job, play):
                            continue
                        if lane:
                            lane.advance()
                        else:
                            advance(run.status())

                await together(worker() for _ in range(lane.width(width) if lane else width))
    if lane:
        await lane.end_stage()
    return run.finish()


async def _read(jobs: Iterator[Job], may_block: bool) -> AsyncIterator[Job]:
    while job := (await asyncio.to_thread(next, jobs, None) if may_block else next(jobs, None)):
        yield job


class _Run(Generic[R]):
    """The state of one run: its counts, its watchdog, and the results that it holds back."""

    def __init__(self, sink: Sink[R]) -> None:
        #: Why no further job is started. Those under way are finished.
        self.stopped: str | None = None
        self._sink = sink
        self._watchdog = Watchdog(sink.index.working)
        self._held: list[tuple[Job, R]] = []
        self._started = time.monotonic()
        self._written = 0
        self._unanswered = 0
        self._failures: Counter[str] = Counter()
        self._usage = Usage()
        self._savings = SavingsTally()

    async def play(self, job: Job, play: Play[R]) -> bool:
        """Play one job into the sink, and say whether the game came to its end."""
        try:
            result = await play(job._replace(earlier=self._sink.earlier(job)))
        except BudgetReached as error:
            self.stopped = str(error)
            return False
        except Exception as error:
            self._sink.fail(job, error)
            if isinstance(error, NoAnswerError):
                self._unanswered += 1
                self._usage += Usage.of(error.calls)
                if self._sink.durable:
                    self._watchdog.unanswered(error)
            return True
        if self._sink.durable:
            self._keep_unless_spoiled(job, result)
        else:
            self._keep(job, result)
        return True

    def status(self) -> str:
        rate = 60 * self._written / (time.monotonic() - self._started)
        spend = "cost unknown" if self._usage.cost is None else f"${self._usage.cost:.2f}"
        failed = "".join(f", {seat} failed {times}" for seat, times in self._failures.items())
        return f"{rate:.0f} a minute, {spend}{failed}"

    def finish(self) -> RunSummary:
        if self._sink.durable:
            self._watchdog.finish()
        self._release()
        return RunSummary(
            written=self._written,
            unanswered=self._unanswered,
            failures=dict(self._failures),
            usage=self._usage,
            saved=self._savings.total(),
            stopped=self.stopped,
        )

    def _keep_unless_spoiled(self, job: Job, result: R) -> None:
        trace = self._sink.trace_of(result)
        self._watchdog.answered(trace)
        if not self._watchdog.suspects:
            self._release()
        if self._watchdog.is_spoiled(trace):
            self._held.append((job, result))
        else:
            self._keep(job, result)

    def _release(self) -> None:
        while self._held:
            self._keep(*self._held.pop(0))

    def _keep(self, job: Job, result: R) -> None:
        self._sink.keep(job, result)
        trace = self._sink.trace_of(result)
        self._written += 1
        self._usage += trace.usage
        self._savings.add(trace)
        self._failures.update({failure.seat for failure in trace.failures})
