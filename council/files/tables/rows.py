"""A table, whatever it was read from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from council.base.errors import InputError
from council.base.forking import cached_property

MAX_COLUMNS = 20_000


class TableRow(NamedTuple):
    """A row's cells. `unit` and `number` say where it stands, as "votes.csv, line" and 12."""

    unit: str
    number: int
    cells: dict[str, Any]

    @property
    def place(self) -> str:
        return f"{self.unit} {self.number}"


class Table:
    """Rows that can be read as often as needed. A file's are streamed each time, and never all held."""

    def __init__(
        self,
        name: str,
        read: Callable[[], Iterable[TableRow]],
        header: Sequence[str] | None = None,
        is_text: bool = False,
        read_columns: Callable[[], dict[str, list[Any]] | None] | None = None,
    ) -> None:
        #: A quicker way to read it whole. It gives None if any row is out of the ordinary.
        self.read_columns = read_columns
        self.name = name
        #: Whether every cell is text, as in a CSV.
        self.is_text = is_text
        #: Its file, if it has one.
        self.path: Path | None = None
        #: The criterion whose view it is, if it is one.
        self.criterion: str | None = None
        self._read = read
        self._header = header

    def __iter__(self) -> Iterator[TableRow]:
        rows = iter(self._read())
        first = next(rows, None)
        if first is None:
            raise InputError(f"{self.name} has no rows")
        yield first
        yield from rows

    @cached_property
    def first(self) -> TableRow:
        return next(iter(self))

    @cached_property
    def columns(self) -> list[str]:
        """The header's names or, without a header, every name that any row has."""
        if self._header is not None:
            return list(self._header)
        names = dict.fromkeys(self.first.cells)
        for row in self.readable_rows():
            names.update(row.cells)
            if len(names) > MAX_COLUMNS:
                break
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{self.name}: a table may have at most {MAX_COLUMNS:,} columns")
        return list(names)

    def remembered(self) -> "Table":
        """The table, read only once however often it is gone through."""
        read = self._read if self.read_columns else cache(lambda: list(self))
        return self.derived(read, self.columns, self.read_columns and cache(self.read_columns))

    def derived(
        self,
        read: Callable[[], Iterable[TableRow]],
        header: Sequence[str],
        read_columns: Callable[[], dict[str, list[Any]] | None] | None = None,
    ) -> "Table":
        """A table of the same origin, with other rows or columns."""
        table = Table(self.name, read, header, self.is_text, read_columns)
        table.path, table.criterion = self.path, self.criterion
        return table

    def readable_rows(self) -> Iterator[TableRow]:
        """The rows before any that is damaged, for a look ahead. Reading them in earnest reports the damage."""
        with suppress(InputError):
            yield from self
