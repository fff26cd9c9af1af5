"""What a report is made from when it is given only a source: its traces, and the rate that it most likely wants."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from council.base.errors import InputError
from council.evaluation.measurement import Measurement
from council.evaluation.measuring import measure
from council.files.layout import Layout
from council.files.tables.reading import is_a_path_or_frame
from council.files.verdict_tables import open_verdict_table, traces_beside
from council.protocols.labels import match_label
from council.protocols.trace import Trace

_FAVOURABLE = ("pass", "yes", "true", "correct", "1")


def games_of(source: Any) -> Any:
    """A table from `decide` has no votes in it. Its games are in the file beside it."""
    is_decided = isinstance(source, str | os.PathLike) and traces_beside(Path(source)).exists()
    return traces_beside(Path(source)) if is_decided and open_verdict_table(source, Layout()) else source


def usual_measurement(
    source: Any, traces: Sequence[Trace], of: object = None, by: str | None = None, **settings: Any
) -> Measurement | None:
    """The mean of a scale, or the rate of one of two classes; by `system`, if there is such a column.

    The keywords are those of `measure`. With `of`, `by` or `golds`, a failure is an error; otherwise there is no rate.
    """
    if not is_a_path_or_frame(source):
        source = traces
    elif settings.get("seats") and games_of(source) is not source:
        source = games_of(source)
    was_asked_for = of or by or settings.get("golds")
    played = [trace for trace in traces if trace.moves] or traces
    first = played[0]
    has_two_classes = len(first.labels) == 2 and not first.bare and not isinstance(first.candidates, dict)
    is_one_task = all((trace.labels, trace.kind) == (first.labels, first.kind) for trace in played)
    if not (was_asked_for or (is_one_task and (first.kind or has_two_classes))):
        return None
    if not of and (first.kind == "pair" or (has_two_classes and not first.kind)):
        favourable = (match_label(word, first.labels) for word in _FAVOURABLE)
        of = next(filter(None, favourable), first.labels[0])
    if not by:
        with suppress(InputError):
            return measure(source, of=of, by="system", **settings)
    try:
        return measure(source, of=of, by=by, **settings)
    except InputError:
        if was_asked_for:
            raise
        return None
