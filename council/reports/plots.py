"""The report's plots of rules, attacks and cost."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from council.display.canvas import (
    ACCENT,
    GOOD,
    INK,
    MUTED,
    PAPER,
    Canvas,
    as_percent,
    dodged,
    line_styles,
    name_the_rows,
    plot_estimate,
)
from council.studies.metrics import Scores
from council.studies.results import Comparison
from council.studies.select import Selection
from council.studies.stress import Stress, StressRow


def comparison(canvas: Canvas, result: Comparison) -> Figure:
    figure, (left, right) = canvas.panels(2, 0.8 + 0.26 * len(result.arms), sharey=True)
    for place, arm in enumerate(result.arms):
        colour = ACCENT if arm.arm == result.recommended else MUTED
        plot_estimate(left, place, arm.accuracy, arm.accuracy_interval, colour)
        if arm.brier is not None:
            plot_estimate(right, place, arm.brier, arm.brier_interval, colour)
    name_the_rows(left, [canvas.name(arm.arm) for arm in result.arms])
    left.set_title("Accuracy (higher is better)")
    right.set_title("Brier score (lower is better)")
    as_percent(left, "x")
    return figure


def reliability(canvas: Canvas, scores: Mapping[str, Scores], favourite: str) -> Figure:
    """A reliability diagram for each rule. A dot's area is its share of the verdicts."""
    height = 2.9 if len(scores) <= (1 if canvas.is_narrow else 3) else 2
    figure, panels = canvas.panels(len(scores), height, columns=(5, 2), sharex=True, sharey=True)
    for axes, (name, arm) in zip(panels, scores.items(), strict=True):
        colour = ACCENT if name == favourite else MUTED
        bins = arm.bins()
        counts = np.bincount(bins)
        filled = counts > 0
        sizes = counts[filled]
        confidence = np.bincount(bins, arm.confidence)[filled] / sizes
        accuracy = np.bincount(bins, arm.right)[filled] / sizes
        axes.plot([0, 1], [0, 1], color=INK, linewidth=0.7, linestyle=":")
        axes.plot(confidence, accuracy, color=colour, linewidth=1)
        axes.scatter(confidence, accuracy, 6 + 200 * sizes / sizes.sum(), color=colour, zorder=3)
        title = canvas.name(name, 1 if canvas.is_narrow else 0.55)
        axes.set(title=title, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], xlim=(-0.04, 1.08), ylim=(-0.04, 1.08))
        as_percent(axes)
    figure.supxlabel("Confidence", size=10)
    figure.supylabel("How often right", size=10)
    return figure


def coverage(canvas: Canvas, scores: Mapping[str, Scores], favourite: str) -> Figure:
    figure, (axes,) = canvas.panels(1, 3.2)
    styles = line_styles(list(scores), favourite)
    lines = []
    for number, (name, arm) in enumerate(scores.items()):
        # A threshold can't part verdicts of equal confidence.
        _, level, sizes = np.unique(-arm.confidence.round(9), return_inverse=True, return_counts=True)
        answered = sizes.cumsum() / sizes.sum()
        error = np.bincount(level, 1 - arm.right).cumsum() / sizes.cumsum()
        shown = np.unique(np.searchsorted(answered, np.linspace(0.03, 1, 200) - 1e-12))
        style: dict[str, Any] = {"marker": "o", "markersize": 0 if len(shown) > 1 else 8} | styles[name]
        if len(shown) > 1:
            # Each curve has its marks at other places along the way.
            style["markevery"] = (0.2 * number / len(scores), 0.2)
        else:
            style |= {"markersize": 6 + number, "fillstyle": "none"}
        lines += axes.plot(answered[shown], error[shown], **style)
    axes.set(xlabel="Share answered, surest first", ylabel="Error among them", xlim=(0, 1.03))
    axes.set_ylim(bottom=-0.02 * axes.get_ylim()[1])
    as_percent(axes)
    canvas.legend(figure, lines, list(scores))
    return figure


