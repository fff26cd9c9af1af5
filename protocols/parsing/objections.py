"""Reading the reply of a seat that may only challenge or concede."""

import re

from council.protocols.moves import Attempt
from council.protocols.parsing.json_text import MAX_REPLY, encodable_text, json_fields
from council.protocols.parsing.reasoning import without_reasoning
from council.protocols.parsing.replies import read_moves
from council.protocols.question import Question

#: A challenger's choice, as a question that the usual reader and the judge can read a reply to.
DECISION = Question(question="Do you challenge the proposal, or concede it?", candidates=("challenge", "concede"))
# "I concede." or "Therefore, I challenge the proposal." as a closing sentence. Not "I concede that it is close".
_CLOSING = re.compile(
    r"(?:^|(?<=[.!] ))(?:(?:so|therefore),? )?I (?:therefore |must )?(challenge|concede)"
    r"(?: it|(?: to)? (?:the|this) (?:proposal|answer))?[.!]?\Z",
    re.IGNORECASE | re.MULTILINE,
)


def read_objection(reply: str, target: str, truncated: bool = False) -> Attempt | None:
    """The challenge or concession to `target` that a reply settles on; None if it has neither, or both."""
    said = without_reasoning(reply[:MAX_REPLY]).strip()
    attempts = read_moves(reply, DECISION, "vote", truncated)
    if attempts is None and not truncated:
        attempts = read_moves(_CLOSING.sub(r"\nFinal verdict: \1", said), DECISION, "vote")
    attempts = [attempt for attempt in attempts or () if attempt.target in (None, target)]
    forces = {attempt.answer if attempt.force == "vote" else attempt.force for attempt in attempts}
    force = next((force for force in DECISION.labels if forces == {force}), None)
    if force is None:
        return None
    objections = json_fields(said, "objection") if force == "challenge" else []
    argument = next((encodable_text(text) for text in objections if text and isinstance(text, str)), "")
    return Attempt(force, target=target, argument=argument or attempts[0].argument)
