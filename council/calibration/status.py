"""How a council's calibration stands."""

from collections.abc import Sequence
from pathlib import Path

from council.aggregators.auto.drift import openings
from council.aggregators.base import Aggregator
from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.protocols.trace import Trace


class SeatStatus(Frozen):
    """`accuracy` is the share of the labels that the seat got right alone. The rest is as in a verdict's evidence."""

    accuracy: float
    reliability: float | None
    weight: float | None


class Status(WithNotices):
    """How a council's calibration stands now.

    Attributes:
        calibrated: Whether a question like those of calibration would get a calibrated verdict.
        aggregator: The rule's name.
        path: Where the fit is kept, if anywhere.
        labels: How many labelled questions the fit holds.
        seats: What the rule makes of each seat.
    """

    calibrated: bool
    aggregator: str
    path: Path | None
    labels: int
    seats: dict[str, SeatStatus]


def seat_statuses(rule: Aggregator, examples: Sequence[Trace]) -> dict[str, SeatStatus]:
    if not examples:
        return {}
    found = {}
    for seat, part in rule.evidence(examples[0].blinded()).items():
        right = sum(openings(trace).get(seat) == trace.gold for trace in examples)
        found[seat] = SeatStatus(accuracy=right / len(examples), reliability=part.reliability, weight=part.weight)
    return found
