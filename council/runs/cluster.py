"""Plays questions on a Ray cluster, whose workers share one scheduler for the limits and the budget."""

import asyncio
import logging
import os
import pickle
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from council.base.errors import CouncilError
from council.base.extras import require_extra
from council.config.plugins import PluginFile, loaded_plugins, run_plugin
from council.config.schema import CouncilConfig, SeatConfig
from council.models.cache import ReplyStore
from council.models.loop import on_shared_loop
from council.models.optional_cache import OptionalCache
from council.models.scheduler import RUN_SCHEDULER, CallScheduler, LimitBook
from council.protocols.records import Call
from council.protocols.trace import Trace
from council.runs.executor import Budget, Executor, Play
from council.runs.jobs import Job

_MOST_WORKERS = 256
_RETRIES = 5
_WAITS_FOR_WORKERS = 20
_UNLIMITED = 100_000


class _SchedulerActor:
    """The cluster's scheduler. It knows each ticket's worker, to take back those of one that died."""

    def __init__(self, config: CouncilConfig, budget: Budget) -> None:
        cache = OptionalCache(ReplyStore(config.cache)) if config.cache else None
        journal = budget.open_journal()
        self._scheduler = CallScheduler(LimitBook(config.accounts), cache, journal, budget.dollars, budget.spent)
        self._owners: dict[int, int] = {}
        self._lives: dict[int, int] = {}

    async def arrive(self, worker: int) -> None:
        self._lives[worker] = self._lives.get(worker, 0) + 1
        for ticket in [ticket for ticket, owner in self._owners.items() if owner == worker]:
            await self.leave(ticket, "", None, 0)

    async def recall(self, key: str) -> Call | None:
        return await self._scheduler.recall(key)

    async def forget(self, key: str) -> None:
        await self._scheduler.forget(key)

    async def enter(self, worker: int, seat: SeatConfig, tokens: int) -> int:
        life = self._lives[worker]
        ticket = await self._scheduler.enter(seat, tokens)
        self._owners[ticket] = worker
        if self._lives[worker] != life:
            await self.leave(ticket, "", None, 0)
        return ticket

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        if self._owners.pop(ticket, None) is None:
            return None
        return await self._scheduler.leave(ticket, key, call, dollars)


@dataclass(frozen=True)
class _RemoteScheduler:
    """A worker's proxy for the cluster's scheduler."""

    actor: Any
    worker: int

    async def recall(self, key: str) -> Call | None:
        call: Call | None = await _result(self.actor.recall.remote(key))
        return call

    async def forget(self, key: str) -> None:
        await _result(self.actor.forget.remote(key))

    async def enter(self, seat: SeatConfig, tokens: int) -> int:
        return int(await _result(self.actor.enter.remote(self.worker, seat, tokens)))

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        note: str | None = await _result(self.actor.leave.remote(ticket, key, call, dollars))
        return note


def _with_plugins(plugins: list[PluginFile], pickled_build: bytes) -> Play[Trace]:
    """Build a worker's council. The plugins are run first, since the pickle may hold instances of their classes."""
    for plugin in plugins:
        run_plugin(plugin)
    play: Play[Trace] = pickle.loads(pickled_build)()
    return play


class _Worker:
    """A Ray actor that plays jobs. It builds the council once, and so loads each checkpoint once."""

    def __init__(self, build: Callable[[], Play[Trace]], scheduler: Any, number: int) -> None:
        self._play = build()
        self._scheduler = _RemoteScheduler(scheduler, number)
        self._arrived = scheduler.arrive.remote(number)

    async def play(self, job: Job) -> Trace:
        async def scheduled() -> Trace:
            RUN_SCHEDULER.set(self._scheduler)
            return await self._play(job)

        await self._arrived
        return await on_shared_loop(scheduled())


async def _result(reference: Any) -> Any:
    from ray.exceptions import RayError, RayTaskError

    try:
        return await reference
    except RayError as error:
        if isinstance(error, RayTaskError) and isinstance(error.cause, CouncilError):
            raise error.cause from None
        raise CouncilError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from None


@asynccontextmanager
async def connected(address: str | None) -> AsyncIterator[None]:
    """A connection to Ray. With no address, it joins a running cluster if Ray knows of one, else starts a local one."""
    require_extra("ray", "a cluster", "ray")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    await asyncio.to_thread(
        ray.init, address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False
    )
    try:
        yield
    finally:
        await asyncio.to_thread(ray.shutdown)


def ray_executor(
    address: str | None, build: Callable[[], Play[Trace]], config: CouncilConfig, width: int
) -> Executor[Trace]:
    """An executor on the cluster that `connected` finds."""
    require_extra("ray", "a cluster", "ray")

    @asynccontextmanager
    async def executor(budget: Budget) -> AsyncIterator[tuple[Play[Trace], int]]:
        async with connected(address), workers(budget) as play:
            yield play, width

    @asynccontextmanager
    async def workers(budget: Budget) -> AsyncIterator[Play[Trace]]:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # The scheduler's files are on this machine.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        scheduler = (
            ray.remote(_SchedulerActor)
            .options(num_cpus=0, max_concurrency=_UNLIMITED, scheduling_strategy=here)
            .remote(config, budget)
        )
        free = ray.available_resources()
        resource = "GPU" if free.get("GPU") and any(seat.is_local for seat in config.seats) else "CPU"
        needs = {"num_cpus": 1, "num_gpus": 1 if resource == "GPU" else 0, "max_concurrency": _UNLIMITED}
        actor = ray.remote(_Worker).options(max_restarts=-1, max_task_retries=_RETRIES, **needs)
        count = max(1, min(int(free.get(resource, 1)), _MOST_WORKERS, width))
        shipped = partial(_with_plugins, loaded_plugins(), ray.cloudpickle.dumps(build))
        load = {actor.remote(shipped, scheduler, number): 0 for number in range(count)}

        async def play(job: Job) -> Trace:
            worker = min(load, key=load.__getitem__)
            load[worker] += 1
            try:
                trace: Trace = await _result(worker.play.remote(job))
                return trace
            finally:
                load[worker] -= 1

        try:
            yield play
        finally:
            for handle in (*load, scheduler):
                ray.kill(handle)
            # The next run sizes itself by what is free, and Ray takes a moment to see that the workers are gone.
            for _ in range(_WAITS_FOR_WORKERS):
                await asyncio.sleep(0.1)
                if ray.available_resources().get(resource, 0) >= free.get(resource, 0):
                    break

    return executor
