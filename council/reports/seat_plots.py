"""The report's plots of seats: over a file's questions, and over a debate's rounds."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from council.aggregators._core.tally import Floats
from council.display.canvas import ACCENT, BAD, GOOD, MUTED, Canvas, as_percent, dodged, line_styles
from council.reports.debate_records import DebateRecords
from council.reports.seat_records import SeatRecord

MOST_SEATS_PLOTTED = 40
_STRIP = 0.8
_MOST_POINTS = 200
_VERDICT = "The verdict"


def drift_window(questions: int) -> int:
    return min(questions, max(5, questions // 8))


def drift(canvas: Canvas, seats: Sequence[SeatRecord], with_weights: bool) -> Figure:
    """A plot of the seats' records over the questions. Each has a strip of its own, so that none hides another."""
    seats = seats[:MOST_SEATS_PLOTTED]
    count = len(seats[0].sides)
    window = drift_window(count)
    records = {"Sides with the others": [_rolling_mean(seat.sides, window) for seat in seats]}
    if any(value is not None for seat in seats for value in seat.right):
        records["Is right"] = [_rolling_mean(seat.right, window) for seat in seats]
    height = 0.9 + len(seats) * (0.55 if len(seats) <= 5 else 0.34)
    panel_count = len(records) + 1 if with_weights else len(records)
    figure, panels = canvas.panels(panel_count, height, columns=(3, 1), sharey=True)
    for axes, (title, by_seat) in zip(panels, records.items(), strict=False):
        axes.set_title(title)
        for place, values in enumerate(by_seat):
            _strip(axes, place, values, count, zero=0, colour=ACCENT)
    if with_weights:
        _weights(panels[-1], seats, count)
    for axes in panels:
        axes.set(xlabel="Question, in the file's order", xlim=(0, count), ylim=(len(seats) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.grid(visible=False)
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    panels[0].set_yticks(range(len(seats)), [canvas.name(seat.name, 0.8) for seat in seats])
    return figure


def _weights(axes: Axes, seats: Sequence[SeatRecord], count: int) -> None:
    weights = np.array([seat.weights for seat in seats], dtype=float)
    widest = max(float(np.nanmax(np.abs(weights))), 0.1)
    axes.set_title(f"Weight, \u2212{widest:.1f} to +{widest:.1f}")
    for place, row in enumerate(weights / widest / 2):
        _strip(axes, place, 0.5 + np.maximum(row, 0), count, zero=0.5, colour=GOOD)
        _strip(axes, place, 0.5 + np.minimum(row, 0), count, zero=0.5, colour=BAD, with_a_track=False)


def _strip(
    axes: Axes, place: int, values: Floats, count: int, zero: float, colour: str, with_a_track: bool = True
) -> None:
    """Draw one seat's strip. The `values`, from 0 to 1, are those of the last of `count` questions."""
    floor = place + _STRIP / 2
    if with_a_track:
        axes.axhspan(floor - _STRIP, floor, color=MUTED, alpha=0.12, linewidth=0)
    picked = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int))
    edges = count - len(values) + np.append(picked, len(values))
    baseline = floor - _STRIP * zero
    axes.stairs(floor - _STRIP * values[picked], edges, baseline=baseline, fill=True, color=colour, alpha=0.7)


def _rolling_mean(record: Sequence[bool | None], window: int) -> Floats:
    """The mean of the known values among the last `window` up to each question, or NaN where there are none."""
    values = np.array(record, dtype=float)
    sums = np.cumsum(np.append(0, np.nan_to_num(values)))
    known = np.cumsum(np.append(0, ~np.isnan(values)))
    # The first questions take the first whole window, as a mean of one or two would look like a step.
    ends = np.maximum(np.arange(1, len(values) + 1), window)
    counts = known[ends] - known[ends - window]
    return np.asarray((sums[ends] - sums[ends - window]) / np.where(counts > 0, counts, np.nan))


def rounds(canvas: Canvas, debates: DebateRecords) -> Figure:
    figure, (axes,) = canvas.panels(1, 2.9)
    curves = dict(list(debates.seats_by_round.items())[:MOST_SEATS_PLOTTED])
    styles = line_styles(list(curves))
    numbers = range(max(map(len, curves.values())))
    lines = []
    names = list(curves)
    if debates.verdict_by_round:
        lines += axes.plot(numbers, debates.verdict_by_round, **line_styles([], _VERDICT)[_VERDICT])
        names.insert(0, _VERDICT)
    for number, (seat, shares) in enumerate(curves.items()):
        lines += axes.plot(dodged(numbers, number, len(curves), room=0.2), shares, **styles[seat])
    axes.set(xlabel="After round", ylabel="How often right")
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    as_percent(axes, "y")
    canvas.legend(figure, lines, names)
    return figure
