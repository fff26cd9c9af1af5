"""Writing a table in the format that its file's name asks for."""

import csv
import gzip
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from council.base.cells import present
from council.base.errors import InputError
from council.files.tables.frames import require_parquet, write_parquet
from council.files.tables.spelling import cell_text, defused
from council.files.tables.workbooks import write_workbook
from council.files.text import drafted

Rows = Iterable[Sequence[Any]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_FORMATS = (*_DELIMITERS, ".jsonl", ".ndjson", ".json")
_TEXTS_REMEMBERED = 10_000


def format_of(path: Path) -> str:
    """The suffix that says how to write it, without any `.gz`. Ask before the work, since it may refuse."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in _TEXT_FORMATS and not name.endswith((".xlsx", ".parquet")):
        raise InputError(
            f"can't tell how to write {path}; end its name in .csv, .tsv, .jsonl, .json, .xlsx or .parquet"
        )
    if path.is_dir():
        raise InputError(f"can't write {path}: it is a folder")
    if suffix == ".parquet":
        require_parquet()
    return suffix


def write_table(path: Path, columns: Sequence[str], rows: Rows) -> None:
    """A file that is there already is replaced only once the new one is whole."""
    suffix = format_of(path)
    with drafted(path) as draft:
        if suffix == ".xlsx":
            write_workbook(draft, columns, rows)
        elif suffix == ".parquet":
            write_parquet(draft, by_column(columns, rows))
        else:
            opener = gzip.open if path.suffix.lower() == ".gz" else open
            # A column that no seat is shown may hold half a character, which JSON can spell and UTF-8 can't.
            with opener(draft, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
                if suffix in _DELIMITERS:
                    _write_delimited(file, columns, rows, _DELIMITERS[suffix])
                else:
                    _write_json(file, columns, rows, as_one_list=suffix == ".json")


def by_column(columns: Sequence[str], rows: Rows) -> dict[str, list[Any]]:
    return dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))


class _Spellings(dict[Any, str]):
    """Most cells of a large table are the same few texts, and each is looked at once."""

    def __missing__(self, text: str) -> str:
        spelled = defused(text)
        if len(self) < _TEXTS_REMEMBERED and len(text) < 200:
            self[text] = spelled
        return spelled


def _write_delimited(file: TextIO, columns: Sequence[str], rows: Rows, delimiter: str) -> None:
    spelled = _Spellings()
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow(map(defused, columns))
    writer.writerows([spelled[cell] if type(cell) is str else _spelled(cell) for cell in cells] for cells in rows)


def _spelled(value: Any) -> str:
    if isinstance(value, float):
        return repr(value) if value == value else ""
    return defused(cell_text(value))


def _write_json(file: TextIO, columns: Sequence[str], rows: Rows, as_one_list: bool) -> None:
    before = "[\n" if as_one_list else ""
    for cells in rows:
        # NaN is not JSON.
        values = (present(cell) if isinstance(cell, float) else cell for cell in cells)
        file.write(before + json.dumps(dict(zip(columns, values, strict=True)), ensure_ascii=False, default=str))
        before = ",\n" if as_one_list else "\n"
    file.write("\n]\n" if as_one_list else "\n")
