"""The memory file, on a disk that may be full, read-only or damaged. What can't be written waits until it can."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from council.base.errors import InputError
from council.base.forking import renew_after_fork, suspend_during_fork
from council.base.notices import Notice
from council.calibration.store.memory_schema import open_to_read, open_to_write

logger = logging.getLogger(__name__)

MOST_UNSAVED = 10_000
#: What a failing disk or a damaged file raises. A record that is not the JSON it should be gives a `ValueError`.
FAILURES = (sqlite3.Error, OSError, ValueError, KeyError)

Statement = tuple[str, tuple[object, ...]]


class MemoryFile:
    """A SQLite file that queues the writes that fail. With no `path`, it lasts as long as the process."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        #: Why the last transaction could not write, and why it could not read.
        self.not_saved: list[Notice] = []
        self.unreadable: list[Notice] = []
        #: Rises when the file is replaced, so that what was read of it no longer tells where to read on.
        self.generation = 0
        self._writer: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._reader: tuple[object, sqlite3.Connection] | None = None
        self._unsaved: deque[Statement] = deque(maxlen=MOST_UNSAVED)
        self._lock = threading.Lock()
        suspend_during_fork(self)
        renew_after_fork(self)

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Disconnect during a fork. A child's SQLite would think it held the parent's locks, even reconnected."""
        with self._lock:
            self._disconnect()
            yield

    def renew(self) -> None:
        self._unsaved.clear()  # They are the parent's to save.

    def write(self, statement: str, *values: object) -> None:
        """Queue a statement, to be carried out when this transaction ends, or a later one."""
        self._unsaved.append((statement, values))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection | None]:
        """Holds off other writers if it can. Gives a connection to read from, or None if there is nothing to read."""
        with self._lock:
            self.unreadable = []
            writer = self._try_to_begin()
            try:
                yield writer or self._to_read()
            finally:
                if writer:
                    self._commit(writer)

    def failed_to_read(self, error: Exception) -> None:
        message = (
            f"can't read {self.path} ({error}), so an alarm in it would be missed, and what happens now will be "
            "forgotten on restart; mend it, or move it away and calibrate with --fresh"
        )
        self.unreadable = [Notice(code="state_unreadable", message=message)]
        self.not_saved = []

    def _try_to_begin(self) -> sqlite3.Connection | None:
        try:
            return self._begin()
        except InputError:
            raise
        except FAILURES as error:
            self._failed_to_write(error)
            return None

    def _begin(self) -> sqlite3.Connection:
        # Asked before the old file is closed, since a new one may then be given its inode.
        if self.path and self._inode not in (None, _inode_of(self.path)):
            self._disconnect()
            self._inode = None
            self.generation += 1
        if self._writer is None:
            self._writer = open_to_write(self.path)
            self._inode = _inode_of(self.path) if self.path else None
        self._writer.execute("BEGIN IMMEDIATE")
        return self._writer

    def _commit(self, writer: sqlite3.Connection) -> None:
        try:
            for statement, values in self._unsaved:
                writer.execute(statement, values)
            writer.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                writer.rollback()
            self._failed_to_write(error)
        else:
            self._unsaved.clear()
            self.not_saved = []

    def _failed_to_write(self, error: Exception) -> None:
        message = (
            f"can't write {self.path} ({error}), so drift and feedback will be forgotten on restart, and a process "
            "that asks only a few questions can't notice drift"
        )
        if not self.not_saved:
            logger.warning("%s", message)
        self.not_saved = [Notice(code="state_not_saved", message=message)]
        # A connection that was opened read-only stays so. On a full disk, though, a new one might not even read.
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_READONLY") and self._writer:
            self._writer.close()
            self._writer = None

    def _disconnect(self) -> None:
        if self._reader:
            self._reader[1].close()
            self._reader = None
        if self._writer and self.path:
            self._writer.close()
            self._writer = None

    def _to_read(self) -> sqlite3.Connection | None:
        try:
            if self.path is None or not self.path.exists():
                return None
            stats = [path.stat() for path in (self.path, Path(f"{self.path}-wal")) if path.exists()]
            signature = [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]
            if self._reader is None or self._reader[0] != signature:
                self._reader = (signature, open_to_read(self.path))
        except InputError:
            raise
        except FAILURES as error:
            self.failed_to_read(error)
            return None
        return self._reader[1]


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None
