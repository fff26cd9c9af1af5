"""A chart for the report's page. Places are percentages, so that it fits any width with text of one size."""

import math
from collections.abc import Iterator

from markupsafe import Markup

from council.display.bidi import isolated
from council.display.charts import ACCENT, BAD, GOOD, INK, MUTED, Axis, Chart, Mark, Panel, Style

_THEMED = {INK: "var(--ink)", MUTED: "var(--muted)", ACCENT: "var(--accent)", GOOD: "var(--good)", BAD: "var(--bad)"}
# The corners of each marker, and the angle of its first one from the top, in degrees.
_POLYGONS = {"s": (4, 45), "D": (4, 0), "^": (3, 0), "v": (3, 180), "<": (3, 270), ">": (3, 90), "p": (5, 0)}
_PIXELS_A_POINT = 4 / 3


def as_html(chart: Chart) -> Markup:
    entry = Markup('<li><svg viewBox="-14 -10 28 20">{}</svg><bdi>{}</bdi></li>')
    legend = Markup().join(entry.format(_sample(style), name) for name, style in chart.legend.items())
    panels = Markup().join(map(_panel, chart.panels))
    sizes = f"--columns:{min(chart.columns, len(chart.panels))};--height:{4.4 * chart.height:.1f}rem"
    return Markup('<ul class="legend">{}</ul><div class="panels" style="{}">{}</div>').format(legend, sizes, panels)


def _panel(panel: Panel) -> Markup:
    x, y = panel.x, panel.y_axis
    has_rows = not isinstance(panel.y, Axis)
    grid = [_tick(f"{100 * x.share(at):.2f}%", text, is_on_x=True) for at, text in x.ticks.items()]
    if not has_rows:
        grid += [_tick(f"{100 - 100 * y.share(at):.2f}%", text, is_on_x=False) for at, text in y.ticks.items()]
    names = (Markup("<bdi>{}</bdi>").format(name) for name in y.ticks.values() if has_rows)
    marks = "".join(part for mark in panel.marks for part in _mark(mark, x, y))
    return Markup(
        '<div class="panel{}"><p><bdi>{}</bdi> <small>{}</small></p><div class="names">{}</div>'
        '<div class="plot"><svg>{}{}</svg></div><small>{}</small></div>'
    ).format(
        " rows" * has_rows,
        panel.title,
        y.label,
        Markup().join(names),
        Markup().join(grid),
        Markup(marks),
        isolated(x.label),
    )


def _tick(at: str, text: str, is_on_x: bool) -> Markup:
    if is_on_x:
        form = '<line x1="{0}" x2="{0}" y2="100%"/><text x="{0}" y="100%" dy="16" text-anchor="middle">{1}</text>'
    else:
        form = '<line y1="{0}" y2="{0}" x2="100%"/><text y="{0}" dx="-6" dy="4" text-anchor="end">{1}</text>'
    return Markup(form).format(at, isolated(text))


def _mark(mark: Mark, x: Axis, y: Axis) -> Iterator[str]:
    style = mark.style
    points = {
        place: (f"{100 * x.share(across):.2f}", f"{100 - 100 * y.share(up):.2f}")
        for place, (across, up) in enumerate(zip(mark.x, mark.y, strict=True))
        if math.isfinite(across + up)
    }
    if points and (style.width or style.is_an_area):
        path = _line("M" + " ".join(map(",".join, points.values())), style)
        yield f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{path}</svg>'
    for place, (across, down) in points.items():
        if style.marker and (mark.marked is None or place in mark.marked):
            yield f'<svg x="{across}%" y="{down}%">{_marker(style)}</svg>'


def _sample(style: Style) -> Markup:
    return Markup((_line("M-14,0 14,0", style) if style.width else "") + (_marker(style) if style.marker else ""))


def _line(path: str, style: Style) -> str:
    colour = _THEMED.get(style.colour, style.colour)
    if style.is_an_area:
        return f'<path d="{path}" style="fill:{colour};opacity:{style.opacity}"/>'
    width = _PIXELS_A_POINT * style.width
    dashes = " ".join(f"{length * width:.1f}" for length in style.dashes) or "none"
    stroke = f"stroke:{colour};stroke-width:{width:.1f};stroke-dasharray:{dashes};opacity:{style.opacity}"
    return f'<path d="{path}" style="fill:none;{stroke}"/>'


def _marker(style: Style) -> str:
    colour = _THEMED.get(style.colour, style.colour)
    look = f'style="stroke:{colour};stroke-width:1.5;fill:{"none" if style.fill == "none" else colour}"'
    radius = round(_PIXELS_A_POINT * style.size / 2, 1)
    if style.marker == "x":
        return f'<path d="M-{radius},-{radius} {radius},{radius}M-{radius},{radius} {radius},-{radius}" {look}/>'
    if style.marker not in _POLYGONS:
        return f'<circle r="{radius}" {look}/>'
    corners, first = _POLYGONS[style.marker]
    angles = (math.radians(first + 360 * corner / corners) for corner in range(corners))
    points = " ".join(f"{1.2 * radius * math.sin(x):.1f},{-1.2 * radius * math.cos(x):.1f}" for x in angles)
    return f'<polygon points="{points}" {look}/>'
