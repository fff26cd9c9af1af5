"""CSV, JSONL and JSON files as rows of named fields, each with the place it came from."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import ValidationError

from council.base.errors import InputError, explain
from council.base.settings import nearest
from council.files.text import AnyPath, opened

FIELDS = ("id", "question", "context", "candidates", "gold", "group", "rounds")
MAX_LINE = 50_000_000
MAX_JSON_FILE = 500_000_000
HEADER_WITHIN = 30
_DELIMITERS = ",;\t|"

Columns = Mapping[str, str]
T = TypeVar("T")


@contextmanager
def blamed(place: str) -> Iterator[None]:
    """Names the place in any complaint about its content."""
    try:
        yield
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


@dataclass(frozen=True)
class Row:
    """`fields` holds our own fields under their standard names, and any others under the file's."""

    place: str
    number: int
    fields: dict[str, Any]
    from_table: bool = False


def read_rows(path: AnyPath, columns: Columns | None = None) -> Iterator[Row]:
    """Stream a file's rows. `columns` maps a standard field to the name that the file has for it."""
    names = _Names(columns or {})
    with opened(path) as file:
        start = file.read(4096).lstrip()
        file.seek(0)
        suffix = Path(path).suffix.lower()
        tabular = suffix in (".csv", ".tsv")
        jsonl = suffix in (".jsonl", ".ndjson")
        if not tabular and start.startswith("["):
            records = _json_array(file, path)
        elif not tabular and (jsonl or start.startswith("{")):
            records = _json_lines(file, path)
        else:
            records = _table(file, path, names)
            tabular = True
        number = 0
        for number, (place, record) in enumerate(records, start=1):
            if not isinstance(record, dict):
                raise InputError(f"{place}: expected a JSON object")
            if number == 1:
                names.require_mapped(list(record), place)
            yield Row(place, number, names.fields_of(record, place), tabular)
    if not number:
        raise InputError(f"{path} has no rows")


def row_of(record: Mapping[str, Any], number: int, columns: Columns | None) -> Row:
    """A row that a caller holds in memory."""
    names = _Names(columns or {})
    place = f"row {number}"
    if number == 1:
        names.require_mapped(list(map(str, record)), place)
    return Row(place, number, names.fields_of(record, place))


class _Names:
    def __init__(self, columns: Columns) -> None:
        for name in columns:
            if name not in FIELDS:
                raise InputError(f"there is no field {name!r} to map a column to; {nearest(name, FIELDS)}")
        self._columns = columns
        self._standard = {name: f"({name})" if name in columns else name for name in FIELDS}
        self._standard |= {theirs.strip().casefold(): ours for ours, theirs in columns.items()}

    def standard(self, name: str) -> str:
        return self._standard.get(name.strip().casefold(), name.strip())

    def fields_of(self, record: Mapping[str, Any], place: str) -> dict[str, Any]:
        fields = {self.standard(str(key)): value for key, value in record.items()}
        if len(fields) < len(record):
            raise InputError(f"{place}: two fields have the same name")
        for name in self._columns:  # A column that had the standard name gives way to the mapped one.
            fields.pop(f"({name})", None)
        return fields

    def require_mapped(self, names: list[str], place: str) -> None:
        for ours, theirs in self._columns.items():
            if ours not in map(self.standard, names):
                raise InputError(f"{place}: there is no column {theirs!r}; {nearest(theirs, names)}")


def _lines(file: TextIO, path: AnyPath) -> Iterator[str]:
    lines = iter(lambda: file.readline(MAX_LINE + 1), "")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE:,} characters")
        yield line


def parse_json(text: str, path: AnyPath, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply, or a number is too long") from None


def read_document(path: AnyPath, validate: Callable[[Any], T]) -> T:
    """A file that is one JSON value."""
    with opened(path) as file:
        value = parse_json(file.read(), path)
    with blamed(str(path)):
        return validate(value)


def of_known_format(fields: Any, newest: int, what: str) -> Any:
    found = fields.get("format") if isinstance(fields, dict) else None
    if type(found) is not int or found < 1:
        raise ValueError(f"this is not a {what}: its `format` is {found!r:.40}")
    if found > newest:
        raise ValueError(f"this {what} has format {found}, and this version reads up to {newest}; upgrade bda-council")
    return fields


def _json_lines(file: TextIO, path: AnyPath) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(_lines(file, path), start=1):
        if line.strip() == "{":
            raise InputError(f"{path}, line {number}: expected one JSON object a line, or one JSON list of objects")
        if line.strip():
            yield f"{path}, line {number}", parse_json(line.strip(), path, number)


def _json_array(file: TextIO, path: AnyPath) -> Iterator[tuple[str, Any]]:
    text = file.read(MAX_JSON_FILE + 1)
    if len(text) > MAX_JSON_FILE:
        raise InputError(f"{path}: a JSON file may have at most {MAX_JSON_FILE:,} characters; use JSONL")
    for number, item in enumerate(parse_json(text, path), start=1):
        yield f"{path}, item {number}", item


def _table(file: TextIO, path: AnyPath, names: _Names) -> Iterator[tuple[str, Any]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    lines = _lines(file, path)
    top = list(islice(lines, HEADER_WITHIN))
    if not "".join(top).strip():
        return
    skipped, delimiter = _find_header(top, path, names)
    reader = csv.reader(chain(top[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        header = [cell.strip() for cell in next(reader)]
        for name, times in Counter(map(names.standard, header)).items():
            if name and times > 1:
                raise InputError(f"{path}, line {line}: two columns are named {name!r}")
        named = [column for column, name in enumerate(header) if name]
        first = min(named)
        width = max(named) + 1
        line = skipped + reader.line_num + 1
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and cells != header:
                if len(cells) < width or any(cells[width:]):
                    raise InputError(f"{path}, line {line}: the header has {width} columns, and this row {len(cells)}")
                # Nameless columns on the left are a spreadsheet's margin or a data frame's index.
                pairs = list(zip(header[first:width], cells[first:], strict=False))
                if any(cell and not name for name, cell in pairs):
                    raise InputError(f"{path}, line {line}: a value stands in a column that has no name")
                yield f"{path}, line {line}", {name: cell or None for name, cell in pairs if name}
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV: {error}") from None


def _find_header(top: list[str], path: AnyPath, names: _Names) -> tuple[int, str]:
    """The line and separator that show the most of our column names, since a title may stand above the header."""

    def known(choice: tuple[int, str]) -> int:
        line, delimiter = choice
        reader = csv.reader([top[line][:100_000]], delimiter=delimiter, skipinitialspace=True)
        cells = next(reader, [])
        return len(set(map(names.standard, cells)) & set(FIELDS))

    best = max(product(range(len(top)), _DELIMITERS), key=known)
    if not known(best):
        raise InputError(f"{path}: found no header with a column named id, question or gold")
    return best
