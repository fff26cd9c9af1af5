"""Playing one job to a trace, here or on a cluster's worker."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from council.aggregators.escalation import Escalator
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.missing_turns import all_were_asked
from council.config.loader import Source
from council.config.resolved import resolve
from council.engine.factory import GameFactory
from council.models.scheduler import REPLIES_SINCE
from council.prompts.loader import newest_version
from council.protocols.trace import Trace
from council.runs.executor import Play
from council.runs.jobs import Job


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
    """How a run's games are played. `earlier` holds, by question id, traces whose answers may be used again."""

    prompt_version: int
    replies_since: float
    calibrating: bool = False
    earlier: Mapping[str, Sequence[Trace]] = field(default_factory=dict)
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

    def on_a_worker(self, source: Source) -> Play[Trace]:
        config, protocol, _, _ = resolve(source)
        return self.on(GameFactory(config, source, protocol))

    async def _play(self, factory: GameFactory, job: Job) -> Trace:
        earlier = self.earlier.get(job.question.id, ())
        enough = all_were_asked if self.openings_only else None
        with replies_since(self.replies_since):
            if escalator := self.escalator:
                enough = enough or (None if escalator.everyone else escalator.ends_a_debate)
                return await factory.play(job.question, job.seed, self.prompt_version, enough, escalator)
            game = await factory.game(job.question, job.seed, self.prompt_version, self.calibrating, earlier)
            return await game.play(enough)
