"""Each seat's record over a file of traces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from council.aggregators.auto.drift import openings, sides_with_others
from council.protocols.records import Usage
from council.protocols.trace import Trace

MOST_CONFUSION_LABELS = 12


@dataclass(frozen=True)
class SeatRecord:
    """`right` and `sides` hold, for each question in the file's order, its round-0 record; None where unknown."""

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
        answered = [(trace.gold, answers[seat]) for trace, answers in zip(traces, said, strict=True) if seat in answers]
        pairs, golds = Counter(answered), Counter(gold for gold, _ in answered)
        calls = [call for trace in traces for call in trace.calls if call.seat == seat]
        parts = [row["evidence"][seat] for row in rows if seat in row["evidence"]]
        records.append(
            SeatRecord(
                name=seat,
                model=calls[0].model if calls else None,
                reliability=_mean([part["reliability"] for part in parts]),
                weight=_mean([part["weight"] for part in parts]),
                failures=dict(Counter(x.kind for trace in traces for x in trace.failures if x.seat == seat)),
                usage=Usage.of(calls),
                latency=_mean([call.latency for call in calls]),
                confusion={
                    gold: {label: pairs[gold, label] / golds[gold] for label in labels}
                    for gold in labels
                    if golds[gold] and len(labels) <= MOST_CONFUSION_LABELS
                },
                right=[x[seat] == t.gold if seat in x and t.gold else None for t, x in zip(traces, said, strict=True)],
                sides=[sides_with_others(answers).get(seat) for answers in said],
            )
        )
    return records


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
