"""A whole table in memory, to be read a column at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from council.base.cells import Cells, pick
from council.files.tables.rows import Table, TableRow


class HeldTable:
    """A table in memory, by column. `place_of` locates a row in its file; it is only for errors, and may be slow."""

    def __init__(
        self,
        name: str,
        values: Mapping[str, Sequence[Any]],
        place_of: Callable[[int], str],
        is_text: bool = False,
        rows: Sequence[Cells] | None = None,
    ) -> None:
        self.name = name
        self.columns = list(values)
        self.place_of = place_of
        self.is_text = is_text
        self._values = values
        #: As they were written, if a field that a row lacks is to be told from one that is empty.
        self._rows = rows
        self._size = len(next(iter(values.values()), rows or ()))

    @classmethod
    def of(cls, table: Table) -> "HeldTable":
        values = table.read_columns() if table.read_columns else None
        if values is not None:
            return cls(table.name, values, lambda row: next(islice(table, row, None)).place, table.is_text)
        rows = list(table)
        cells = [row.cells for row in rows]
        values = {column: [row.get(column) for row in cells] for column in table.columns}
        return cls(table.name, values, lambda row: rows[row].place, table.is_text, cells)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, row: int) -> Cells:
        if self._rows is not None:
            return self._rows[row]
        return {column: values[row] for column, values in self._values.items()}

    def __iter__(self) -> Iterator[Cells]:
        return map(self.__getitem__, range(len(self)))

    def column(self, path: str) -> Sequence[Any]:
        """A column's values as they are written, or a nested field's."""
        spellings = sum(column.casefold() == path.casefold() for column in self.columns)
        return self._values[path] if path in self._values and spellings == 1 else [pick(cells, path) for cells in self]

    def rows_of(self, columns: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        return zip(*(self._values[column] for column in columns), strict=True)

    def as_table(self) -> Table:
        return Table(
            self.name,
            lambda: (TableRow("row", n, dict(cells)) for n, cells in enumerate(self, 1)),
            self.columns,
            self.is_text,
        )
