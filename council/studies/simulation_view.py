"""The simulation's findings as tables."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from council.base.terminal import figure, ruled_table
from council.studies.replication import ARMS, LABELS, Replication


def replication_view(result: Replication) -> RenderableType:
    accuracy = ruled_table("Scenario", *ARMS)
    for scenario, row in result.accuracy.items():
        accuracy.add_row(scenario, *map(figure, row.values()))
    findings = Table.grid(padding=(0, 2))
    for finding in result.findings:
        mark = Text("appears", "green") if finding.appears else Text("does not appear", "red")
        findings.add_row(mark, finding.claim, Text(f"({finding.test})", "dim"))
    title = Text(f"A simulation: no model was called. Each rule's accuracy, once fitted on {LABELS} labels:", "bold")
    heading = Text("Whether each of the paper's findings appears here:", "bold")
    return Group(title, accuracy, f"Two liars: {result.impact}\n", heading, findings)
