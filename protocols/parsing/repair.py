"""Mending broken JSON, with an effort that is bounded by its length."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Any, Self, SupportsIndex

import json_repair

_MAX_REPAIRED = 20_000
_MAX_NESTING = 20
# Ordinary faults take a few looks at each character. The spare ones let a short reply be as broken as it likes.
_LOOKS_PER_CHARACTER = 20
_SPARE_LOOKS = 50_000
# A string, or else a full-width colon or comma, which a model that writes Chinese may also put between the fields.
_STRING_OR_WIDE_MARK = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\uff1a\uff0c]')
_NARROW = {"\uff1a": ":", "\uff0c": ","}


class _Metered(str):
    """Text that can be looked into only so often.

    At each stray quote or bracket, json_repair may search all the text ahead, and it has no limit of its own. It also
    splices its text, so slices and sums draw on the same allowance.
    """

    __slots__ = ("_looks",)
    _looks: Iterator[bool]

    def __new__(cls, text: str, looks: Iterator[bool]) -> Self:
        metered = super().__new__(cls, text)
        metered._looks = looks
        return metered

    def __getitem__(self, key: SupportsIndex | slice) -> str:
        if not next(self._looks, False):
            raise ValueError("too broken to repair")
        part = str.__getitem__(self, key)
        return _Metered(part, self._looks) if isinstance(key, slice) else part

    def __add__(self, other: str) -> str:
        return _Metered("".join((self, other)), self._looks)

    def __radd__(self, other: str) -> str:
        return _Metered("".join((other, self)), self._looks)


def repaired(text: str) -> list[Any]:
    """The values of broken JSON, up to the end of its fence."""
    text = text[:_MAX_REPAIRED].split("\n```")[0]
    text = _STRING_OR_WIDE_MARK.sub(lambda found: _NARROW.get(found[0], found[0]), text)
    unclosed = text.count("{") + text.count("[") - text.count("}") - text.count("]")
    if unclosed > _MAX_NESTING:
        return []
    looks = repeat(True, _SPARE_LOOKS + _LOOKS_PER_CHARACTER * len(text))
    try:
        value = json_repair.loads(_Metered(text, looks))
    except (ValueError, RecursionError):
        return []
    # Several objects in a row come back as one list.
    if isinstance(value, list) and text.startswith("{"):
        return value
    return [value]
