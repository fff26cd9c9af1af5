"""The report's plots of rates, their differences, ratings, scales and pairs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from council.display.charts import (
    ACCENT,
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
    box,
    dodged,
    estimate_in_row,
    line_styles,
    share_axis,
    x_values,
    y_values,
)
from council.measurement.leaderboard import Leaderboard
from council.measurement.results import Measurement, Rate, leading, name_of, ranked
from council.measurement.wording import gap_finding, main_differences
from council.reports.seat_habits import PairJudge, ScaleUse

_MOST_LEVELS_NAMED = 11
_ROOM_FOR_LEVELS = 36


def rates(result: Measurement) -> Chart:
    rows: list[tuple[str, Rate]] = [("All rows", result), *((name_of(x), rate) for x, rate in ranked(result).items())]
    marks = []
    for row, (_, rate) in enumerate(rows):
        shown = leading(rate)
        marks += estimate_in_row(row, shown.value, shown.interval, ACCENT if shown.interval else MUTED)
    counted = Mark([rate.counted for _, rate in rows], range(len(rows)), Style(INK, marker="x"))
    marks.append(counted)
    label = f"{result.title}{', pooled' if result.groups else ''}, with its 95% interval"
    values = x_values(marks)
    if not any(leading(rate).interval for _, rate in rows):
        # A narrow axis would suggest a precision that nothing backs.
        label, values = f"{result.title}, with no interval", list(result.scale or (0, 1))
    x = axis_over(values, label, "{:zg}".format if result.scale else as_percent)
    return Chart([Panel(x, [name for name, _ in rows], marks)], {"If the verdicts were only counted": counted.style})


def ratings(board: Leaderboard) -> Chart:
    """Each system's rating with its interval, in a panel for each league."""
    panels = []
    for league, found in groupby(board.systems.items(), lambda item: item[1].league):
        standings = dict(found)
        marks = []
        for row, own in enumerate(standings.values()):
            marks += estimate_in_row(row, own.rating, own.interval, ACCENT if own.interval else MUTED)
        title = f"League {league}" if len(standings) < len(board.systems) else ""
        panels.append(Panel(axis_over(x_values(marks), "Elo points", "{:g}".format), list(standings), marks, title))
    return Chart(panels)


def differences(result: Measurement) -> Chart:
    gaps = main_differences(result)
    marks = [_zero_line(len(gaps))]
    for row, gap in enumerate(gaps):
        is_clear = gap_finding(gap) in ("higher", "lower")
        marks += estimate_in_row(row, gap.value, gap.interval, ACCENT if is_clear else MUTED)
    label = "One whose interval crosses zero may be chance"
    x = axis_over(x_values(marks), label, lambda gap: f"{gap:zg}" if result.scale else f"{100 * gap:zg} pt")
    return Chart([Panel(x, [f"{name_of(gap.first)} \u2212 {name_of(gap.second)}" for gap in gaps], marks)])


def scale(use: ScaleUse) -> Chart:
    styles = line_styles(seat.name for seat in use.seats)
    values = list(use.values.values())
    room = 0.3 * (values[-1] - values[0]) / (len(values) - 1)
    shares = []
    meanings = [Mark(values, values, GUIDE)]
    if use.gold:
        shares.append(Mark(values, list(use.gold.shares.values()), Style(INK, width=2.4)))
    for number, seat in enumerate(use.seats):
        shares.append(Mark(dodged(values, number, len(use.seats), room), list(seat.shares.values()), styles[seat.name]))
        given = dodged([use.values[level] for level in seat.meanings], number, len(use.seats), room)
        meanings.append(Mark(given, list(seat.meanings.values()), styles[seat.name]))
    x = axis_over(x_values(shares))
    if len(values) <= _MOST_LEVELS_NAMED:
        x = replace(x, ticks={value: level for level, value in use.values.items()})
        if max(map(len, use.values)) * len(values) > _ROOM_FOR_LEVELS:
            key = "; ".join(f"{value:g}: {level}" for level, value in use.values.items())
            x = replace(x, ticks={value: f"{value:g}" for value in values}, label=key)
    panels = [Panel(x, axis_over([0, *y_values(shares)], text=as_percent), shares, "How often each level is given")]
    if use.gold:
        panels.append(Panel(x, axis_over(values), meanings, "The mean gold where it is given"))
        styles[use.gold.name] = shares[0].style
    return Chart(panels, styles)


def pairs(judges: Sequence[PairJudge]) -> Chart:
    names = [judge.name for judge in judges]
    bias = [box(0, judge.position_bias, row - 0.3, row + 0.3, ACCENT) for row, judge in enumerate(judges)]
    same = [box(0, judge.consistent, row - 0.3, row + 0.3, MUTED) for row, judge in enumerate(judges)]
    sides = Axis(-1.2, 1.2, {-1: "second", 0: "neither", 1: "first"}, "The place that it prefers")
    return Chart(
        [
            Panel(sides, names, [*bias, _zero_line(len(judges))], "Position bias"),
            Panel(share_axis(), names, same, "The same in both orders"),
        ]
    )


def _zero_line(rows: int) -> Mark:
    return Mark([0, 0], [-0.5, rows - 0.5], Style(INK, width=0.8))
