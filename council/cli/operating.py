"""The commands that look after a calibrated council."""

from typing import TYPE_CHECKING, Annotated

import typer

from council.cli.options import AsJson, AuditLogFile, Config, OneCriterion

if TYPE_CHECKING:
    from council.calibration.status import Status


def status(config: Config, as_json: AsJson = False, criterion: OneCriterion = None) -> None:
    """Show the fit, each seat's weight, and any alarm."""
    from council.api import Council
    from council.cli.status_view import status_view
    from council.cli.terminal import show

    show(Council.from_yaml(config).status(criterion=criterion), status_view, as_json)


def feedback(
    config: Config,
    verdict: Annotated[str, typer.Argument(metavar="VERDICT_ID", help="As printed by `ask`, or served.")],
    gold: Annotated[str, typer.Argument(metavar="GOLD", help="The right answer.")],
    as_json: AsJson = False,
    traces: AuditLogFile = None,
    question: Annotated[
        str | None, typer.Option(help="The verdict's question, to keep for calibrating a changed council.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="The context that it was asked with.")] = None,
    criterion: OneCriterion = None,
) -> None:
    """Give the right answer to a past verdict."""
    from council.api import Council
    from council.base.errors import InputError
    from council.calibration.verdict import COMPLETION_PREFIX
    from council.cli.terminal import print_json, warn
    from council.files.audit_log import AuditLog, audit_log_of
    from council.files.trace_log import TraceLog
    from council.runs.jobs import as_question

    council = Council.from_yaml(config)
    log = AuditLog(traces or audit_log_of(config))
    if traces and not traces.exists():
        raise InputError(f"there is no audit log {traces}")
    if traces:
        log.open()
    verdict = verdict.removeprefix(COMPLETION_PREFIX)
    asked = None
    if question is not None or context is not None:
        asked = as_question(question or "", None, context=context)
    elif traces:  # Calibrating reads only the logs that are beside the council.
        asked = next((trace for trace in TraceLog(traces).recover(repair=False) if trace.id == verdict), None)
    alarms = council.feedback(verdict, gold, question=asked, criterion=criterion)
    after = council.status()
    _require_saved(after)
    if log.path.exists():
        log.add_feedback(verdict, gold)
    held = [notice.message for notice in after.notices if notice.code == "feedback_held"]
    if as_json:
        print_json({"alarms": [alarm.model_dump() for alarm in alarms]})
    else:
        print("Recorded." if held else "Learned.")
    warn([*(f"drift alarm: {alarm}" for alarm in alarms), *held])


def dismiss(
    config: Config,
    reason: Annotated[str, typer.Option(help="Why the alarm is false. It is kept with it.")] = "",
    as_json: AsJson = False,
    criterion: OneCriterion = None,
) -> None:
    """Dismiss a false drift alarm, and trust the fit again."""
    from council.api import Council
    from council.cli.terminal import plain, print_json

    council = Council.from_yaml(config)
    alarms = council.dismiss(reason, criterion=criterion)
    _require_saved(council.status())
    if as_json:
        print_json({"dismissed": [alarm.model_dump() for alarm in alarms]})
    else:
        print("\n".join(plain(f"Dismissed: {alarm}") for alarm in alarms) or "There is no alarm to dismiss.")


def _require_saved(status: "Status") -> None:
    """Fail if the state was not saved, since this process ends now, and with it whatever it could not write."""
    from council.base.errors import CouncilError

    for notice in status.notices:
        if notice.code in ("state_not_saved", "state_unreadable"):
            raise CouncilError(f"nothing was recorded: {notice.message}")
