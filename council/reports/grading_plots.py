"""The report's plots of rates, their differences, scales and pairs."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from council.evaluation.measurement import Measurement, Rate
from council.evaluation.measurement_text import main_differences
from council.evaluation.results import Interval
from council.reports.plots import ACCENT, INK, MUTED, as_percent, colours_for, panels_of
from council.reports.seat_habits import PairJudge, ScaleUse


def rates(result: Measurement) -> Figure:
    rows: list[tuple[str, Rate]] = [("All rows", result), *result.groups.items()]
    figure, (axes,) = panels_of(1, 1, 1.2 + 0.3 * len(rows))
    for place, (_, rate) in enumerate(rows):
        _estimate(axes, place, rate.value, rate.interval, ACCENT if rate.interval else MUTED)
    axes.plot([rate.counted for _, rate in rows], range(len(rows)), "x", color=INK, label="Counting the verdicts")
    _name_the_rows(axes, [name for name, _ in rows])
    axes.set_title(f"{result.title:.80}, with its 95% interval")
    if not result.scale:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right")
    return figure


def differences(result: Measurement) -> Figure:
    gaps = main_differences(result)
    figure, (axes,) = panels_of(1, 1, 0.9 + 0.3 * len(gaps))
    for place, gap in enumerate(gaps):
        is_clear = gap.interval is not None and gap.interval[0] > 0
        _estimate(axes, place, gap.value, gap.interval, ACCENT if is_clear else MUTED)
    axes.axvline(0, color=INK, linewidth=0.8)
    _name_the_rows(axes, [f"{gap.first:.24} \u2212 {gap.second:.24}" for gap in gaps])
    axes.set_title("Differences. One whose interval crosses zero may be chance")
    if not result.scale:
        axes.xaxis.set_major_formatter(PercentFormatter(1, symbol=" pt"))
    return figure


def scale(use: ScaleUse) -> Figure:
    figure, panels = panels_of(1, 2 if use.gold else 1, 3.6)
    colours = colours_for([seat.name for seat in use.seats])
    values = list(use.values.values())
    lines = []
    for seat in use.seats:
        lines += panels[0].plot(values, list(seat.shares.values()), "o-", color=colours[seat.name], markersize=3)
    panels[0].set(title="How often each level is given", ylim=(0, None))
    as_percent(panels[0], "y")
    names = [f"{seat.name:.32}" for seat in use.seats]
    if use.gold:
        lines += panels[0].plot(values, list(use.gold.shares.values()), "--", color=INK, linewidth=2)
        names.append(use.gold.name)
        panels[1].plot(values, values, ":", color=INK, linewidth=0.8)
        for seat in use.seats:
            given = [use.values[level] for level in seat.meanings]
            panels[1].plot(given, list(seat.meanings.values()), "o-", color=colours[seat.name], markersize=3)
        panels[1].set_title("The mean gold where a seat gave that level")
    if len(values) <= 11:
        for axes in panels:
            axes.set_xticks(values, [f"{level:.12}" for level in use.values])
    figure.legend(lines, names, loc="outside right upper")
    return figure


def pairs(judges: Sequence[PairJudge]) -> Figure:
    figure, (left, right) = panels_of(1, 2, 1 + 0.3 * len(judges), sharey=True)
    places = range(len(judges))
    left.barh(places, [judge.position_bias for judge in judges], 0.6, color=ACCENT)
    left.axvline(0, color=INK, linewidth=0.8)
    left.set(title="Position bias", xlim=(-1, 1))
    left.set_xticks([-1, 0, 1], ["always the second", "none", "always the first"])
    right.barh(places, [judge.consistent for judge in judges], 0.6, color=MUTED)
    right.set(title="The same answer in both orders", xlim=(0, 1))
    as_percent(right, "x")
    _name_the_rows(left, [judge.name for judge in judges])
    return figure


def _estimate(axes: Axes, place: int, value: float, interval: Interval | None, colour: str) -> None:
    if interval:
        axes.plot(interval, [place, place], color=colour, linewidth=2.2, solid_capstyle="round", alpha=0.55)
    axes.plot(value, place, "o", color=colour, fillstyle="full" if interval else "none")


def _name_the_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [f"{name:.52}" for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
