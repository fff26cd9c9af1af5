"""The report's plots of seats: over a file's questions, and over a debate's rounds."""

from collections.abc import Sequence

import numpy as np

from council.aggregators._core.tally import Floats
from council.display.charts import (
    ACCENT,
    BAD,
    GOOD,
    MUTED,
    Chart,
    Mark,
    Panel,
    Style,
    as_percent,
    axis_over,
    box,
    dodged,
    line_styles,
    y_values,
)
from council.reports.debate_records import DebateRecords
from council.reports.seat_records import SeatRecord

MOST_SEATS_PLOTTED = 40
_STRIP = 0.8
_MOST_POINTS = 200
_VERDICT = "The verdict"


def drift_window(questions: int) -> int:
    return min(questions, max(5, questions // 8))


def drift(seats: Sequence[SeatRecord], with_weights: bool) -> Chart:
    """A plot of the seats' records over the questions. Each has a strip of its own, so that none hides another."""
    seats = seats[:MOST_SEATS_PLOTTED]
    count = len(seats[0].sides)
    window = drift_window(count)
    records = {"Sides with the others": [seat.sides for seat in seats]}
    if any(value is not None for seat in seats for value in seat.right):
        records["Is right"] = [seat.right for seat in seats]
    strips = {
        title: [_strip(row, _rolling_mean(record, window), zero=0, colour=ACCENT) for row, record in enumerate(by_seat)]
        for title, by_seat in records.items()
    }
    if with_weights:
        weights = np.array([seat.weights for seat in seats], dtype=float)
        widest = max(float(np.nanmax(np.abs(weights))), 0.1)
        strips[f"Weight, \u2212{widest:.1f} to +{widest:.1f}"] = [
            _strip(row, 0.5 + side(own, 0), zero=0.5, colour=colour)
            for row, own in enumerate(weights / widest / 2)
            for side, colour in ((np.maximum, GOOD), (np.minimum, BAD))
        ]
    tracks = [box(0, count, row - _STRIP / 2, row + _STRIP / 2, MUTED, opacity=0.12) for row in range(len(seats))]
    x = axis_over([0, count], "Question, in the file's order", least_step=1)
    names = [seat.name for seat in seats]
    return Chart([Panel(x, names, [*tracks, *marks], title) for title, marks in strips.items()], columns=3)


def _strip(row: int, values: Floats, zero: float, colour: str) -> Mark:
    """One seat's steps, from a value between 0 and 1 for each question. Where it has none, nothing is drawn."""
    picked = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int))
    edges = np.append(picked, len(values)).repeat(2)
    heights = np.concatenate([[zero], np.nan_to_num(values[picked], nan=zero).repeat(2), [zero]])
    return Mark(edges.tolist(), (row + _STRIP * (0.5 - heights)).tolist(), Style(colour, opacity=0.7, is_an_area=True))


def _rolling_mean(record: Sequence[bool | None], window: int) -> Floats:
    """The mean of the known values among the last `window` up to each question, or NaN where there are none."""
    values = np.array(record, dtype=float)
    sums = np.cumsum(np.append(0, np.nan_to_num(values)))
    known = np.cumsum(np.append(0, ~np.isnan(values)))
    # The first questions take the first whole window, as a mean of one or two would look like a step.
    ends = np.maximum(np.arange(1, len(values) + 1), window)
    counts = known[ends] - known[ends - window]
    return np.asarray((sums[ends] - sums[ends - window]) / np.where(counts > 0, counts, np.nan))


def rounds(debates: DebateRecords) -> Chart:
    curves = dict(list(debates.seats_by_round.items())[:MOST_SEATS_PLOTTED])
    styles = line_styles(curves, _VERDICT if debates.verdict_by_round else None)
    numbers = range(max(map(len, curves.values())))
    marks = [Mark(numbers, debates.verdict_by_round, styles[_VERDICT])] if debates.verdict_by_round else []
    for number, (seat, shares) in enumerate(curves.items()):
        marks.append(Mark(dodged(numbers, number, len(curves), room=0.2), shares, styles[seat]))
    x = axis_over([-0.1, numbers[-1] + 0.1], "After round", least_step=1)
    return Chart([Panel(x, axis_over(y_values(marks), "How often right", as_percent), marks)], styles)