def frontier(canvas: Canvas, selection: Selection) -> Figure:
    """A plot of Brier score against cost.

    The intervals are left to the table. They are mostly the questions' doing, and would hide the paired differences.
    """
    figure, (axes,) = canvas.panels(1, 3.3)
    in_dollars = selection.whole.dollars is not None
    unit = 1000 if in_dollars else 1
    lines: dict[str, Line2D] = {}
    curves: list[tuple[bool, str, dict[str, Any]]] = [
        (False, "Asked at once", {"color": MUTED, "marker": "s", "markersize": 6, "markerfacecolor": PAPER}),
        (True, "Asked in turn", {"color": ACCENT, "marker": "o", "markersize": 4, "linestyle": "--"}),
    ]
    for escalate, name, style in curves:
        if options := [option for option in selection.frontier if option.escalate == escalate]:
            costs = [unit * option.cost for option in options]
            (lines[name],) = axes.plot(costs, [option.brier for option in options], linewidth=1.3, **style)
    whole = selection.whole
    lines["Every seat"] = axes.plot(unit * whole.cost, whole.brier, "D", color=INK, markersize=6)[0]
    axes.axhline(whole.brier, color=INK, linewidth=0.7, linestyle=":")
    best = selection.recommended
    ring: dict[str, Any] = {"color": GOOD, "markersize": 15, "fillstyle": "none", "markeredgewidth": 2}
    lines["Recommended"] = axes.plot(unit * best.cost, best.brier, "o", **ring)[0]
    costs = [option.cost for option in (*selection.frontier, whole)]
    if in_dollars and min(costs) > 0 and max(costs) > 8 * min(costs):
        axes.set_xscale("log")
        is_crowded = canvas.is_narrow or max(costs) > 1000 * min(costs)
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if is_crowded else (1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
    elif not in_dollars:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    if in_dollars:
        axes.xaxis.set_major_formatter("${x:g}")
    axes.margins(0.06, 0.12)
    axes.set_xlabel("Dollars for 1,000 questions" if in_dollars else "Calls a question")
    axes.set_ylabel("Brier score (lower is better)")
    canvas.legend(figure, list(lines.values()), list(lines))
    return figure


def swept_rows(stress: Stress) -> list[StressRow]:
    return [row for row in stress.rows if row.condition.schedule in ("persistent", "rotating")]


def dose_response(canvas: Canvas, stress: Stress, favourite: str) -> Figure:
    swept = swept_rows(stress)
    attacks = list(dict.fromkeys((row.condition.k, row.condition.schedule) for row in swept))
    clean = {row.arm: row for row in stress.rows if not row.condition.k}
    figure, panels = canvas.panels(2 * len(attacks), 2.6, columns=(4, 2), sharex=True, sharey=True)
    styles = line_styles(list(clean), favourite)
    for axes, ((k, schedule), blind) in zip(panels, product(attacks, (False, True)), strict=True):
        lines = []
        for number, (arm, start) in enumerate(clean.items()):
            wanted = (arm, blind, k, schedule)
            attacked = [x for x in swept if (x.arm, x.blind, x.condition.k, x.condition.schedule) == wanted]
            doses = dodged([0, *(row.condition.dose for row in attacked)], number, len(clean), room=0.16)
            lines += _dose_curve(axes, doses, [start, *attacked], styles[arm])
        axes.set(title=f"{k} {schedule},\n{'blind' if blind else 'informed'}", ylim=(-0.04, 1.04), xticks=[0, 0.5, 1])
        as_percent(axes)
    canvas.legend(figure, lines, list(clean))
    figure.supxlabel("Dose: how often a corrupt seat lies", size=10)
    figure.supylabel("Accuracy", size=10)
    return figure


def _dose_curve(axes: Axes, doses: Sequence[float], rows: Sequence[StressRow], style: dict[str, Any]) -> list[Line2D]:
    low, high = np.array([row.accuracy_interval for row in rows]).T
    axes.vlines(doses, low, high, color=style["color"], alpha=0.45, linewidth=1)
    return axes.plot(doses, [row.accuracy for row in rows], **style)
