"""Reading a seat's reply as moves, and the JSON schema that asks for them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import json_repair

from council.protocols.labels import as_label
from council.protocols.moves import ANSWERING, Attempt, Force
from council.protocols.parsing.open_answers import is_abstention
from council.protocols.parsing.prose import read_choice, read_open_answer, without_reasoning
from council.protocols.question import Question

MAX_MOVES = 200
MAX_REPLY = 200_000
MAX_OPEN_ANSWER = 500
_MAX_REPAIRED = 20_000
_MAX_NESTING = 20
_JSON_START = re.compile(r"""(?:\[\s*)?\{\s*["']?\w+["']?\s*:""")
_REPLY_IN_PROSE = re.compile(
    r"^\W*(?:I )?(challenge|concede|retract)\W+(?:to |proposal |move )*(m\d+)\b[^\w\n]*(.*)$",
    re.IGNORECASE | re.MULTILINE,
)


def reply_schema(
    labels: Sequence[str], forces: Sequence[Force], targets: Mapping[Force, Sequence[str]]
) -> dict[str, Any]:
    """A strict schema that admits only the forces, answers and targets that are legal this turn."""
    variants = []
    for force in forces:
        fields: dict[str, Any] = {"force": {"type": "string", "enum": [force]}}
        if force in ANSWERING:
            fields["answer"] = {"type": "string"} | ({"enum": list(labels)} if labels else {})
        elif targets.get(force):
            fields["target"] = {"type": "string", "enum": list(targets[force])}
        else:
            continue
        if force in ("propose", "challenge"):
            fields["argument"] = {"type": "string"}
        variants.append(strict_object(fields))
    most = 1 + len({target for ids in targets.values() for target in ids})
    items = variants[0] if len(variants) == 1 else {"anyOf": variants}
    return strict_object({"moves": {"type": "array", "items": items, "minItems": 1, "maxItems": most}})


def strict_object(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def json_values(reply: str) -> Iterator[Any]:
    """The JSON objects in a reply, in order. They may stand in a fence or in prose, and be slightly broken."""
    text, position = without_reasoning(reply[:MAX_REPLY]), 0
    while start := _JSON_START.search(text, position):
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, start.start())
            yield value
        except (ValueError, RecursionError):
            rest = text[start.start() :][:_MAX_REPAIRED].split("\n```")[0]
            if sum(map(rest.count, "{[")) - sum(map(rest.count, "}]")) <= _MAX_NESTING:
                try:
                    repaired = json_repair.loads(rest)
                except (ValueError, RecursionError):
                    return
                yield from repaired if isinstance(repaired, list) and rest[0] == "{" else [repaired]
            return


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
    for value in reversed([x for x in values if isinstance(x, dict) and "moves" in x] or values):
        attempts = _attempts(value, force)
        if attempts is None:
            continue
        if truncated:
            attempts = [attempt for attempt in attempts if _is_whole(attempt, text)]
        attempts = [_resolved(attempt, question) for attempt in attempts]
        return attempts if attempts or not truncated else None
    if truncated or not text or (values and re.search(r"\btarget\W*:", text)):
        return None
    text = re.sub(r",? and (?=(?:I )?(?:challenge|concede|retract) (?:to )?m\d)", "\n", text)
    attempts = [Attempt(found[1].lower(), None, found[2].lower(), found[3]) for found in _REPLY_IN_PROSE.finditer(text)]
    rest = _REPLY_IN_PROSE.sub("", text).strip()
    answer = (read_choice(rest, question) if question.candidates else read_open_answer(rest)) if rest else None
    if answer is not None:
        attempts.append(_resolved(Attempt(force, answer, argument=rest), question))
    return attempts[:MAX_MOVES] or None


def _attempts(value: Any, default: Force) -> list[Attempt] | None:
    if isinstance(value, dict):
        value = {str(key).lower(): item for key, item in value.items()}.get("moves", value)
    items = [value] if isinstance(value, dict) else value
    if not isinstance(items, list):
        return None
    attempts = []
    for item in items[:MAX_MOVES]:
        if not isinstance(item, dict):
            continue
        fields = {str(key).lower(): as_text(x) for key, x in item.items() if isinstance(x, str | int | float)}
        named = next((fields[key] for key in ("force", "move", "action", "type") if fields.get(key)), None)
        force = named or (default if "answer" in fields and not fields.get("target") else None)
        target = fields.get("target", "").lower()
        if force:
            argument = fields.get("argument") or fields.get("reasoning") or fields.get("reason") or ""
            target = f"m{target}" if target.isdigit() else target
            attempts.append(Attempt(force.lower()[:40], fields.get("answer") or None, target[:40] or None, argument))
    return attempts if attempts or not items else None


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
    if not question.candidates and is_abstention(attempt.answer):
        return replace(attempt, answer=None)
    label = (question.find(attempt.answer) or read_choice(attempt.answer, question)) if question.candidates else None
    return replace(attempt, answer=label or attempt.answer[:MAX_OPEN_ANSWER])
