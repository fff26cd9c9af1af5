"""A run that writes to a file, and picks up where that file left off."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.protocols.errors import InputError
from council.protocols.question import Question, digest
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.runner import Funds, Job, Runner, RunSummary, discard_journal, journal_path

Key = tuple[str, int]


@dataclass
class Ledger:
    """What a file of traces holds, in a few bytes a question."""

    path: Path
    asked: dict[Key, str] = field(default_factory=dict)
    degraded: set[Key] = field(default_factory=set)
    spent: float = 0.0

    def add(self, trace: Trace) -> None:
        self.asked[trace.id, trace.seed] = _fingerprint(trace.as_question())
        self.spent += sum(call.cost or 0 for call in trace.calls if not call.cached)
        if trace.failures:
            self.degraded.add((trace.id, trace.seed))

    def remaining(self, jobs: Iterable[Job], retry_failed: bool) -> Iterator[Job]:
        for job in jobs:
            key = (job.question.id, job.seed)
            if key in self.asked and self.asked[key] != _fingerprint(job.question):
                raise InputError(
                    f"question {key[0]} differs from the one with that id in {self.path}; use another output"
                )
            if key not in self.asked or (retry_failed and key in self.degraded):
                yield job


def _fingerprint(question: Question) -> str:
    return digest([question.content(), question.gold])


def read_ledger(log: TraceLog, setup: Setup | None, plan: str | None) -> Ledger:
    """Refuses a file that another council wrote, unless there is no `setup` to compare."""
    ledger = Ledger(log.path)
    for trace in log.recover():
        if setup and trace.setup != setup:
            changes = setup.changes_since(trace.setup) if trace.setup else ["these traces record no council"]
            if changes:
                raise InputError(
                    f"{log.path} was written by another council ({'; '.join(changes)}); use another output"
                )
        if setup and (trace.attack and trace.attack.plan) != plan:
            raise InputError(f"{log.path} was written under another adversary; use another output")
        ledger.add(trace)
    return ledger


async def run_into(
    path: Path,
    jobs: Iterable[Job],
    runner: Runner,
    setup: Setup,
    plan: str | None,
    budget: float | None,
    retry_failed: bool,
) -> RunSummary:
    """`jobs` is read twice if it can be, so that a mistake in it is found before any call is paid for."""
    # A retried trace waits in a second file, so that the output never holds a question twice, nor lacks it.
    with TraceLog(path, flush_every=5) as log:
        retries = TraceLog(path.with_name(f".{path.name}.retried"))
        _merge(log, retries)
        ledger = read_ledger(log, setup, plan)
        total = None if isinstance(jobs, Iterator) else sum(1 for _ in ledger.remaining(jobs, retry_failed))

        def keep(trace: Trace) -> None:
            (retries if (trace.id, trace.seed) in ledger.asked else log).append(trace)

        funds = Funds(journal_path(path), budget, ledger.spent)
        summary, error = RunSummary(), None
        if total != 0:
            summary, error = await runner.play(ledger.remaining(jobs, retry_failed), total, funds, keep)
        _merge(log, retries)
        if error and not summary.written:
            raise error
        if not summary.stopped:
            log.flush()
            discard_journal(funds.journal)
    return summary.model_copy(update={"already_done": len(ledger.asked)})


def _merge(log: TraceLog, retries: TraceLog) -> None:
    """A retry replaces the old trace unless it failed more."""
    if retried := {(trace.id, trace.seed): trace for trace in retries.recover()}:
        pairs = ((retried.get((old.id, old.seed), old), old) for old in log.recover())
        write_traces(log.path, (min(pair, key=lambda trace: len(trace.failures)) for pair in pairs))
    retries.path.unlink(missing_ok=True)


def still_to_do(path: Path, jobs: Iterable[Job], retry_failed: bool) -> Iterable[Job]:
    if not path.exists():
        return jobs
    with TraceLog(path) as log:
        return read_ledger(log, None, None).remaining(jobs, retry_failed)
