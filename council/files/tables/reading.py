"""The one reader of tables: files, data frames and rows in memory."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from council.base.errors import InputError
from council.files.tables.delimited import delimited_table
from council.files.tables.frames import Frame, frame_table, parquet_table, plain
from council.files.tables.inspect_logs import inspect_table
from council.files.tables.json_rows import json_table
from council.files.tables.rows import Table, TableRow
from council.files.tables.workbooks import workbook_table
from council.files.text import AnyPath, opened

#: The path of a file, a data frame, or rows.
TableSource = AnyPath | Frame | Table | Iterable[Mapping[str, Any]]

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"
# A zip archive, such as xlsx and ods, and the container of xls.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: TableSource, known: Collection[str] = (), header: Sequence[str] | None = None, sheet: str | None = None
) -> Table:
    """Open any source as a table. `known` are its likely column keys; `header` names the columns if it has none."""
    if isinstance(source, str | os.PathLike):
        from_a_file = _file_table(source, known, header, sheet)
        from_a_file.path = Path(source)
        return from_a_file
    if isinstance(source, Table):
        return source
    if table := frame_table(source):
        return table
    if isinstance(source, Mapping | bytes) or not isinstance(source, Iterable):
        raise InputError(f"a table is a path, a data frame or a list of rows, not one {type(source).__name__}")
    rows = [row_of(record, number) for number, record in enumerate(source, start=1)]
    return Table("the list", lambda: rows)


def is_a_path_or_frame(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def row_of(record: Any, number: int) -> TableRow:
    if not isinstance(record, Mapping):
        raise InputError(f"row {number}: expected a mapping from column to value, not {type(record).__name__}")
    try:
        return TableRow("row", number, {str(name): plain(value) for name, value in record.items()})
    except RecursionError:
        raise InputError(f"row {number} is nested too deeply") from None


def _file_table(path: AnyPath, known: Collection[str], header: Sequence[str] | None, sheet: str | None) -> Table:
    """A file as a table. Its first bytes say what format it is, since its name may not."""
    try:
        with open(path, "rb") as file:
            magic = file.read(8)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    if magic.startswith(_WORKBOOKS) and str(path).lower().endswith(".eval"):
        return inspect_table(path)
    if magic.startswith(_WORKBOOKS):
        return workbook_table(path, known, header, sheet)
    if magic.startswith(_PARQUET[:4]) and (magic.startswith(_PARQUET) or str(path).lower().endswith(".parquet")):
        return parquet_table(path)
    gzipped = magic.startswith(_GZIP)
    with opened(path, gzipped) as file:
        start = "".join(file.read(4096).split())
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    is_json = start.startswith(('{"', '[{"'))
    if is_json or (
        suffix not in (".csv", ".tsv") and (start.startswith(("{", "[")) or suffix in (".jsonl", ".ndjson"))
    ):
        return json_table(path, gzipped, known, sheet)
    return delimited_table(path, gzipped, known, header)
