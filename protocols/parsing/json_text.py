"""Finding the JSON in a reply."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from council.protocols.labels import as_label
from council.protocols.parsing.reasoning import without_reasoning
from council.protocols.parsing.repair import repaired

MAX_REPLY = 200_000

# `{"moves":`, `{answer:` or `[{'force':`
_JSON_START = re.compile(r"""(?:\[\s*)?\{\s*["']?\w[\w ]{0,40}["']?\s*[:\uff1a]""")
_LIKE_AN_ESCAPE = (
    r"t(?:imes|ext\w{0,2}|heta|anh?|o|frac|riangle|au|op|ilde)|n(?:eq?|u|ot|otin|abla|eg)"
    r"|r(?:ight(?:arrow)?|ho|angle|floor|ceil)"
)
# A backslash that begins LaTeX, as in "\frac" or "\times", is group 1. JSON would take it for a form feed or a tab.
_BACKSLASH = re.compile(
    rf"""(\\)(?=[bf][a-z]|(?:{_LIKE_AN_ESCAPE})(?![a-zA-Z.)])|u(?![0-9a-fA-F]{{4}})|[^"'\\/bfnrtu])|\\."""
)


class Found(NamedTuple):
    """A JSON value, and the prose on either side of it, up to the next value."""

    value: Any
    before: str
    after: str


def json_in(text: str) -> list[Found]:
    """The JSON objects in a text, in order. They may stand in a fence or in prose, and be slightly broken."""
    text = _BACKSLASH.sub(lambda escape: r"\\" if escape[1] else escape[0], text)
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_conflicts)
    values: list[Any] = []
    prose = []
    position = 0
    while start := _JSON_START.search(text, position):
        prose.append(text[position : start.start()])
        try:
            value, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            mended = repaired(text[start.start() :]) or [None]
            values += mended
            prose += [""] * (len(mended) - 1)
            position = text.rfind("}") + 1 if "}" in text[start.start() :] else len(text)
            break
        values.append(value)
    prose.append(text[position:])
    return list(map(Found, values, prose, prose[1:]))


def json_values(reply: str) -> Iterator[Any]:
    return (found.value for found in json_in(without_reasoning(reply[:MAX_REPLY])))


def json_fields(reply: str, *keys: str) -> list[Any]:
    """The values that the reply's JSON objects have under any of these keys, in order."""
    return [value[key] for value in json_values(reply) for key in keys if isinstance(value, dict) and key in value]


def encodable_text(value: object) -> str:
    """The value as text with any lone surrogate replaced. JSON can escape one, but no file or request can hold it."""
    return as_label(value).encode(errors="replace").decode()


def _without_conflicts(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object's fields. A key that is given twice with different values gets None."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        fields[key] = value if fields.get(key, value) == value else None
    return fields
