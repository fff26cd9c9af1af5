"""The sink of `calibrate`: a trace for each labelled question, of which those played before are used again."""

import glob
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from council.base.errors import InputError
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.models.cache import ReplyStore
from council.models.policy import POLICIES
from council.models.scheduler import BudgetReached
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.driver import RunSummary, TraceSink
from council.runs.jobs import Job
from council.runs.resume import cutoff_begun, discard_journal, is_current, journal_path, relabelled
from council.runs.trace_archive import bring_forward


class CalibrationSink(TraceSink):
    """Collects calibration traces, kept at `path` if there is one. `plan` is the adversary's fingerprint."""

    def __init__(self, path: Path | None, jobs: Sequence[Job], setup: Setup, plan: str | None) -> None:
        super().__init__()
        #: No stored answer from before this time is used.
        self.replies_since = 0.0
        #: By question id: traces that can't be used whole, but may hold some seats' answers.
        self._partly_usable: dict[str, list[Trace]] = {}
        self._log = TraceLog(path) if path else None
        self._jobs = jobs
        self._setup = setup
        self._plan = plan
        self._found: dict[str, Trace] = {}
        self.index.journal = journal_path(self._log.path) if self._log else None

    @contextmanager
    def writing(self, replies_since: float, stale_at: float | None, prompt_version: int) -> Iterator[None]:
        """Holds the kept traces against other runs, and leaves them tidy however the run ends.

        Given `stale_at`, the seats are asked afresh, unless an unfinished calibration has been doing so since then.
        """
        with self._log or nullcontext():
            self.replies_since = self._begin(replies_since, stale_at)
            if self.index.journal:
                with closing(ReplyStore(self.index.journal)) as journal:
                    journal.prompt_version = prompt_version
            kept: dict[str, Trace] = {}
            if self._log:
                bring_forward(self._log, self._setup, self._plan)
                kept = {trace.id: trace for trace in self._log.recover()}
            self.index.working = {call.seat for trace in kept.values() for call in trace.calls}
            for job in self._jobs:
                trace = kept.get(job.question.id)
                if trace and is_current(trace, self.replies_since) and (trace := _reusable(trace, job.question)):
                    self._found[trace.id] = trace
                    self.index.add(trace.model_copy(update={"seed": job.seed}))
            self._gather_partly_usable(kept)
            try:
                yield
            finally:
                if self._log and self._found:
                    others = [trace for trace in kept.values() if trace.id not in self._found]
                    write_traces(self._log.path, self._in_order() + others)

    def earlier(self, job: Job) -> Sequence[Trace]:
        return self._partly_usable.get(job.question.id, ())

    def keep(self, job: Job, result: Trace) -> None:
        self._found[result.id] = result
        if self._log:
            self._log.append(result)

    def finish(self, summary: RunSummary) -> list[Trace]:
        """The traces in order, without the questions that no seat answered. If that is most of them, it fails."""
        if summary.stopped:
            raise BudgetReached(summary.stopped)
        if self.last_unanswered and summary.unanswered > len(self._found):
            raise self.last_unanswered
        return self._in_order()

    def close(self) -> None:
        """Discard the journal, once the fit is saved. Until then, a fresh calibration counts as unfinished."""
        if self.index.journal:
            discard_journal(self.index.journal)

    def _begin(self, replies_since: float, stale_at: float | None) -> float:
        path = self.index.journal
        begun = cutoff_begun(path)
        if begun > max(replies_since, stale_at or 0) or (begun and stale_at == math.inf):
            return begun
        if stale_at is None:
            return replies_since
        now = time.time()
        if path:
            discard_journal(path)
            with closing(ReplyStore(path)) as journal:
                journal.replies_since = now
        return now

    def _gather_partly_usable(self, kept: dict[str, Trace]) -> None:
        missing = {job.question.id for job in self._jobs} - self._found.keys()
        traces = list(kept.values())
        if self._log and missing:
            for archive in self._log.path.parent.glob(f"{glob.escape(self._log.path.stem)}.{'[0-9a-f]' * 8}.jsonl"):
                with suppress(InputError):  # Another council's damaged traces only cost this one some calls.
                    traces += TraceLog(archive).recover(repair=False)
        for trace in sorted(traces, key=_last_answered, reverse=True):
            if trace.id in missing and is_current(trace, self.replies_since):
                self._partly_usable.setdefault(trace.id, []).append(trace)

    def _in_order(self) -> list[Trace]:
        return [self._found[job.question.id] for job in self._jobs if job.question.id in self._found]


def _last_answered(trace: Trace) -> float:
    return max((call.time or 0 for call in trace.calls), default=0)


def _reusable(trace: Trace, question: Question) -> Trace | None:
    """The trace under the question's present label, unless the question has changed or a call failed."""
    asked = trace.as_question()
    unreached = any(not POLICIES[failure.kind].is_a_response for failure in trace.failures)
    if asked.content() != question.content() or unreached or (trace.attack and asked.gold != question.gold):
        return None
    # A trace whose calls have no time doesn't mark its late openings. Playing it again from its answers does.
    first_rounds = {call.seat: call.round for call in reversed(trace.calls) if call.time is None}
    if any(first_rounds.get(seat) for seat in trace.seats):
        return None
    return relabelled(trace, question)
