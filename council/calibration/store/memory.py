"""The seats' history on disk, with the verdicts that may yet get feedback. Processes can share it.

Rows are only added, and a verdict writes one. Each process builds its own `History` from them.
"""

import json
import sqlite3
import time
import uuid
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from council.aggregators.drift.alarm import AlarmEvent, undismissed
from council.aggregators.drift.history import KEPT_LABELS, History
from council.aggregators.drift.records import Example, Observation
from council.aggregators.drift.repeats import KEPT
from council.base.errors import InputError, WriteError
from council.base.frozen import digest
from council.calibration.store.memory_file import FAILURES, MOST_UNSAVED, MemoryFile
from council.files.image_store import ImageStore
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace

KEPT_VERDICTS = 100_000
#: Starts the id of an example that came from feedback.
FEEDBACK = "feedback-"
# Enough rows to fill the drift tests' window, even if most are repeats.
_ROWS_WATCHED = 3 * KEPT
_COLUMNS = "fit, question, time, trace, gold, seen, council, at"


class UnknownVerdict(InputError):
    """No stored verdict has this id."""


class StoredVerdict(NamedTuple):
    """A verdict's row. `seen` is None outside the fit's task; `council` and `at` are None in format 1."""

    key: str
    trace: Trace
    gold: str | None
    seen: Observation | None
    council: str | None
    at: float | None


class StoredAlarm(NamedTuple):
    """An alarm event as stored, with the key of its history and the seats that it is about."""

    key: str
    seats: set[str]
    event: AlarmEvent


def history_key(fit_id: str, setup: Setup) -> str:
    return digest([fit_id, setup.model_dump()])


