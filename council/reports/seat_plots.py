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
from council.reports.seat_records import Level, SeatRecord, voter_in_words

MOST_SEATS_PLOTTED = 40
_STRIP = 0.8
_MOST_POINTS = 200
_VERDICT = "The verdict"


def drift(seats: Sequence[SeatRecord], with_weights: bool) -> Chart:
    """A plot of the seats' records over the questions. Each has a strip of its own, so that none hides another."""
    seats = seats[:MOST_SEATS_PLOTTED]
    count = len(seats[0].weights)
    records = {"Sides with the others": [seat.sides for seat in seats]}
    if any(seat.right for seat in seats):
        records["Is right"] = [seat.right for seat in seats]
    strips = {
        title: [_strip(row, _by_row(levels, count), zero=0, colour=ACCENT) for row, levels in enumerate(by_seat)]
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
    x = axis_over([0, count], "Row, in the file's order", least_step=1)
    names = [voter_in_words(seat.name) for seat in seats]
    return Chart([Panel(x, names, [*tracks, *marks], title) for title, marks in strips.items()], columns=3)


def _strip(row: int, values: Floats, zero: float, colour: str) -> Mark:
    """One seat's steps, from a value between 0 and 1 for each question. Where it has none, nothing is drawn."""
    picked = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int))
    edges = np.append(picked, len(values)).repeat(2)
    heights = np.concatenate([[zero], np.nan_to_num(values[picked], nan=zero).repeat(2), [zero]])
    return Mark(edges.tolist(), (row + _STRIP * (0.5 - heights)).tolist(), Style(colour, opacity=0.7, is_an_area=True))


def _by_row(levels: Sequence[Level], count: int) -> Floats:
    shares = np.full(count, np.nan)
    for start, share in levels:
        shares[start:] = share
    return shares


def rounds(debates: DebateRecords) -> Chart:
    curves = {voter_in_words(seat): x for seat, x in list(debates.seats_by_round.items())[:MOST_SEATS_PLOTTED]}
    styles = line_styles(curves, _VERDICT if debates.verdict_by_round else None)
    numbers = range(max(map(len, curves.values())))
    marks = [Mark(numbers, debates.verdict_by_round, styles[_VERDICT])] if debates.verdict_by_round else []
    for number, (seat, shares) in enumerate(curves.items()):
        marks.append(Mark(dodged(numbers, number, len(curves), room=0.2), shares, styles[seat]))
    x = axis_over([-0.1, numbers[-1] + 0.1], "After round", least_step=1)
    return Chart([Panel(x, axis_over(y_values(marks), "How often right", as_percent), marks)], styles)
