"""Runs that go through the same rows side by side, one for each criterion, under one budget and one progress bar.

A provider keeps a prompt in its cache for minutes. So no run starts a row until the others are ready for it too.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine, Mapping
from contextvars import ContextVar
from typing import Any, TypeVar

from council.base.concurrency import together
from council.base.errors import CouncilError
from council.base.progress import progress_bar
from council.models.scheduler import CallScheduler

T = TypeVar("T")

_FEWEST_ROWS_AT_ONCE = 4


class Lane:
    """One run's place in a convoy. A run may drive several times, as escalation does; each is a stage."""

    def __init__(self, lanes: list["Lane"], moved: asyncio.Condition, advance: Callable[[str], None]) -> None:
        self.games = 0
        self.scheduler: CallScheduler | None = None
        self._lanes = lanes
        self._moved = moved
        self._advance = advance
        self._spent_before = 0.0
        self._stage = 0
        self._position: tuple[float, float] = (0, -1)

    @property
    def spent(self) -> float:
        return max(self._spent_before, self.scheduler.spent if self.scheduler else 0)

    def spent_by_the_others(self) -> float:
        return sum(lane.spent for lane in self._lanes if lane is not self)

    def begin(self, games: int, spent_before: float) -> None:
        self.games += games
        self._spent_before = spent_before

    def width(self, alone: int) -> int:
        """How many rows to have under way. A row's first call goes alone, so twice its share keeps the seats busy."""
        return min(alone, max(2 * alone // len(self._lanes), _FEWEST_ROWS_AT_ONCE))

    async def reach(self, place: int) -> None:
        """Wait until no other run has an earlier row still to start."""
        position = await self._move_to(self._stage, place)
        async with self._moved:
            await self._moved.wait_for(lambda: all(lane._position >= position for lane in self._lanes))

    def advance(self) -> None:
        spent = sum(lane.spent for lane in self._lanes)
        self._advance(f"${spent:.2f}" if spent else "")

    async def end_stage(self) -> None:
        self._stage += 1
        await self._move_to(self._stage, -1)

    async def leave(self) -> None:
        await self._move_to(math.inf, 0)

    async def _move_to(self, stage: float, place: int) -> tuple[float, float]:
        async with self._moved:
            self._position = (stage, place)
            self._moved.notify_all()
        return self._position


#: Set for the length of a run that is part of a convoy.
LANE: ContextVar[Lane | None] = ContextVar("lane", default=None)


async def in_convoy(runs: Mapping[str, Coroutine[Any, Any, T]], progress: bool) -> dict[str, T]:
    """Each run's result. An error is raised once all have ended, so that no call that was paid for is cancelled."""
    lanes: list[Lane] = []
    moved = asyncio.Condition()

    async def travel(lane: Lane, run: Coroutine[Any, Any, T]) -> T | Exception:
        LANE.set(lane)
        try:
            return await run
        except Exception as error:
            return error
        finally:
            await lane.leave()

    with progress_bar("deliberating", lambda: sum(lane.games for lane in lanes), progress) as advance:
        lanes += [Lane(lanes, moved, advance) for _ in runs]
        ends = await together(map(travel, lanes, runs.values()))
    results = {}
    for name, end in zip(runs, ends, strict=True):
        if type(end) is CouncilError and not all(isinstance(other, Exception) for other in ends):
            raise CouncilError(f"criterion {name}: {end}") from end
        if isinstance(end, Exception):
            raise end
        results[name] = end
    return results
