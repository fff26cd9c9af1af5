"""When two spellings are the same candidate label."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

# "3.0" or "-3,00", with the whole number as its group.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0{1,2}")
# Thirty characters that may be accents, such as "\u0301\u0316" fifteen times.
_PILE_OF_MARKS = re.compile(r"((?:[^\w\x00-\x7f]|[\uff9e\uff9f]){30})")
BOOLEAN_WORDS = {"true": "yes", "false": "no"}


def as_label(value: object) -> str:
    """A label as text, whatever type YAML or JSON gave it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, list | tuple | dict | set):
        raise ValueError(f"a label must be text, a number or a boolean, not {value!r:.60}")
    return str(value)


def normalized(form: Literal["NFKC", "NFKD"], text: str) -> str:
    """The text in a normal form of Unicode. Sorting one letter's accents takes quadratic time, so a pile is parted."""
    if text.isascii():
        return text
    return "".join(unicodedata.normalize(form, part) for part in _PILE_OF_MARKS.split(text))


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """What is left of a label once letter case, spacing and a trailing `.0` are set aside."""
    key = " ".join(normalized("NFKC", label).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def match_label(value: object, labels: Iterable[str]) -> str | None:
    """The one label that `value` spells, or None if none or several do."""
    text = as_label(value)
    labels = tuple(labels)
    if text in labels:
        return text
    key = label_key(text)
    for wanted in (key, BOOLEAN_WORDS.get(key)):
        if found := [label for label in labels if label_key(label) == wanted]:
            return found[0] if len(found) == 1 else None
    return None
