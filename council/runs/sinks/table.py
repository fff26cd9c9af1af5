"""The sink of `decide`: a trace for each of a table's distinct questions, found again by what the seats were shown."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path

from council.files.tables.spool import Spool
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.protocols.question import Question
from council.protocols.records import Failure, NoAnswerError, Setup
from council.protocols.trace import Trace
from council.runs.driver import Sink
from council.runs.jobs import Job
from council.runs.resume import discard_journal, is_current, journal_path, relabelled, settle_journal
from council.runs.shelves import bring_forward, holder_of

# The failures of a game that any new one is to replace.
_WORSE_THAN_ANY = sys.maxsize


class TableSink(Sink[Trace]):
    """With no `path`, the traces last only as long as it does. A job's id must be its question's fingerprint."""

    durable = True

    def __init__(self, path: Path | None, setup: Setup, plan: str | None, retry_failed: bool) -> None:
        super().__init__()
        #: For each job's place, why no seat answered it.
        self.unanswered: dict[int, tuple[Failure, ...]] = {}
        self._log = TraceLog(path, flush_every=5) if path else None
        self._setup = setup
        self._plan = plan
        self._retry_failed = retry_failed
        self._traces: Spool[Trace] = Spool()
        #: By fingerprint: where in `_traces` it is, and how many of its turns failed.
        self._kept: dict[str, tuple[int, int]] = {}
        self._stale: set[str] = set()
        self.index.journal = journal_path(self._log.path) if self._log else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the file against other runs, with this council's traces in it."""
        with self._log or nullcontext():
            if self._log:
                if not self._log.path.exists():  # Removing the traces starts the table afresh.
                    discard_journal(journal_path(self._log.path))
                bring_forward(self._log, self._setup, self._plan)
                self._log.create()
            yield

    def read(self, replies_since: float, repair: bool) -> None:
        """Traces with an answer from before `replies_since` are played again. To `repair` a torn line, be `writing`."""
        log = holder_of(self._log, self._setup, self._plan) if self._log else None
        for trace in log.recover(repair) if log else ():
            content = trace.as_question().content()
            self._add(content, trace)
            if not is_current(self._traces[self._kept[content][0]], replies_since):
                self._stale.add(content)
                self._kept[content] = (self._kept[content][0], _WORSE_THAN_ANY)
            self.index.working.update(call.seat for call in trace.calls)
            self.index.spent += sum(call.cost or 0 for call in trace.calls if not call.cached)

    def needs(self, job: Job) -> bool:
        content = job.question.id
        if content not in self._kept or content in self._stale:
            return True
        place, failures = self._kept[content]
        # An adversary that knew another gold played another game.
        if self._plan and self._traces[place].as_question().gold != job.question.gold:
            self._kept[content] = (place, _WORSE_THAN_ANY)
            return True
        return self._retry_failed and failures > 0

    def trace_of(self, result: Trace) -> Trace:
        return result

    def keep(self, job: Job, result: Trace) -> None:
        if self._log:
            self._log.append(result)
        self._add(job.question.id, result)

    def fail(self, job: Job, error: Exception) -> None:
        super().fail(job, error)
        if isinstance(error, NoAnswerError):
            self.unanswered[job.place] = error.failures

    def has(self, content: str) -> bool:
        return content in self._kept and content not in self._stale

    def trace_for(self, content: str, question: Question) -> Trace:
        """Under the question's present id, gold and group."""
        return relabelled(self._traces[self._kept[content][0]], question).model_copy(update={"id": question.id})

    def finish(self, questions: Iterable[tuple[str, Question]], is_whole: bool) -> None:
        """Rewrite the file in the table's order, with its ids and golds. The games of rows that are gone follow."""
        if self._log is None:
            return
        others = dict(self._kept)

        def ours() -> Iterator[Trace]:
            for content, question in questions:
                if others.pop(content, None):
                    yield self.trace_for(content, question)

        def theirs() -> Iterator[Trace]:
            for content, (place, _) in others.items():
                yield self._traces[place].model_copy(update={"id": content})

        write_traces(self._log.path, chain(ours(), theirs()))
        if is_whole:
            settle_journal(journal_path(self._log.path))

    def _add(self, content: str, trace: Trace) -> None:
        """A later game replaces an earlier one, unless it failed more."""
        if content not in self._kept or len(trace.failures) <= self._kept[content][1]:
            self._kept[content] = (len(self._traces), len(trace.failures))
            self._traces.append(trace)
            self._stale.discard(content)
