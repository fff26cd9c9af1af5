"""The notices about drift and feedback that a history adds to a verdict."""

from typing import Any

from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.history import LABELS_TO_RECOVER, History
from council.base.notices import Notice, notice_of

# Chance alone has a few labels held back now and then.
_WORTH_A_WORD = 5


def standing_alarm(history: History) -> list[Notice]:
    if not history.recovering:
        return []
    if history.needs_labels_in_a_row or any(history.held_back):
        feedback = f"give feedback on {LABELS_TO_RECOVER} verdicts in a row, right and wrong, of every class"
    else:
        feedback = f"give feedback on {LABELS_TO_RECOVER - len(history.examples)} more verdicts"
    message = f"drift alarm: {history.alarm}; {feedback}, calibrate again, or dismiss it (see `council status`)"
    return [notice_of("drift_alarm", message, **_figures(history.alarm), labels=len(history.examples))]


def past_alarm(history: History) -> list[Notice]:
    if history.alarm is None or history.recovering:
        return []
    message = f"refitted on feedback after a drift alarm: {history.alarm}"
    return [notice_of("drift_recovered", message, **_figures(history.alarm))]


def picked_feedback(history: History) -> list[Notice]:
    """A notice if feedback seems picked by outcome.

    It bears on every verdict, since a fair sample that looks like this would mean that the fit is wrong.
    """
    picked, _ = history.held_back
    if picked < _WORTH_A_WORD or 5 * picked < len(history.feedback):
        return []
    message = (
        f"{picked} labels are not learned from, since feedback seems to come only on mistakes, or only on right "
        f"verdicts; if it is a fair sample, label {LABELS_TO_RECOVER} verdicts in a row or calibrate with --fresh"
    )
    return [notice_of("feedback_held", message, labels=picked)]


def sorted_feedback(history: History) -> list[Notice]:
    _, waiting = history.held_back
    if waiting < _WORTH_A_WORD:
        return []
    message = f"{waiting} labels came sorted by class, and wait for labels of the other classes"
    return [notice_of("feedback_held", message, labels=waiting)]


def _figures(alarm: Alarm | None) -> dict[str, Any]:
    return alarm.model_dump(mode="json", include={"kind", "seats", "since"}) if alarm else {}
