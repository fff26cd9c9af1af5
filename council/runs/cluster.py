"""Plays questions on a Ray cluster. The limits, the budget and the stored replies stay with the driver's scheduler."""

import asyncio
import itertools
import logging
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest.mock import patch

from council.base.concurrency import together
from council.base.errors import CouncilError
from council.base.extras import require_extra
from council.config.loader import Source
from council.config.plugins import loaded_plugins
from council.config.schema import SeatConfig
from council.engine.factory import GameFactory
from council.models.scheduler import RUN_SCHEDULER, Scheduler
from council.protocols.records import Call
from council.protocols.trace import Trace
from council.runs.channel import Channel
from council.runs.executor import Play
from council.runs.jobs import Job
from council.runs.playing import PlaySettings, Venue
from council.runs.worker import Worker

logger = logging.getLogger(__name__)

SECONDS_WITHOUT_A_WORKER = 300
_MOST_WORKERS = 256
#: How often a game is begun, and a worker started, before its dying is taken to be no accident.
_TRIES = 5
_WAITS_FOR_WORKERS = 20


class _WorkerLost(CouncilError):
    """A worker died, or can't be reached."""


class _Game:
    """The scheduler of one game on a worker. It knows the game's tickets, to give them back however the game ends."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.recall, self.forget = scheduler.recall, scheduler.forget
        self._likely_costs: dict[int, float] = {}
        self._queued: set[Any] = set()

    async def enter(self, seat: SeatConfig, tokens: int, likely_cost: float) -> int:
        self._queued.add(task := asyncio.current_task())
        try:
            ticket = await self._scheduler.enter(seat, tokens, likely_cost)
        finally:
            self._queued.remove(task)
        self._likely_costs[ticket] = likely_cost
        return ticket

    async def leave(self, ticket: int, key: str, call: Call | None, dollars: float | None) -> str | None:
        del self._likely_costs[ticket]
        return await self._scheduler.leave(ticket, key, call, dollars)

    async def end(self) -> None:
        for task in self._queued:
            task.cancel()
        # The provider may bill these calls, though nobody will hear their replies.
        for ticket, cost in list(self._likely_costs.items()):
            await self.leave(ticket, "", None, cost)


@dataclass(eq=False)
class _Link:
    """The driver's end of one worker: the `stages` that it knows, and the `places` of the jobs that it is playing."""

    channel: Channel
    stages: set[int] = field(default_factory=set)
    places: list[int] = field(default_factory=list)


