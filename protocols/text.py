"""Refusing text that no file or request can hold."""

import re
from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import BeforeValidator

from council.base.errors import InputError

T = TypeVar("T")

# "\ud83d", which JSON and YAML can spell, and UTF-8 can't.
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def encodable(value: T, *, field: str = "") -> T:
    """The value itself, if no text in it, at any depth, holds a lone surrogate."""
    if isinstance(value, str):
        _refuse_surrogate(value, field)
        return value
    pending: list[tuple[str, object]] = [(field, value)]
    # A caller's list or mapping may hold itself.
    visited: set[int] = set()
    while pending:
        place, item = pending.pop()
        if isinstance(item, str):
            _refuse_surrogate(item, place)
        elif isinstance(item, Mapping | list | tuple) and id(item) not in visited:
            visited.add(id(item))
            for key, part in item.items() if isinstance(item, Mapping) else enumerate(item):
                _refuse_surrogate(str(key), place)
                pending.append((f"{place}.{key}" if place else str(key), part))
    return value


def _refuse_surrogate(text: str, field: str) -> None:
    if text.isascii() or not (found := _SURROGATE.search(text)):
        return
    excerpt = text[max(0, found.start() - 30) : found.end()]
    problem = f"{excerpt!r} holds a lone surrogate, which is half of a character; remove it, or write the character"
    raise InputError(f"{field:.200}: {problem}" if field else problem)


Text = Annotated[str, BeforeValidator(encodable)]
