"""How a calibration stands: the fit, what it learned about each seat, and its alarms."""

from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table

from council.base.terminal import cell, position_biases, unwrapped
from council.calibration.status import AlarmStatus, Status
from council.calibration.store.fits import Fit
from council.calibration.verdict_view import WEIGHT_IN_WORDS

_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def fit_view(fit: Fit, status: Status | None = None) -> RenderableType:
    """What was fitted. Given the `status` just afterwards, it also shows each seat's weight and the file."""
    parts: list[RenderableType] = []
    for name, own in (fit.criteria or {"": fit}).items():
        fitted = f"Fitted {own.aggregator} on {len(own.examples)} questions"
        parts.append(cell(f"{fitted}, for {name}." if name else f"{fitted}."))
        if after := status and status.criteria.get(name, status):
            parts += [seats_view(after), *([unwrapped(f"Saved {after.path}")] if after.path else [])]
    return Group(*parts)


def status_view(status: Status) -> RenderableType:
    if status.criteria:
        return Group(*(Group(cell(f"{name}:", "bold"), status_view(own), "") for name, own in status.criteria.items()))
    headline = cell("Calibrated.", "bold green") if status.calibrated else cell("Not calibrated.", "bold red")
    if status.fit is None:
        return headline
    facts = Table.grid(padding=(0, 2))
    facts.add_row("Fit", cell(f"{status.fit}, for the rule {status.aggregator}, in {status.path}"))
    facts.add_row("Made", cell(f"{_when(status.created)}, {_age(status.age or 0)} ago, from {status.origin}"))
    given = f"{status.labels} from calibration and {status.feedback} from feedback"
    facts.add_row("Labels", f"{given}; the rule now uses {status.labels_in_use}")
    alarms = [_alarm(alarm) for alarm in status.alarms] or [cell("No alarms.")]
    return Group(headline, facts, "", seats_view(status), cell(WEIGHT_IN_WORDS, "dim"), "", *alarms)


def seats_view(status: Status) -> RenderableType:
    table = Table("Seat", box=None, padding=(0, 2, 0, 0))
    for heading in ("Right alone", "Reliability", "Weight"):
        table.add_column(heading, justify="right")
    for name, seat in status.seats.items():
        table.add_row(
            cell(name),
            "-" if seat.accuracy is None else f"{seat.accuracy:.0%}",
            "-" if seat.reliability is None else f"{seat.reliability:.2f}",
            "-" if seat.weight is None else f"{seat.weight:+.2f}",
        )
    biases = {name: seat.position_bias for name, seat in status.seats.items() if seat.position_bias is not None}
    return Group(table, cell(position_biases(biases))) if biases else table


def _alarm(alarm: AlarmStatus) -> RenderableType:
    facts = Table.grid(padding=(0, 2))
    facts.add_row("  Seen", f"by the {alarm.kind} test, from question {alarm.since} on")
    if alarm.evidence:
        figures = (f"{name.replace('_', ' ')} {value:.3g}" for name, value in alarm.evidence.items())
        facts.add_row("  Evidence", ", ".join(figures))
    if alarm.raised:
        facts.add_row("  Raised", _when(alarm.raised))
    if alarm.dismissed:
        facts.add_row("  Dismissed", cell(f"{_when(alarm.dismissed)}: {alarm.reason or 'no reason given'}"))
    return Group(cell(f"Alarm, {alarm.state}: {alarm}", "red" if alarm.state == "standing" else ""), facts)


def _when(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%d %H:%M UTC") if moment else "at an unknown time"


def _age(seconds: float) -> str:
    unit, length = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), ("seconds", 1))
    return f"{seconds / length:.0f} {unit}"
