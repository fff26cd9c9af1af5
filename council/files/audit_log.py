"""What a service has answered: each trace with its verdict, and later any feedback. Processes can share it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from council.base.errors import WriteError
from council.files.trace_log import TraceLog
from council.files.traces import StoredFailure, StoredFeedback, trace_line
from council.protocols.trace import Trace

SERVED = ".served.jsonl"
_SECONDS_FOR_THE_LOCK = 10


def audit_log_of(config: Path) -> Path:
    return config.with_suffix(SERVED)


class AuditLog:
    """An append-only log of verdicts, feedback and failed requests.

    It is locked for one line at a time, and opened anew for each, so it may be moved away while a server runs.
    """

    def __init__(self, path: Path) -> None:
        self._file = TraceLog(path)
        self.path = self._file.path

    def open(self) -> int:
        """Check that the log can be written, and holds only our lines. Returns how many verdicts it has."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._file.create()
        return sum(1 for _ in self._file.recover(repair=False))

    def add_verdict(self, trace: Trace) -> None:
        self._file.images.keep(trace.images)
        self._append(trace_line(trace))

    def add_feedback(self, verdict: str, gold: object) -> None:
        self._append(StoredFeedback.model_validate({"id": verdict, "gold": gold}).model_dump_json() + "\n")

    def add_failure(self, failure: StoredFailure) -> None:
        self._append(failure.model_dump_json(exclude_none=True) + "\n")

    def _append(self, line: str) -> None:
        with self._locked():
            self._file.create()
            self._file.end_the_last_line()  # Another server may have been killed.
            self._file.append_line(line)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with FileLock(self._file.lock_path, timeout=_SECONDS_FOR_THE_LOCK):
                yield
        except Timeout:
            raise WriteError(self.path, "another program keeps it locked") from None
        except OSError as error:
            raise WriteError(self.path, error.strerror) from None
