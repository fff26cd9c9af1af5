"""The commands that look after a calibrated council."""

from typing import TYPE_CHECKING, Annotated

import typer

from council.cli.options import AsJson, AuditLogFile, Config, OneCriterion

if TYPE_CHECKING:
    from council.calibration.status import Status


def status(config: Config, as_json: AsJson = False, criterion: OneCriterion = None) -> None:
    """Show how far each model is trusted, and any alarm."""
    from council.api import Council
    from council.display.result import show

    show(Council.from_yaml(config).status(criterion=criterion), as_json)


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
    from council.display.result import show
    from council.files.audit_log import AuditLog, audit_log_of
    from council.files.trace_log import TraceLog
    from council.protocols.question import Question

    council = Council.from_yaml(config)
    log = AuditLog(traces or audit_log_of(config))
    if traces and not traces.exists():
        raise InputError(f"there is no audit log {traces}")
    if traces:
        log.open()
    verdict = verdict.removeprefix(COMPLETION_PREFIX)
    asked: str | Question | None = question
    if traces and question is None and context is None:  # Calibrating reads only the logs that are beside the council.
        asked = next((trace for trace in TraceLog(traces).recover(repair=False) if trace.id == verdict), None)
    alarms = council.feedback(verdict, gold, question=asked, context=context, criterion=criterion)
    _require_saved(council.status())
    if log.path.exists():
        log.add_feedback(verdict, gold)
    show(alarms, as_json)


def dismiss(
    config: Config,
    reason: Annotated[str, typer.Option(help="Why the alarm is false. It is kept with it.")] = "",
    as_json: AsJson = False,
    criterion: OneCriterion = None,
) -> None:
    """Dismiss a false drift alarm, and trust the fit again."""
    from council.api import Council
    from council.display.result import show

    council = Council.from_yaml(config)
    alarms = council.dismiss(reason, criterion=criterion)
    _require_saved(council.status())
    show(alarms, as_json)


def _require_saved(status: "Status") -> None:
    """Fail if the state was not saved, since this process ends now, and with it whatever it could not write."""
    from council.base.errors import CouncilError

    for notice in status.notices:
        if notice.code in ("state_not_saved", "state_unreadable"):
            raise CouncilError(f"nothing was recorded: {notice.message}")
