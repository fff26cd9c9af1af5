"""A sheet of rows for a person to label, and reading its golds back."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from council.base.cells import Cells, column_key, column_named, column_of, pick
from council.base.errors import InputError, blamed
from council.base.notices import Notice, notice_of
from council.files.fingerprints import cells_fingerprint, comparable_text
from council.files.layout import ID_NAMES, SURE_GOLD_NAMES, Layout
from council.files.tables.reading import TableSource
from council.files.tables.rows import TableRow
from council.files.verdict_columns import ROW_KEY
from council.protocols.labels import as_label, label_key
from council.protocols.rows import CellTable, Rows

#: A table with a `gold` column, or a mapping from id to gold.
GoldSource = TableSource | Mapping[Any, object]

# "r12-3fa9c2d1": the row's number, and a fingerprint of its cells. No spreadsheet takes it for a number or a date.
_KEY = re.compile(r"r(\d{1,12})-([0-9a-f]{8})")


class Given(NamedTuple):
    """A gold as a person wrote it, and where."""

    gold: str
    place: str


def row_key(row: int, cells: Cells, gold_column: str | None) -> str:
    return f"r{row + 1}-{_fingerprint(cells, gold_column)}"


class Sheet:
    """A labelled sheet, whose golds can be matched to a table's rows."""

    def __init__(self, source: GoldSource, layout: Layout) -> None:
        if isinstance(source, Mapping):
            source = [{"id": name, "gold": gold} for name, gold in source.items()]
        names = ("gold", *layout.mapped.get("gold", ()), *SURE_GOLD_NAMES, "label")
        table = Layout().open(source, [ROW_KEY, *names])
        self._name = table.name
        self._columns = table.columns
        self._key = column_named(ROW_KEY, table.columns)
        self._mapped_ids = layout.mapped.get("id", [])
        gold_column = next(filter(None, (column_named(name, table.columns) for name in names)), None)
        if gold_column is None:
            raise InputError(f"{table.name} has no column `gold` (the columns are {', '.join(table.columns):.200})")
        self._gold_column = gold_column
        #: The rows that have been labelled.
        self.labelled: list[tuple[TableRow, str]] = []
        for row in table:
            with blamed(row.place):
                gold = pick(row.cells, gold_column)
                if gold is not None and not layout.is_missing(as_label(gold)):
                    self.labelled.append((row, as_label(gold)))

    def golds_for(self, rows: CellTable, gold_column: str | None) -> tuple[dict[int, Given], list[Notice]]:
        """Each gold under the row that it is for. That is found by its key, or else its cells, or else its id."""
        if not self.labelled:
            return {}, [Notice(code="golds_not_used", message=f"{self._name} has no gold filled in")]
        keyed = ((place, self._keyed(place, rows, gold_column)) for place in range(len(self.labelled)))
        matching = _Matching(self.labelled, rows, gold_column, {place: row for place, row in keyed if row is not None})
        found = matching.found
        if self._key:
            matching.by(self._keys_fingerprint, matching.fingerprint)
        shared = [name for name in self._columns if name != self._gold_column and column_named(name, rows.columns)]
        if shared:
            matching.by(_values_of(shared), _values_of(shared))
        before = len(found)
        ours, theirs = (self._ids_among(names) for names in (self._columns, rows.columns))
        if ours and theirs:
            matching.by(_values_of(ours), _values_of(theirs))
        notices = []
        if shared and (changed := len(found) - before):
            message = f"{changed} rows of {self._name} differ from the table's, and were matched by their id alone"
            notices.append(notice_of("golds_conflict", message, rows=changed))
        if lost := [row for place, (row, _) in enumerate(self.labelled) if place not in found]:
            problem = f"{len(lost)} labelled rows match no row of the table, the first at {lost[0].place}"
            if not found:
                raise InputError(f"{problem}; a sheet needs its `{ROW_KEY}`, or the table's `id`")
            notices.append(notice_of("golds_not_used", problem, rows=len(lost)))
        return self._by_row(found), notices

    def _by_row(self, found: Mapping[int, int]) -> dict[int, Given]:
        golds: dict[int, Given] = {}
        for place, number in sorted(found.items()):
            row, gold = self.labelled[place]
            earlier = golds.setdefault(number, Given(gold, row.place))
            if label_key(earlier.gold) != label_key(gold):
                raise InputError(
                    f"{row.place}: this row's gold is {gold!r:.60}, and {earlier.gold!r:.60} at {earlier.place}"
                )
        return golds

    def _parsed_key(self, cells: Cells) -> re.Match[str] | None:
        return _KEY.fullmatch(str(cells.get(self._key or "")).strip().lower())

    def _keys_fingerprint(self, cells: Cells) -> str | None:
        key = self._parsed_key(cells)
        return key[2] if key else None

    def _keyed(self, place: int, rows: CellTable, gold_column: str | None) -> int | None:
        """The row that a key names, if it still stands there."""
        key = self._parsed_key(self.labelled[place][0].cells)
        if key is None or not 1 <= int(key[1]) <= len(rows):
            return None
        row = int(key[1]) - 1
        return row if _fingerprint(rows[row], gold_column) == key[2] else None

    def _ids_among(self, columns: Sequence[str]) -> list[str]:
        if self._mapped_ids and all(column_of(path, columns) for path in self._mapped_ids):
            return self._mapped_ids
        return [name for name in ("id", *ID_NAMES) if column_named(name, columns)][:1]


