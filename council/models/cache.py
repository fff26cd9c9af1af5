"""Replies on disk, in SQLite."""

import sqlite3
from pathlib import Path
from typing import Any

from council.base.errors import CouncilError
from council.protocols.records import Call

# WAL without a flush for each write: it survives the process being killed, and a power cut costs only a few calls.
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, call TEXT);
CREATE TABLE IF NOT EXISTS ledger (id INTEGER PRIMARY KEY, spent REAL);
CREATE TABLE IF NOT EXISTS begun (id INTEGER PRIMARY KEY, time REAL);
"""


class ReplyStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._database: sqlite3.Connection | None = None

    def get(self, key: str) -> Call | None:
        row = self._run("SELECT call FROM replies WHERE key = ?", key)
        return Call.model_validate_json(row[0]) if row else None

    def put(self, key: str, call: Call) -> None:
        self._run("REPLACE INTO replies VALUES (?, ?)", key, call.model_dump_json())

    def forget(self, key: str) -> None:
        self._run("DELETE FROM replies WHERE key = ?", key)

    def forget_all(self) -> None:
        self._run("DELETE FROM replies")
        self._run("VACUUM")

    @property
    def spent(self) -> float:
        return float((self._run("SELECT spent FROM ledger") or (0,))[0])

    @spent.setter
    def spent(self, dollars: float) -> None:
        self._run("REPLACE INTO ledger VALUES (0, ?)", dollars)

    @property
    def prompt_version(self) -> int:
        """For a journal: the version of the prompts that its replies answer. Those from before versions say 0."""
        return int(self._run("PRAGMA user_version")[0]) or 1

    @prompt_version.setter
    def prompt_version(self, version: int) -> None:
        self._run(f"PRAGMA user_version = {version:d}")

    @property
    def replies_since(self) -> float:
        """For the journal of a calibration that asks afresh: when it began."""
        return float((self._run("SELECT time FROM begun") or (0,))[0])

    @replies_since.setter
    def replies_since(self, time: float) -> None:
        self._run("REPLACE INTO begun VALUES (0, ?)", time)

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _run(self, statement: str, *values: object) -> Any:
        try:
            if self._database is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                database = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
                database.executescript(_SCHEMA)
                self._database = database
            return self._database.execute(statement, values).fetchone()
        except (sqlite3.Error, OSError) as error:
            raise CouncilError(f"can't use {self.path}: {error}") from None
