"""Spreadsheets: xlsx, xls and ods are read with calamine, and xlsx is written with XlsxWriter."""

import datetime
import math
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from council.base.cells import cell_text, column_named
from council.base.errors import InputError
from council.base.settings import nearest
from council.files.tables.header import HEADER_WITHIN, find_header, names_known
from council.files.tables.rows import Table, TableRow
from council.files.tables.unpacked_size import MAX_SHEET_CELLS, extents_of, require_a_small_archive
from council.files.text import AnyPath

# Excel's own limits.
MAX_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_CELL = 32_767
_MOST_DIGITS = 15
_FIRST_YEAR = 1901


def workbook_table(path: AnyPath, known: Collection[str], given: Sequence[str] | None, sheet: str | None) -> Table:
    grids = _grids(path, sheet)
    if not grids:
        raise InputError(f"{path} has no rows")
    # A sheet of notes beside the one with the table leaves no doubt.
    tables = [name for name, grid in grids.items() if any(names_known(row, known) for row in grid[:HEADER_WITHIN])]
    if len(grids) > 1 and len(tables) != 1:
        names = ", ".join(map(repr, grids))
        raise InputError(f"{path} has the sheets {names:.300}; choose one with --sheet")
    grid = grids[tables[0]] if tables else next(iter(grids.values()))
    header = find_header([list(map(_plain, row)) for row in grid[:HEADER_WITHIN]], known, given, str(path))

    def rows() -> Iterator[TableRow]:
        numbered = ((row + 1, list(map(_plain, grid[row]))) for row in range(header.start, len(grid)))
        return header.rows(f"{path}, row", numbered)

    return Table(str(path), rows, header.columns)


def _grids(path: AnyPath, sheet: str | None) -> dict[str, list[list[Any]]]:
    """The cells of the sheet that was asked for, or of each visible one that has any."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if zipfile.is_zipfile(path):
            require_a_small_archive(path)
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            if (name := column_named(sheet, book.sheet_names)) is None:
                raise InputError(f"{path} has no sheet {sheet!r}; {nearest(sheet, book.sheet_names)}")
            names = [name]
        grids = {}
        for name in names:
            for rows, columns in extents_of(path, name):
                _require_a_small_sheet(path, name, names, rows, columns)
            cells = book.get_sheet_by_name(name)
            last_row, last_column = cells.end or (0, 0)
            _require_a_small_sheet(path, name, names, last_row + 1, last_column + 1)
            grids[name] = cells.to_python(skip_empty_area=False)
    # zipfile raises a RuntimeError for a part that is encrypted, or packed in a way that it doesn't know.
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path} is not a workbook that can be read: {error}") from None
    return {name: grid for name, grid in grids.items() if grid}


def _require_a_small_sheet(path: AnyPath, name: str, among: Sequence[str], rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        others = ", ".join(repr(other) for other in among if other != name)
        way_out = f"choose another sheet ({others:.300}) with --sheet" if others else "use CSV"
        raise InputError(
            f"{path}: a sheet may span at most {MAX_SHEET_CELLS:,} cells, and {name!r} reaches row {rows:,} and "
            f"column {columns:,}; delete any stray cell, or {way_out}"
        )


def _plain(cell: Any) -> Any:
    """A cell as a Python value. A workbook has no whole numbers, and calls an empty cell empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return None if cell == "" else cell


def write_workbook(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write an xlsx file. Text is stored as text, so that none of it is a formula or a link."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(columns) > MAX_SHEET_COLUMNS:
        raise InputError(f"a sheet has at most {MAX_SHEET_COLUMNS:,} columns; write CSV instead")
    try:
        with Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            day = book.add_format({"num_format": "yyyy-mm-dd"})
            moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
            for place, name in enumerate(columns):
                _write_cell(sheet, 0, place, name, name)
            for number, cells in enumerate(rows, start=1):
                if number >= MAX_ROWS:
                    raise InputError(f"a sheet has at most {MAX_ROWS:,} rows; write CSV instead")
                for place, cell in enumerate(cells):
                    if _is_a_sheets_date(cell):
                        sheet.write_datetime(
                            number, place, cell, moment if isinstance(cell, datetime.datetime) else day
                        )
                    else:
                        _write_cell(sheet, number, place, cell, columns[place])
    except FileCreateError as error:
        raise error.args[0] from None


def _is_a_sheets_date(cell: Any) -> bool:
    """Whether it is a date that a sheet can hold: one with no time zone, and no finer than a millisecond."""
    if isinstance(cell, datetime.datetime) and (cell.tzinfo or cell.microsecond % 1000):
        return False
    return isinstance(cell, datetime.date) and cell.year >= _FIRST_YEAR


def _write_cell(sheet: Any, row: int, place: int, cell: Any, column: str) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, place, cell)
    elif isinstance(cell, int | float) and abs(cell) < 10**_MOST_DIGITS and math.isfinite(cell):
        sheet.write_number(row, place, cell)
    elif text := cell_text(cell).encode(errors="backslashreplace").decode():
        # Excel counts in UTF-16, where an emoji is two characters.
        length = len(text.encode("utf-16-le")) // 2
        if length > MAX_CELL:
            raise InputError(
                f"row {row} has {length:,} characters in {column!r:.80}, and a sheet's cell holds {MAX_CELL:,}; "
                "write CSV, JSONL or Parquet instead"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take such text for markup of its own, and not escape it.
            sheet.write_rich_string(row, place, text[:1], text[1:2], text[2:])
        else:
            sheet.write_string(row, place, text)
