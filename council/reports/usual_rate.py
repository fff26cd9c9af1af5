"""The rate that a report most likely wants."""

from contextlib import suppress
from typing import Any

from council.base.errors import InputError
from council.files.layout import Layout
from council.files.recorded import read_recorded
from council.measurement.rates import Measurement, measure
from council.protocols.labels import match_label
from council.reports.shown_verdicts import ShownVerdicts
from council.reports.subject import Subject

_FAVOURABLE = ("pass", "yes", "true", "correct", "1")


def usual_measurement(
    subject: Subject, verdicts: ShownVerdicts, of: object = None, by: str | None = None, **settings: Any
) -> Measurement | None:
    """The mean of a scale, or the rate of one of two classes; by `system`, if there is such a column.

    The keywords are those of `measure`. With `of`, `by` or `golds`, a failure is an error; otherwise there is no rate.
    """
    was_asked_for = of or by or settings.get("golds")
    played = [trace for trace in subject.traces if trace.moves] or subject.traces
    first = played[0]
    # Labels that have other texts on every question are positions, and their rate means nothing.
    are_classes = not first.bare and all(trace.candidates == first.candidates for trace in played)
    has_two_classes = are_classes and len(first.labels) == 2
    is_one_task = all((trace.labels, trace.kind) == (first.labels, first.kind) for trace in played)
    if not (was_asked_for or (is_one_task and (first.kind or has_two_classes))):
        return None
    given: Any = subject.table
    # The rate is of the verdicts that are shown, and not of others that `measure` would work out.
    if subject.is_a_table and (verdicts.were_given or not settings.get("seats")):
        settings["seats"] = None
    elif verdicts.were_given:
        given = _as_a_verdict_table(verdicts)
        settings["seats"] = None
    elif subject.is_a_table or given is None:
        given = subject.traces
    if not of and (first.kind == "pair" or (has_two_classes and not first.kind)):
        favourable = (match_label(word, first.labels) for word in _FAVOURABLE)
        of = next(filter(None, favourable), first.labels[0])
    if not by:
        with suppress(InputError):
            return measure(given, of=of, by="system", **settings)
    try:
        return measure(given, of=of, by=by, **settings)
    except InputError:
        if was_asked_for:
            raise
        return None


def _as_a_verdict_table(verdicts: ShownVerdicts) -> list[dict[str, Any]]:
    asked = read_recorded(verdicts.traces, Layout(), None, None, None).table
    are_ratings = all(trace.kind == "scale" for trace in verdicts.traces)
    rows = []
    for cells, outcome in zip(asked, verdicts.outcomes, strict=True):
        # A rule that calls a model may give only an answer.
        posterior = outcome.posterior or ({outcome.answer: 1.0} if outcome.answer else None)
        row = {**cells, "verdict": outcome.answer or None, "confidence": None, "calibrated": outcome.calibrated}
        rows.append(row | {"posterior": posterior} | ({"score": outcome.score} if are_ratings else {}))
    return rows
