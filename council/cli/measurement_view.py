"""A rate or a mean score, with its groups and their differences."""

from rich.console import Group, RenderableType
from rich.table import Table

from council.base.errors import CouncilError
from council.cli.terminal import cell, ruled_table
from council.measurement import rates as in_words
from council.measurement.rates import GroupKey, Measurement, Rate, name_of


def measurement_view(result: Measurement) -> RenderableType:
    interval = f"95% interval {in_words.span(result, result.interval)}" if result.interval else "no interval"
    headline = cell(f"{result.title}: {in_words.amount(result, result.value)} ({interval})", "bold")
    parts: list[RenderableType] = [headline, *map(cell, in_words.explanation(result))]
    if result.groups:
        parts.append(_groups(result))
    if result.differences:
        parts.append(_differences(result))
    if result.paired_by:
        parts.append(cell(f"Rows are paired by their {result.paired_by}."))
    if len(in_words.main_differences(result)) < len(result.differences):
        parts.append(f"--json has all {len(result.differences):,} differences.")
    return Group(*parts)


def require_at_least(result: Measurement, floor: float) -> None:
    """Fail unless the low end of the interval reaches the floor: with groups, that of each."""
    lowest, highest = result.scale or (0, 1)
    if not lowest <= floor <= highest:
        example = "" if result.scale else "; 90% is 0.9"
        raise CouncilError(f"--at-least must be from {lowest:g} to {highest:g}, and not {floor:g}{example}")
    rates: dict[GroupKey, Rate] = result.groups or {"the table": result}
    short = {name: rate for name, rate in rates.items() if rate.interval is None or rate.interval[0] < floor}
    if short:
        names = ", ".join(f"{name_of(name)} ({in_words.span(result, rate.interval)})" for name, rate in short.items())
        why = next((f", since {rate.withheld}" for rate in short.values() if rate.withheld), "")
        raise CouncilError(f"at least {in_words.amount(result, floor)} is not shown for {names:.500}{why}")


def _groups(result: Measurement) -> Table:
    table = ruled_table(
        name_of(result.by or ""), "Estimate", "95% interval", "Counted", "Rows", "Labels", "Worth", "More labels"
    )
    for name, rate in result.groups.items():
        figures = (
            in_words.amount(result, rate.value),
            in_words.span(result, rate.interval),
            in_words.amount(result, rate.counted),
        )
        counts = (f"{count:,.0f}" for count in (rate.rows, rate.labels, rate.worth))
        table.add_row(cell(name_of(name)), *figures, *counts, in_words.more_labels(result, rate))
    return table


def _differences(result: Measurement) -> Table:
    table = ruled_table("Difference", "Score" if result.scale else "Points", "95% interval", "Paired", "")
    for gap in in_words.main_differences(result):
        figures = (
            in_words.step(result, gap.value),
            in_words.gap_span(result, gap),
            f"{gap.paired:,}",
            in_words.gap_finding(gap),
        )
        table.add_row(cell(f"{name_of(gap.first)} - {name_of(gap.second)}"), *figures)
    return table
