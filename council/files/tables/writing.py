"""Writing a table in the format that its file's name asks for."""

import csv
import gzip
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, TextIO, TypeVar

from council.base.cells import cell_text
from council.base.errors import InputError
from council.files.tables.formula_escaping import all_are_harmless, escaped
from council.files.tables.frames import require_parquet, write_parquet
from council.files.tables.workbooks import write_workbook
from council.files.text import drafted

CellRows = Iterable[Sequence[Any]]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_TEXT_FORMATS = (*_DELIMITERS, ".jsonl", ".ndjson", ".json")
_ROWS_AT_ONCE = 200
_CHARACTERS_REMEMBERED = 2_000_000

T = TypeVar("T")


class Ending(NamedTuple):
    """Cells that many rows share. Row `n` has `cells(of_row[n])`."""

    of_row: Sequence[int]
    cells: Callable[[int], Sequence[Any]]


@dataclass(frozen=True)
class Joined:
    """Rows that end alike. Row `n` is `starts[n]` and then its part of each ending, which is spelled out only once."""

    starts: CellRows
    endings: Sequence[Ending]

    def __iter__(self) -> Iterator[list[Any]]:
        for row, start in enumerate(self.starts):
            yield [*start, *chain.from_iterable(ending.cells(ending.of_row[row]) for ending in self.endings)]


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


def write_table(path: Path, columns: Sequence[str], rows: CellRows) -> None:
    """Write a table to a file. One that is there already is replaced only once the new one is whole."""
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


def by_column(columns: Sequence[str], rows: CellRows) -> dict[str, list[Any]]:
    return dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))


def _write_delimited(file: TextIO, columns: Sequence[str], rows: CellRows, delimiter: str) -> None:
    file.writelines(_lines([columns], delimiter))
    starts, endings = (rows.starts, rows.endings) if isinstance(rows, Joined) else (rows, ())
    spelled = [_spelled(ending, delimiter) for ending in endings]
    for batch, *ends in zip(_batches(starts), *spelled, strict=True):
        parts = zip((line.removesuffix("\r\n") for line in _lines(batch, delimiter)), *ends, strict=True)
        file.write("".join([delimiter.join(line) + "\r\n" for line in parts]))


def _spelled(ending: Ending, delimiter: str) -> Iterator[list[str]]:
    """An ending's text on each row, a batch of rows at a time."""
    known: dict[int, str] = {}
    size = 0
    for numbers in _batches(ending.of_row):
        if size > _CHARACTERS_REMEMBERED:
            known.clear()
            size = 0
        new = list(set(numbers) - known.keys())
        texts = [line.removesuffix("\r\n") for line in _lines(list(map(ending.cells, new)), delimiter)]
        known.update(zip(new, texts, strict=True))
        size += sum(map(len, texts))
        yield list(map(known.__getitem__, numbers))


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _ROWS_AT_ONCE)), [])


def _lines(rows: Sequence[Sequence[Any]], delimiter: str) -> list[str]:
    if not all_are_harmless(chain.from_iterable(rows)):
        rows = [[escaped(cell_text(cell)) for cell in cells] for cells in rows]
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter).writerows(rows)
    return lines


def _write_json(file: TextIO, columns: Sequence[str], rows: CellRows, as_one_list: bool) -> None:
    before = "[\n" if as_one_list else ""
    for cells in rows:
        file.write(before + _as_json(dict(zip(columns, cells, strict=True))))
        before = ",\n" if as_one_list else "\n"
    file.write("\n]\n" if as_one_list else "\n")


def _as_json(row: dict[str, Any]) -> str:
    """A row as JSON, which has no numbers for NaN and the infinities. NaN is null, and an infinity is text."""
    text = json.dumps(row, ensure_ascii=False, default=str)
    if "NaN" not in text and "Infinity" not in text:
        return text
    finite = json.loads(text, parse_constant=lambda name: None if name == "NaN" else name)
    return json.dumps(finite, ensure_ascii=False)
