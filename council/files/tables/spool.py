"""A list on disk, so that memory doesn't grow with a table's rows."""

import pickle
import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

from council.base.cells import Cells, pick

T = TypeVar("T")


class Spool(Generic[T]):
    """An append-only list in a temporary file, which has no name and is deleted with the list."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=2**16)  # noqa: SIM115
        self._ends = array("q", [0])
        self._position = 0
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append(self, item: T) -> None:
        data = pickle.dumps(item)
        with self._lock:
            self._go_to(self._ends[-1], len(data))
            self._file.write(data)
            self._ends.append(self._position)

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, place: int) -> T:
        with self._lock:
            size = self._ends[place + 1] - self._ends[place]
            self._go_to(self._ends[place], size)
            data = self._file.read(size)
        item: T = pickle.loads(data)
        return item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def _go_to(self, start: int, size: int) -> None:
        """Get ready to read or write so many bytes. Most follow the last ones, and a seek would empty the buffer."""
        if start != self._position:
            self._file.seek(start)
        self._position = start + size


class SpooledTable(Spool[Cells]):
    """A table's cells on disk."""

    def __init__(self, name: str, columns: list[str]) -> None:
        super().__init__()
        self.name = name
        self.columns = columns

    def column(self, path: str) -> Iterator[Any]:
        return (pick(cells, path) for cells in self)

    def rows_of(self, columns: Sequence[str]) -> Iterator[list[Any]]:
        return (list(map(cells.get, columns)) for cells in self)