class _Cluster:
    """One council's workers, for all its criteria and stages. They are started by the first job."""

    def __init__(self, address: str | None, source: Source, factory: GameFactory) -> None:
        self._address = address
        self._source = source
        self._factory = factory
        self._numbers = itertools.count()
        self._games: dict[int, _Game] = {}
        self._links: list[_Link] = []
        self._has_links = asyncio.Event()
        self._running: asyncio.Task[None] | None = None

    def venue(self, settings: PlaySettings, factory: GameFactory) -> Play[Trace]:
        from ray import cloudpickle

        criterion = factory.task.criterion
        try:
            pickled = cloudpickle.dumps((criterion.name if criterion else None, settings))
        except Exception as error:  # A user's rule may hold anything.
            raise CouncilError(
                f"the rule escalates, so the workers need it, and it can't be pickled: {error}"
            ) from None
        return partial(self._play, next(self._numbers), pickled)

    async def close(self) -> None:
        if self._running:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)

    async def _play(self, stage: int, pickled_stage: bytes, job: Job) -> Trace:
        """Play a job. If its worker is lost, another begins it again, and finds the replies so far in the journal."""
        scheduler = RUN_SCHEDULER.get() or self._factory.scheduler
        images = job.question.images
        # A worker can't read this machine's files.
        whole = job._replace(question=job.question.model_copy(update={"images": tuple(x.in_memory() for x in images)}))
        for _ in range(_TRIES):
            link = await self._link_for(job.place)
            number = next(self._numbers)
            self._games[number] = _Game(scheduler)
            link.places.append(job.place)
            news = None if stage in link.stages else pickled_stage
            link.stages.add(stage)
            try:
                trace: Trace = await link.channel.ask(number, whole, stage, news)
                return trace.model_copy(update={"images": images})
            except _WorkerLost as error:
                cause = str(error)
            finally:
                link.places.remove(job.place)
                await self._games.pop(number).end()
        raise CouncilError(f"{_TRIES} workers died while playing question {job.question.id}: {cause}")

    async def _link_for(self, place: int) -> _Link:
        """The least busy worker. A row's criteria go to one, so that the first can fill the provider's cache."""
        self._running = self._running or asyncio.create_task(self._run())
        while self._running.done() or not self._links:
            started = asyncio.create_task(self._has_links.wait())
            try:
                waits: list[asyncio.Task[Any]] = [self._running, started]
                done, _ = await asyncio.wait(waits, timeout=SECONDS_WITHOUT_A_WORKER, return_when="FIRST_COMPLETED")
            finally:
                started.cancel()
            if self._running.done():
                self._running.result()
            if not done:
                raise CouncilError(
                    f"Ray started no worker in {SECONDS_WITHOUT_A_WORKER} s; is it reachable, with room?"
                )
        return min(self._links, key=lambda link: (place not in link.places, len(link.places)))

    async def _serve(self, game: int, method: str, arguments: tuple[object, ...]) -> Any:
        if game not in self._games:
            raise CouncilError("the run has ended")
        return await getattr(self._games[game], method)(*arguments)

    async def _run(self) -> None:
        """Keep a worker on each free CPU, or GPU for local seats, until cancelled or until none can be started."""
        import ray

        async with connected(self._address):
            free = ray.available_resources()
            is_local = any(client.seat.is_local for client in self._factory.clients())
            resource = "GPU" if free.get("GPU") and is_local else "CPU"
            actor = ray.remote(Worker).options(num_cpus=1, num_gpus=int(resource == "GPU"))
            start = partial(actor.remote, loaded_plugins(), ray.cloudpickle.dumps(self._source))
            count = max(1, min(int(free.get(resource, 1)), _MOST_WORKERS, self._factory.width))
            try:
                causes = await together(self._keep_a_worker(start) for _ in range(count))
            finally:
                # The next run sizes itself by what is free, and Ray takes a moment to see that the workers are gone.
                for _ in range(_WAITS_FOR_WORKERS):
                    await asyncio.sleep(0.1)
                    if ray.available_resources().get(resource, 0) >= free.get(resource, 0):
                        break
        raise CouncilError(f"Ray can't start a worker: {causes[0]}")

    async def _keep_a_worker(self, start: Callable[[], Any]) -> str:
        """Start a worker, and another whenever it is lost. One that Ray has no room for is given no job.

        Returns the cause if several in a row fail to start.
        """
        import ray

        failed_starts = 0
        while failed_starts < _TRIES:
            actor = start()
            failed_starts += 1
            try:
                await actor.tell.remote([])
                failed_starts = 0
                await self._relay(actor)
            except ray.exceptions.RayError as error:
                cause = _cause_of(error)
                logger.info("a worker was lost: %s", cause)
            finally:
                ray.kill(actor)
        return cause

    async def _relay(self, actor: Any) -> None:
        """Offer a worker jobs, and carry the messages to and from it, until that fails."""
        link = _Link(Channel(self._serve))

        async def tell() -> None:
            while True:
                await actor.tell.remote(await link.channel.outgoing())

        async def listen() -> None:
            while True:
                await link.channel.deliver(await actor.listen.remote())

        self._links.append(link)
        self._has_links.set()
        try:
            await together([tell(), listen()])
        except BaseException as error:
            self._links.remove(link)
            if not self._links:
                self._has_links.clear()
            link.channel.fail(_WorkerLost(_cause_of(error)))
            raise


def _cause_of(error: BaseException) -> str:
    """The last line of an error, since Ray's begin with a traceback."""
    return str(error).strip().rpartition("\n")[2]


@contextmanager
def without_usage_reports() -> Iterator[None]:
    """Leave Ray's usage reporter out of any cluster that is started here.

    Even with reports off, it asks the clouds' metadata servers where it runs, and Ray has no setting against that.
    """
    from ray._private.node import Node

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    with patch.object(Node, "start_api_server", lambda node, **settings: setattr(node, "_webui_url", None)):
        yield


@asynccontextmanager
async def connected(address: str | None) -> AsyncIterator[None]:
    """A connection to Ray. With no address, it joins a running cluster if Ray knows of one, else starts a local one."""
    require_extra("ray", "a cluster", "ray")
    import ray

    if ray.is_initialized():
        yield
        return
    with without_usage_reports():
        await asyncio.to_thread(
            ray.init, address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False
        )
    try:
        yield
    finally:
        await asyncio.to_thread(ray.shutdown)


@asynccontextmanager
async def venue_for(ray: bool | str, source: Source, factory: GameFactory) -> AsyncIterator[Venue]:
    """Where a council's games are played: here, or with `ray`, on the cluster that `connected` finds."""
    if not ray:
        yield PlaySettings.on
        return
    require_extra("ray", "a cluster", "ray")
    cluster = _Cluster(None if ray is True else ray, source, factory)
    try:
        yield cluster.venue
    finally:
        await cluster.close()
