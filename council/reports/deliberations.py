"""What the report's browser shows of each trace. A key is left out where it has nothing to say."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from council.aggregators.base import leaders
from council.calibration.verdict import TERM_NAMES, Verdict, answers_of, stance_of, tied_answers
from council.protocols.trace import Trace
from council.reports.mind_changes import answers_by_round, changes_in, desertions
from council.reports.shown_verdicts import Shown

_LONGEST_TEXT = 3000


def deliberations(browsed: Iterable[Shown]) -> Iterator[dict[str, Any]]:
    """Each one's row. Rows that were voted alike share their evidence, which is then put into words once."""
    weights: dict[tuple[int, int], dict[str, Any]] = {}
    for shown in browsed:
        key = (id(shown.verdict.evidence), id(shown.trace.moves))
        if key not in weights:
            weights[key] = _weights(shown.verdict)
        yield _deliberation(shown, weights[key])


def _deliberation(shown: Shown, weights: Mapping[str, Any]) -> dict[str, Any]:
    trace, verdict, origin, earlier = shown
    # A table may list candidates that no seat gave.
    labels = list(dict.fromkeys([*trace.labels, *verdict.posterior]))
    moved = {(move.seat, move.round) for move in trace.moves}
    has_gaps = not trace.calls and len(moved) < len(trace.seats) * trace.rounds and moved != trace.turns_given
    has_texts = isinstance(trace.candidates, dict)
    row = {
        "id": trace.id,
        "seed": trace.seed or None,
        "origin": origin,
        "question": _clipped(trace.question),
        "context": _clipped(trace.context or ""),
        "labels": labels,
        "texts": [_clipped(trace.text_of(x) if x in trace.labels else x) for x in labels] if has_texts else None,
        "gold": trace.gold,
        "answer": verdict.answer,
        "tied": tied_answers(verdict),
        "confidence": _rounded(verdict.confidence),
        "posterior": _chances(verdict.posterior, labels),
        "score": verdict.score,
        "calibrated": verdict.calibrated or None,
        "abstained": verdict.abstained or None,
        "answerSet": verdict.answer_set,
        "rule": verdict.aggregator,
        "notices": [[notice.code, notice.message] for notice in verdict.notices],
        "degraded": bool(trace.failures or trace.rejected or has_gaps) or None,
        "earlier": [[standing.answer, _chances(standing.posterior, labels)] for standing in earlier],
        "moves": _moves(trace),
        **_vote(trace),
        **_debate(trace),
        **weights,
    }
    if origin == "stored":
        row |= {"verdict": verdict.id, "time": utc_text(verdict.time), "fit": verdict.fit}
        row["feedbackTime"] = utc_text(trace.feedback_time) if trace.feedback_time else None
    return {key: value for key, value in row.items() if value not in (None, "", [])}


def utc_text(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _vote(trace: Trace) -> dict[str, Any]:
    """The last answers that had the most seats, how many each had, and of how many."""
    votes = Counter(answers_by_round(trace)[-1].values()) if trace.moves else None
    if not votes:
        return {}
    return {"vote": [sorted(leaders(votes), key=trace.labels.index), max(votes.values()), votes.total()]}


def _debate(trace: Trace) -> dict[str, Any]:
    changes = changes_in(trace) if trace.rounds > 1 else []
    first, later = desertions(changes, trace.gold)
    return {"changes": changes, "leftFirst": [x.seat for x in first], "leftLater": [x.seat for x in later]}


def _weights(verdict: Verdict) -> dict[str, Any]:
    seats = [
        {
            "seat": seat,
            "said": answers_of(verdict, seat),
            "stance": stance_of(verdict, seat),
            "weight": _rounded(part.weight),
            "adds": _rounded(part.contribution),
        }
        for seat, part in verdict.evidence.items()
    ]
    if (lead := verdict.explanation) is None:
        return {"seats": seats}
    terms = [[TERM_NAMES[name], _rounded(term)] for name, term in lead.terms.items()]
    return {"seats": seats, "terms": terms, "lead": [lead.runner_up, _rounded(lead.total), lead.unit]}


def _moves(trace: Trace) -> list[list[Any]]:
    """The moves as lists, which keep the page small. `moveView` in detail.js reads them in this order."""
    author = {move.id: move.seat for move in trace.moves}
    moves = []
    for move in trace.moves:
        target_seat = author.get(move.target or "")
        moves.append([move.round, move.seat, move.force, trace.answer_of(move), target_seat, _clipped(move.argument)])
    moves += [[turn.round, turn.seat, "blank", None, None, _clipped(turn.text)] for turn in trace.blank_turns]
    return sorted(moves, key=lambda move: move[0])


def _chances(posterior: Mapping[str, float], labels: Sequence[str]) -> list[float]:
    return [round(posterior.get(label, 0), 4) for label in labels] if posterior else []


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)
