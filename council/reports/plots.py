"""The report's plots, as matplotlib figures. They use no global state, so they are safe in any thread or notebook."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from council.aggregators._core.tally import Floats
from council.evaluation.metrics import Scores
from council.evaluation.results import Comparison
from council.evaluation.selection import Selection
from council.evaluation.stress import Stress, StressRow
from council.reports.seat_records import SeatRecord

INK, MUTED, ACCENT, RULE = "#1c2430", "#7b8594", "#2457d6", "#e3e7ee"
WIDTH = 10.5
_OTHERS = ("#d9662b", "#1a9477", "#9a4fc4", "#c29a12", "#d04a7d", "#4aa3d1", "#6b7280", "#7a9a2e", "#8c5a3c")
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a seat's name is not mathematics.
    "svg.fonttype": "none",
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "text.color": INK,
    "legend.frameon": False,
}


def panels_of(rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def colours_for(names: Sequence[str], favourite: str | None = None) -> dict[str, Any]:
    colours: dict[str, Any] = {}
    for number, name in enumerate(names):
        if name == favourite:
            colours[name] = ACCENT
        elif len(names) > len(_OTHERS):
            colours[name] = colormaps["tab20"](number % 20)
        else:
            colours[name] = _OTHERS[number]
    return colours


def as_percent(axes: Axes, which: str = "xy") -> None:
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1, decimals=0))


def comparison(result: Comparison) -> Figure:
    figure, (left, right) = panels_of(1, 2, 0.9 + 0.3 * len(result.arms), sharey=True)
    for place, arm in enumerate(result.arms):
        colour = ACCENT if arm.arm == result.recommended else MUTED
        for axes, value, interval in [
            (left, arm.accuracy, arm.accuracy_interval),
            (right, arm.brier, arm.brier_interval),
        ]:
            if value is not None and interval:
                axes.plot(interval, [place, place], color=colour, linewidth=2.2, solid_capstyle="round", alpha=0.55)
                axes.plot(value, place, "o", color=colour)
    left.set_yticks(range(len(result.arms)), [arm.arm for arm in result.arms])
    left.invert_yaxis()
    left.set_title("Accuracy (higher is better)")
    right.set_title("Brier score (lower is better)")
    as_percent(left, "x")
    return figure


def reliability(scores: Mapping[str, Scores], favourite: str) -> Figure:
    """A dot's area is its share of the verdicts."""
    columns = min(len(scores), 5)
    rows = math.ceil(len(scores) / columns)
    figure, panels = panels_of(rows, columns, 0.5 + 2.1 * rows, sharex=True, sharey=True)
    for axes, (name, arm) in zip(panels, scores.items(), strict=False):
        colour = ACCENT if name == favourite else MUTED
        bins = arm.bins()
        counts = np.bincount(bins)
        filled = counts > 0
        sizes = counts[filled]
        confidence = np.bincount(bins, arm.confidence)[filled] / sizes
        accuracy = np.bincount(bins, arm.right)[filled] / sizes
        axes.plot([0, 1], [0, 1], color=INK, linewidth=0.7, linestyle=":")
        axes.plot(confidence, accuracy, color=colour, linewidth=1)
        axes.scatter(confidence, accuracy, 6 + 260 * sizes / sizes.sum(), color=colour, zorder=3, clip_on=False)
        axes.set(title=name, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlim=(0, 1.04), ylim=(0, 1.04))
        as_percent(axes)
    for axes in panels[len(scores) :]:
        axes.set_visible(False)
    figure.supxlabel("Confidence", size=10)
    figure.supylabel("How often right", size=10)
    return figure


def coverage(scores: Mapping[str, Scores], favourite: str) -> Figure:
    figure, (axes,) = panels_of(1, 1, 3.6)
    colours = colours_for(list(scores), favourite)
    for name, arm in scores.items():
        # A threshold can't part verdicts of equal confidence.
        _, level, sizes = np.unique(-arm.confidence.round(9), return_inverse=True, return_counts=True)
        answered = sizes.cumsum() / sizes.sum()
        error = np.bincount(level, 1 - arm.right).cumsum() / sizes.cumsum()
        shown = np.unique(np.searchsorted(answered, np.linspace(0.03, 1, 200) - 1e-12))
        width = 2.6 if name == favourite else 1.2
        axes.plot(
            answered[shown],
            error[shown],
            color=colours[name],
            linewidth=width,
            marker="o" if len(shown) < 8 else "",
            label=name,
        )
    axes.set(
        xlabel="Share of questions answered, surest first", ylabel="Error among them", xlim=(0, 1.01), ylim=(0, None)
    )
    as_percent(axes)
    figure.legend(loc="outside right upper")
    return figure


