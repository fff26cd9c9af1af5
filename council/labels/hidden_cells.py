"""A row's cells as fingerprints, for a page that has to say which row it asks about but may not name its system."""

import re
from collections.abc import Iterable
from typing import Any

from council.base.cells import Cells, column_key, pick
from council.base.frozen import digest
from council.files.fingerprints import comparable_text

#: In the file that a page saves. For each column, it has a fingerprint of its name and one of its cell.
CELLS_KEY = "cells_key"
_NAME_DIGITS = 6
_PART = re.compile(rf"-([0-9a-f]{{{_NAME_DIGITS}}})([0-9a-f]*)")


class Hidden(str):
    """A cell of which only the `cell_fingerprint` is known."""


def cell_fingerprint(value: Any) -> str:
    """What two cells that say the same have in common. It is empty if they are."""
    if isinstance(value, Hidden):
        return value
    text = comparable_text(value)
    return text and digest(text)


def cells_key(cells: Cells, columns: Iterable[str]) -> str:
    return "-".join(["k", *dict.fromkeys(_of_a_name(name) + cell_fingerprint(pick(cells, name)) for name in columns)])


def hidden_cells(key: object, columns: Iterable[str]) -> dict[str, Hidden]:
    """The cells that a key has for any of these columns."""
    known = dict(_PART.findall(str(key).lower()))
    return {name: Hidden(known[own]) for name in columns if (own := _of_a_name(name)) in known}


def _of_a_name(column: str) -> str:
    return digest(column_key(column))[:_NAME_DIGITS]
