"""What `auto` has learned since calibration, and the verdicts that may yet get feedback. Shared between processes."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from council.aggregators.auto.drift import Alarm
from council.aggregators.auto.rule import Auto, Watch
from council.base.errors import CouncilError, InputError
from council.protocols.trace import Trace

MEMORY_FORMAT = 1
KEPT_VERDICTS = 100_000
#: Starts the id of an example that came from feedback.
FEEDBACK = "feedback-"
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS state (fit TEXT PRIMARY KEY, settings TEXT, version INTEGER, learned TEXT, watch TEXT);
CREATE TABLE IF NOT EXISTS verdicts (id TEXT UNIQUE, fit TEXT, question TEXT, time INTEGER, trace TEXT, gold TEXT);
CREATE INDEX IF NOT EXISTS by_question ON verdicts (fit, question);
PRAGMA user_version = {MEMORY_FORMAT};
"""


class Memory:
    """`fit` names the fit and council that the state belongs to. With no `path`, it lasts as long as the process."""

    def __init__(self, path: Path | None, rule: Auto, fit: str, settings: str) -> None:
        self.path = path
        self.warnings: list[str] = []
        #: Rises whenever the rule has learned something.
        self.version = 0
        self._rule, self._fit, self._settings = rule, fit, settings
        self._as_fitted = rule.state()
        self._lock = threading.RLock()
        try:
            self._database = _open(path)
        except sqlite3.OperationalError as error:
            self.warnings.append(f"can't write {path} ({error}), so drift and feedback will be forgotten on restart")
            self._database = _open(None)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} is damaged ({error}); move it away to start again from the fit") from None

    @contextmanager
    def current(self) -> Iterator[None]:
        """Holds the lock, with the rule brought up to date with every other process, and saves it afterwards."""
        with self._lock:
            try:
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    saved = self._load()
                    yield
                    if self.version != saved:
                        row = (self._fit, self._settings, self.version, json.dumps(self._rule.state()), "")
                        self._database.execute("REPLACE INTO state VALUES (?, ?, ?, ?, ?)", row)
                    watch = self._rule.watch.model_dump_json()
                    self._database.execute("UPDATE state SET watch = ? WHERE fit = ?", (watch, self._fit))
            except sqlite3.Error as error:
                self.version = -1
                raise CouncilError(f"can't update {self.path}: {error}") from None

    def record(self, verdict: str, trace: Trace) -> None:
        """Inside `current`. A question asked before is no new evidence of drift, and is not observed again."""
        query = "SELECT 1 FROM verdicts WHERE fit = ? AND question = ?"
        question, time = trace.as_question().content(), self._rule.watch.time
        if not self._database.execute(query, (self._fit, question)).fetchone():
            self.version += bool(self._rule.observe(trace))
        row = (verdict, self._fit, question, time, trace.skeleton().model_dump_json(exclude_defaults=True))
        newest = self._database.execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, NULL)", row).lastrowid or 0
        self._database.execute("DELETE FROM verdicts WHERE rowid = ? AND gold IS NULL", (newest - KEPT_VERDICTS,))

    def label(self, verdict: str, gold: object) -> list[Alarm]:
        with self.current():
            query = "SELECT fit, question, time, trace, gold FROM verdicts WHERE id = ?"
            if (row := self._database.execute(query, (verdict,)).fetchone()) is None:
                raise UnknownVerdict(f"there is no verdict {verdict!r:.80} among the last {KEPT_VERDICTS:,}")
            fit, question, time, stored, known = row
            if fit != self._fit:
                raise InputError(f"verdict {verdict} was made before the council was changed or calibrated again")
            trace = Trace.model_validate_json(stored)
            label = trace.gold_label(gold)
            if known not in (None, label):
                raise InputError(f"verdict {verdict} already has the gold {known!r}")
            if known is not None:
                return []
            query = "SELECT 1 FROM verdicts WHERE fit = ? AND question = ? AND gold IS NOT NULL"
            if self._database.execute(query, (fit, question)).fetchone():
                return []  # One question is one label, however often it was asked.
            self._database.execute("UPDATE verdicts SET gold = ? WHERE id = ?", (label, verdict))
            self.version += 1
            return self._rule.label(trace, label, time)

    def labelled(self, since: int) -> list[Trace]:
        """Inside `current`: the verdicts that got feedback, as traces with their gold."""
        query = "SELECT question, trace, gold FROM verdicts WHERE fit = ? AND gold IS NOT NULL AND time >= ?"
        return [
            Trace.model_validate_json(stored).model_copy(update={"id": FEEDBACK + question, "gold": gold})
            for question, stored, gold in self._database.execute(query, (self._fit, since))
        ]

    def _load(self) -> int | None:
        """Returns the version on disk, if that is of these settings."""
        query = "SELECT settings, version, watch FROM state WHERE fit = ?"
        settings, version, watch = self._database.execute(query, (self._fit,)).fetchone() or (None, 0, "")
        if settings != self._settings:
            self._replay()
            self.version = version + 1
            return None
        if version != self.version:
            (learned,) = self._database.execute("SELECT learned FROM state WHERE fit = ?", (self._fit,)).fetchone()
            self._rule.restore(json.loads(learned))
            self.version = version
        self._rule.watch = Watch.model_validate_json(watch)
        return self.version

    def _replay(self) -> None:
        """The rule's settings are new, so it goes through the stored verdicts and feedback again."""
        self._rule.restore(self._as_fitted)
        seen = set()
        query = "SELECT question, time, trace, gold FROM verdicts WHERE fit = ? ORDER BY rowid"
        for question, time, stored, gold in self._database.execute(query, (self._fit,)):
            trace, self._rule.watch.time = Trace.model_validate_json(stored), time
            if question not in seen:
                seen.add(question)
                self._rule.observe(trace)
            if gold is not None:
                self._rule.label(trace, gold, time)


class UnknownVerdict(InputError):
    pass


def _open(path: Path | None) -> sqlite3.Connection:
    database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found > MEMORY_FORMAT:
        raise InputError(
            f"{path} has format {found}, and this version reads up to {MEMORY_FORMAT}; upgrade bda-council"
        )
    database.executescript(_SCHEMA)
    return database
