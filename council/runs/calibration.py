"""Gets a trace for each labelled question, playing only those that were not played before."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from council.base.frozen import digest
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.models.scheduler import BudgetReached
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.journal import discard_journal, journal_path
from council.runs.runner import Budget, Job, Runner


async def labelled_traces(
    jobs: Sequence[Job],
    runner: Runner,
    setup: Setup,
    plan: str | None,
    path: Path | None,
    fresh: bool,
    budget: float | None,
) -> list[Trace]:
    """Questions that no seat answered are left out; if that is most of them, it is an error."""
    with TraceLog(path) if path else nullcontext() as log:
        kept = _recover(log, setup, plan) if log else {}
        questions = [] if fresh else [job.question for job in jobs]
        found = {q.id: trace for q in questions if q.id in kept and (trace := _reusable(kept[q.id], q))}
        missing = [job for job in jobs if job.question.id not in found]

        def keep(trace: Trace) -> None:
            found[trace.id] = trace
            if log:
                log.append(trace)

        funds = Budget(journal_path(log.path) if log else None, budget)
        working = {call.seat for trace in kept.values() for call in trace.calls}
        try:
            summary, error = await runner.play(missing, len(missing), funds, keep, working)
        finally:
            traces = [found[job.question.id] for job in jobs if job.question.id in found]
            if path and found:
                write_traces(path, [*traces, *(trace for trace in kept.values() if trace.id not in found)])
        if summary.stopped:
            raise BudgetReached(summary.stopped)
        if error and summary.unanswered > len(found):
            raise error
        if funds.journal:
            discard_journal(funds.journal)
        return traces


def shortcomings(traces: Sequence[Trace], asked: int) -> list[str]:
    """What the fit's warnings should say of how calibration went."""
    failed = Counter(seat for trace in traces for seat in {failure.seat for failure in trace.failures})
    cause = {failure.seat: f"{failure.kind}: {failure.message}" for trace in traces for failure in trace.failures}
    found = [
        f"seat {seat} failed on {times} of {len(traces)} calibration questions ({cause[seat]})"
        for seat, times in failed.items()
    ]
    return found + [f"no seat answered {asked - len(traces)} of the calibration questions"] * (len(traces) < asked)


def _recover(log: TraceLog, setup: Setup, plan: str | None) -> dict[str, Trace]:
    """This council's kept traces. Another council's are set aside under its fingerprint, for when it comes back."""

    def shelf(owner: Setup | None, attack: str | None) -> Path:
        return log.path.with_suffix(f".{digest([owner and owner.model_dump(), attack])[:8]}.jsonl")

    traces, ours = list(log.recover()), shelf(setup, plan)
    if traces and (theirs := shelf(traces[0].setup, traces[0].attack.plan if traces[0].attack else None)) != ours:
        log.path.replace(theirs)
        traces = []
    if not traces and ours.exists():
        ours.replace(log.path)
        traces = list(log.recover())
    return {trace.id: trace for trace in traces}


def _reusable(trace: Trace, question: Question) -> Trace | None:
    """The trace under the question's present label, unless the question has changed or a call failed."""
    asked = trace.as_question()
    unreached = any(failure.kind != "unparsed" for failure in trace.failures)
    if asked.content() != question.content() or unreached or (trace.attack and asked.gold != question.gold):
        return None
    gold = trace.gold if asked.gold == question.gold else trace.gold_label(question.gold)
    return trace.model_copy(
        update={"gold": gold, "gold_text": question.gold if trace.bare else None, "group": question.group}
    )
