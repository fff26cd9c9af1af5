"""A rate or a mean score, with its groups and their differences."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from council.base.terminal import cell, ruled_table
from council.measurement import wording as in_words
from council.measurement.results import Measurement, Rate, leading, name_of, ranked

_POOLED = ("Pooled", "95% interval")
_OWN = ("Own", "95% interval", "Judges say", "Rows", "Labels")


def measurement_view(result: Measurement) -> RenderableType:
    interval = f"95% interval {in_words.span(result, result.interval)}" if result.interval else "no interval"
    headline = cell(f"{result.title}: {in_words.amount(result, result.value)} ({interval})", "bold")
    parts: list[RenderableType] = [headline, *map(cell, in_words.explanation(result))]
    are_cells = result.is_by_criterion
    if result.criteria:
        parts.append(_scorecard(result, with_totals=not are_cells))
        # A total has a width only if one was asked for.
        for name, own in result.criteria.items() if result.weights and result.width else ():
            parts += _labels_needed(own, name)
    elif result.groups:
        parts += [_groups(result), *_labels_needed(result)]
    parts += map(cell, in_words.about_pooling(result))
    compared = result.criteria if are_cells else {"": result}
    parts += [_differences(own, name) for name, own in compared.items() if own.differences]
    if result.paired_by:
        parts.append(cell(f"Rows with the same {result.paired_by} are compared with each other."))
    if any(len(in_words.main_differences(own)) < len(own.differences) for own in compared.values()):
        parts.append(f"--json has all {len(result.differences):,} differences.")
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
        cell(f"{name}: {in_words.more_labels(result, rate)}")
        for name, rate in (rates or {criterion: result}).items()
        if rate.interval and rate.labels < rate.rows
    ]


def _pooled(units: Measurement, rate: Rate) -> list[str]:
    return [in_words.pooled_amount(units, rate), in_words.span(units, leading(rate).interval)]


def _own(units: Measurement, rate: Rate) -> list[str]:
    estimate = [in_words.amount(units, rate.value), in_words.span(units, rate.interval)]
    return [*estimate, in_words.amount(units, rate.counted), f"{rate.rows:,}", f"{rate.labels:,}"]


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
    gaps = in_words.main_differences(result)
    shared = ["Prompts in common"] if any(gap.paired for gap in gaps) else []
    table = ruled_table(title, "In score" if result.scale else "In points", "95% interval", *shared, "Finding")
    for gap in gaps:
        table.add_row(
            cell(f"{name_of(gap.first)} minus {name_of(gap.second)}"),
            in_words.step(result, gap.value),
            in_words.gap_span(result, gap),
            *([f"{gap.paired:,}" if gap.paired else "none"] if shared else []),
            in_words.gap_finding(gap),
        )
    return table
