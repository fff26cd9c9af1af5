"""What all charts share: two sizes, one style, and the way into the report's page.

They use no global state, so they are safe in any thread or notebook.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from council.display.bidi import isolated

INK = "#1c2430"
MUTED = "#5f6b7c"
ACCENT = "#2457d6"
RULE = "#e3e7ee"
PAPER = "#ffffff"
GOOD = "#12795f"
BAD = "#c23b33"
# In the page, these follow the theme. The other colours can be seen on both light and dark.
_VARIABLES = {INK: "ink", MUTED: "muted", ACCENT: "accent", RULE: "rule", PAPER: "paper", GOOD: "good", BAD: "bad"}
_COLOURS = ("#e0702f", "#1fa383", "#a865d1", "#c29a12", "#dc5a8c", "#3fa4d6", "#8a93a1", "#7fa330", "#b0764f")
_MARKERS = "osD^vPX<>ph"
_DASHES = ((4, 2), (1.2, 1.6), (7, 2, 1.2, 2), (2.5, 3.5))
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A dollar sign in a seat's name is not mathematics.
    "svg.fonttype": "none",
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "none",
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "figure.facecolor": PAPER,
    "grid.color": RULE,
    "text.color": INK,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
    "xtick.labelcolor": INK,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Canvas:
    """A wide or a narrow chart size. Each chart is drawn in both, since one shrunk to a phone can't be read."""

    is_narrow: bool

    @property
    def width(self) -> float:
        return 4.2 if self.is_narrow else 9.6

    def panels(
        self, count: int, height: float, columns: tuple[int, int] = (2, 1), **shared: Any
    ) -> tuple[Figure, list[Axes]]:
        """A figure and its panels, each of `height`. `columns` is the most side by side, when wide and narrow."""
        when_wide, when_narrow = columns
        across = min(count, when_narrow if self.is_narrow else when_wide)
        down = math.ceil(count / across)
        figure = Figure((self.width, height * down), layout="constrained")
        panels = list(figure.subplots(down, across, squeeze=False, **shared).flat)
        for spare in panels[count:]:
            spare.remove()
        if self.is_narrow:
            for axes in panels:
                axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        return figure, panels[:count]

    def legend(self, figure: Figure, lines: Sequence[Artist], names: Sequence[str]) -> None:
        """Add a legend above the panels, in as many columns as fit. The figure grows to make room."""
        labels = [self.name(name) for name in names]
        column_width = 0.75 + 0.085 * max(map(len, labels))
        columns = max(1, min(len(labels), int(self.width / column_width)))
        figure.set_figheight(figure.get_figheight() + 0.1 + 0.22 * math.ceil(len(labels) / columns))
        figure.legend(lines, labels, loc="outside upper left", ncols=columns, handlelength=2.6, columnspacing=1.2)

    def name(self, text: str, share: float = 1) -> str:
        """A name shortened to fit. It is cut in the middle, since models' names often differ only at the end."""
        most = int(share * (19 if self.is_narrow else 36))
        text = " ".join(text.split())
        return isolated(text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}")

    def wrapped(self, text: str) -> str:
        return isolated(textwrap.fill(text, 30 if self.is_narrow else 80))


WIDE = Canvas(is_narrow=False)
NARROW = Canvas(is_narrow=True)


def line_styles(names: Sequence[str], favourite: str | None = None) -> dict[str, dict[str, Any]]:
    """A style for each curve. Many coincide, so the favourite lies beneath, and the rest are dashed and marked."""
    styles: dict[str, dict[str, Any]] = {}
    for number, name in enumerate(name for name in names if name != favourite):
        styles[name] = {
            "color": _COLOURS[number % len(_COLOURS)],
            "marker": _MARKERS[number % len(_MARKERS)],
            "dashes": _DASHES[number % len(_DASHES)],
            "markersize": 4.5,
            "linewidth": 1.4,
        }
    if favourite is not None:
        styles[favourite] = {"color": ACCENT, "linewidth": 3.2, "zorder": 1.9}
    return styles


def dodged(places: Sequence[float], number: int, count: int, room: float) -> list[float]:
    """The places of curve `number` of `count`, moved a little to the side so that equal marks don't hide each other."""
    step = min(room / count, room / 5)
    return [place + step * (number - (count - 1) / 2) for place in places]


def plot_estimate(axes: Axes, place: int, value: float, interval: tuple[float, float] | None, colour: str) -> None:
    if interval:
        axes.plot(interval, [place, place], color=colour, linewidth=2.2, solid_capstyle="round", alpha=0.55)
    axes.plot(value, place, "o", color=colour, fillstyle="full" if interval else "none")


def name_the_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)


def as_percent(axes: Axes, which: str = "xy") -> None:
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(PercentFormatter(1, decimals=None))


def as_svg(figure: Figure) -> str:
    """A figure as an SVG element for the page. matplotlib has escaped its text, so every `<` begins a tag."""
    picture = io.StringIO()
    with warnings.catch_warnings():
        # The browser draws the text, with its own fonts. Matches "Glyph 20013 (...) missing from font(s)".
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    svg = picture.getvalue()
    # Its own style sheet would apply to the whole page, and its groups' ids would be there many times over.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    return re.sub(r"<[^>]*>", lambda tag: _themed(tag[0]), re.sub(r"\n *", " ", svg))


def _themed(tag: str) -> str:
    """The tag with theme variables for its colours: `fill: #1c2430` becomes `fill: var(--ink)`."""
    return re.sub(r"#[0-9a-f]{6}\b", lambda x: f"var(--{_VARIABLES[x[0]]})" if x[0] in _VARIABLES else x[0], tag)
