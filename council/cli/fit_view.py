"""What calibration learned about each seat."""

from rich.console import Group, RenderableType
from rich.table import Table

from council.calibration.status import Status
from council.cli.terminal import cell


def fit_view(status: Status) -> RenderableType:
    table = Table("Seat", box=None, padding=(0, 2, 0, 0))
    for heading in ("Right alone", "Reliability", "Weight"):
        table.add_column(heading, justify="right")
    for name, seat in status.seats.items():
        table.add_row(
            cell(name),
            f"{seat.accuracy:.0%}",
            "-" if seat.reliability is None else f"{seat.reliability:.2f}",
            "-" if seat.weight is None else f"{seat.weight:+.2f}",
        )
    return Group(cell(f"Fitted {status.aggregator} on {status.labels} questions."), table)
