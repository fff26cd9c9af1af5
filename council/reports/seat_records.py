"""Each seat's record over a file of traces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from council.aggregators.auto.drift.records import openings, sides_with_others
from council.protocols.pairs import seat_of
from council.protocols.records import Usage
from council.protocols.trace import Trace

MOST_CONFUSION_LABELS = 12


@dataclass(frozen=True)
class SeatRecord:
    """`right` and `sides` hold, for each question in the file's order, its opening record; None where unknown."""

    name: str
    model: str | None
    reliability: float | None
    weight: float | None
    failures: dict[str, int]
    usage: Usage
    latency: float | None
    confusion: dict[str, dict[str, float]]
    right: list[bool | None]
    sides: list[bool | None]


def seat_records(traces: Sequence[Trace], rows: Sequence[dict[str, Any]]) -> list[SeatRecord]:
    said = list(map(openings, traces))
    labels = list(dict.fromkeys(label for trace in traces for label in trace.labels))
    records = []
    for seat in dict.fromkeys(seat for trace in traces for seat in trace.seats):
        calls = [call for trace in traces for call in trace.calls if call.seat == seat]
        parts = [part for row in rows if (part := row["evidence"].get(seat) or row["evidence"].get(seat_of(seat)))]
        failures = [failure.kind for trace in traces for failure in trace.failures if failure.seat == seat]
        answered = []
        right: list[bool | None] = []
        for trace, answers in zip(traces, said, strict=True):
            if trace.gold and seat in answers:
                answered.append((trace.gold, answers[seat]))
                right.append(answers[seat] == trace.gold)
            else:
                right.append(None)
        records.append(
            SeatRecord(
                name=seat,
                model=calls[0].model if calls else None,
                reliability=_mean([part["reliability"] for part in parts]),
                weight=_mean([part["weight"] for part in parts]),
                failures=dict(Counter(failures)),
                usage=Usage.of(calls),
                latency=_mean([call.latency for call in calls]),
                confusion=_confusion(answered, labels),
                right=right,
                sides=[sides_with_others(answers).get(seat) for answers in said],
            )
        )
    return records


def _confusion(answered: Sequence[tuple[str, str | None]], labels: Sequence[str]) -> dict[str, dict[str, float]]:
    """From pairs of gold and answer: for each gold that occurs, the share of each answer."""
    if len(labels) > MOST_CONFUSION_LABELS:
        return {}
    pairs = Counter(answered)
    golds = Counter(gold for gold, _ in answered)
    confusion = {}
    for gold in labels:
        if golds[gold]:
            confusion[gold] = {label: pairs[gold, label] / golds[gold] for label in labels}
    return confusion


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
