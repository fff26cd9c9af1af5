"""Reading a seat's reply as moves."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from council.protocols.labels import as_label
from council.protocols.moves import ANSWERING, Attempt, Force
from council.protocols.parsing.open_answers import is_abstention
from council.protocols.parsing.prose import read_choice, read_open_answer, without_reasoning
from council.protocols.parsing.repair import repaired
from council.protocols.question import Question

MAX_MOVES = 200
MAX_REPLY = 200_000
MAX_OPEN_ANSWER = 500
_FORCE_KEYS = ("force", "move", "action", "type")

# `{"moves":`, `{answer:` or `[{'force':`
_JSON_START = re.compile(r"""(?:\[\s*)?\{\s*["']?\w+["']?\s*:""")
# A line such as "I concede to m2: it is right", as its force, target and argument.
# Where no such line follows, it matches the blank lines and marks alone, so that they are not read again.
_REPLY_IN_PROSE = re.compile(
    r"^\W*+(?:(?:I )?(challenge|concede|retract)\W+(?:to |proposal |move )*(m\d+)\b[^\w\n]*(.*)$)?",
    re.IGNORECASE | re.MULTILINE,
)
# The " and " of "I concede m1 and challenge m2".
_BETWEEN_REPLIES = re.compile(r",? and (?=(?:I )?(?:challenge|concede|retract) (?:to )?m\d)")
# `target":` or `target:`
_TARGET_FIELD = re.compile(r"\btarget\W*:")


def json_values(reply: str) -> Iterator[Any]:
    """The JSON objects in a reply, in order. They may stand in a fence or in prose, and be slightly broken."""
    text = without_reasoning(reply[:MAX_REPLY])
    position = 0
    while start := _JSON_START.search(text, position):
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, start.start())
        except (ValueError, RecursionError):
            yield from repaired(text[start.start() :])
            return
        yield value


def read_moves(
    reply: str, question: Question, force: Force = "propose", truncated: bool = False
) -> list[Attempt] | None:
    """The moves in a reply; an empty list for a deliberate pass; None if it can't be read.

    A plain answer is read as a move of `force`. Prose that was cut off has not reached its conclusion and is not read.
    """
    text = without_reasoning(reply[:MAX_REPLY])
    if truncated and not text.lstrip("`json \n").startswith(("{", "[")):
        return None
    values = list(json_values(text))
    # A whole reply outranks a lone move, which may be a rival's, quoted.
    whole_replies = [value for value in values if isinstance(value, dict) and "moves" in value]
    for value in reversed(whole_replies or values):
        attempts = _attempts(value, force)
        if attempts is None:
            continue
        if truncated:
            attempts = [attempt for attempt in attempts if _is_whole(attempt, text)]
            if not attempts:
                return None
        return [_resolved(attempt, question) for attempt in attempts]
    if truncated or not text or (values and _TARGET_FIELD.search(text)):
        return None
    return _attempts_in_prose(text, question, force)[:MAX_MOVES] or None


def _attempts_in_prose(text: str, question: Question, force: Force) -> list[Attempt]:
    text = _BETWEEN_REPLIES.sub("\n", text)
    attempts = [
        Attempt(verb.lower(), target=target.lower(), argument=argument)
        for verb, target, argument in _REPLY_IN_PROSE.findall(text)
        if verb
    ]
    rest = _REPLY_IN_PROSE.sub(lambda line: "" if line[1] else line[0], text).strip()
    if not rest:
        return attempts
    answer = read_choice(rest, question) if question.candidates else read_open_answer(rest)
    if answer is not None:
        attempts.append(_resolved(Attempt(force, answer, argument=rest), question))
    return attempts


def _attempts(value: Any, default: Force) -> list[Attempt] | None:
    if isinstance(value, dict):
        fields = {str(key).lower(): item for key, item in value.items()}
        value = fields.get("moves", value)
    items = [value] if isinstance(value, dict) else value
    if not isinstance(items, list):
        return None
    if not items:
        return []
    attempts = []
    for item in items[:MAX_MOVES]:
        if isinstance(item, dict) and (attempt := _attempt(item, default)):
            attempts.append(attempt)
    return attempts or None


def _attempt(item: dict[Any, Any], default: Force) -> Attempt | None:
    fields = {str(key).lower(): as_text(value) for key, value in item.items() if isinstance(value, str | int | float)}
    target = fields.get("target", "").lower()
    force = next((fields[key] for key in _FORCE_KEYS if fields.get(key)), None)
    if force is None:
        if target or "answer" not in fields:
            return None
        force = default
    if target.isdigit():
        target = f"m{target}"
    argument = fields.get("argument") or fields.get("reasoning") or fields.get("reason") or ""
    return Attempt(force.lower()[:40], fields.get("answer") or None, target[:40] or None, argument)


def as_text(value: object) -> str:
    """JSON can escape half of a surrogate pair, which no file or request can hold."""
    return as_label(value).encode(errors="replace").decode()


def _is_whole(attempt: Attempt, text: str) -> bool:
    """Whether the answer or target was closed before the cut, rather than completed by the repair."""
    value = attempt.answer if attempt.force in ANSWERING else attempt.target
    return value is not None and any(json.dumps(value, ensure_ascii=escaped) in text for escaped in (True, False))


def _resolved(attempt: Attempt, question: Question) -> Attempt:
    if attempt.answer is None:
        return attempt
    label = None
    if question.candidates:
        label = question.find(attempt.answer) or read_choice(attempt.answer, question)
    elif is_abstention(attempt.answer):
        return replace(attempt, answer=None)
    return replace(attempt, answer=label or attempt.answer[:MAX_OPEN_ANSWER])
