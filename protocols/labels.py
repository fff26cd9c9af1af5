"""Candidates and their labels, and when two spellings are the same label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Literal

from council.protocols.text import encodable

MAX_CANDIDATES = 1000

#: A list of labels, or a mapping from each label to its text.
Candidates = tuple[str, ...] | dict[str, str]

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
        raise ValueError(f"a value must be text, a number or a boolean, not {value!r:.60}")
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


def clean_candidates(value: object) -> Candidates | None:
    """Candidates as a user gave them, checked and turned to text."""
    if value is None:
        return None
    if isinstance(value, str | set) or not isinstance(value, Iterable):
        raise ValueError("give a list of candidates, or a mapping from name to text")
    labels = tuple(map(as_label, value))
    if not 2 <= len(labels) <= MAX_CANDIDATES:
        raise ValueError(f"a question needs 2 to {MAX_CANDIDATES} candidates, not {len(labels)}")
    if "" in labels:
        raise ValueError("a candidate is empty")
    if len(set(labels)) < len(labels):
        raise ValueError(f"{Counter(labels).most_common(1)[0][0]!r} is listed twice")
    # One search of them all is far quicker, and a large file of votes comes here for each row.
    encodable(", ".join(labels))
    if isinstance(value, Mapping):
        return encodable(dict(zip(labels, map(as_label, value.values()), strict=True)))
    return labels


def find_candidate(answer: object, candidates: Candidates) -> str | None:
    """The label of the one candidate that an answer spells, by its label or by its text; otherwise None."""
    label = match_label(answer, candidates)
    if label is not None or not isinstance(candidates, dict):
        return label
    text = match_label(answer, candidates.values())
    owners = [label for label, candidate in candidates.items() if candidate == text]
    return owners[0] if len(owners) == 1 else None


def in_order(candidates: Candidates | None, labels: Sequence[str]) -> Candidates:
    """These labels as candidates, each with any text that it has among the old `candidates`."""
    if isinstance(candidates, dict):
        return {label: candidates.get(label, label) for label in labels}
    return tuple(labels)
