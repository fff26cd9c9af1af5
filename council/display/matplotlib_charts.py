"""A chart as a matplotlib figure. It uses no global state, so it is safe in any thread or notebook."""

import math
import textwrap
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from council.base.terminal import plain
from council.display.charts import INK, MUTED, RULE, Axis, Chart, Panel, Style

_WIDTH = 9.6
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a seat's name is not mathematics.
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "text.color": INK,
    "legend.frameon": False,
}


def as_figure(chart: Chart) -> Figure:
    across = max(1, min(len(chart.panels), chart.columns))
    down = max(1, math.ceil(len(chart.panels) / across))
    rows = max((len(panel.y) for panel in chart.panels if not isinstance(panel.y, Axis)), default=0)
    names = [_wrapped(name, 36) for name in chart.legend]
    name_width = 0.75 + 0.085 * min(36, max(map(len, names), default=0))
    legend_columns = max(1, min(len(names), int(_WIDTH / name_width)))
    height = down * (0.9 + 0.34 * rows if rows else chart.height) + 0.25 * math.ceil(len(names) / legend_columns)
    with rc_context(_STYLE):
        figure = Figure((_WIDTH, height), layout="constrained")
        for place, panel in enumerate(chart.panels):
            axes = figure.add_subplot(down, across, place + 1)
            _draw(panel, axes, characters=100 // across)
            if place % across and panel.y == chart.panels[place - 1].y:
                axes.set_ylabel("")
                axes.tick_params(labelleft=False)
        if names:
            lines = [Line2D([], [], **_as_keywords(style)) for style in chart.legend.values()]
            figure.legend(lines, names, loc="outside upper left", ncols=legend_columns, handlelength=2.6)
    return figure


def _draw(panel: Panel, axes: Axes, characters: int) -> None:
    for mark in panel.marks:
        if mark.style.is_an_area:
            axes.fill(mark.x, mark.y, color=mark.style.colour, alpha=mark.style.opacity, linewidth=0)
        else:
            axes.plot(mark.x, mark.y, markevery=mark.marked, **_as_keywords(mark.style))
    x, y = panel.x, panel.y_axis
    if x.is_log:
        axes.set_xscale("log")
        axes.minorticks_off()
    tick_width = max(8, characters // max(len(x.ticks), 1))
    axes.set_xticks(list(x.ticks), [_wrapped(text, tick_width) for text in x.ticks.values()], parse_math=False)
    axes.set_yticks(list(y.ticks), [_wrapped(text, 36) for text in y.ticks.values()], parse_math=False)
    axes.set(xlim=(x.start, x.end), ylim=(y.start, y.end), ylabel=plain(y.label))
    axes.set(title=_wrapped(panel.title, characters), xlabel=_wrapped(x.label, characters))


def _as_keywords(style: Style) -> dict[str, Any]:
    return {
        "color": style.colour,
        "alpha": style.opacity,
        "linewidth": style.width,
        "linestyle": (0, style.dashes) if style.dashes else "-" if style.width else "",
        "marker": style.marker,
        "markersize": style.size,
        "fillstyle": style.fill,
    }


def _wrapped(text: str, width: int) -> str:
    """The text on several lines. It is not cut, since models' names may differ anywhere."""
    return textwrap.fill(plain(text), width, max_lines=8)
