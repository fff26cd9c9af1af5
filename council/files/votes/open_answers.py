"""Votes on questions that each have answers of their own, such as sums."""

from collections.abc import Mapping, Sequence

from council.protocols.parsing.open_answers import NONE_OF_THESE, candidates_from, is_abstention, merge_variants
from council.protocols.question import MAX_CANDIDATES
from council.protocols.trace import Trace

_MOST_CLASSES = 50
_UNANSWERED = ("no answer", NONE_OF_THESE)


def are_open(distinct_answers: int, rows: int) -> bool:
    """Classes come again and again. Open answers are about as many as the questions."""
    return distinct_answers > min(MAX_CANDIDATES, max(_MOST_CLASSES, rows / 2))


def open_trace(rounds: Sequence[Mapping[str, str | None]]) -> Trace:
    """As in a live game with no candidates: equal answers such as `$18` and `18.0` are one, and none may be right."""
    answers = [vote for votes in rounds for vote in votes.values() if vote and not is_abstention(vote)]
    merged = merge_variants(answers, "")
    candidates = candidates_from(merged)
    if len(candidates) < 2:
        candidates = _UNANSWERED
        merged = {}
    cast = [{seat: merged.get(vote or "") for seat, vote in votes.items()} for votes in rounds]
    return Trace.from_votes(candidates, cast).model_copy(update={"merged": merged})
