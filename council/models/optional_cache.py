"""A reply cache that never raises. It only saves money, so a fault in it is a note on a call."""

import time
from collections.abc import Callable
from contextlib import suppress

from council.models.cache import ReplyStore, StoreError
from council.protocols.records import CACHE_NOTE, Call

#: Seconds without writing after waiting in vain for another program's lock, since that wait holds up every call.
REST = 60.0


class OptionalCache:
    """Wraps a `ReplyStore`, and turns its errors into notes on calls."""

    def __init__(self, store: ReplyStore) -> None:
        self._store = store
        self._resting_until = 0.0
        self._note = ""
        # The keys of replies that are still in the file only because they could not be replaced or deleted.
        self._outdated: set[str] = set()

    def get(self, key: str) -> Call | None:
        if key in self._outdated:
            return None
        call, note = self._read(key)
        return call and with_note(call, note).model_copy(update={"cached": True})

    def put(self, key: str, call: Call) -> str | None:
        """Store a reply. Returns a note if it was not kept."""
        return self._write(key, lambda: self._store.put(key, call))

    def forget(self, key: str) -> None:
        self._write(key, lambda: self._store.forget(key))

    def _read(self, key: str) -> tuple[Call | None, str | None]:
        try:
            return self._store.get(key), None
        except StoreError as error:
            with suppress(StoreError):
                return self._store.get_without_writing(key), _note_on(error)
        return None, None

    def _write(self, key: str, change: Callable[[], None]) -> str | None:
        if time.monotonic() >= self._resting_until:
            try:
                change()
            except StoreError as error:
                self._note = _note_on(error)
                if error.is_locked:
                    self._resting_until = time.monotonic() + REST
            else:
                self._outdated.discard(key)
                return None
        if self.get(key):
            self._outdated.add(key)
        return self._note


def with_note(call: Call, note: str | None) -> Call:
    return call.model_copy(update={"notes": (*call.notes, note)}) if note else call


def _note_on(error: StoreError) -> str:
    """A note on a cache error, without the path, since a server's clients read it."""
    return f"{CACHE_NOTE}: {error.cause}"
