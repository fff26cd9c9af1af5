"""What a history has to say to whoever reads a verdict."""

from council.aggregators.drift.history import LABELS_TO_RECOVER, History
from council.base.notices import Notice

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
    return [Notice(code="drift_alarm", message=message)]


def past_alarm(history: History) -> list[Notice]:
    if history.alarm is None or history.recovering:
        return []
    return [Notice(code="drift_recovered", message=f"refitted on feedback after a drift alarm: {history.alarm}")]


def picked_feedback(history: History) -> list[Notice]:
    """It bears on every verdict, since a fair sample that looks like this would mean that the fit is wrong."""
    picked, _ = history.held_back
    if picked < _WORTH_A_WORD or 5 * picked < len(history.feedback):
        return []
    message = (
        f"{picked} labels are not learned from, since feedback seems to come only on mistakes, or only on right "
        f"verdicts; if it is a fair sample, label {LABELS_TO_RECOVER} verdicts in a row or calibrate with --fresh"
    )
    return [Notice(code="feedback_held", message=message)]


def sorted_feedback(history: History) -> list[Notice]:
    _, waiting = history.held_back
    if waiting < _WORTH_A_WORD:
        return []
    message = f"{waiting} labels came sorted by class, and wait for labels of the other classes"
    return [Notice(code="feedback_held", message=message)]