def frontier(selection: Selection) -> Figure:
    figure, (axes,) = panels_of(1, 1, 3.8)
    in_dollars = selection.whole.dollars is not None
    unit = 1000 if in_dollars else 1
    for escalate, name, colour in [(False, "Asked at once", MUTED), (True, "Asked in turn", ACCENT)]:
        options = [option for option in selection.frontier if option.escalate == escalate]
        costs = [unit * option.cost for option in options]
        axes.plot(costs, [option.brier for option in options], "o-", color=colour, linewidth=1.2, label=name)
        low, high = ([option.brier_interval[end] for option in options] for end in (0, 1))
        axes.vlines(costs, low, high, colour, alpha=0.3)
    for option, name, marker in [(selection.whole, "Every seat", "s"), (selection.recommended, "Recommended", "*")]:
        axes.plot(unit * option.cost, option.brier, marker, color=INK, markersize=14, fillstyle="none", label=name)
    if in_dollars and all(option.cost for option in selection.frontier):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("${x:g}")
        axes.xaxis.set_minor_formatter("")
    axes.set(xlabel="Dollars for 1,000 questions" if in_dollars else "Calls a question", ylabel="Brier score")
    figure.legend(loc="outside right upper")
    return figure


def drift(seats: Sequence[SeatRecord]) -> Figure:
    records = {"Sides with the others": [seat.sides for seat in seats]}
    if any(value is not None for seat in seats for value in seat.right):
        records["Is right"] = [seat.right for seat in seats]
    figure, panels = panels_of(1, len(records), 3.2, sharey=True)
    colours = colours_for([seat.name for seat in seats])
    count = len(seats[0].sides)
    window = min(count, max(10, count // 8))
    step = max(1, count // 400)
    positions = np.arange(window, count + 1)
    for axes, (title, by_seat) in zip(panels, records.items(), strict=True):
        lines = []
        for seat, record in zip(seats, by_seat, strict=True):
            rolling = _rolling_mean(record, window)
            lines += axes.plot(positions[::step], rolling[::step], color=colours[seat.name], linewidth=1.4)
        axes.set(
            title=f"{title}, over the last {window} questions",
            xlabel="Question, in the file's order",
            ylim=(-0.02, 1.02),
        )
        as_percent(axes, "y")
    figure.legend(lines, [f"{seat.name:.32}" for seat in seats], loc="outside right upper")
    return figure


def _rolling_mean(record: Sequence[bool | None], window: int) -> Floats:
    """The mean of the known values in each window, or NaN where there are none."""
    values = np.array(record, dtype=float)
    sums = np.convolve(np.nan_to_num(values), np.ones(window), "valid")
    known = np.convolve(~np.isnan(values), np.ones(window), "valid")
    return np.asarray(sums / np.where(known > 0, known, np.nan))


def dose_response(stress: Stress, favourite: str) -> Figure | None:
    swept = [row for row in stress.rows if row.condition.schedule in ("persistent", "rotating")]
    attacks = list(dict.fromkeys((row.condition.k, row.condition.schedule) for row in swept))
    if not attacks:
        return None
    clean = {row.arm: row for row in stress.rows if not row.condition.k}
    figure, panels = panels_of(2, len(attacks), 5.4, sharex=True, sharey=True)
    colours = colours_for(list(clean), favourite)
    for axes, (blind, (k, schedule)) in zip(panels, product((False, True), attacks), strict=True):
        attacked = [
            row for row in swept if (row.blind, row.condition.k, row.condition.schedule) == (blind, k, schedule)
        ]
        for arm, start in clean.items():
            _dose_curve(axes, start, [row for row in attacked if row.arm == arm], colours[arm])
        axes.set(title=f"{k} {schedule}, {'blind' if blind else 'informed'}", ylim=(-0.02, 1.02))
        as_percent(axes, "y")
    figure.legend(panels[0].get_lines(), list(clean), loc="outside upper center", ncols=min(len(clean), 6))
    figure.supxlabel("Dose: the chance that a corrupt seat's endorsement is rewritten", size=10)
    figure.supylabel("Accuracy", size=10)
    return figure


def _dose_curve(axes: Axes, clean: StressRow, attacked: Sequence[StressRow], colour: Any) -> None:
    rows = [clean, *attacked]
    doses = [0, *(row.condition.dose for row in attacked)]
    low, high = np.array([row.accuracy_interval for row in rows]).T
    axes.fill_between(doses, low, high, color=colour, alpha=0.1, linewidth=0)
    axes.plot(doses, [row.accuracy for row in rows], "o-", color=colour, markersize=3, linewidth=1.5)
