"""Where an experiment's games are kept. A file is named by all that decides its games, so that none goes stale."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from council.base.errors import CouncilError, WriteError
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.config.schema import SeatConfig
from council.engine.player import ModelPlayer
from council.files.keeping import kept_aside
from council.files.text import opened
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.prompts.loader import newest_version
from council.protocols.trace import Trace
from council.runs.resume import Key, ResumeIndex
from council.studies.experiment.grid import Condition
from council.studies.experiment.store import SharedStore

# What changes a seat's replies, and is not in its `SeatSetup`.
_BEYOND_THE_SETUP = {"api_base", "max_tokens", "context_window", "structured"}


class Folder:
    """An experiment's folder: the `store` of replies, and a file of traces for each condition."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.store = SharedStore(self.path / "replies.sqlite")
        #: That of its first run, so that newer prompts don't make it pay again.
        self.prompt_version = newest_version()
        if self.store.path.exists():
            with closing(self.store):
                self.prompt_version = min(self.store.prompt_version, newest_version())

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the folder against other runs, which would not see each other's spending."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise CouncilError(f"another run is writing {self.path}") from None
        except OSError as error:
            raise WriteError(self.path, error.strerror) from None
        with held, closing(self.store):
            self.store.prompt_version = self.prompt_version
            yield

    def trace_file(self, condition: Condition, calibrating: bool) -> Path:
        names = [condition.questions, condition.protocol, condition.adversary]
        config = condition.config
        setup = condition.factory.describe(self.prompt_version).model_dump()
        seats = [_seat_fingerprint(seat) for seat in (*config.seats, config.judge) if seat]
        mark = digest([names, setup, condition.factory.plan, sorted(seats), _texts(config.prompts)])[:10]
        stem = "_".join(re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-") for name in names)
        return self.path / "traces" / f"{stem}_{mark}{'_calibration' if calibrating else ''}.jsonl"

    def games(self, condition: Condition, calibrating: bool) -> dict[Key, Trace]:
        """The stored games that are of the condition's questions as they now stand."""
        stored = {(x.id, x.seed): x for x in TraceLog(self.trace_file(condition, calibrating)).recover(repair=False)}
        index = ResumeIndex()
        for trace in stored.values():
            index.add(trace)
        keys = ((job.question.id, job.seed) for job in condition.jobs if index.holds(job))
        return {key: stored[key] for key in keys if key in stored}

    def set_aside_edited(self, condition: Condition, calibrating: bool) -> list[Notice]:
        """Take the games of edited questions out of the condition's file, after copying it."""
        path = self.trace_file(condition, calibrating)
        asked = {(job.question.id, job.seed) for job in condition.jobs}
        outdated = asked - self.games(condition, calibrating).keys()
        stored = list(TraceLog(path).recover(repair=False)) if outdated else []
        kept = [trace for trace in stored if (trace.id, trace.seed) not in outdated]
        if len(kept) == len(stored):
            return []
        notice = kept_aside(path, f"holds {len(stored) - len(kept):,} games of questions that have been edited")
        write_traces(path, kept)
        return [notice]

    def rule_fingerprint(self, condition: Condition, arm: str) -> str:
        """A fingerprint of all but the game that a model rule's decision depends on."""
        runner = condition.runners[arm]
        models = [
            [ModelPlayer(client, runner.prompts, None).setup().model_dump(), _seat_fingerprint(client.seat)]
            for client in runner.clients.values()
        ]
        return digest([arm, models, _texts(condition.config.prompts)])

    def about_unused(self, conditions: Iterable[Condition]) -> list[Notice]:
        used = {self.trace_file(x, calibrating).stem for x in conditions for calibrating in x.phases}
        names = sorted(x.name for x in self.path.glob("traces/*.jsonl") if x.name.partition(".")[0] not in used)
        message = (
            f"{len(names)} file(s) in {self.path / 'traces'} are of a council or a condition that has since been "
            f"changed or removed; they are kept, and are no part of these results: {', '.join(names):.300}"
        )
        return [notice_of("traces_not_used", message, files=names)] if names else []


def decision_key(rule_fingerprint: str, trace: Trace) -> str:
    """The key of a rule's decision on a game. The game's attack is part of it, since that may reach the rule."""
    return digest(
        [rule_fingerprint, trace.model_dump(include={"id", "seed", "gold", "moves", "attack"}), trace.content()]
    )


def _seat_fingerprint(seat: SeatConfig) -> str:
    return digest([seat.name, seat.model_dump(include=_BEYOND_THE_SETUP, exclude_defaults=True), _texts(seat.prompts)])


def _texts(prompts: dict[str, Path]) -> dict[str, str]:
    texts = {}
    for role, path in prompts.items():
        with opened(path) as file:
            texts[role] = file.read()
    return texts
