"""The report's plots, as matplotlib figures. They use no global state, so they are safe in any thread or notebook."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from council.evaluation.metrics import Scores
from council.evaluation.results import Comparison
from council.evaluation.stress import Stress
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


def _panels(rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def _colours(names: Sequence[str], favourite: str | None = None) -> dict[str, Any]:
    many = colormaps["tab20"] if len(names) > len(_OTHERS) else None
    return {x: ACCENT if x == favourite else many(n % 20) if many else _OTHERS[n] for n, x in enumerate(names)}


def _as_percent(axes: Axes, which: str = "xy") -> None:
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1, decimals=0))


def comparison(result: Comparison) -> Figure:
    figure, (left, right) = _panels(1, 2, 0.9 + 0.3 * len(result.arms), sharey=True)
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
    _as_percent(left, "x")
    return figure


def reliability(scores: Mapping[str, Scores], favourite: str) -> Figure:
    """A dot's area is its share of the verdicts."""
    columns = min(len(scores), 5)
    rows = math.ceil(len(scores) / columns)
    figure, panels = _panels(rows, columns, 0.5 + 2.1 * rows, sharex=True, sharey=True)
    for axes, (name, arm) in zip(panels, scores.items(), strict=False):
        bins, colour = arm.bins(), ACCENT if name == favourite else MUTED
        sizes = np.bincount(bins)
        sure, right = (
            np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (arm.confidence, arm.right)
        )
        axes.plot([0, 1], [0, 1], color=INK, linewidth=0.7, linestyle=":")
        axes.plot(sure, right, color=colour, linewidth=1)
        axes.scatter(sure, right, 6 + 260 * sizes[sizes > 0] / sizes.sum(), color=colour, zorder=3, clip_on=False)
        axes.set(title=name, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlim=(0, 1.04), ylim=(0, 1.04))
        _as_percent(axes)
    for axes in panels[len(scores) :]:
        axes.set_visible(False)
    figure.supxlabel("Confidence", size=10)
    figure.supylabel("How often right", size=10)
    return figure


def coverage(scores: Mapping[str, Scores], favourite: str) -> Figure:
    figure, (axes,) = _panels(1, 1, 3.6)
    colours = _colours(list(scores), favourite)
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
    _as_percent(axes)
    figure.legend(loc="outside right upper")
    return figure


def drift(seats: Sequence[SeatRecord]) -> Figure:
    labelled = any(value is not None for seat in seats for value in seat.right)
    figure, panels = _panels(1, 1 + labelled, 3.2, sharey=True)
    count, colours = len(seats[0].sides), _colours([seat.name for seat in seats])
    window = min(count, max(10, count // 8))
    for axes, series, title in zip(panels, ("sides", "right"), ("Sides with the others", "Is right"), strict=False):
        lines = []
        for seat in seats:
            values = np.array(getattr(seat, series), dtype=float)
            sums, known = (np.convolve(x, np.ones(window), "valid") for x in (np.nan_to_num(values), ~np.isnan(values)))
            rolling, step = sums / np.where(known > 0, known, np.nan), max(1, count // 400)
            lines += axes.plot(
                np.arange(window, count + 1)[::step], rolling[::step], color=colours[seat.name], linewidth=1.4
            )
        axes.set(
            title=f"{title}, over the last {window} questions",
            xlabel="Question, in the file's order",
            ylim=(-0.02, 1.02),
        )
        _as_percent(axes, "y")
    figure.legend(lines, [f"{seat.name:.32}" for seat in seats], loc="outside right upper")
    return figure


def dose_response(stress: Stress, favourite: str) -> Figure | None:
    swept = [row for row in stress.rows if row.condition.schedule in ("persistent", "rotating")]
    attacks = list(dict.fromkeys((row.condition.k, row.condition.schedule) for row in swept))
    if not attacks:
        return None
    clean = {row.arm: row for row in stress.rows if not row.condition.k}
    figure, panels = _panels(2, len(attacks), 5.4, sharex=True, sharey=True)
    colours = _colours(list(clean), favourite)
    for axes, (blind, (k, schedule)) in zip(
        panels, [(blind, x) for blind in (False, True) for x in attacks], strict=True
    ):
        for arm, start in clean.items():
            rows = [
                x for x in swept if (x.arm, x.blind, x.condition.k, x.condition.schedule) == (arm, blind, k, schedule)
            ]
            doses, (low, high) = (
                [0, *(x.condition.dose for x in rows)],
                np.array([x.accuracy_interval for x in (start, *rows)]).T,
            )
            axes.fill_between(doses, low, high, color=colours[arm], alpha=0.1, linewidth=0)
            axes.plot(
                doses, [x.accuracy for x in (start, *rows)], "o-", color=colours[arm], markersize=3, linewidth=1.5
            )
        axes.set(title=f"{k} {schedule}, {'blind' if blind else 'informed'}", ylim=(-0.02, 1.02))
        _as_percent(axes, "y")
    figure.legend(panels[0].get_lines(), list(clean), loc="outside upper center", ncols=min(len(clean), 6))
    figure.supxlabel("Dose: the chance that a corrupt seat's endorsement is rewritten", size=10)
    figure.supylabel("Accuracy", size=10)
    return figure
