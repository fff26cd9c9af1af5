"""An experiment's figures: accuracy and calibration by attack, and quality by cost."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from council.base.terminal import plain
from council.display.canvas import MUTED, STYLE, WIDE, dodged, line_styles
from council.studies.experiment.results import Cell, Experiment
from council.studies.experiment.tables import names_in

_LABELS = {"accuracy": "Accuracy", "ece": "ECE (lower is better)"}
_FILLS = ("full", "none", "left", "right", "top", "bottom")
_MOST_PANELS = 24


def figure_files(result: Experiment) -> Iterator[tuple[str, bytes]]:
    """Each figure's file name and content, as PNG and as PDF."""
    drawings: dict[str, Callable[[], Figure]] = {
        "accuracy_by_attack": lambda: _by_attack(result, "accuracy"),
        "calibration_by_attack": lambda: _by_attack(result, "ece"),
        "quality_by_cost": lambda: _by_cost(result),
    }
    for name, draw in drawings.items():
        files = {suffix: io.BytesIO() for suffix in ("png", "pdf")}
        # Publishers refuse the Type 3 fonts that are the default.
        with rc_context(STYLE | {"pdf.fonttype": 42}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = draw()
            for suffix, file in files.items():
                figure.savefig(file, format=suffix, dpi=130)
        yield from ((f"{name}.{suffix}", file.getvalue()) for suffix, file in files.items())


def _by_attack(result: Experiment, metric: str) -> Figure:
    adversaries = names_in(result, "adversary")
    cells = [x for x in result.cells if getattr(x, metric) is not None]
    styles = _styles(result)
    rules = list(dict.fromkeys(x.rule for x in cells))
    figure, panels = _panels(
        result, "protocol", _LABELS[metric], columns=2 if len(adversaries) * len(rules) < 25 else 1
    )
    for x in cells:
        if axes := panels.get((x.questions, x.protocol)):
            [place] = dodged([adversaries.index(x.adversary)], rules.index(x.rule), len(rules), room=0.7)
            _plot(axes, place, x, metric, styles[x.rule])
    for axes in panels.values():
        axes.set_xticks(range(len(adversaries)), [WIDE.name(plain(name), 0.5) for name in adversaries])
        axes.set_xlim(-0.5, len(adversaries) - 0.5)
        axes.grid(axis="x", visible=False)
    if rules:
        WIDE.legend(figure, [Line2D([], [], **styles[rule]) for rule in rules], list(map(plain, rules)))
    return figure


def _by_cost(result: Experiment) -> Figure:
    """Accuracy by dollars or, if those are unknown or all 0, by calls."""
    prices = [x.dollars for x in result.cells]
    in_dollars = None not in prices and any(prices)
    protocols = names_in(result, "protocol")
    fills = {name: {"fillstyle": _FILLS[number % len(_FILLS)]} for number, name in enumerate(protocols)}
    styles = _styles(result)
    rules = list(styles)
    figure, panels = _panels(result, "adversary", _LABELS["accuracy"], columns=2)
    by_cost = defaultdict(list)
    for x in result.cells:
        by_cost[x.questions, x.adversary, round(1000 * (x.dollars or 0) if in_dollars else x.calls, 9)].append(x)
    most = max((cost for _, _, cost in by_cost), default=0) or 1
    for (questions, adversary, cost), cells in by_cost.items():
        if axes := panels.get((questions, adversary)):
            for number, x in enumerate(cells):
                [place] = dodged([cost], number, len(cells), room=0.1 * most)
                _plot(axes, place, x, "accuracy", styles[x.rule] | fills[x.protocol])
    for axes in panels.values():
        axes.set_xlim(-0.05 * most, 1.08 * most)
    unit = "Dollars for 1,000 questions" if in_dollars else "Calls for one question"
    figure.supxlabel(f"{unit} (equal costs are set a little apart)", fontsize="medium")
    marks = [*styles.values(), *({"color": MUTED, "marker": "o", "linestyle": ""} | fill for fill in fills.values())]
    if marks:
        names = [*rules, *(f"protocol {name}" for name in protocols)]
        WIDE.legend(figure, [Line2D([], [], **mark) for mark in marks], list(map(plain, names)))
    return figure


def _panels(result: Experiment, field: str, label: str, columns: int) -> tuple[Figure, dict[tuple[str, str], Axes]]:
    """A panel for each set of questions and each value of `field`."""
    every = list(product(names_in(result, "questions"), names_in(result, field)))
    names = every[:_MOST_PANELS]
    figure, panels = WIDE.panels(max(len(names), 1), 3.0, (columns, 1), sharey=True)
    figure.supylabel(f"{label}, with 95% intervals", fontsize="medium")
    if len(every) > len(names):
        figure.suptitle(f"The first {len(names)} of {len(every)} panels", x=0.99, ha="right")
    for name, axes in zip(names, panels, strict=False):
        axes.set_title(" / ".join(WIDE.name(plain(part), 0.6) for part in name))
    return figure, dict(zip(names, panels, strict=False))


def _styles(result: Experiment) -> dict[str, dict[str, Any]]:
    return {
        rule: {"color": style["color"], "marker": style["marker"], "linestyle": ""}
        for rule, style in line_styles(names_in(result, "rule")).items()
    }


def _plot(axes: Axes, place: float, cell: Cell, metric: str, style: dict[str, Any]) -> None:
    axes.plot([place, place], getattr(cell, f"{metric}_interval"), color=style["color"], linewidth=1.2, alpha=0.6)
    axes.plot(place, getattr(cell, metric), **style)
