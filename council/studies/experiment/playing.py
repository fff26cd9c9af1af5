"""Plays an experiment's games and model rules on the driver, all through the folder's one store and budget."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from council.base.notices import Notice
from council.base.terminal import plain
from council.models.scheduler import CallScheduler
from council.runs.cluster import connected, venue_for
from council.runs.driver import RunSummary, Sink, drive
from council.runs.executor import Budget, Executor, local_executor
from council.runs.jobs import Job
from council.runs.playing import PlaySettings
from council.runs.sinks.decisions import Decided, DecisionSink, decide_on, jobs_on
from council.runs.sinks.trace_file import TraceFileSink
from council.studies.experiment.folder import Folder, decision_key
from council.studies.experiment.grid import CellName, Condition, Grid
from council.studies.experiment.store import SharedStore

R = TypeVar("R")


class _StoredDecisions(DecisionSink):
    """Keeps a model rule's decisions in the store, and skips those that it holds."""

    def __init__(self, store: SharedStore, keys: Sequence[str], retry_failed: bool) -> None:
        super().__init__()
        self._store = store
        self._keys = keys
        self._retry_failed = retry_failed

    def needs(self, job: Job) -> bool:
        return needs_deciding(self._store, self._keys[job.place], self._retry_failed)

    def keep(self, job: Job, result: Decided) -> None:
        super().keep(job, result)
        decision, log = result
        self._store.keep_decision(self._keys[job.place], (decision, list(log.calls), list(log.failures)))


def needs_deciding(store: SharedStore, key: str, retry_failed: bool) -> bool:
    stored = store.decision(key)
    if stored is None:
        return True
    _, _, failures = stored
    return retry_failed and bool(failures)


@dataclass
class Runner:
    """One run of an experiment. Afterwards `missing` has the cells that it didn't finish, and `stopped` says why."""

    grid: Grid
    folder: Folder
    budget: float | None
    retry_failed: bool
    ray: bool | str
    progress: bool
    missing: list[CellName] = field(default_factory=list)
    stopped: str | None = None
    notices: list[Notice] = field(default_factory=list)

    async def run(self) -> None:
        if self.retry_failed:
            self.folder.store.drop_unusable()
        async with AsyncExitStack() as stack:
            if self.ray:
                await stack.enter_async_context(connected(None if self.ray is True else self.ray))
            # One after another, so that each finds the calls that it shares. A spent budget ends none that is free.
            for condition in self.grid.conditions:
                is_played = all([await self._play(condition, calibrating) for calibrating in condition.phases])
                for arm in self.grid.arms:
                    if not is_played or (arm.name in condition.runners and not await self._decide(condition, arm.name)):
                        self.missing.append(condition.cell(arm.name))

    async def _play(self, condition: Condition, calibrating: bool) -> bool:
        factory = condition.factory
        version = self.folder.prompt_version
        path = await asyncio.to_thread(self.folder.trace_file, condition, calibrating)
        sink = TraceFileSink(path, {version: factory.describe(version)}, version, factory.plan, self.retry_failed)
        settings = PlaySettings(version, replies_since=0.0, calibrating=calibrating)
        with sink.writing():
            self.notices += await asyncio.to_thread(self.folder.set_aside_edited, condition, calibrating)
            await asyncio.to_thread(sink.read, repair=True)
            title = f"{condition}{', calibration' if calibrating else ''}"
            async with venue_for(self.ray, condition.source, factory) as venue:
                executor = local_executor(venue(settings, factory), self._scheduler, factory.width)
                summary = await self._drive(condition.jobs, executor, sink, title)
            # A question that no seat will ever answer must not hold up the conditions after this one.
            if sink.index.done or summary.stopped:
                sink.last_unanswered = None
            sink.finish(summary)
        return not summary.stopped or len(self.folder.games(condition, calibrating)) == len(condition.jobs)

    async def _decide(self, condition: Condition, arm: str) -> bool:
        traces = list((await asyncio.to_thread(self.folder.games, condition, False)).values())
        rule = await asyncio.to_thread(self.folder.rule_fingerprint, condition, arm)
        keys = [decision_key(rule, trace) for trace in traces]
        sink = _StoredDecisions(self.folder.store, keys, self.retry_failed)
        decide = partial(decide_on, condition.runners[arm], traces)
        executor = local_executor(decide, self._scheduler, condition.factory.width)
        await self._drive(jobs_on(traces), executor, sink, f"{condition} / {arm}")
        return all(map(self.folder.store.decision, keys))

    @property
    def _scheduler(self) -> CallScheduler:
        """One for all the conditions, so that a rate limit doesn't start afresh with each."""
        return self.grid.conditions[0].factory.scheduler

    async def _drive(self, jobs: Sequence[Job], executor: Executor[R], sink: Sink[R], title: str) -> RunSummary:
        shared = Budget(self.folder.store.path, self.budget, store=SharedStore)
        summary = await drive(jobs, lambda its_own: executor(shared), sink, title=plain(title), progress=self.progress)
        self.stopped = summary.stopped or self.stopped
        return summary
