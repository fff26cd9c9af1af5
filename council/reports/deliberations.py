"""What the report's browser shows of each trace."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from council.aggregators._core.labelled import FOLDS, group_numbers, stratified_folds
from council.aggregators.base import Aggregator, fitted, leaders
from council.aggregators.plurality import Plurality
from council.calibration.coverage import FitCoverage
from council.calibration.in_force import shown
from council.calibration.invariant import why_not_calibrated
from council.calibration.trace_notices import trace_notices
from council.protocols.scales import mean_score
from council.protocols.trace import Trace

_LONGEST_TEXT = 3000


def deliberations(traces: Sequence[Trace], blank: Aggregator) -> list[dict[str, Any]]:
    rows: dict[int, dict[str, Any]] = {}
    votes = Plurality().posteriors(traces)
    for rule, examples, members in _held_out_rules(traces, blank):
        coverage = FitCoverage(rule, examples) if examples else None
        blinded = [traces[row].blinded() for row in members]
        rounds = range(1, max(trace.rounds for trace in blinded) + 1)
        by_round = [rule.posteriors([trace.up_to(count) for trace in blinded]) for count in rounds]
        # Traces of equal votes share one tuple of moves, and so their evidence.
        evidence: dict[int, dict[str, Any]] = {}
        for place, (row, blind) in enumerate(zip(members, blinded, strict=True)):
            key = id(blind.moves) if blind.moves else id(blind)
            if key not in evidence:
                evidence[key] = {
                    seat: _rounded(part.model_dump()) for seat, part in shown(rule.evidence(blind), blind).items()
                }
            history = [posteriors[place] for posteriors in by_round[: max(blind.rounds, 1)]]
            gaps = [gap.message for gap in why_not_calibrated(rule, coverage, traces[row])]
            rows[row] = _row(traces[row], history, leaders(votes[row])) | {"evidence": evidence[key], "gaps": gaps}
    return [rows[row] for row in range(len(traces))]


def _held_out_rules(traces: Sequence[Trace], blank: Aggregator) -> Iterator[tuple[Aggregator, list[Trace], list[int]]]:
    """Each trace is decided by a rule that never saw the gold of its group. Yields it, its labels and its rows."""
    if not blank.supervised:
        rule = copy.deepcopy(blank).fit([trace.blinded() for trace in traces], [""] * len(traces))
        yield rule, [trace for trace in traces if trace.gold is not None], list(range(len(traces)))
        return
    _, strata = np.unique([trace.gold or "" for trace in traces], return_inverse=True)
    folds = stratified_folds(strata, group_numbers(traces), FOLDS)
    for fold in np.unique(folds):
        others = [trace for trace, own in zip(traces, folds, strict=True) if own != fold and trace.gold is not None]
        yield fitted(blank, others) if others else blank, others, np.flatnonzero(folds == fold).tolist()


def _row(trace: Trace, history: list[dict[str, float]], majority: list[str]) -> dict[str, Any]:
    answer = leaders(history[-1])[0]
    moved = {(move.seat, move.round) for move in trace.moves}
    has_gaps = not trace.calls and len(moved) < len(trace.voters_asked) * trace.rounds
    warnings = [notice.message for notice in trace_notices(trace)]
    if has_gaps and not warnings:
        warnings = ["a seat has no move in some round"]
    texts = None
    if isinstance(trace.candidates, dict):
        texts = [_clipped(trace.text_of(label)) for label in trace.labels]
    return {
        "id": trace.id,
        "question": _clipped(trace.question),
        "context": _clipped(trace.context or ""),
        "labels": trace.labels,
        "texts": texts,
        "gold": trace.gold,
        "answer": answer,
        "confidence": round(history[-1][answer], 4),
        "score": mean_score(trace, history[-1]),
        "overruled": None if answer in majority else majority[0],
        "degraded": bool(trace.failures or trace.rejected or has_gaps),
        "warnings": warnings,
        "history": [[round(posterior[label], 4) for label in trace.labels] for posterior in history],
        "moves": _moves(trace),
    }


def _moves(trace: Trace) -> list[list[Any]]:
    """Lists rather than mappings keep the page small. `moveView` in browser.js reads them in this order."""
    author = {move.id: move.seat for move in trace.moves}
    moves = []
    for move in trace.moves:
        target_seat = author.get(move.target or "")
        moves.append([move.round, move.seat, move.force, trace.answer_of(move), target_seat, _clipped(move.argument)])
    return moves


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 3) if isinstance(value, float) else value for key, value in values.items()}
