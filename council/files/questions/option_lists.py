"""The many ways in which one cell lists a question's options."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from council.base.cells import column_named, part_of, structured
from council.base.frozen import digest
from council.protocols.labels import as_label

# "A)", "(b)", "C." or "d :" where an option begins, with the letter as its group.
_LETTER = re.compile(r"(?:^|(?<=[\s,;|]))\(?([A-Za-z]) ?[.):]")
_LABEL_FIELDS = ("label", "key", "letter", "id")
_TEXT_FIELDS = ("text", "value", "content", "option", "choice")


class Offered(NamedTuple):
    """A list of texts, or a mapping from label to text. `marked` is the right one's label, if the cell says."""

    options: Sequence[Any] | Mapping[Any, Any]
    marked: str | None = None


def options_in(value: Any, as_written: bool, may_be_scored: bool = True) -> Offered:
    """The options in a cell. With `as_written`, for a cell that the user calls the candidates, texts aren't parsed."""
    value = structured(value)
    if isinstance(value, str):
        return Offered(_split(value.strip(), as_written))
    if isinstance(value, Mapping):
        return _from_mapping(value, may_be_scored)
    if not isinstance(value, list | tuple):
        raise ValueError(f"the options must be a list, not {value!r:.60}")
    if value and all(isinstance(item, Mapping) for item in value):
        return Offered(_from_fields({name: part_of(value, name) for name in value[0]}))
    return Offered(value if as_written else _without_letters(value) or value)


def lettered(texts: Sequence[Any]) -> dict[str, Any] | Sequence[Any]:
    """The options under the letters A, B, C. More options than the alphabet has letters stay a list."""
    return dict(zip(ascii_uppercase, texts, strict=False)) if len(texts) <= len(ascii_uppercase) else texts


def _split(text: str, as_written: bool) -> Sequence[Any] | Mapping[str, Any]:
    if text[0] in "[{":
        raise ValueError(f"candidates {text!r:.80} is not a list in JSON or Python; write it as yes|no")
    if not as_written and (options := _run_together(text)):
        return options
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(lines) > 1 and "|" not in text and not lines[0].endswith((",", ";")):
        return lines
    return text.split(next((mark for mark in "|;" if mark in text), ","))


def _run_together(text: str) -> dict[str, str] | None:
    """The options of "A) Neon B) Iron", on one line or several."""
    marks: list[re.Match[str]] = []
    for mark in _LETTER.finditer(text):
        if mark[1].upper() == ascii_uppercase[len(marks) : len(marks) + 1]:
            marks.append(mark)
    if len(marks) < 2 or marks[0].start():
        return None
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    return {mark[1].upper(): text[mark.end() : end].strip(" \t\r\n,;|") for mark, end in zip(marks, ends, strict=True)}


def _without_letters(items: Sequence[Any]) -> dict[str, str] | None:
    """["A)Neon", "B)Iron"] as a mapping, if every item begins with its own letter."""
    options = {}
    for letter, item in zip(ascii_uppercase, items, strict=False):
        mark = _LETTER.match(item.strip()) if isinstance(item, str) else None
        if mark is None or mark[1].upper() != letter:
            return None
        options[letter] = item.strip()[mark.end() :]
    return options if len(options) == len(items) and all(options.values()) else None


def _from_mapping(value: Mapping[Any, Any], may_be_scored: bool) -> Offered:
    if value and all(isinstance(part, list) for part in value.values()):
        if "choices" in value and "labels" in value:
            return _scored(value["choices"], value["labels"])
        return Offered(_from_fields(value))
    scores = list(value.values())
    are_scores = all(type(score) in (int, float) and score in (0, 1) for score in scores)
    if are_scores and may_be_scored and any(len(str(key)) > 1 for key in value):
        return _scored(list(value), scores)
    return Offered({label: text for label, text in value.items() if text is not None})


def _from_fields(lists: Mapping[str, Any]) -> Sequence[Any] | Mapping[Any, Any]:
    """The options, from parallel lists of their labels and their texts."""
    texts, labels = (
        next((lists[key] for name in names if (key := column_named(name, lists))), None)
        for names in (_TEXT_FIELDS, _LABEL_FIELDS)
    )
    if not isinstance(texts, list):
        raise ValueError(
            f"the options have the fields {', '.join(lists):.80}; name their text, as in candidates=NAME.FIELD"
        )
    if labels is None:
        return texts
    if len(set(map(as_label, labels))) != len(texts):
        raise ValueError(f"the options' names {labels!r:.80} don't give each of them one of its own")
    return dict(zip(labels, texts, strict=True))


def _scored(texts: Sequence[Any], scores: Sequence[Any]) -> Offered:
    """Options that are each marked 1 or 0, reordered, since such files list the right one first."""
    pairs = sorted(zip(texts, scores, strict=True), key=lambda pair: digest(pair[0]))
    right = [place for place, (_, score) in enumerate(pairs) if score]
    if len(right) != 1:
        raise ValueError(f"{len(right)} of the options are marked as right, and a question has one right answer")
    options = lettered([text for text, _ in pairs])
    return Offered(options, as_label(list(options)[right[0]]))