class MemoryStore:
    """Keeps verdicts, labels and alarms in the memory file, and `history` in step with what it adds.

    Every method but `transaction` must be called inside one.
    """

    def __init__(self, path: Path | None, fit_id: str, setup: Setup, history: History) -> None:
        self.file = MemoryFile(path)
        self._images = ImageStore(path) if path else None
        self.history = history
        self.key = history_key(fit_id, setup)
        self.council = digest(setup.model_dump())
        self.seats = {f"{name}={seat.model}" for name, seat in setup.seats.items()}
        self._database: sqlite3.Connection | None = None
        self.every_alarm: list[StoredAlarm] = []
        self._began: dict[float, float] = {}
        self._generation = 0
        self._read_up_to = dict.fromkeys(("verdicts", "labels", "alarms", "questions"), 0)
        # What this process has added and not yet read back, which on a failing disk may be a while.
        self._own_verdicts: OrderedDict[str, StoredVerdict] = OrderedDict()
        self._own_labels: set[str] = set()
        self._own_alarms: set[str] = set()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open a transaction, and bring `history` up to date with every other process."""
        with self.file.transaction() as self._database:
            lost = self._start_again() if self._generation != self.file.generation else None
            try:
                if self._database:
                    self._read_alarms(self._database)
                    self._read_verdicts(self._database)
                    self._read_labels(self._database)
            except FAILURES as error:
                self.file.failed_to_read(error)
                self._database = None
            if lost and lost not in self.history.events:
                self.add_event(lost)
            yield

    def add_verdict(self, verdict: str, question: str, trace: Trace, seen: Observation | None) -> None:
        stored = StoredVerdict(self.key, trace, None, seen, self.council, time.time())
        self._own_verdicts[verdict] = stored
        if len(self._own_verdicts) > MOST_UNSAVED:
            self._own_verdicts.popitem(last=False)
        self.file.write(
            f"INSERT INTO verdicts (id, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, NULL, ?, ?, ?)",
            *(verdict, self.key, question, self.history.time, stored.trace.model_dump_json(exclude_defaults=True)),
            *(seen and seen.model_dump_json(exclude_defaults=True), self.council, stored.at),
        )
        self.file.write("DELETE FROM verdicts WHERE rowid = last_insert_rowid() - ? AND label IS NULL", KEPT_VERDICTS)
        if seen:
            self.history.add_observation(seen)

    def verdict(self, verdict: str) -> StoredVerdict:
        if verdict in self._own_verdicts:
            return self._own_verdicts[verdict]
        query = f"SELECT {_COLUMNS} FROM verdicts WHERE id = ?"
        name = verdict.encode(errors="replace").decode()
        if self._database is None or (row := self._database.execute(query, (name,)).fetchone()) is None:
            if self.file.unreadable:
                raise InputError(self.file.unreadable[0].message)
            raise UnknownVerdict(f"there is no verdict {verdict!r:.80} among the last {KEPT_VERDICTS:,}")
        return _stored_verdict(*row)

    def every_label(self) -> list[list[Example]]:
        """The feedback of each history in this file, oldest first, with its question's text where that was kept."""
        query = f"SELECT id, {_COLUMNS} FROM verdicts WHERE label IS NOT NULL ORDER BY label"
        histories: dict[str, list[Example]] = {}
        try:
            for verdict, *row in self._database.execute(query).fetchall() if self._database else ():
                if (stored := _stored_verdict(*row)).seen and stored.gold:
                    trace = Trace.model_validate_json(row[3])
                    trace = self._images.attached(trace) if self._images else trace
                    label = feedback_example(verdict, stored.seen, trace, stored.gold)
                    histories.setdefault(stored.key, []).append(label)
        except FAILURES as error:
            self.file.failed_to_read(error)
        return list(histories.values())

    def keep_question(self, verdict: str, asked: Question, written_gold: str | None) -> None:
        """Add to a labelled verdict what it takes to ask its question again."""
        self.file.write(
            "UPDATE verdicts SET trace = json_set(trace, '$.question', ?, '$.context', ?, '$.gold_text', ?) "
            "WHERE id = ? AND label IS NOT NULL",
            *(asked.question, asked.context, written_gold, verdict),
        )
        if asked.images:
            self.file.write(
                "UPDATE verdicts SET trace = json_set(trace, '$.images', json(?)) WHERE id = ? AND label IS NOT NULL",
                *(json.dumps([image.model_dump() for image in asked.images]), verdict),
            )
        if self._images:
            with suppress(WriteError):  # The label counts all the same, and calibrating says if it can't be asked.
                self._images.keep(asked.images)

    def set_gold(self, verdict: str, stored: StoredVerdict, gold: str) -> None:
        self.file.write("UPDATE verdicts SET gold = ? WHERE id = ?", gold, verdict)
        if verdict in self._own_verdicts or self.file.not_saved:
            self._own_verdicts[verdict] = stored._replace(gold=gold)

    def number_label(self, verdict: str, label: Example) -> None:
        """Store that the verdict's gold is a label of this history, which holds it already."""
        self._own_labels.add(verdict)
        self.file.write(
            "UPDATE verdicts SET fit = ?1, seen = ?2, label = 1 + "
            "(SELECT COALESCE(MAX(label), 0) FROM verdicts WHERE fit = ?1 AND label IS NOT NULL) WHERE id = ?3",
            *(self.key, label.seen.model_dump_json(exclude_defaults=True), verdict),
        )

    def add_event(self, event: AlarmEvent) -> None:
        name = uuid.uuid4().hex
        self._own_alarms.add(name)
        seats = json.dumps(sorted(self.seats))
        self.file.write("INSERT INTO alarms VALUES (?, ?, ?, ?)", name, self.key, seats, event.model_dump_json())
        self.every_alarm.append(StoredAlarm(self.key, self.seats, event))
        self.history.add_event(event)

    def alarms(self) -> list[StoredAlarm]:
        """The alarms that were not dismissed, under every fit and council that has used this file."""
        standing = []
        for key in dict.fromkeys(alarm.key for alarm in self.every_alarm):
            theirs = [alarm for alarm in self.every_alarm if alarm.key == key]
            standing += [theirs[0]._replace(event=event) for event in undismissed(alarm.event for alarm in theirs)]
        return standing

    def began_at(self, alarm: StoredAlarm) -> float:
        """When the first question that an alarm speaks of was asked."""
        query = "SELECT at FROM verdicts WHERE fit = ? AND time >= ? ORDER BY rowid LIMIT 1"
        if alarm.event.at not in self._began and self._database:
            row = self._database.execute(query, (alarm.key, alarm.event.alarm.since)).fetchone()
            self._began[alarm.event.at] = row[0] if row and row[0] else alarm.event.at
        return self._began.get(alarm.event.at, alarm.event.at)

    def new_questions(self, since: int, only_new: bool) -> list[Trace]:
        """The questions that were first asked at `since` or later; if `only_new`, also since the last call."""
        if self._database is None:
            return []
        query = """
            SELECT rowid, trace FROM verdicts AS this WHERE fit = ? AND rowid > ? AND time >= ? AND NOT EXISTS
            (SELECT 1 FROM verdicts WHERE fit = this.fit AND question = this.question AND rowid < this.rowid)
            ORDER BY rowid"""
        after = self._read_up_to["questions"] if only_new else 0
        rows = self._database.execute(query, (self.key, after, since)).fetchall()
        self._read_up_to["questions"] = rows[-1][0] if rows else after
        return [_without_question(trace) for _, trace in rows]

    def _start_again(self) -> AlarmEvent | None:
        """Reset, as the file was deleted or replaced. Returns the alarm in force, which must not go with it."""
        raised = self.history.raised
        self._generation = self.file.generation
        self._read_up_to = dict.fromkeys(self._read_up_to, 0)
        for known in (self.history, self.every_alarm, self._own_verdicts, self._own_labels, self._own_alarms):
            known.clear()
        return raised

    def _read_alarms(self, database: sqlite3.Connection) -> None:
        query = "SELECT rowid, id, fit, seats, event FROM alarms WHERE rowid > ? ORDER BY rowid"
        for rowid, name, key, seats, text in database.execute(query, (self._read_up_to["alarms"],)).fetchall():
            if name not in self._own_alarms:
                self.every_alarm.append(StoredAlarm(key, set(json.loads(seats)), AlarmEvent.model_validate_json(text)))
                if key == self.key:
                    self.history.add_event(self.every_alarm[-1].event)
            self._read_up_to["alarms"] = rowid

    def _read_verdicts(self, database: sqlite3.Connection) -> None:
        query = f"SELECT rowid, id, {_COLUMNS} FROM verdicts WHERE fit = ? AND rowid > ? ORDER BY rowid DESC LIMIT ?"
        rows = database.execute(query, (self.key, self._read_up_to["verdicts"], _ROWS_WATCHED)).fetchall()
        for rowid, verdict, _, question, time_asked, trace, _, text, _, at in reversed(rows):
            is_own = self._own_verdicts.pop(verdict, None) is not None
            seen = None if is_own else _observation(question, time_asked, trace, text, at)
            if seen and seen.time >= 0:
                self.history.add_observation(seen)
            self._read_up_to["verdicts"] = rowid

    def _read_labels(self, database: sqlite3.Connection) -> None:
        query = f"SELECT label, id, {_COLUMNS} FROM verdicts WHERE fit = ? AND label > ? ORDER BY label DESC LIMIT ?"
        rows = database.execute(query, (self.key, self._read_up_to["labels"], KEPT_LABELS)).fetchall()
        for number, verdict, *row in reversed(rows):
            if verdict in self._own_labels:
                self._own_labels.remove(verdict)
            elif (stored := _stored_verdict(*row)).seen and stored.gold:
                self.history.add_label(feedback_example(verdict, stored.seen, stored.trace, stored.gold))
            self._read_up_to["labels"] = number


def feedback_example(verdict: str, seen: Observation, trace: Trace, gold: str) -> Example:
    labelled = trace.model_copy(update={"id": f"{FEEDBACK}{seen.question}", "gold": gold})
    return Example(seen=seen, trace=labelled, verdict=verdict)


def _stored_verdict(
    key: str, question: str, time: int, trace: str, gold: str | None, seen: str | None, council: str, at: float | None
) -> StoredVerdict:
    observation = _observation(question, time, trace, seen, at)
    return StoredVerdict(key, _without_question(trace), gold, observation, council, at)


def _without_question(stored: str) -> Trace:
    """A verdict's trace as it was first stored, so that a rule reads the same before and after its label."""
    trace = Trace.model_validate_json(stored)
    nothing = {"question": "", "context": None, "images": (), "gold_text": None}
    return trace.model_copy(update=nothing) if trace.question else trace


def _observation(question: str, time: int, trace: str, seen: str | None, at: float | None) -> Observation | None:
    if seen:
        return Observation.model_validate_json(seen)
    return Observation.of(Trace.model_validate_json(trace), time, question) if at is None else None
