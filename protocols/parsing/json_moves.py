"""The moves in one JSON value: in the forms that we ask for or once did, and in those that graders use."""

from collections.abc import Sequence
from typing import Any, get_args

from council.protocols.moves import Attempt, Force
from council.protocols.parsing.json_text import encodable_text
from council.protocols.parsing.names import names_in
from council.protocols.parsing.prose import read_choice
from council.protocols.parsing.statements import VERDICT_WORDS
from council.protocols.question import Question

MAX_MOVES = 200
_FORCE_KEYS = ("force", "move", "action", "type")
_VERDICT_KEYS = {*VERDICT_WORDS, "choice", "overall", "preferred", "better_response"} - {"assessment"}
# If one of these names no candidate, no other field can stand in for it.
_DECISIVE_KEYS = ("verdict", "winner", "decision", "grade", "label")
_LONGEST_VERDICT = 60
_ARGUMENT_KEYS = ("argument", "assessment", "reasoning", "reason", "explanation", "rationale")


def attempts_in(value: Any, question: Question, answering: Sequence[Force]) -> list[Attempt] | None:
    """The moves in a JSON value; an empty list is a deliberate pass. A plain answer takes each `answering` force."""
    if isinstance(value, list):
        return _listed(value, question, answering)
    if not isinstance(value, dict):
        return None
    fields = _by_plain_key(value)
    if "challenges" in fields:
        challenges = _listed_moves(_as_challenges(fields["challenges"]), question, answering)
        return _move(fields, question, answering) + challenges or None
    if "moves" not in fields:
        # {"evaluation": {"verdict": "pass"}}
        inner = next(iter(fields.values())) if len(fields) == 1 else None
        return _move(_by_plain_key(inner) if isinstance(inner, dict) else fields, question, answering) or None
    moves = [fields["moves"]] if isinstance(fields["moves"], dict) else fields["moves"]
    listed = _listed(moves, question, answering) if isinstance(moves, list) else None
    # An answer beside the moves counts, unless it is given among them too.
    repeated = {(attempt.force, attempt.answer) for attempt in listed or ()}
    answers = [x for x in _move(fields, question, answering) if (x.force, x.answer) not in repeated]
    return [*answers, *(listed or ())] if answers else listed


def _by_plain_key(value: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower().replace(" ", "_"): item for key, item in value.items()}


def _listed(items: list[Any], question: Question, answering: Sequence[Force]) -> list[Attempt] | None:
    attempts = _listed_moves(items, question, answering)
    return attempts if attempts or not items else None


def _listed_moves(items: list[Any], question: Question, answering: Sequence[Force]) -> list[Attempt]:
    attempts = []
    for item in items[:MAX_MOVES]:
        if isinstance(item, dict):
            attempts += _move(_by_plain_key(item), question, answering[:1])
    return attempts


def _as_challenges(items: Any) -> list[dict[str, Any]]:
    """A `challenges` field as moves. Each item is an id, or an object with its `target`."""
    listed = items if isinstance(items, list) else [items]
    return [(item if isinstance(item, dict) else {"target": item}) | {"force": "challenge"} for item in listed if item]


def _move(item: dict[str, Any], question: Question, answering: Sequence[Force]) -> list[Attempt]:
    if "by" in item and "id" in item:  # A line of the transcript, copied.
        return []
    fields = {key: encodable_text(value) for key, value in item.items() if isinstance(value, str | int | float)}
    target = fields.get("target", "").lower()
    if target.isdigit():
        target = f"m{target}"
    argument = next((fields[key] for key in _ARGUMENT_KEYS if fields.get(key)), "")
    force = next((fields[key] for key in _FORCE_KEYS if fields.get(key)), None)
    if force and (target or "answer" in fields or force.lower() in get_args(Force)):
        return [Attempt(force.lower()[:40], fields.get("answer") or None, target[:40] or None, argument)]
    answer = None if target else _verdict(fields, question)
    return [Attempt(force, answer, argument=argument) for force in answering] if answer else []


def _verdict(fields: dict[str, str], question: Question) -> str | None:
    """The answer under any of its usual names, if all that name a candidate agree."""
    answer = fields.get("final_answer") or fields.get("answer")
    if not question.candidates:
        return answer
    names = names_in(question)
    verdicts = {question.find(answer)} - {None} if answer else set()
    for key, value in fields.items():
        word = key.rpartition("_")[2] if key.startswith(("final_", "overall_", "binary_")) else key
        if word in _VERDICT_KEYS:
            verdict = read_choice(value, question) if len(value) <= _LONGEST_VERDICT else None
            if verdict or word in _DECISIVE_KEYS:
                verdicts.add(verdict)
        elif value.lower() in ("true", "false", "yes", "no"):
            verdicts |= {names.answer_to(key, is_true=value.lower() in ("true", "yes"))} - {None}
    if not verdicts:
        return answer
    return verdicts.pop() if len(verdicts) == 1 else None
