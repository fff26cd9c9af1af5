"""The sink of `run`: a file of traces, which the next run picks up where it left off."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from council.base.errors import InputError
from council.engine.replay import with_costs_of
from council.files.tables.spool import Spool
from council.files.trace_log import TraceLog
from council.files.traces import write_traces
from council.models.cache import ReplyStore
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.driver import RunSummary, TraceSink
from council.runs.jobs import Job
from council.runs.resume import Key, discard_journal, journal_path, settle_journal, version_begun


class TraceFileSink(TraceSink):
    """Appends a run's traces to a file, and skips the games that it already holds."""

    def __init__(
        self, path: Path, setups: Mapping[int, Setup], prompt_version: int, plan: str | None, retry_failed: bool
    ) -> None:
        """Set up the sink. `setups` is the council by prompt version; `plan` is its adversary's fingerprint."""
        super().__init__()
        #: A run that was begun under another version goes on under that one.
        self.prompt_version = prompt_version
        self._setups = setups
        self._plan = plan
        self._retry_failed = retry_failed
        #: The traces to retry, and where each is among them.
        self._degraded: Spool[Trace] = Spool()
        self._places: dict[Key, int] = {}
        self._log = TraceLog(path, flush_every=5)
        self._journal = self.index.journal = journal_path(self._log.path)
        # A retried trace waits in a second file, so that the output never holds a question twice, nor lacks it.
        self._retries = TraceLog(self._log.path.with_name(f".{self._log.path.name}.retried"))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Holds the file against other runs."""
        with self._log:
            if not self._log.path.exists():  # Removing the output starts the run afresh.
                discard_journal(self._journal)
                self._retries.path.unlink(missing_ok=True)
                self._log.path.touch()
            self._merge_retries()
            yield

    def read(self, repair: bool) -> None:
        """Index the file, and refuse one that another council wrote. To `repair` a torn line, be `writing`."""
        for trace in self._log.recover(repair):
            self._require_ours(trace)
            self.index.add(trace)
            self.index.count_cost(trace)
            if trace.failures and self._retry_failed:
                self._places[trace.id, trace.seed] = len(self._degraded)
                self._degraded.append(trace)
        if repair and not self.index.done:
            # With no finished trace, only the journal can tell which prompts its replies answer.
            self.prompt_version = version_begun(self._log.path) or self.prompt_version
            with closing(ReplyStore(self._journal)) as journal:
                journal.prompt_version = self.prompt_version

    def needs(self, job: Job) -> bool:
        key = (job.question.id, job.seed)
        if key not in self.index.done:
            return not self.index.holds(job)
        if not self.index.holds(job):
            raise InputError(
                f"question {job.question.id} differs from the one with that id in {self._log.path}; use another output"
            )
        return key in self._places

    def earlier(self, job: Job) -> list[Trace]:
        place = self._places.get((job.question.id, job.seed))
        return [] if place is None else [self._degraded[place]]

    def keep(self, job: Job, result: Trace) -> None:
        log = self._retries if (result.id, result.seed) in self.index.done else self._log
        log.append(with_costs_of(self.earlier(job), result))

    def finish(self, summary: RunSummary) -> RunSummary:
        self._merge_retries()
        if self.last_unanswered and not summary.written:
            raise self.last_unanswered
        if not summary.stopped:
            self._log.flush()
            settle_journal(self._journal)
        return summary.model_copy(update={"already_done": len(self.index.done)})

    def _require_ours(self, trace: Trace) -> None:
        path = self._log.path
        if trace.setup is None:
            raise InputError(
                f"{path} was written by another council (these traces record no council); use another output"
            )
        if changes := self._setups[self.prompt_version].changes_since(trace.setup):
            versions = [version for version, setup in self._setups.items() if not setup.changes_since(trace.setup)]
            if not versions or self.index.done:
                raise InputError(f"{path} was written by another council ({'; '.join(changes)}); use another output")
            self.prompt_version = versions[-1]
        if (trace.attack and trace.attack.plan) != self._plan:
            raise InputError(f"{path} was written under another adversary; use another output")

    def _merge_retries(self) -> None:
        """Move the retried traces into the output. Each replaces the old trace unless it failed more."""
        if retried := {(trace.id, trace.seed): trace for trace in self._retries.recover()}:
            pairs = ((retried.get((old.id, old.seed), old), old) for old in self._log.recover())
            write_traces(self._log.path, (min(pair, key=lambda trace: len(trace.failures)) for pair in pairs))
        self._retries.path.unlink(missing_ok=True)
