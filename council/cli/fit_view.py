"""What calibration learned about each seat."""

from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table

from council.api import Council
from council.cli.terminal import cell
from council.models.loop import wait_for


def fit_summary(council: Council) -> dict[str, Any]:
    decider = wait_for(council._panel.decider())
    examples = decider.fit.examples if decider.fit else ()
    seats = {}
    for seat, part in decider.rule.evidence(examples[0].blinded()).items():
        right = sum(
            any(move.seat == seat and move.round == 0 and move.answer == trace.gold for move in trace.moves)
            for trace in examples
        )
        seats[seat] = {"accuracy": right / len(examples), "reliability": part.reliability, "weight": part.weight}
    return {
        "aggregator": decider.rule.name,
        "labels": len(examples),
        "path": str(council._panel.fit_path),
        "seats": seats,
        "warnings": decider.fit.warnings if decider.fit else [],
    }


def fit_view(summary: dict[str, Any]) -> RenderableType:
    table = Table("Seat", box=None, padding=(0, 2, 0, 0))
    for heading in ("Right alone", "Reliability", "Weight"):
        table.add_column(heading, justify="right")
    for seat, part in summary["seats"].items():
        table.add_row(
            cell(seat),
            f"{part['accuracy']:.0%}",
            "-" if part["reliability"] is None else f"{part['reliability']:.2f}",
            "-" if part["weight"] is None else f"{part['weight']:+.2f}",
        )
    return Group(f"Fitted {summary['aggregator']} on {summary['labels']} questions.", table)
