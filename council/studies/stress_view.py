"""A stress test as tables."""

from rich.console import Group, RenderableType
from rich.text import Text

from council.base.terminal import cell, ranged, ruled_table
from council.studies.stress import Stress, StressRow

_LEGEND = (
    "k seats lie, and the dose is how often. A sleeper lies on a share f of the labels, and always afterwards.\n"
    "Brackets hold 95% intervals, and ! marks a clear fall from the accuracy with no attack.\n"
    "Calibration error is the mean gap between confidence and accuracy.\n"
)


def stress_view(stress: Stress) -> RenderableType:
    title = f"Each rule's accuracy under attack, on {stress.questions:,} labelled questions ({stress.design})"
    parts: list[RenderableType] = [Text(title, "bold")]
    for arm in dict.fromkeys(row.arm for row in stress.rows):
        table = ruled_table(
            arm, "Liars know the answer", "Calibration error", "Liars agree blindly", "Calibration error"
        )
        rows = {(row.condition, row.blind): row for row in stress.rows if row.arm == arm}
        for condition in dict.fromkeys(condition for condition, _ in rows):
            informed = rows[condition, False]
            # The clean condition has one row, which stands in both columns.
            blind = rows.get((condition, True), informed)
            table.add_row(str(condition), *_cells(informed), *_cells(blind))
        parts.append(table)
    return Group(*parts, _LEGEND, *(cell(finding) for finding in stress.findings))


def _cells(row: StressRow) -> tuple[Text, str]:
    accuracy = ranged(row.accuracy, row.accuracy_interval)
    marked = Text(f"! {accuracy}", "red") if row.broken else Text(accuracy)
    return marked, f"{row.ece:.2f}"
