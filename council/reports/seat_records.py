"""Each seat's record over a file of traces."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from council.calibration.verdict import Verdict
from council.protocols.openings import answered_at_once, openings, sides_with_others
from council.protocols.records import Usage
from council.protocols.tasks.pair import seat_of
from council.protocols.trace import Trace

MOST_CONFUSION_LABELS = 12


@dataclass(frozen=True)
class SeatRecord:
    """A seat's record. `right`, `sides` and `weights` are of its openings in the file's order; None if unknown."""

    name: str
    model: str | None
    reliability: float | None
    weight: float | None
    latest_weight: float | None
    accuracy: float | None
    answered: float | None
    failures: dict[str, int]
    usage: Usage
    latency: float | None
    confusion: dict[str, dict[str, float]]
    right: list[bool | None]
    sides: list[bool | None]
    weights: list[float | None]


def seat_records(traces: Sequence[Trace], verdicts: Mapping[int, Verdict]) -> list[SeatRecord]:
    """A record for each seat. `verdicts` are by the trace's place, and may be of only some."""
    said = list(map(openings, traces))
    siding = list(map(sides_with_others, said))
    first_turns = list(map(answered_at_once, traces))
    labels = list(dict.fromkeys(label for trace in traces for label in trace.labels))
    records = []
    for seat in dict.fromkeys(seat for trace in traces for seat in trace.seats):
        calls = [call for trace in traces for call in trace.calls if call.seat == seat]
        parts = {
            row: part
            for row, verdict in verdicts.items()
            if (part := verdict.evidence.get(seat) or verdict.evidence.get(seat_of(seat)))
        }
        # A seat that was down is left out of its verdict's fit, and the weight that it shows is a stranger's.
        weights = {
            row: part.weight for row, part in parts.items() if part.weight is not None and part.stance != "silent"
        }
        spoke = [moved.get(seat) for moved in first_turns]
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
                reliability=_mean([part.reliability for part in parts.values()]),
                weight=_mean(list(weights.values())),
                latest_weight=weights[max(weights)] if weights else None,
                accuracy=_mean(right),
                answered=_mean(spoke),
                failures=dict(Counter(failures)),
                usage=Usage.of(calls),
                latency=_mean([call.latency for call in calls]),
                confusion=_confusion(answered, labels),
                right=right,
                sides=[sides.get(seat) for sides in siding],
                weights=list(map(weights.get, range(len(traces)))),
            )
        )
    return records


def _confusion(answered: Sequence[tuple[str, str | None]], labels: Sequence[str]) -> dict[str, dict[str, float]]:
    """A confusion matrix from (gold, answer) pairs: for each gold that occurs, the share of each answer."""
    if len(labels) > MOST_CONFUSION_LABELS:
        return {}
    pairs = Counter(answered)
    golds = Counter(gold for gold, _ in answered)
    confusion = {}
    for gold in labels:
        if golds[gold]:
            confusion[gold] = {label: pairs[gold, label] / golds[gold] for label in labels}
    return confusion


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
