"""What a run's games are played under: its budget, its journal and the council's limits."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from council.models.cache import ReplyStore
from council.models.scheduler import RUN_SCHEDULER, CallScheduler
from council.runs.convoy import LANE
from council.runs.jobs import Job

R = TypeVar("R")


class Budget(NamedTuple):
    """A run's spending limit. `journal` keeps paid-for replies, and `spent` is what its earlier traces cost."""

    journal: Path | None
    dollars: float | None
    spent: float = 0.0
    store: type[ReplyStore] = ReplyStore

    def open_journal(self) -> ReplyStore | None:
        return self.store(self.journal) if self.journal else None


Play = Callable[[Job], Awaitable[R]]
#: Gives the way to play a job under a budget, and how many to play at once.
Executor = Callable[[Budget], AbstractAsyncContextManager[tuple[Play[R], int]]]


def local_executor(play: Play[R], scheduler: CallScheduler, width: int) -> Executor[R]:
    @asynccontextmanager
    async def executor(budget: Budget) -> AsyncIterator[tuple[Play[R], int]]:
        journal = budget.open_journal()
        ours = CallScheduler(scheduler.limits, scheduler.cache, journal, budget.dollars, budget.spent)
        if lane := LANE.get():
            lane.scheduler = ours
            ours.spent_alongside = lane.spent_by_the_others
        token = RUN_SCHEDULER.set(ours)
        try:
            yield play, width
        finally:
            RUN_SCHEDULER.reset(token)
            if journal:
                journal.close()

    return executor
