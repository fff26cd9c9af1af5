"""The report's plots of rates, their differences, scales and pairs."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from council.display.bidi import isolated
from council.display.canvas import (
    ACCENT,
    INK,
    MUTED,
    Canvas,
    as_percent,
    dodged,
    line_styles,
    name_the_rows,
    plot_estimate,
)
from council.measurement.results import Measurement, Rate, leading, name_of, ranked
from council.measurement.wording import main_differences
from council.reports.seat_habits import PairJudge, ScaleUse


def rates(canvas: Canvas, result: Measurement) -> Figure:
    rows: list[tuple[str, Rate]] = [("All rows", result), *((name_of(x), rate) for x, rate in ranked(result).items())]
    figure, (axes,) = canvas.panels(1, 0.7 + 0.3 * len(rows))
    for place, (_, rate) in enumerate(rows):
        shown = leading(rate)
        plot_estimate(axes, place, shown.value, shown.interval, ACCENT if shown.interval else MUTED)
    counted = axes.plot([rate.counted for _, rate in rows], range(len(rows)), "x", color=INK)
    name_the_rows(axes, [canvas.name(name) for name, _ in rows])
    axes.set_xlabel(canvas.wrapped(f"{result.title:.60}{', pooled' if result.groups else ''}, with its 95% interval"))
    if not result.scale:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend(figure, counted, ["Verdicts counted"])
    return figure


def differences(canvas: Canvas, result: Measurement) -> Figure:
    gaps = main_differences(result)
    figure, (axes,) = canvas.panels(1, 0.9 + (0.42 if canvas.is_narrow else 0.3) * len(gaps))
    for place, gap in enumerate(gaps):
        is_clear = gap.interval is not None and not gap.interval[0] <= 0 <= gap.interval[1]
        plot_estimate(axes, place, gap.value, gap.interval, ACCENT if is_clear else MUTED)
    axes.axvline(0, color=INK, linewidth=0.8)
    minus = "\n\u2212 " if canvas.is_narrow else " \u2212 "
    name_the_rows(axes, [minus.join(canvas.name(name_of(x), 0.8) for x in (gap.first, gap.second)) for gap in gaps])
    axes.set_xlabel(canvas.wrapped("One whose interval crosses zero may be chance"))
    if not result.scale:
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=" pt"))
    return figure


def scale(canvas: Canvas, use: ScaleUse) -> Figure:
    figure, panels = canvas.panels(2 if use.gold else 1, 3.2)
    names = [seat.name for seat in use.seats]
    styles = line_styles(names)
    values = list(use.values.values())
    room = 0.3 * (values[-1] - values[0]) / (len(values) - 1)
    lines = []
    for number, seat in enumerate(use.seats):
        places = dodged(values, number, len(use.seats), room)
        lines += panels[0].plot(places, list(seat.shares.values()), **styles[seat.name])
        if use.gold:
            given = dodged([use.values[level] for level in seat.meanings], number, len(use.seats), room)
            panels[1].plot(given, list(seat.meanings.values()), **styles[seat.name])
    if use.gold:
        lines += panels[0].plot(values, list(use.gold.shares.values()), color=INK, linewidth=2.4, zorder=1.9)
        names.append(use.gold.name)
        panels[1].plot(values, values, ":", color=INK, linewidth=0.8)
        panels[1].set_title("The mean gold where it is given")
    panels[0].set(title="How often each level is given", ylim=(0, None))
    as_percent(panels[0], "y")
    if len(values) <= 11:
        longest = 44 // len(values)
        for axes in panels:
            axes.set_xticks(values, [isolated(level[:longest]) for level in use.values])
    canvas.legend(figure, lines, names)
    return figure


def pairs(canvas: Canvas, judges: Sequence[PairJudge]) -> Figure:
    figure, (left, right) = canvas.panels(2, 1 + 0.3 * len(judges), sharey=True)
    places = range(len(judges))
    left.barh(places, [judge.position_bias for judge in judges], 0.6, color=ACCENT)
    left.axvline(0, color=INK, linewidth=0.8)
    left.set(title="Position bias", xlim=(-1, 1))
    left.set_xticks([-1, 0, 1], ["always\nsecond", "none", "always\nfirst"])
    right.barh(places, [judge.consistent for judge in judges], 0.6, color=MUTED)
    right.set(title="The same in both orders", xlim=(0, 1))
    as_percent(right, "x")
    name_the_rows(left, [canvas.name(judge.name) for judge in judges])
    return figure
