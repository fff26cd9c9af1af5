"""Replies on disk, in SQLite."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from council.base.errors import CouncilError
from council.base.forking import suspend_during_fork
from council.files.sqlite import connect, connect_to_read
from council.protocols.records import Call

_SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, call TEXT);
CREATE TABLE IF NOT EXISTS ledger (id INTEGER PRIMARY KEY, spent REAL);
CREATE TABLE IF NOT EXISTS begun (id INTEGER PRIMARY KEY, time REAL);
"""
_REPLY = "SELECT call FROM replies WHERE key = ?"


class StoreError(CouncilError):
    """The file of stored replies can't be read or written."""

    def __init__(self, path: Path, cause: str, is_locked: bool = False) -> None:
        super().__init__(path, cause, is_locked)
        self.path = path
        self.cause = cause
        self.is_locked = is_locked

    def __str__(self) -> str:
        return f"can't use {self.path}: {self.cause}"


class ReplyStore:
    """A SQLite file of replies by key, used as the cache or as a run's journal."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()
        suspend_during_fork(self)

    def get(self, key: str) -> Call | None:
        return _call_in(self._run(_REPLY, key))

    def get_without_writing(self, key: str) -> Call | None:
        """Look up a reply read-only, in a file that `get` can't open, since opening it writes."""
        with self._guarded(), closing(connect_to_read(self.path)) as database:
            return _call_in(database.execute(_REPLY, (key,)).fetchone())

    def put(self, key: str, call: Call) -> None:
        self._run("REPLACE INTO replies VALUES (?, ?)", key, call.model_dump_json())

    def forget(self, key: str) -> None:
        self._run("DELETE FROM replies WHERE key = ?", key)

    def forget_all(self) -> None:
        self._run("DELETE FROM replies")
        self._run("VACUUM")

    @property
    def is_empty(self) -> bool:
        return self._run("SELECT 1 FROM replies LIMIT 1") is None

    @property
    def spent(self) -> float:
        return float((self._run("SELECT spent FROM ledger") or (0,))[0])

    @spent.setter
    def spent(self, dollars: float) -> None:
        self._run("REPLACE INTO ledger VALUES (0, ?)", dollars)

    @property
    def prompt_version(self) -> int:
        """The version of the prompts that a journal's replies answer. Those from before versions store 0."""
        return int(self._run("PRAGMA user_version")[0]) or 1

    @prompt_version.setter
    def prompt_version(self, version: int) -> None:
        self._run(f"PRAGMA user_version = {version:d}")

    @property
    def replies_since(self) -> float:
        """When the calibration that owns this journal began to ask afresh."""
        return float((self._run("SELECT time FROM begun") or (0,))[0])

    @replies_since.setter
    def replies_since(self, time: float) -> None:
        self._run("REPLACE INTO begun VALUES (0, ?)", time)

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Disconnect during a fork. A child's SQLite would think it held the parent's locks, even reconnected."""
        with self._lock:
            self._disconnect()
            yield

    def _run(self, statement: str, *values: object) -> Any:
        with self._guarded():
            if self._database is None:
                self._database = self._open()
            return self._database.execute(statement, values).fetchone()

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        database = connect(self.path)
        try:
            database.executescript(_SCHEMA)
        except sqlite3.Error:
            database.close()
            raise
        return database

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except OSError as error:
                raise StoreError(self.path, str(error.strerror)) from None
            # SQLite's message may quote bytes of a damaged file, which Python then fails to decode.
            except (sqlite3.Error, UnicodeDecodeError) as error:
                name = getattr(error, "sqlite_errorname", "")
                # Only a new connection sees that the file was replaced or made writable. But on a full disk the open
                # one can still read, where a new one might not.
                if not name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_BUSY")):
                    self._disconnect()
                raise StoreError(self.path, str(error), name.startswith("SQLITE_BUSY")) from None


def _call_in(row: Any) -> Call | None:
    """The call in a row. A damaged reply counts as none, so that it is asked for again and replaced."""
    try:
        return Call.model_validate_json(row[0]) if row else None
    except ValidationError:
        return None
