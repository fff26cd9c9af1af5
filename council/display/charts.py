"""A chart as plain data. `svg_charts` draws one for a page, and `matplotlib_charts` for a paper or a notebook."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

INK = "#1c2430"
MUTED = "#5f6b7c"
ACCENT = "#2457d6"
RULE = "#e3e7ee"
GOOD = "#12795f"
BAD = "#c23b33"
# These can be seen on both light and dark.
_COLOURS = ("#e0702f", "#1fa383", "#a865d1", "#c29a12", "#dc5a8c", "#3fa4d6", "#8a93a1", "#7fa330", "#b0764f")
_MARKERS = "osD^v<>p"
_DASHES = ((4, 2), (1.2, 1.6), (7, 2, 1.2, 2), (2.5, 3.5))
_MOST_STEPS = 6


@dataclass(frozen=True)
class Style:
    """How a mark looks. A `width` of 0 draws no line. `marker` and `fill` are named as in matplotlib."""

    colour: str
    width: float = 0
    dashes: tuple[float, ...] = ()
    marker: str = ""
    size: float = 6
    fill: Literal["full", "none", "left", "right", "top", "bottom"] = "full"
    opacity: float = 1
    is_an_area: bool = False


GUIDE = Style(INK, width=0.8, dashes=(1, 2))


@dataclass(frozen=True)
class Mark:
    """Points, the line through them, or the area that they enclose. `marked` picks those that have a marker."""

    x: Sequence[float]
    y: Sequence[float]
    style: Style
    marked: Sequence[int] | None = None


@dataclass(frozen=True)
class Axis:
    """What an axis spans, from its left or bottom end, and the text at each tick."""

    start: float
    end: float
    ticks: Mapping[float, str]
    label: str = ""
    is_log: bool = False

    def share(self, value: float) -> float:
        """How far along it a value lies, from 0 to 1."""
        start, end, value = map(math.log if self.is_log else float, (self.start, self.end, value))
        return (value - start) / (end - start)


@dataclass(frozen=True)
class Panel:
    """One plot. If `y` is a list of names, each has a row, and the first is at 0."""

    x: Axis
    y: Axis | Sequence[str]
    marks: Sequence[Mark]
    title: str = ""

    @property
    def y_axis(self) -> Axis:
        return self.y if isinstance(self.y, Axis) else Axis(len(self.y) - 0.5, -0.5, dict(enumerate(self.y)))


@dataclass(frozen=True)
class Chart:
    """Some panels, of which at most `columns` stand side by side. `height` is in inches, of one that has no rows."""

    panels: Sequence[Panel]
    legend: Mapping[str, Style] = field(default_factory=dict)
    columns: int = 2
    height: float = 3


def as_percent(value: float) -> str:
    return f"{100 * value:zg}%"


def axis_over(
    values: Iterable[float], label: str = "", text: Callable[[float], str] = "{:z,g}".format, least_step: float = 0
) -> Axis:
    """An axis that holds these values with a margin, and has ticks at round numbers."""
    known = [value for value in values if math.isfinite(value)] or [0]
    span = max(known) - min(known) if max(known) - min(known) > 1e-9 else abs(known[0]) or 1
    start, end = min(known) - 0.06 * span, max(known) + 0.06 * span
    power = 10.0 ** math.floor(math.log10((end - start) / _MOST_STEPS))
    step = max(least_step, next(x * power for x in (1, 2, 5, 10) if (end - start) / (x * power) <= _MOST_STEPS))
    ticks = (step * number for number in range(math.ceil(start / step), math.floor(end / step) + 1))
    return Axis(start, end, {tick: text(tick) for tick in ticks}, label)


def share_axis(label: str = "") -> Axis:
    return Axis(-0.04, 1.06, {tick: as_percent(tick) for tick in (0, 0.5, 1)}, label)


def x_values(marks: Iterable[Mark]) -> list[float]:
    return [value for mark in marks for value in mark.x]


def y_values(marks: Iterable[Mark]) -> list[float]:
    return [value for mark in marks for value in mark.y]


def line_styles(names: Iterable[str], favourite: str | None = None) -> dict[str, Style]:
    """A style for each curve. Many coincide, so the favourite is first, to lie beneath, and the rest are dashed."""
    styles = {} if favourite is None else {favourite: Style(ACCENT, width=3.2)}
    for number, name in enumerate(name for name in names if name != favourite):
        colour, marker = _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]
        styles[name] = Style(colour, 1.4, _DASHES[number % len(_DASHES)], marker, size=4.5)
    return styles


def dodged(places: Iterable[float], number: int, count: int, room: float) -> list[float]:
    """The places of curve `number` of `count`, moved a little to the side so that equal marks don't hide each other."""
    step = min(room / count, room / 5)
    return [place + step * (number - (count - 1) / 2) for place in places]


def estimate_in_row(row: int, value: float, interval: tuple[float, float] | None, colour: str) -> list[Mark]:
    """A dot with its interval. Without one, the dot is hollow."""
    dot = Mark([value], [row], Style(colour, marker="o", fill="full" if interval else "none"))
    return [Mark(interval, [row, row], Style(colour, width=2.2, opacity=0.55)), dot] if interval else [dot]


def box(left: float, right: float, low: float, high: float, colour: str, opacity: float = 1) -> Mark:
    return Mark([left, right, right, left], [low, low, high, high], Style(colour, opacity=opacity, is_an_area=True))
