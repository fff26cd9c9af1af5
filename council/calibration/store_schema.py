"""The tables of NAME.memory.sqlite, and the migration of its earlier formats."""

import json
import sqlite3
from pathlib import Path

from council.base.errors import InputError

MEMORY_FORMAT = 2


def open_store(path: Path | None) -> sqlite3.Connection:
    database = sqlite3.connect(path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False)
    database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    with database:
        database.execute("BEGIN IMMEDIATE")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > MEMORY_FORMAT:
            raise InputError(
                f"{path} has format {found}, and this version reads up to {MEMORY_FORMAT}; upgrade bda-council"
            )
        for migrate in _MIGRATIONS[found:]:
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
    """Format 1 held `auto`'s whole state. Now the labels are numbered, and any rule is brought up to date from them."""
    database.execute("CREATE TABLE drift (fit TEXT PRIMARY KEY, state TEXT)")
    database.execute("ALTER TABLE verdicts ADD COLUMN label INTEGER")
    database.execute("CREATE INDEX by_label ON verdicts (fit, label) WHERE label IS NOT NULL")
    for key, learned, watch in database.execute("SELECT fit, learned, watch FROM state").fetchall():
        state = json.loads(learned)
        drift = json.loads(watch) | {"labels_at_alarm": len(state["examples"]) - state["unfitted"]}
        database.execute("INSERT INTO drift VALUES (?, ?)", (key, json.dumps(drift)))
        place = {example["time"]: number for number, example in enumerate(state["examples"])}
        rows = database.execute("SELECT rowid, time FROM verdicts WHERE fit = ? AND gold IS NOT NULL", (key,))
        in_order = sorted(rows, key=lambda row: (place.get(row[1], -1), row[0]))
        numbered = [(number, rowid) for number, (rowid, _) in enumerate(in_order, start=1)]
        database.executemany("UPDATE verdicts SET label = ? WHERE rowid = ?", numbered)
    database.execute("DROP TABLE state")


_MIGRATIONS = (_to_format_1, _to_format_2)
