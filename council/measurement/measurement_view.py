"""A rate or a mean score, with its groups, their differences and any change from an old run."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from council.base.terminal import cell, ruled_table
from council.measurement import wording
from council.measurement.results import Change, Measurement, Rate, leading, name_of, ranked

_POOLED = ("Pooled", "95% interval")
_OWN = ("Own", "95% interval", "Judges say", "Rows", "Labels")
_ROWS_SHOWN = 10
_A_FALL_IS_WORSE = "A fall counts as worse. If lower is better, say --lower-is-better."


def measurement_view(result: Measurement) -> RenderableType:
    interval = f"95% interval {wording.span(result, result.interval)}" if result.interval else "no interval"
    headline = cell(f"{result.title}: {wording.amount(result, result.value)} ({interval})", "bold")
    parts: list[RenderableType] = [headline, *map(cell, wording.explanation(result))]
    are_cells = result.is_by_criterion
    if result.criteria:
        parts.append(_scorecard(result, with_totals=not are_cells))
        # A total has a width only if one was asked for.
        for name, own in result.criteria.items() if result.weights and result.width else ():
            parts += _labels_needed(own, name)
    elif result.groups:
        parts += [_groups(result), *_labels_needed(result)]
    parts += map(cell, wording.about_pooling(result))
    compared = result.criteria if are_cells else {"": result}
    parts += [_differences(own, name) for name, own in compared.items() if own.differences]
    if result.paired_by:
        parts.append(cell(f"Rows with the same {result.paired_by} are compared with each other."))
    if any(len(wording.main_differences(own)) < len(own.differences) for own in compared.values()):
        parts.append(f"--json has all {len(result.differences):,} differences.")
    if result.change:
        parts += ["", *_change(result, result.change)]
    return Group(*parts)


def _groups(result: Measurement) -> Table:
    table = ruled_table(name_of(result.by or ""), *_POOLED, *_OWN)
    for name, rate in ranked(result).items():
        table.add_row(cell(name_of(name)), *_pooled(result, rate), *_own(result, rate))
    return table


def _labels_needed(result: Measurement, criterion: str = "") -> list[Text]:
    """A line for each group, or else for the criterion, whose own interval more labels could narrow."""
    rates = {" on ".join(filter(None, [name_of(key), criterion])): rate for key, rate in ranked(result).items()}
    return [
        cell(f"{name}: {wording.more_labels(result, rate)}")
        for name, rate in (rates or {criterion: result}).items()
        if rate.interval and not rate.is_all_labelled
    ]


def _pooled(units: Measurement, rate: Rate) -> list[str]:
    return [wording.pooled_amount(units, rate), wording.span(units, leading(rate).interval)]


def _own(units: Measurement, rate: Rate) -> list[str]:
    estimate = [wording.amount(units, rate.value), wording.span(units, rate.interval)]
    return [*estimate, wording.amount(units, rate.counted), f"{rate.rows:,}", f"{rate.labels:,}"]


def _scorecard(result: Measurement, with_totals: bool) -> Table:
    """For each group, or for the whole table, a line for each criterion and one for their total."""
    criteria = result.criteria
    by = next(iter(criteria.values())).by
    if by:
        table = ruled_table(f"{name_of(by)} / criterion", "Weight", *_POOLED, *_OWN)
    else:
        table = ruled_table("Criterion", "Weight", "Estimate", *_OWN[1:])

    def add_line(name: Text, weight: float | None, units: Measurement, rate: Rate) -> None:
        figures = [*(_pooled(units, rate) if by else ()), *_own(units, rate)]
        table.add_row(name, "" if weight is None else f"{weight:.0%}", *figures)

    parts = [*([result] if with_totals else ()), *criteria.values()]
    keys = dict.fromkeys(key for own in parts for key in ranked(own))
    for key in keys:
        if key in result.groups and with_totals:
            add_line(cell(f"{name_of(key)}: total", "bold"), None, result, result.groups[key])
        else:
            table.add_row(cell(name_of(key), "bold"))
        for name, own in criteria.items():
            if key in own.groups:
                add_line(Text("  ") + cell(name), result.weights.get(name), own, own.groups[key])
    for name, own in criteria.items() if not keys else ():
        add_line(cell(name), result.weights.get(name), own, own)
    return table


def _differences(result: Measurement, criterion: str) -> Table:
    title = f"Difference in {criterion or 'total'}" if criterion or result.weights else "Difference"
    gaps = wording.main_differences(result)
    shared = ["Prompts in common"] if any(gap.paired for gap in gaps) else []
    table = ruled_table(title, "In score" if result.scale else "In points", "95% interval", *shared, "Finding")
    for gap in gaps:
        table.add_row(
            cell(f"{name_of(gap.first)} minus {name_of(gap.second)}"),
            wording.step(result, gap.value),
            wording.step_span(result, gap.interval),
            *([f"{gap.paired:,}" if gap.paired else "none"] if shared else []),
            wording.gap_finding(gap),
        )
    return table


def _change(result: Measurement, change: Change) -> list[RenderableType]:
    interval = f"95% interval {wording.step_span(result, change.interval)}" if change.interval else "no interval"
    compared = f"changed in {' or '.join(change.compared):.200}" if change.compared else "may have changed"
    parts: list[RenderableType] = [
        cell(f"Change from the old run: {wording.step_with_unit(result, change.value)} ({interval})", "bold"),
        cell(
            f"{change.pairs:,} rows are in both runs, by their {change.paired_by}, and {change.changed:,} {compared}. "
            f"Their old and new answers have {change.labels:,} labels."
        ),
    ]
    if change.interval is None and change.changed < change.pairs:
        parts.append(f"Those rows can move the figure by at most {wording.step_with_unit(result, change.most, '')}.")
    parts.append("A rise counts as worse." if change.lower_is_better else _A_FALL_IS_WORSE)
    if result.groups or result.criteria:
        parts.append(_changes(result))
    if change.worse:
        parts.append(_worse(change))
    if len(change.worse) > _ROWS_SHOWN:
        parts.append(f"--json lists {len(change.worse)} such rows.")
    return parts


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
            size = wording.step_with_unit(units, change.value)
            table.add_row(cell(name), size, wording.step_span(units, change.interval), *counts)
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
