"""JSON text, and the files of ours that are one JSON value."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from council.base.errors import InputError, blamed
from council.files.text import AnyPath, opened

T = TypeVar("T")


def parse_json(text: str, path: AnyPath, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply, or a number is too long") from None


def read_document(path: AnyPath, validate: Callable[[Any], T]) -> T:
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
