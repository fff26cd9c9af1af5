"""The seats' history on disk, with the verdicts that may yet get feedback. Processes can share it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from council.aggregators.auto.history import DriftState, Example, History
from council.base.errors import CouncilError, InputError
from council.base.notices import Notice
from council.calibration.store_schema import open_store
from council.protocols.trace import Trace

KEPT_VERDICTS = 100_000
#: Starts the id of an example that came from feedback.
FEEDBACK = "feedback-"


class UnknownVerdict(InputError):
    pass


class StoredVerdict(NamedTuple):
    question: str
    time: int
    trace: Trace
    gold: str | None


class OnlineStore:
    """`key` names the fit and council that the history belongs to. With no `path`, it lasts as long as the process.

    Every method but `transaction` must be called inside one.
    """

    def __init__(self, path: Path | None, key: str, history: History) -> None:
        self.history = history
        self.notices: list[Notice] = []
        self._path = path
        self._key = key
        self._as_calibrated = history.drift.model_dump_json()
        self._calibration = len(history.labels)
        self._last_row_read = 0
        try:
            self._database = open_store(path)
        except sqlite3.OperationalError as error:
            message = f"can't write {path} ({error}), so drift and feedback will be forgotten on restart"
            self.notices.append(Notice(code="state_not_saved", message=message))
            self._database = open_store(None)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is damaged ({error}); move it away to start again from the fit") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Brings `history` up to date with every other process, holds them off, and saves it afterwards."""
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                stored = self._load()
                yield
                if (drift := self.history.drift.model_dump_json()) != stored:
                    self._database.execute("REPLACE INTO drift VALUES (?, ?)", (self._key, drift))
        except Exception as error:
            del self.history.labels[self._calibration :]  # They are read again, without any that was rolled back.
            if isinstance(error, sqlite3.Error):
                raise CouncilError(f"can't update {self._path}: {error}") from None
            raise

    def was_asked(self, question: str) -> bool:
        query = "SELECT 1 FROM verdicts WHERE fit = ? AND question = ?"
        return self._database.execute(query, (self._key, question)).fetchone() is not None

    def was_labelled(self, question: str) -> bool:
        query = "SELECT 1 FROM verdicts WHERE fit = ? AND question = ? AND gold IS NOT NULL"
        return self._database.execute(query, (self._key, question)).fetchone() is not None

    def add_verdict(self, verdict: str, question: str, time: int, trace: Trace) -> None:
        row = (verdict, self._key, question, time, trace.skeleton().model_dump_json(exclude_defaults=True))
        query = "INSERT INTO verdicts (id, fit, question, time, trace) VALUES (?, ?, ?, ?, ?)"
        newest = self._database.execute(query, row).lastrowid or 0
        self._database.execute("DELETE FROM verdicts WHERE rowid = ? AND gold IS NULL", (newest - KEPT_VERDICTS,))

    def verdict(self, verdict: str) -> StoredVerdict:
        query = "SELECT fit, question, time, trace, gold FROM verdicts WHERE id = ?"
        if (row := self._database.execute(query, (verdict,)).fetchone()) is None:
            raise UnknownVerdict(f"there is no verdict {verdict!r:.80} among the last {KEPT_VERDICTS:,}")
        key, question, time, trace, gold = row
        if key != self._key:
            raise InputError(f"verdict {verdict} was made before the council was changed or calibrated again")
        return StoredVerdict(question, time, Trace.model_validate_json(trace), gold)

    def add_label(self, verdict: str, gold: str) -> None:
        """Call it before the label joins `history`."""
        number = len(self.history.labels) - self._calibration + 1
        self._database.execute("UPDATE verdicts SET gold = ?, label = ? WHERE id = ?", (gold, number, verdict))

    def new_questions(self) -> list[tuple[int, Trace]]:
        """The questions that were first asked since the last call, each with its time."""
        query = """
            SELECT rowid, time, trace FROM verdicts AS this WHERE fit = ? AND rowid > ? AND NOT EXISTS
            (SELECT 1 FROM verdicts WHERE fit = this.fit AND question = this.question AND rowid < this.rowid)
            ORDER BY rowid"""
        found = []
        for rowid, time, trace in self._database.execute(query, (self._key, self._last_row_read)):
            self._last_row_read = rowid
            found.append((time, Trace.model_validate_json(trace)))
        return found

    def _load(self) -> str:
        row = self._database.execute("SELECT state FROM drift WHERE fit = ?", (self._key,)).fetchone()
        stored: str = row[0] if row else self._as_calibrated
        self.history.drift = DriftState.model_validate_json(stored)
        query = "SELECT question, time, trace, gold FROM verdicts WHERE fit = ? AND label > ? ORDER BY label"
        known = len(self.history.labels) - self._calibration
        for question, time, trace, gold in self._database.execute(query, (self._key, known)):
            self.history.labels.append(as_example(question, time, Trace.model_validate_json(trace), gold))
        return stored


def as_example(question: str, time: int, trace: Trace, gold: str) -> Example:
    return Example(time=time, trace=trace.model_copy(update={"id": FEEDBACK + question, "gold": gold}))
