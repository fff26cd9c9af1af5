"""Escaping a cell's text, so that a spreadsheet won't run it as a formula."""

import re
from collections.abc import Iterable
from typing import Any

# "=SUM(A1)" or " @cmd", and "'=SUM(A1)" too, so that a user's own apostrophe can be told from ours.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+\-@\uff1d\uff0b\uff0d\uff20])")
_MAY_BE_A_FORMULA = re.compile(f"\0{_FORMULA.pattern}")
# "-1" or "+2.5e3", which a spreadsheet takes for the number that it is.
_NUMBER = re.compile(r"[+-](?:\d++[.,]?\d*+|\.\d++)(?:[eE][+-]?\d++)?%?")


def escaped(text: str) -> str:
    """The text, with an apostrophe in front if a spreadsheet would otherwise run it."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def all_are_harmless(cells: Iterable[Any]) -> bool:
    """Whether every cell is text that needs no guard. One search of them all is far quicker than one of each."""
    try:
        return not _MAY_BE_A_FORMULA.search("\0" + "\0".join(cells))
    except TypeError:
        return False


def unescaped(text: str) -> str:
    """The text as it was before it was `escaped`."""
    return text[1:] if text.startswith("'") and escaped(text[1:]) == text else text
