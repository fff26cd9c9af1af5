"""The report's plots of rules, attacks and cost."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from council.display.charts import (
    ACCENT,
    GOOD,
    GUIDE,
    INK,
    MUTED,
    Axis,
    Chart,
    Mark,
    Panel,
    Style,
    as_percent,
    axis_over,
    dodged,
    estimate_in_row,
    line_styles,
    share_axis,
    x_values,
    y_values,
)
from council.studies.metrics import Scores
from council.studies.results import Comparison
from council.studies.select import Selection
from council.studies.stress import Stress, StressRow


def comparison(result: Comparison) -> Chart:
    accuracy: list[Mark] = []
    brier: list[Mark] = []
    for row, arm in enumerate(result.arms):
        colour = ACCENT if arm.arm == result.recommended else MUTED
        accuracy += estimate_in_row(row, arm.accuracy, arm.accuracy_interval, colour)
        if arm.brier is not None:
            brier += estimate_in_row(row, arm.brier, arm.brier_interval, colour)
    names = [arm.arm for arm in result.arms]
    return Chart(
        [
            Panel(axis_over(x_values(accuracy), text=as_percent), names, accuracy, "Accuracy (higher is better)"),
            Panel(axis_over(x_values(brier)), names, brier, "Brier score (lower is better)"),
        ]
    )


def reliability(scores: Mapping[str, Scores], favourite: str) -> Chart:
    """A reliability diagram for each rule. A dot's area is its share of the verdicts."""
    panels = []
    for name, arm in scores.items():
        colour = ACCENT if name == favourite else MUTED
        bins = arm.bins()
        counts = np.bincount(bins)
        filled = counts > 0
        sizes = counts[filled]
        confidence = (np.bincount(bins, arm.confidence)[filled] / sizes).tolist()
        accuracy = (np.bincount(bins, arm.right)[filled] / sizes).tolist()
        marks = [Mark([0, 1], [0, 1], GUIDE), Mark(confidence, accuracy, Style(colour, width=1))]
        for x, y, share in zip(confidence, accuracy, sizes / sizes.sum(), strict=True):
            marks.append(Mark([x], [y], Style(colour, marker="o", size=math.sqrt(6 + 200 * share))))
        panels.append(Panel(share_axis("Confidence"), share_axis("How often right"), marks, name))
    return Chart(panels, columns=5, height=2.4)


def coverage(scores: Mapping[str, Scores], favourite: str) -> Chart:
    styles = line_styles(scores, favourite if favourite in scores else None)
    marks = []
    for number, (name, style) in enumerate(styles.items()):
        arm = scores[name]
        # A threshold can't part verdicts of equal confidence.
        _, level, sizes = np.unique(-arm.confidence.round(9), return_inverse=True, return_counts=True)
        answered = sizes.cumsum() / sizes.sum()
        error = np.bincount(level, 1 - arm.right).cumsum() / sizes.cumsum()
        shown = np.unique(np.searchsorted(answered, np.linspace(0.03, 1, 200) - 1e-12))
        if len(shown) == 1:
            style = replace(style, marker=style.marker or "o", size=6 + number, fill="none")
        # Each curve has its markers at other places along the way.
        step = max(1, len(shown) // 5)
        marked = list(range(step * number // len(styles), len(shown), step))
        marks.append(Mark(answered[shown].tolist(), error[shown].tolist(), style, marked))
    errors = axis_over([0, *y_values(marks)], "Error among them", as_percent)
    return Chart([Panel(share_axis("Share answered, surest first"), errors, marks)], styles)


def frontier(selection: Selection) -> Chart:
    """A plot of Brier score against cost.

    The intervals are left to the table. They are mostly the questions' doing, and would hide the paired differences.
    """
    whole = selection.whole
    unit = 1 if whole.dollars is None else 1000
    curves = {
        "Asked at once": ([x for x in selection.frontier if not x.escalate], Style(MUTED, 1.3, (), "s", fill="none")),
        "Asked one at a time": ([x for x in selection.frontier if x.escalate], Style(ACCENT, 1.3, (4, 2), "o", size=4)),
        "Every seat": ([whole], Style(INK, marker="D")),
        "Recommended": ([selection.recommended], Style(GOOD, marker="o", size=15, fill="none")),
    }
    curves = {name: (options, style) for name, (options, style) in curves.items() if options}
    marks = [Mark([unit * x.cost for x in own], [x.brier for x in own], style) for own, style in curves.values()]
    costs = x_values(marks)
    x = axis_over(costs, "Calls a question", least_step=1) if whole.dollars is None else _dollars_axis(costs)
    y = axis_over(y_values(marks), "Brier score (lower is better)")
    level = Mark([x.start, x.end], [whole.brier] * 2, GUIDE)
    return Chart([Panel(x, y, [level, *marks])], {name: style for name, (_, style) in curves.items()})


def _dollars_axis(costs: list[float]) -> Axis:
    label = "Dollars for 1,000 questions"
    least, most = min(costs), max(costs)
    if least <= 0 or most <= 10 * least:
        return axis_over(costs, label, "${:g}".format)
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    ticks = (digit * 10.0**power for power in powers for digit in ((1,) if most > 300 * least else (1, 3)))
    start, end = least / 1.3, most * 1.3
    return Axis(start, end, {tick: f"${tick:g}" for tick in ticks if start <= tick <= end}, label, is_log=True)


def swept_rows(stress: Stress) -> list[StressRow]:
    return [row for row in stress.rows if row.condition.schedule in ("persistent", "rotating")]


def dose_response(stress: Stress, favourite: str) -> Chart:
    swept = swept_rows(stress)
    attacks = dict.fromkeys((row.condition.k, row.condition.schedule) for row in swept)
    clean = {row.arm: row for row in stress.rows if not row.condition.k}
    styles = line_styles(clean, favourite if favourite in clean else None)
    panels = []
    for (k, schedule), blind in product(attacks, (False, True)):
        marks = []
        for number, (arm, style) in enumerate(styles.items()):
            wanted = (arm, blind, k, schedule)
            attacked = [x for x in swept if (x.arm, x.blind, x.condition.k, x.condition.schedule) == wanted]
            rows = [clean[arm], *attacked]
            doses = dodged([0, *(row.condition.dose for row in attacked)], number, len(clean), room=0.08)
            whisker = Style(style.colour, width=1, opacity=0.45)
            marks += [Mark([x, x], row.accuracy_interval, whisker) for x, row in zip(doses, rows, strict=True)]
            marks.append(Mark(doses, [row.accuracy for row in rows], style))
        title = f"{k} {schedule}, {'blind' if blind else 'informed'}"
        panels.append(Panel(share_axis("How often a corrupt seat lies"), share_axis("Accuracy"), marks, title))
    return Chart(panels, styles, columns=4, height=2.6)
