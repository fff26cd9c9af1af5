"""A value as the text of one cell, which a spreadsheet won't run as a formula."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from council.base.cells import present

# "=SUM(A1)" or " @cmd", and "'=SUM(A1)" too, so that a user's own apostrophe can be told from ours.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_MAY_BE_A_FORMULA = re.compile(f"\0{_FORMULA.pattern}")
# "-1" or "+2.5e3", which a spreadsheet takes for the number that it is.
_NUMBER = re.compile(r"[+-](?:\d++[.,]?\d*+|\.\d++)(?:[eE][+-]?\d++)?%?")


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


def defused(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would otherwise run it."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def all_are_harmless(cells: Iterable[Any]) -> bool:
    """Whether every cell is text that needs no guard. One search of them all is far quicker than one of each."""
    try:
        return not _MAY_BE_A_FORMULA.search("\0" + "\0".join(cells))
    except TypeError:
        return False


def restored(text: str) -> str:
    """The text as it was before it was `defused`."""
    return text[1:] if text.startswith("'") and defused(text[1:]) == text else text
