"""The rate that a report most likely wants."""

from collections.abc import Sequence

from council.grading.cross_fitting import Graded
from council.labels.design import MAX_GROUPS
from council.measurement.quantity import Quantity
from council.measurement.rates import measured
from council.measurement.results import Measurement
from council.protocols.labels import match_label

_FAVOURABLE = ("pass", "yes", "true", "correct", "1")


def usual_measurement(
    graded: Graded, of: object, excluding: object, by: str | Sequence[str] | None, was_asked_for: bool
) -> Measurement | None:
    """The mean of a scale, or the rate of one of two classes or of a pair's first item; by `system`, if it is there.

    Unless it `was_asked_for`, a table that has no such rate gives None.
    """
    rows = graded.rows
    label_sets = {tuple(outcome.posterior) for outcome in graded.outcomes if outcome.posterior}
    labels = rows.task.labels or (next(iter(label_sets)) if len(label_sets) == 1 and rows.task.is_paired else ())
    has_a_score = bool(labels) and rows.task.values() is not None
    if not of and not has_a_score and labels and (len(labels) == 2 or rows.task.is_paired):
        favourable = (match_label(word, labels) for word in _FAVOURABLE)
        of = next(filter(None, favourable), labels[0])
    if not (was_asked_for or ((of or has_a_score) and label_sets)):
        return None
    if not by and rows.systems and len(set(rows.systems)) <= MAX_GROUPS:
        by = rows.roles.systems[0]
    return measured(graded, Quantity.asked(graded, of, None, excluding), by, None)
