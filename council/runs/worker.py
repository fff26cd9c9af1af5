"""A cluster's worker. It plays games, and asks the driver's scheduler before and after every call."""

import pickle
from dataclasses import dataclass, replace
from functools import partialmethod
from typing import Any, cast

from council.config.loader import Source
from council.config.plugins import PluginFile, run_plugin
from council.config.resolved import resolve
from council.engine.factory import GameFactory
from council.models.loop import on_shared_loop
from council.models.scheduler import RUN_SCHEDULER, Scheduler
from council.protocols.trace import Trace
from council.runs.channel import Channel
from council.runs.executor import Play
from council.runs.jobs import Job


@dataclass(frozen=True)
class _DriversScheduler:
    """The driver's scheduler, as one game on a worker sees it."""

    channel: Channel
    game: int
    outlasts_callers = False

    async def _ask(self, method: str, *arguments: object) -> Any:
        return await self.channel.ask(self.game, method, arguments)

    recall = partialmethod(_ask, "recall")
    forget = partialmethod(_ask, "forget")
    enter = partialmethod(_ask, "enter")
    leave = partialmethod(_ask, "leave")


class Worker:
    """A Ray actor. It builds the council once, and so loads each checkpoint once."""

    def __init__(self, plugins: list[PluginFile], pickled_source: bytes) -> None:
        # The plugins come first, since a pickle may hold instances of their classes.
        for plugin in plugins:
            run_plugin(plugin)
        self._source: Source = pickle.loads(pickled_source)
        self._council = _factory_of(self._source)
        self._stages: dict[int, Play[Trace]] = {}
        self._channel = Channel(self._play)

    async def tell(self, batch: list[bytes]) -> None:
        await on_shared_loop(self._channel.deliver(batch))

    async def listen(self) -> list[bytes]:
        return await on_shared_loop(self._channel.outgoing())

    async def _play(self, game: int, job: Job, stage: int, pickled_stage: bytes | None) -> Trace:
        """Play a job. A stage's criterion and settings come only with the first of its jobs."""
        if pickled_stage:
            criterion, settings = pickle.loads(pickled_stage)
            self._stages[stage] = settings.on(_factory_of(replace(self._source, criterion=criterion), self._council))
        RUN_SCHEDULER.set(cast(Scheduler, _DriversScheduler(self._channel, game)))
        return await self._stages[stage](job)


def _factory_of(source: Source, sharing: GameFactory | None = None) -> GameFactory:
    config, protocol, _, _ = resolve(source)
    return GameFactory(config, source, protocol, sharing)
