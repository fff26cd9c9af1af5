"""When two spellings are the same candidate label."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# "3.0" or "-3,00", with the whole number as its group.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)[.,]0{1,2}")
_BOOLEAN_WORDS = {"true": "yes", "false": "no"}


def as_label(value: object) -> str:
    """A label as text, whatever type YAML or JSON gave it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, list | tuple | dict | set):
        raise ValueError(f"a label must be text, a number or a boolean, not {value!r:.60}")
    return str(value)


@lru_cache(maxsize=4096)
def label_key(label: str) -> str:
    """What is left of a label once letter case, spacing and a trailing `.0` are set aside."""
    key = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    whole = _WHOLE_NUMBER.fullmatch(key)
    return whole[1] if whole else key


def match_label(value: object, labels: Iterable[str]) -> str | None:
    """The one label that `value` spells, or None if none or several do."""
    text = as_label(value)
    labels = tuple(labels)
    if text in labels:
        return text
    key = label_key(text)
    for wanted in (key, _BOOLEAN_WORDS.get(key)):
        if found := [label for label in labels if label_key(label) == wanted]:
            return found[0] if len(found) == 1 else None
    return None
