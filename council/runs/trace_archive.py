"""Archives of traces. Another council's are set aside under its fingerprint, for when it comes back."""

from contextlib import closing
from pathlib import Path

from council.base.frozen import digest
from council.files.trace_log import TraceLog
from council.protocols.records import Setup
from council.protocols.trace import Trace


def bring_forward(log: TraceLog, setup: Setup, plan: str | None) -> None:
    """Leave this council's traces in the log, and no other's. `plan` is its adversary's fingerprint."""
    ours = _archive(log.path, setup, plan)
    present = _archive_of_contents(log)
    if present and present != ours:
        log.path.replace(present)
    if present != ours and ours.exists():
        ours.replace(log.path)


def holder_of(log: TraceLog, setup: Setup, plan: str | None) -> TraceLog:
    """Where this council's traces are now, if it has any."""
    ours = _archive(log.path, setup, plan)
    return log if _archive_of_contents(log) == ours else TraceLog(ours)


def earlier_games(log: TraceLog, setup: Setup, plan: str | None) -> TraceLog:
    """This council's games that are no longer wanted in the log, but may be again."""
    return TraceLog(_archive(log.path, setup, plan).with_suffix(".earlier.jsonl"), flush_every=5)


def first_trace(log: TraceLog) -> Trace | None:
    with closing(log.recover(repair=False)) as traces:
        return next(traces, None)


def _archive_of_contents(log: TraceLog) -> Path | None:
    first = first_trace(log)
    return _archive(log.path, first.setup, first.attack.plan if first.attack else None) if first else None


def _archive(path: Path, setup: Setup | None, plan: str | None) -> Path:
    return path.with_suffix(f".{digest([setup and setup.model_dump(), plan])[:8]}.jsonl")
