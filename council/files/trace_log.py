"""A file of traces that one process appends to, and that survives being interrupted at any byte."""

import mmap
import os
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from council.base.errors import CouncilError, InputError, WriteError, blamed
from council.files.documents import parse_json
from council.files.image_store import ImageStore
from council.files.tables.json_rows import is_a_failed_request
from council.files.traces import is_feedback, stored_trace, trace_line
from council.protocols.trace import Trace

_LINE_START = b'{"id":'


class TraceLog:
    """An append-only file of traces, locked while it is used as a context manager."""

    def __init__(self, path: Path, flush_every: float = 0) -> None:
        """Name the file. A line survives the process at once, and a power cut after `flush_every` seconds."""
        self.path = path.resolve()
        self._flush_every = flush_every
        self._flushed = 0.0
        self.images = ImageStore(self.path)
        self.lock_path = self.path.with_name(f".{self.path.name}.lock")
        self._lock = FileLock(self.lock_path, timeout=0, thread_local=False)

    def __enter__(self) -> Self:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise CouncilError(f"another run is writing {self.path}") from None
        except OSError as error:
            raise WriteError(self.path, error.strerror) from None
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._lock.release()

    def create(self) -> None:
        """Find out now whether the file can be written. A file that is there already is left as it is."""
        with self._opened_to_append():
            pass

    def recover(self, repair: bool = True, with_verdicts: bool = True) -> Generator[Trace, None, None]:
        """The traces written so far. A last line that was torn is left out; any other damage is an error.

        To `repair` that line, hold the lock.
        """
        if not self.path.exists():
            return
        with open(self.path, "rb") as file:
            for number, line in enumerate(file, start=1):
                if line.strip() and not _is_torn(line) and (trace := self._parse(line, number, with_verdicts)):
                    yield trace
        if repair:
            self.end_the_last_line()

    def end_the_last_line(self) -> None:
        """Finish the last line, or drop it if its writer was killed midway, so that the next starts on its own."""
        with open(self.path, "r+b") as file:
            if not file.seek(0, os.SEEK_END):
                return
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                start = content.rfind(b"\n") + 1
                last_line = content[start:]
            if last_line and _is_torn(last_line):
                file.truncate(start)
            elif last_line:
                file.write(b"\n")

    def append(self, trace: Trace) -> None:
        self.images.keep(trace.images)
        self.append_line(trace_line(trace))

    def append_line(self, text: str) -> None:
        """Add a whole line, or leave the file as it was."""
        with self._opened_to_append() as file:
            size = file.tell()
            line = memoryview(text.encode())
            try:
                while line:
                    written = file.write(line)
                    line = line[written:]
                if time.monotonic() - self._flushed >= self._flush_every:
                    os.fsync(file.fileno())
                    self._flushed = time.monotonic()
            except OSError:
                file.truncate(size)
                raise

    def flush(self) -> None:
        if self.path.exists():
            with self._opened_to_append() as file:
                os.fsync(file.fileno())

    @contextmanager
    def _opened_to_append(self) -> Iterator[FileIO]:
        try:
            with open(self.path, "ab", buffering=0) as file:
                yield file
        except OSError as error:
            raise WriteError(self.path, error.strerror) from None

    def _parse(self, line: bytes, number: int, with_verdict: bool) -> Trace | None:
        fields = parse_json(line.decode(errors="replace").strip(), self.path, number)
        if not with_verdict and isinstance(fields, dict):
            fields.pop("verdict", None)
        with blamed(f"{self.path}, line {number}"):
            is_a_trace = not (is_feedback(fields) or is_a_failed_request(fields))
            return self.images.attached(stored_trace(fields)) if is_a_trace else None


def _is_torn(line: bytes) -> bool:
    """Whether this is the beginning of a trace, without its end. A power cut may leave zeros after it."""
    if line.endswith(b"\n"):
        return False
    start = line.rstrip(b"\0")[: len(_LINE_START)]
    return _LINE_START.startswith(start) and not _is_json(line)


def _is_json(line: bytes) -> bool:
    try:
        parse_json(line.decode(errors="replace"), "")
    except InputError:
        return False
    return True
