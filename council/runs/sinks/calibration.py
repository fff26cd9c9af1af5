"""The sink of `calibrate`: a trace for each labelled question, of which those played before are used again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from council.base.frozen import digest
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.models.scheduler import BudgetReached
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.driver import RunSummary, Sink
from council.runs.jobs import Job
from council.runs.resume import discard_journal, journal_path


class CalibrationSink(Sink[Trace]):
    """With no `path`, nothing is kept. `plan` is the fingerprint of the council's adversary."""

    durable = True

    def __init__(self, path: Path | None, jobs: Sequence[Job], setup: Setup, plan: str | None, fresh: bool) -> None:
        super().__init__()
        self._log = TraceLog(path) if path else None
        self._jobs = jobs
        self._setup = setup
        self._plan = plan
        self._fresh = fresh
        self._found: dict[str, Trace] = {}
        self.index.journal = journal_path(self._log.path) if self._log else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the kept traces against other runs, and leaves them tidy however the run ends."""
        with self._log or nullcontext():
            kept = _recover(self._log, self._setup, self._plan) if self._log else {}
            self.index.working = {call.seat for trace in kept.values() for call in trace.calls}
            for job in self._jobs:
                trace = None if self._fresh else _reusable(kept.get(job.question.id), job.question)
                if trace:
                    self._found[trace.id] = trace
                    self.index.add(trace.model_copy(update={"seed": job.seed}))
            try:
                yield
            finally:
                if self._log and self._found:
                    others = [trace for trace in kept.values() if trace.id not in self._found]
                    write_traces(self._log.path, self._in_order() + others)

    def trace_of(self, result: Trace) -> Trace:
        return result

    def keep(self, job: Job, result: Trace) -> None:
        self._found[result.id] = result
        if self._log:
            self._log.append(result)

    def finish(self, summary: RunSummary) -> list[Trace]:
        """Questions that no seat answered are left out; if that is most of them, it is an error."""
        if summary.stopped:
            raise BudgetReached(summary.stopped)
        if self.last_unanswered and summary.unanswered > len(self._found):
            raise self.last_unanswered
        if self.index.journal:
            discard_journal(self.index.journal)
        return self._in_order()

    def _in_order(self) -> list[Trace]:
        return [self._found[job.question.id] for job in self._jobs if job.question.id in self._found]


def _recover(log: TraceLog, setup: Setup, plan: str | None) -> dict[str, Trace]:
    """This council's kept traces. Another council's are set aside under its fingerprint, for when it comes back."""

    def shelf(owner: Setup | None, attack: str | None) -> Path:
        return log.path.with_suffix(f".{digest([owner and owner.model_dump(), attack])[:8]}.jsonl")

    traces = list(log.recover())
    ours = shelf(setup, plan)
    if traces and (theirs := shelf(traces[0].setup, traces[0].attack.plan if traces[0].attack else None)) != ours:
        log.path.replace(theirs)
        traces = []
    if not traces and ours.exists():
        ours.replace(log.path)
        traces = list(log.recover())
    return {trace.id: trace for trace in traces}


def _reusable(trace: Trace | None, question: Question) -> Trace | None:
    """The trace under the question's present label, unless the question has changed or a call failed."""
    if trace is None:
        return None
    asked = trace.as_question()
    unreached = any(failure.kind != "unparsed" for failure in trace.failures)
    if asked.content() != question.content() or unreached or (trace.attack and asked.gold != question.gold):
        return None
    gold = trace.gold if asked.gold == question.gold else trace.gold_label(question.gold)
    return trace.model_copy(
        update={"gold": gold, "gold_text": question.gold if trace.bare else None, "group": question.group}
    )