@dataclass(frozen=True)
class _Matching:
    """Matches a sheet to a table. `found` maps the place of each `labelled` row to its row in the table."""

    labelled: Sequence[tuple[TableRow, str]]
    rows: CellTable
    gold_column: str | None
    found: dict[int, int]

    def fingerprint(self, cells: Cells) -> str:
        return _fingerprint(cells, self.gold_column)

    def by(self, in_the_sheet: Callable[[Cells], object], in_the_table: Callable[[Cells], object]) -> None:
        """Match the remaining rows by a value that they have in both the sheet and the table."""
        wanted = defaultdict(list)
        for place, (row, _) in enumerate(self.labelled):
            if place not in self.found and (mark := in_the_sheet(row.cells)) is not None:
                wanted[mark].append(place)
        for number in range(len(self.rows)) if wanted else ():
            for place in wanted.get(in_the_table(self.rows[number]), ()):
                first = self.found.setdefault(place, number)
                if first != number and self.fingerprint(self.rows[first]) != self.fingerprint(self.rows[number]):
                    raise InputError(
                        f"{self.labelled[place][0].place}: this matches rows {first + 1} and {number + 1} of the "
                        "table, which differ; add a column that tells them apart"
                    )


def _values_of(columns: Sequence[str]) -> Callable[[Cells], tuple[str, ...] | None]:
    def values(cells: Cells) -> tuple[str, ...] | None:
        texts = tuple(comparable_text(pick(cells, column)) for column in columns)
        return texts if any(texts) else None

    return values


def _fingerprint(cells: Cells, gold_column: str | None) -> str:
    """The fingerprint in a row's key, which is the same before and after the row is labelled."""
    left_out = {"gold", column_key(ROW_KEY), column_key(gold_column or "gold")}
    return cells_fingerprint(cells, [name for name in cells if column_key(name) not in left_out])[:8]


def with_sheet(rows: Rows, sheet: Sheet | None) -> Rows:
    """The rows with a sheet's golds, which replace any of their own."""
    if sheet is None:
        return rows
    given, notices = sheet.golds_for(rows.table, rows.roles.gold)
    golds = list(rows.given_golds)
    overruled = []
    for row, (written, place) in given.items():
        with blamed(place):
            golds[row] = rows.read_gold(row, written)
        if rows.given_golds[row] not in (None, golds[row]):
            overruled.append(place)
    if overruled:
        message = f"{len(overruled)} golds differ from the table's own and replace them, the first at {overruled[0]}"
        notices.append(notice_of("golds_conflict", message, golds=len(overruled)))
    return replace(
        rows,
        given_golds=golds,
        sheet_golds={row: written for row, (written, _) in given.items()},
        reading_notices=[*rows.reading_notices, *notices],
    )
