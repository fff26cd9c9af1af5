"""Each seat's record over a file of traces."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from council.aggregators._core.tally import Floats
from council.protocols.openings import answered_at_once, openings, sides_with_others
from council.protocols.records import Usage
from council.protocols.tasks.pair import SWAPPED, seat_of
from council.reports.shown_verdicts import ShownRow, ShownVerdicts

_FALSE_STEPS = 0.01


class Level(NamedTuple):
    """The `share` at which a record stands, from the row `start` until the next level."""

    start: int
    share: float


@dataclass(frozen=True)
class SeatRecord:
    """A seat's record. `weights` are those of its openings in the file's order, or None where they are unknown.

    `right` and `sides` are the levels of how often its opening is right, and how often it sides with the others.
    """

    name: str
    model: str | None
    weight: float | None
    latest_weight: float | None
    answered: float | None
    usage: Usage
    latency: float | None
    right: list[Level]
    sides: list[Level]
    weights: list[float | None]

    @property
    def has_changed(self) -> bool:
        return max(len(self.right), len(self.sides)) > 1


def voter_in_words(text: str) -> str:
    """A voter's name, or a sentence with one in it. On a pair, each seat votes again with the two items reversed."""
    return text.replace(SWAPPED, " (order reversed)")


def seat_records(verdicts: ShownVerdicts, browsed: Mapping[int, ShownRow]) -> list[SeatRecord]:
    traces = verdicts.traces
    said = list(map(openings, traces))
    siding = list(map(sides_with_others, said))
    first_turns = list(map(answered_at_once, traces))
    seats = dict.fromkeys(seat for trace in traces for seat in trace.seats)
    clusters = np.array(verdicts.graded.rows.clusters, dtype=object)
    runs = np.cumsum(np.append(0, clusters[1:] != clusters[:-1]))
    false_steps = _FALSE_STEPS / max(2 * len(seats), 1)
    records = []
    for seat in seats:
        calls = [call for trace in traces for call in trace.calls if call.seat == seat]
        parts = (
            (row, x.verdict.evidence.get(seat) or x.verdict.evidence.get(seat_of(seat))) for row, x in browsed.items()
        )
        # A seat that said nothing is left out of its verdict's fit, and the weight that it shows is a stranger's.
        weights = {row: x.weight for row, x in parts if x and x.weight is not None and x.stance != "silent"}
        right = [
            answers[seat] == trace.gold if trace.gold and seat in answers else None
            for trace, answers in zip(traces, said, strict=True)
        ]
        records.append(
            SeatRecord(
                name=seat,
                model=calls[0].model if calls else None,
                weight=_mean(weights.values()),
                latest_weight=weights[max(weights)] if weights else None,
                answered=_mean(moved.get(seat) for moved in first_turns),
                usage=Usage.of(calls),
                latency=_mean(call.latency for call in calls),
                right=levels(right, runs, false_steps),
                sides=levels([sides.get(seat) for sides in siding], runs, false_steps),
                weights=list(map(weights.get, range(len(traces)))),
            )
        )
    return records


def levels(record: Sequence[bool | None], runs: Sequence[int] | np.ndarray, false_steps: float) -> list[Level]:
    """A record as a few levels, with a step only where chance would make one in `false_steps` of the records.

    Neighbouring rows with one number in `runs` err together, and count as one.
    """
    values = np.array(record, dtype=float)
    rows = np.flatnonzero(~np.isnan(values))
    if not len(rows):
        return []
    _, first, run_of = np.unique(np.asarray(runs)[rows], return_index=True, return_inverse=True)
    means = np.bincount(run_of, values[rows]) / np.bincount(run_of)
    starts = [0, *first[_steps(means, math.log(2 * len(means) / false_steps))].tolist()]
    shares = (float(part.mean()) for part in np.split(values[rows], starts[1:]))
    return [Level(int(rows[start]) if start else 0, share) for start, share in zip(starts, shares, strict=True)]


def _steps(values: Floats, threshold: float) -> list[int]:
    """Binary segmentation: the places where two levels beat one by a log likelihood ratio above the threshold."""
    count, mean = len(values), values.mean()
    if count < 2:
        return []
    sizes, sums = np.arange(1, count), np.cumsum(values)[:-1]

    def gain(sizes: np.ndarray, sums: Floats) -> Floats:
        shares = np.clip(sums / sizes, 0, 1)
        found: Floats = sizes * (rel_entr(shares, mean) + rel_entr(1 - shares, 1 - mean))
        return found

    gains = gain(sizes, sums) + gain(count - sizes, values.sum() - sums)
    place = int(gains.argmax()) + 1
    if gains[place - 1] < threshold:
        return []
    return [*_steps(values[:place], threshold), place, *(place + x for x in _steps(values[place:], threshold))]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
