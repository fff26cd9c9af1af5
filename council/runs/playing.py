"""Playing one job to a trace, here or on a cluster's worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from council.aggregators.escalation import Escalator
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.missing_turns import all_were_asked
from council.engine.factory import GameFactory
from council.models.scheduler import REPLIES_SINCE
from council.prompts.loader import newest_version
from council.protocols.trace import Trace
from council.runs.executor import Play
from council.runs.jobs import Job
from council.runs.resume import is_current


@contextmanager
def replies_since(time: float) -> Iterator[None]:
    """Set the cache cutoff: within it, no older reply is used. An enclosing, later time still holds."""
    token = REPLIES_SINCE.set(max(time, REPLIES_SINCE.get()))
    try:
        yield
    finally:
        REPLIES_SINCE.reset(token)


@dataclass(frozen=True)
class PlaySettings:
    """How a run's games are played."""

    prompt_version: int
    replies_since: float
    calibrating: bool = False
    openings_only: bool = False
    escalator: Escalator | None = None

    @classmethod
    def under(cls, aggregator: CalibratedAggregator | None) -> "PlaySettings":
        """The prompt version and cache cutoff that the fit used, so that the fit can decide the games."""
        if aggregator is None or aggregator.fit is None:
            return cls(newest_version(), 0.0)
        return cls(aggregator.fit.prompt_version, aggregator.replies_since())

    def on(self, factory: GameFactory) -> Play[Trace]:
        return partial(self._play, factory)

    async def _play(self, factory: GameFactory, job: Job) -> Trace:
        earlier = [trace for trace in job.earlier if is_current(trace, self.replies_since)]
        enough = all_were_asked if self.openings_only else None
        if escalator := self.escalator:
            enough = enough or (None if escalator.everyone else escalator.ends_a_debate)
        with replies_since(self.replies_since):
            return await factory.play(
                job.question, job.seed, self.prompt_version, enough, escalator, earlier, self.calibrating
            )


#: Where games are played: a function from settings and a factory to a `Play`. `PlaySettings.on` plays in this process.
Venue = Callable[[PlaySettings, GameFactory], Play[Trace]]
