"""A run that writes to a file, and picks up where that file left off."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from council.base.errors import InputError
from council.base.frozen import digest
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.journal import discard_journal, journal_path, settle_journal
from council.runs.runner import Budget, Job, Runner, RunSummary

Key = tuple[str, int]


@dataclass
class ResumeIndex:
    """What a file of traces holds, in a few bytes a question."""

    path: Path
    asked: dict[Key, str] = field(default_factory=dict)
    degraded: set[Key] = field(default_factory=set)
    spent: float = 0.0
    working: set[str] = field(default_factory=set)

    def add(self, trace: Trace) -> None:
        self.asked[trace.id, trace.seed] = _fingerprint(trace.as_question())
        self.spent += sum(call.cost or 0 for call in trace.calls if not call.cached)
        self.working.update(call.seat for call in trace.calls)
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


def read_ledger(log: TraceLog, setup: Setup, plan: str | None, repair: bool = True) -> ResumeIndex:
    """Refuses a file that another council wrote."""
    ledger = ResumeIndex(log.path)
    for trace in log.recover(repair):
        if trace.setup != setup:
            changes = setup.changes_since(trace.setup) if trace.setup else ["these traces record no council"]
            if changes:
                raise InputError(
                    f"{log.path} was written by another council ({'; '.join(changes)}); use another output"
                )
        if (trace.attack and trace.attack.plan) != plan:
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
        journal, retries = journal_path(log.path), TraceLog(log.path.with_name(f".{log.path.name}.retried"))
        if not log.path.exists():  # Removing the output starts the run afresh.
            discard_journal(journal)
            retries.path.unlink(missing_ok=True)
            log.path.touch()
        _merge(log, retries)
        ledger = await asyncio.to_thread(read_ledger, log, setup, plan)
        counted = (1 for _ in ledger.remaining(jobs, retry_failed))
        total = None if isinstance(jobs, Iterator) else await asyncio.to_thread(lambda: sum(counted))

        def keep(trace: Trace) -> None:
            (retries if (trace.id, trace.seed) in ledger.asked else log).append(trace)

        funds = Budget(journal, budget, ledger.spent)
        summary, error = RunSummary(), None
        if total != 0:
            summary, error = await runner.play(ledger.remaining(jobs, retry_failed), total, funds, keep, ledger.working)
        _merge(log, retries)
        if error and not summary.written:
            raise error
        if not summary.stopped:
            log.flush()
            settle_journal(journal)
    return summary.model_copy(update={"already_done": len(ledger.asked)})


def _merge(log: TraceLog, retries: TraceLog) -> None:
    """A retry replaces the old trace unless it failed more."""
    if retried := {(trace.id, trace.seed): trace for trace in retries.recover()}:
        pairs = ((retried.get((old.id, old.seed), old), old) for old in log.recover())
        write_traces(log.path, (min(pair, key=lambda trace: len(trace.failures)) for pair in pairs))
    retries.path.unlink(missing_ok=True)
