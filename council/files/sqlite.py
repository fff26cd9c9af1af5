"""Opening a SQLite file that several processes share, or that this one may only read."""

import sqlite3
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_delay, wait_random

_SECONDS_TO_WAIT = 30


def _is_busy(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname.startswith("SQLITE_BUSY")


# SQLite doesn't wait for the lock that it needs to turn a new file to WAL.
@retry(
    retry=retry_if_exception(_is_busy), wait=wait_random(0, 0.05), stop=stop_after_delay(_SECONDS_TO_WAIT), reraise=True
)
def connect(path: Path | None) -> sqlite3.Connection:
    """Open a database, in memory if no path. A write survives a killed process; a power cut may cost the last few."""
    database = _connect(str(path or ":memory:"))
    try:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    except sqlite3.Error:
        database.close()
        raise
    return database


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Open a database read-only, as it is now: connect again to see later changes."""
    # Reading a WAL file makes an index beside it, which a read-only folder or a full disk doesn't allow. With no log
    # there, the file itself is whole, and SQLite can be told to do without.
    log = Path(f"{path}-wal")
    mode = "mode=ro" if log.exists() and log.stat().st_size else "immutable=1"
    return _connect(f"{path.absolute().as_uri()}?{mode}", uri=True)


def _connect(name: str, uri: bool = False) -> sqlite3.Connection:
    return sqlite3.connect(name, timeout=_SECONDS_TO_WAIT, isolation_level=None, check_same_thread=False, uri=uri)
