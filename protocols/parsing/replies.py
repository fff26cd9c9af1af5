"""Reading a seat's reply as moves."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from council.protocols.moves import ANSWERING, REPLYING, Attempt, Force
from council.protocols.parsing.json_moves import MAX_MOVES, attempts_in
from council.protocols.parsing.json_text import MAX_REPLY, Found, json_in, json_values
from council.protocols.parsing.names import names_in
from council.protocols.parsing.open_answers import is_abstention
from council.protocols.parsing.prose import belies_its_reasoning, read_choice, read_open_answer, takes_back
from council.protocols.parsing.reasoning import without_reasoning
from council.protocols.parsing.stance import REVISING, is_asserted
from council.protocols.question import Question

MAX_OPEN_ANSWER = 500

# A line such as "I concede to m2: it is right", as its force, target and argument.
# Where no such line follows, it matches the blank lines and marks alone, so that they are not read again.
_REPLY_IN_PROSE = re.compile(
    r"^\W*+(?:(?:I )?(challenge|concede|retract)\W+(?:to |proposal |move )*(m\d+)\b[^\w\n]*(.*)$)?",
    re.IGNORECASE | re.MULTILINE,
)
# The " and " of "I concede m1 and challenge m2".
_BETWEEN_REPLIES = re.compile(r",? and (?=(?:I )?(?:challenge|concede|retract) (?:to )?m\d)")
# "<your answer>", which a very small model may copy from its prompt.
_PLACEHOLDER = re.compile(r"<(?:the|your|one) [^<>]+>")
# The opening of a code fence, with the blank space around it.
_FENCE = re.compile(r"\s{0,9}```\w{0,9}\s{0,9}\Z")
# The end of 'The output is {"answer": "A"}', where the object is part of a sentence.
_MID_SENTENCE = re.compile(r"[\w,] ?[\"'`(]?\Z")


def read_moves(
    reply: str, question: Question, force: Force | Sequence[Force] = "propose", truncated: bool = False
) -> list[Attempt] | None:
    """The moves in a reply; an empty list for a deliberate pass; None if it can't be read.

    A plain answer is read as a move of `force`, or of each of several. Prose that was cut off has not reached its
    conclusion and is not read.
    """
    answering = (force,) if isinstance(force, str) else force
    text = without_reasoning(reply[:MAX_REPLY])
    if truncated and not text.lstrip("`json \n").startswith(("{", "[")):
        return None
    objects = json_in(text)
    # What an object's strings say is never a verdict: it may be a reason, or the work that is being graded.
    prose = "\n\u2026\n".join([objects[0].before, *(found.after for found in objects)]) if objects else text
    readings = _readings(objects, question, answering)
    if not readings:
        # On a bare question, the words around an object that gives no answer would pass for one.
        if truncated or (objects and not question.candidates):
            return None
        if belies_its_reasoning(reply[:MAX_REPLY], question):
            return None
        return _attempts_in_prose(prose, question, answering)[:MAX_MOVES] or None
    attempts = readings[-1]
    if truncated:
        attempts = [attempt for attempt in attempts if _is_whole(attempt, text)]
        if not attempts:
            return None
    attempts = [_resolved(attempt, question) for attempt in attempts]
    answers = _answers(attempts)
    if any(_answers([_resolved(x, question) for x in other]) != answers for other in readings[:-1]):
        return None
    said_beside = read_choice(prose, question) if question.candidates and prose.strip("\n\u2026") else None
    if (said_beside and answers and said_beside not in answers) or REVISING.search(objects[-1].after):
        return None
    if len(answers) == 1 and takes_back(objects[-1].after, answers.pop() or "", names_in(question)):
        return None
    return attempts


def states_a_view(reply: str) -> bool:
    """Whether a reply gives an assessment and an answer, and leaves unsaid the moves that follow from them."""
    keys = {str(key).lower() for value in json_values(reply) if isinstance(value, dict) for key in value}
    return "moves" not in keys and bool(keys & {"assessment", "challenges"})


def _readings(objects: list[Found], question: Question, answering: Sequence[Force]) -> list[list[Attempt]]:
    """The moves of each object that is the seat's own, and not something that it quotes."""
    whole_replies = [found for found in objects if isinstance(found.value, dict) and "moves" in found.value]
    own = whole_replies or [found for found in objects if not _is_quoted(found)]
    readings = (attempts_in(found.value, question, answering) for found in own)
    return [attempts for attempts in readings if attempts is not None]


def _is_quoted(found: Found) -> bool:
    before = _FENCE.sub("\n", found.before[-400:])
    return bool(_MID_SENTENCE.search(before.rstrip(" "))) or not is_asserted(before, len(before))


def _answers(attempts: list[Attempt]) -> set[str | None]:
    return {attempt.answer for attempt in attempts if attempt.force in ANSWERING}


def _attempts_in_prose(text: str, question: Question, answering: Sequence[Force]) -> list[Attempt]:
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
        attempts += [_resolved(Attempt(force, answer, argument=rest), question) for force in answering]
    return attempts


def _is_whole(attempt: Attempt, text: str) -> bool:
    """Whether the answer or target was closed before the cut, rather than completed by the repair."""
    value = attempt.answer if attempt.force in ANSWERING else attempt.target
    if value is None or attempt.force not in (*ANSWERING, *REPLYING):
        return False
    return any(json.dumps(value, ensure_ascii=escaped) in text for escaped in (True, False))


def _resolved(attempt: Attempt, question: Question) -> Attempt:
    if attempt.answer is None:
        return attempt
    label = None
    if question.candidates:
        label = question.find(attempt.answer) or read_choice(attempt.answer, question)
    elif is_abstention(attempt.answer) or _PLACEHOLDER.fullmatch(attempt.answer):
        return replace(attempt, answer=None)
    return replace(attempt, answer=label or attempt.answer[:MAX_OPEN_ANSWER])
