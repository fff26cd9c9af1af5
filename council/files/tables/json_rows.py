"""JSONL, and the usual ways of holding a table in one JSON value."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from council.base.cells import column_key, pick
from council.base.errors import InputError
from council.base.settings import nearest
from council.files.documents import parse_json
from council.files.tables.rows import Table, TableRow
from council.files.text import AnyPath, lines_of, opened

MAX_JSON_FILE = 500_000_000
_MOST_LISTS_NAMED = 5
# Lists of objects that are parts of one row, and not the rows themselves.
_PARTS_OF_A_ROW = ("moves", "rounds", "choices", "options", "candidates", "messages", "input")


class CutShort(InputError):
    """The last line of a JSONL file has no end."""


def json_table(path: AnyPath, gzipped: bool, known: Collection[str], sheet: str | None) -> Table:
    """A JSON or JSONL file as a table. `sheet` names the list to read, in an object that holds several."""
    if _has_a_row_a_line(path, gzipped):
        return Table(str(path), lambda: _lines(path, gzipped))
    with opened(path, gzipped) as file:
        text = file.read(MAX_JSON_FILE + 1)
    if len(text) > MAX_JSON_FILE:
        raise InputError(f"{path}: a JSON file may have at most {MAX_JSON_FILE:,} characters; use JSONL")
    value = parse_json(text, path)
    if isinstance(value, dict) and sheet is not None:
        value = _chosen(value, sheet, str(path))
    records = value if isinstance(value, list) else _records_in(value, known, sheet, str(path))
    return Table(str(path), lambda: _rows(f"{path}, item", enumerate(records, start=1)))


def _has_a_row_a_line(path: AnyPath, gzipped: bool) -> bool:
    with opened(path, gzipped) as file:
        top = list(islice(filter(None, map(str.strip, lines_of(file, path))), 2))
    if not top:
        return True
    if top[0].startswith("[") or top[0] == "{":
        return False
    if ".json" not in Path(Path(path).name.lower()).suffixes[-2:]:
        return True
    return len(top) > 1 and top[0].endswith("}") and top[1].startswith("{")


def _lines(path: AnyPath, gzipped: bool) -> Iterator[TableRow]:
    with opened(path, gzipped) as file:
        lines = enumerate(lines_of(file, path), start=1)
        yield from _rows(f"{path}, line", ((n, _parsed(line, path, n)) for n, line in lines if not line.isspace()))


def _parsed(line: str, path: AnyPath, number: int) -> Any:
    try:
        return parse_json(line.strip(), path, number)
    except InputError as error:
        if line.endswith(("\n", "\r")):
            raise
        raise CutShort(f"{error}; the file ends in the middle of this line") from None


def _rows(unit: str, numbered: Iterable[tuple[int, Any]]) -> Iterator[TableRow]:
    for number, record in numbered:
        if not isinstance(record, dict):
            raise InputError(f"{unit} {number}: expected a JSON object")
        if not is_a_failed_request(record):
            yield TableRow(unit, number, record)


def is_a_failed_request(record: Any) -> bool:
    """Whether this is an audit log's line about a request that got no verdict. To every reader, it is no row."""
    return isinstance(record, dict) and "failed_request_time" in record and type(record.get("format")) is int


def _chosen(document: dict[str, Any], sheet: str, name: str) -> Any:
    """The list or the object that `sheet` names. Dots reach a nested one."""
    chosen = pick(document, sheet)
    if chosen is None:
        raise InputError(f"{name} has no list named {sheet!r}; {nearest(sheet, _lists_in(document) or document)}")
    if not isinstance(chosen, list | dict):
        raise InputError(f"{name}: expected a list of objects, not {chosen!r:.60}")
    return chosen


def _lists_in(document: dict[str, Any], depth: int = 4) -> list[str]:
    """The dotted paths of the lists of rows in an object, and in the objects within it."""
    paths = []
    for key, value in document.items():
        if _is_a_list_of_rows(key, value):
            paths.append(key)
        elif isinstance(value, dict) and depth:
            paths += [f"{key}.{path}" for path in _lists_in(value, depth - 1)]
    return paths


def _one_must_be_chosen(lists: list[str], within: str | None, name: str) -> InputError:
    paths = [f"{within}.{path}" if within else path for path in lists]
    flags = " or ".join(f"--sheet {path}" for path in paths[:_MOST_LISTS_NAMED])
    return InputError(f"{name} holds the lists {', '.join(paths):.200}; choose one with {flags}")


def _records_in(document: dict[str, Any], known: Collection[str], within: str | None, name: str) -> list[Any]:
    """The rows that an object holds. `within` is its own path, unless it is the whole file."""
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split(document["columns"], document["data"], name)
    keys_are_columns = any(column_key(key) in known for key in document)
    if values and all(isinstance(value, dict) for value in values):
        # pandas numbers the rows within each column.
        numbers_its_rows = all(map(str.isdecimal, values[0])) and not all(map(str.isdecimal, document))
        if not (keys_are_columns or numbers_its_rows):
            return [_with_key(key, record) for key, record in document.items()]
        if all(value.keys() == values[0].keys() for value in values):
            return [{column: cells[row] for column, cells in document.items()} for row in values[0]]
    lists = [key for key, value in document.items() if _is_a_list_of_rows(key, value)]
    are_lists = all(isinstance(value, list) for value in values) and len(lists) < len(values)
    if are_lists and len(set(map(len, values))) == 1 and "rounds" not in document:
        return _split(list(document), zip(*values, strict=True), name)
    if lists and "question" not in document and "moves" not in document:
        if len(lists) > 1:
            raise _one_must_be_chosen(lists, within, name)
        return list(document[lists[0]])
    # A known name may be a path, which begins with its column's name.
    is_a_row = any(path.startswith(column_key(key)) for key in document for path in known)
    if not is_a_row and "moves" not in document and (nested := _lists_in(document)):
        raise _one_must_be_chosen(nested, within, name)
    return [document]


def _split(columns: list[Any], rows: Iterable[Any], name: str) -> list[Any]:
    try:
        return [dict(zip(map(str, columns), cells, strict=True)) for cells in rows]
    except (TypeError, ValueError):
        raise InputError(f"{name}: each row of `data` must have a value for each of the `columns`") from None


def _with_key(key: str, record: Mapping[str, Any]) -> dict[str, Any]:
    has_an_id = any(name.casefold() == "id" for name in record)
    return {"key" if has_an_id else "id": key, **record}


def _is_a_list_of_rows(key: str, value: Any) -> bool:
    return key not in _PARTS_OF_A_ROW and isinstance(value, list) and bool(value) and isinstance(value[0], dict)
