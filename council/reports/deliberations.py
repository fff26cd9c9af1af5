"""What the report's browser shows of each trace."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from council.aggregators._core.labelled import FOLDS, group_numbers, stratified_folds
from council.aggregators.base import Aggregator, fitted, leaders
from council.aggregators.plurality import Plurality
from council.calibration.trace_notices import trace_notices
from council.protocols.trace import Trace

_LONGEST_TEXT = 3000


def deliberations(traces: Sequence[Trace], blank: Aggregator) -> list[dict[str, Any]]:
    rows: dict[int, dict[str, Any]] = {}
    votes = Plurality().posteriors(traces)
    for rule, members in _held_out_rules(traces, blank):
        blinded = [traces[row].blinded() for row in members]
        rounds = range(1, max(trace.rounds for trace in blinded) + 1)
        by_round = [rule.posteriors([trace.up_to(count) for trace in blinded]) for count in rounds]
        # Equal votes share their moves, and so their evidence.
        evidence: dict[int, dict[str, Any]] = {}
        for place, (row, blind) in enumerate(zip(members, blinded, strict=True)):
            key = id(blind.moves) if blind.moves else -row - 1
            if key not in evidence:
                evidence[key] = {seat: _rounded(part.model_dump()) for seat, part in rule.evidence(blind).items()}
            history = [posteriors[place] for posteriors in by_round[: max(blind.rounds, 1)]]
            rows[row] = _row(traces[row], history, leaders(votes[row])) | {"evidence": evidence[key]}
    return [rows[row] for row in range(len(traces))]


def _held_out_rules(traces: Sequence[Trace], blank: Aggregator) -> Iterator[tuple[Aggregator, list[int]]]:
    """Each trace is decided by a rule that never saw the gold of its group."""
    if not blank.supervised:
        yield (
            copy.deepcopy(blank).fit([trace.blinded() for trace in traces], [""] * len(traces)),
            list(range(len(traces))),
        )
        return
    strata = np.unique([trace.gold or "" for trace in traces], return_inverse=True)[1]
    folds = stratified_folds(strata, group_numbers(traces), FOLDS)
    for fold in np.unique(folds):
        others = [trace for trace, own in zip(traces, folds, strict=True) if own != fold and trace.gold is not None]
        yield fitted(blank, others), np.flatnonzero(folds == fold).tolist()


def _row(trace: Trace, history: list[dict[str, float]], majority: list[str]) -> dict[str, Any]:
    answer = leaders(history[-1])[0]
    moved = {(move.seat, move.round) for move in trace.moves}
    gaps = not trace.calls and len(moved) < len(trace.seats) * trace.rounds
    warnings = [notice.message for notice in trace_notices(trace)] or ["a seat has no move in some round"] * gaps
    author = {move.id: move.seat for move in trace.moves}
    return {
        "id": trace.id,
        "question": _clipped(trace.question),
        "context": _clipped(trace.context or ""),
        "labels": trace.labels,
        "texts": [_clipped(trace.text_of(label)) for label in trace.labels]
        if isinstance(trace.candidates, dict)
        else None,
        "gold": trace.gold,
        "answer": answer,
        "confidence": round(history[-1][answer], 4),
        "overruled": None if answer in majority else majority[0],
        "degraded": bool(trace.failures or trace.rejected or gaps),
        "warnings": warnings,
        "history": [[round(posterior[label], 4) for label in trace.labels] for posterior in history],
        "moves": [
            [
                move.round,
                move.seat,
                move.force,
                trace.answer_of(move),
                author.get(move.target or ""),
                _clipped(move.argument),
            ]
            for move in trace.moves
        ],
    }


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    return {key: round(value, 3) if isinstance(value, float) else value for key, value in values.items()}
