"""The cells of a user's row: whether one is empty, what it holds, and how it is found by name."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

Cells = Mapping[str, Any]

_LONGEST_PYTHON_LITERAL = 1_000_000
# The space or the underscore of "Model Answer" and "model_answer".
_SEPARATORS = re.compile(r"[\W_]+")
# The steps of "choices[0].text".
_PATH_STEP = re.compile(r"[^.\[\]]+")
# 'Neon' or "it's", as Python prints text.
_PYTHON_TEXT = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# ['Neon' 'Iron'], as numpy prints an array. Python would read it as one text.
_NUMPY_LIST = re.compile(rf"\[\s*+(?:(?:{_PYTHON_TEXT})\s*+)++\]")
# "17.0", which a spreadsheet makes of 17.
_WHOLE_NUMBER = re.compile(r"\d+\.0")


def present(value: Any) -> Any:
    """The value, or None for blank text and for NaN, which is how a data frame says that a value is missing."""
    if isinstance(value, str):
        return value if value.strip() else None
    return None if isinstance(value, float) and math.isnan(value) else value


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without case or separators: the same for `Model Answer`, `model_answer` and `modelAnswer`."""
    return _SEPARATORS.sub("", name.casefold()) or name


def column_named(name: str, columns: Iterable[str]) -> str | None:
    """The column with that very name, or else the first that only spells it otherwise."""
    columns = list(columns)
    if name in columns:
        return name
    return next((column for column in columns if column_key(str(column)) == column_key(name)), None)


def structured(value: Any) -> Any:
    """The list or mapping that a cell holds as JSON, or as Python prints it. Any other value stays as it is."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("[", "{")):
        return value
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        if len(text) > _LONGEST_PYTHON_LITERAL:
            return value
    if _NUMPY_LIST.fullmatch(text):
        text = f"[{', '.join(re.findall(_PYTHON_TEXT, text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value
    return parsed if isinstance(parsed, list | dict) else value


def pick(cells: Cells, path: str) -> Any:
    """The value of a column, or of a nested field such as `question.stem`. None if it is empty or not there."""
    if path in cells:
        return present(cells[path])
    if (column := column_named(path, cells)) is not None:
        return present(cells[column])
    value: Any = cells
    for step in _PATH_STEP.findall(path):
        value = part_of(value, step)
    return None if value is cells else value


def part_of(value: Any, step: str) -> Any:
    """A mapping's field, or a list's item. Any other step into a list is taken in each of its items."""
    value = structured(value)
    if isinstance(value, Mapping):
        key = column_named(step, value)
        return None if key is None else present(value[key])
    if not isinstance(value, list | tuple):
        return None
    if step.removeprefix("-").isdecimal():
        return present(value[int(step)]) if -len(value) <= int(step) < len(value) else None
    parts = [part_of(item, step) for item in value]
    return parts if any(part is not None for part in parts) else None


def without(cells: Cells, path: str | None) -> Cells:
    """The row, less a nested field."""
    return cells if path is None else dict(_without(cells, _PATH_STEP.findall(path)))


def _without(value: Any, steps: list[str]) -> Any:
    value = structured(value)
    step, *rest = steps
    if isinstance(value, Mapping) and (key := column_named(step, value)) is not None:
        return {
            name: _without(part, rest) if name == key else part for name, part in value.items() if rest or name != key
        }
    if not isinstance(value, list) or not value:
        return value
    if not step.removeprefix("-").isdecimal():
        return [_without(item, steps) for item in value]
    place = int(step) if int(step) >= 0 else len(value) + int(step)
    return [_without(item, rest) if n == place else item for n, item in enumerate(value) if rest or n != place]


def column_of(path: str, columns: Iterable[str]) -> str | None:
    """The column that a name or a dotted path reads."""
    columns = list(columns)
    whole = column_named(path, columns)
    if whole is not None:
        return whole
    steps = _PATH_STEP.findall(path)
    return column_named(steps[0], columns) if len(steps) > 1 else None


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if present(value) is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | Mapping):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def only_columns(row: Mapping[str, str], columns: Iterable[str]) -> dict[str, str]:
    """The row with just those of these columns that it has."""
    return {name: row[name] for name in columns if name in row}


def plain_text(value: Any) -> str:
    """A cell's text, without the `.0` that a spreadsheet or a data frame adds to a whole number."""
    text = cell_text(value)
    return text[:-2] if text.endswith(".0") and _WHOLE_NUMBER.fullmatch(text) else text


def numbered(values: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The distinct values in the order in which they come, and each value's place among them."""
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), list(map(places.__getitem__, values))
