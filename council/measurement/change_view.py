"""The change from an old run, under the new run's own figures."""

from rich.console import Group, RenderableType
from rich.table import Table

from council.base.terminal import cell, ruled_table
from council.measurement import wording as in_words
from council.measurement.gates import change_span
from council.measurement.measurement_view import measurement_view
from council.measurement.results import Change, Measurement, Rate, name_of

_ROWS_SHOWN = 10
_A_FALL_IS_WORSE = "A fall counts as worse. If lower is better, say --lower-is-better."


def change_view(result: Measurement) -> RenderableType:
    change = result.change
    if change is None:
        return measurement_view(result)
    units = "" if result.scale else " points"
    interval = f"95% interval {change_span(result, change)}" if change.interval else "no interval"
    compared = f"changed in {' or '.join(change.compared):.200}" if change.compared else "may have changed"
    parts: list[RenderableType] = [
        measurement_view(result),
        "",
        cell(f"Change from the old run: {in_words.step(result, change.value)}{units} ({interval})", "bold"),
        cell(
            f"{change.pairs:,} rows are in both runs, by their {change.paired_by}, and {change.changed:,} {compared}. "
            f"Their old and new answers have {change.labels:,} labels."
        ),
    ]
    if change.interval is None and change.changed < change.pairs:
        parts.append(f"Those rows can move the figure by at most {in_words.step(result, change.most, '')}{units}.")
    parts.append("A rise counts as worse." if change.lower_is_better else _A_FALL_IS_WORSE)
    if result.groups or result.criteria:
        parts.append(_changes(result))
    if change.worse:
        parts.append(_worse(change))
    if len(change.worse) > _ROWS_SHOWN:
        parts.append(f"--json lists {len(change.worse)} such rows.")
    return Group(*parts)


def _changes(result: Measurement) -> Table:
    """A line for each group's total, if there are totals, and for each figure on each criterion."""
    lines: list[tuple[str, Measurement, Rate]] = []
    if not result.weights or not result.is_by_criterion:
        lines += [(name_of(key), result, rate) for key, rate in result.groups.items()]
    for name, own in result.criteria.items():
        lines += [(f"{name_of(key)} / {name}", own, rate) for key, rate in own.groups.items()] or [(name, own, own)]
    table = ruled_table("", "Change", "95% interval", "Rows in both runs", "Rows changed", "Their labels")
    for name, units, rate in lines:
        if change := rate.change:
            counts = (f"{count:,}" for count in (change.pairs, change.changed, change.labels))
            size = f"{in_words.step(units, change.value)}{'' if units.scale else ' points'}"
            table.add_row(cell(name), size, change_span(units, change), *counts)
    return table


def _worse(change: Change) -> Table:
    table = ruled_table("Most likely worse", "Old verdict", "New verdict", "Chance it is worse")
    for row in change.worse[:_ROWS_SHOWN]:
        name = " / ".join(x for x in (row.id, row.system, row.criterion) if x and (x == row.id or x not in row.id))
        prompt = "" if row.prompt in row.id else f": {row.prompt:.60}"
        said = [(row.old, row.old_gold), (row.new, row.new_gold)]
        verdicts = (
            cell(f"{verdict or 'none'} (gold: {gold})" if gold else verdict or "none") for verdict, gold in said
        )
        table.add_row(cell(f"{name:.80}{prompt}"), *verdicts, f"{row.chance:.0%}")
    return table
