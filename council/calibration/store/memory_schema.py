"""The tables of NAME.memory.sqlite, and the migration of its earlier formats."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from council.base.errors import InputError
from council.files.sqlite import connect, connect_to_read

MEMORY_FORMAT = 2


def open_to_write(path: Path | None) -> sqlite3.Connection:
    return _migrated(connect(path), path)


def open_to_read(path: Path) -> sqlite3.Connection:
    """Open the file read-only. One of an earlier format is migrated in a copy."""
    database = connect_to_read(path)
    if _format_of(database, path) == MEMORY_FORMAT:
        return database
    copy = connect(None)
    with closing(database):
        database.backup(copy)
    return _migrated(copy, path)


def _format_of(database: sqlite3.Connection, path: Path | None) -> int:
    found: int = database.execute("PRAGMA user_version").fetchone()[0]
    if found > MEMORY_FORMAT:
        raise InputError(
            f"{path} has format {found}, and this version reads up to {MEMORY_FORMAT}; upgrade bda-council"
        )
    return found


def _migrated(database: sqlite3.Connection, path: Path | None) -> sqlite3.Connection:
    if _format_of(database, path) < MEMORY_FORMAT:
        with database:
            database.execute("BEGIN IMMEDIATE")
            # Another process may have done it meanwhile.
            for migrate in _MIGRATIONS[_format_of(database, path) :]:
                migrate(database)
            database.execute(f"PRAGMA user_version = {MEMORY_FORMAT}")
    return database


def _to_format_1(database: sqlite3.Connection) -> None:
    for statement in (
        "TABLE IF NOT EXISTS state (fit TEXT PRIMARY KEY, settings TEXT, version INTEGER, learned TEXT, watch TEXT)",
        "TABLE IF NOT EXISTS verdicts (id TEXT UNIQUE, fit TEXT, question TEXT, time INTEGER, trace TEXT, gold TEXT)",
        "INDEX IF NOT EXISTS by_question ON verdicts (fit, question)",
    ):
        database.execute(f"CREATE {statement}")


def _to_format_2(database: sqlite3.Connection) -> None:
    """Migrate from format 1, which held `auto`'s whole state.

    Format 2 holds only what happened, from which any rule's state follows. `label` numbers the labels in the order
    given. `seen` is a verdict's observation, `council` a fingerprint of the council, and `at` the time; the verdicts of
    format 1 have none of the three.
    """
    for column in ("label INTEGER", "seen TEXT", "council TEXT", "at REAL"):
        database.execute(f"ALTER TABLE verdicts ADD COLUMN {column}")
    database.execute("CREATE INDEX by_fit ON verdicts (fit)")
    database.execute("CREATE INDEX by_label ON verdicts (fit, label) WHERE label IS NOT NULL")
    database.execute("CREATE TABLE alarms (id TEXT UNIQUE, fit TEXT, seats TEXT, event TEXT)")
    for key, learned, watched in database.execute("SELECT fit, learned, watch FROM state").fetchall():
        state = json.loads(learned)
        watch = json.loads(watched)
        if watch["alarm"]:
            labels = len(state["examples"]) - state["unfitted"]
            event = {"action": "raised", "alarm": watch["alarm"], "time": watch["time"], "labels": labels}
            database.execute("INSERT INTO alarms VALUES (?, ?, '[]', ?)", (key, key, json.dumps(event)))
        place = {example["time"]: number for number, example in enumerate(state["examples"])}
        rows = database.execute("SELECT rowid, time FROM verdicts WHERE fit = ? AND gold IS NOT NULL", (key,))
        in_order = sorted(rows, key=lambda row: (place.get(row[1], -1), row[0]))
        numbered = [(number, rowid) for number, (rowid, _) in enumerate(in_order, start=1)]
        database.executemany("UPDATE verdicts SET label = ? WHERE rowid = ?", numbered)
    database.execute("DROP TABLE state")


_MIGRATIONS = (_to_format_1, _to_format_2)
