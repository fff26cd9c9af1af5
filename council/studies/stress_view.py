"""A stress test as tables."""

from rich.console import Group, RenderableType
from rich.text import Text

from council.base.terminal import cell, ranged, ruled_table
from council.studies.stress import Stress, StressRow


def stress_view(stress: Stress) -> RenderableType:
    parts: list[RenderableType] = [
        Text(f"{stress.questions:,} questions; {stress.design}; accuracy with 95% intervals; ! marks a break", "bold")
    ]
    for arm in dict.fromkeys(row.arm for row in stress.rows):
        table = ruled_table(arm, "Liars know the gold", "ECE", "Blind colluders", "ECE")
        rows = {(row.condition, row.blind): row for row in stress.rows if row.arm == arm}
        for condition in dict.fromkeys(condition for condition, _ in rows):
            informed = rows[condition, False]
            # The clean condition has one row, which stands in both columns.
            blind = rows.get((condition, True), informed)
            table.add_row(str(condition), *_cells(informed), *_cells(blind))
        parts.append(table)
    return Group(*parts, *(cell(finding) for finding in stress.findings))


def _cells(row: StressRow) -> tuple[Text, str]:
    accuracy = ranged(row.accuracy, row.accuracy_interval)
    marked = Text(f"! {accuracy}", "red") if row.broken else Text(accuracy)
    return marked, f"{row.ece:.2f}"
