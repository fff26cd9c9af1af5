"""What a report is made from: games, and whatever tells of the verdicts that were given on them."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from council.calibration.store.fits import Fit, read_fit
from council.calibration.verdict import Verdict, trace_with_verdict
from council.files.audit_log import SERVED
from council.files.layout import Layout
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.traces import loaded, read_traces
from council.files.verdict_tables import open_verdict_table
from council.grading.outcome import RowResult
from council.protocols.trace import Trace
from council.reports.table_games import games_of_table


@dataclass(frozen=True)
class Subject:
    """`held` has a verdict table's row for each trace, if it is the table and not the traces that holds the verdicts.

    `fit` is the one beside a server's log, if any of its verdicts is not stored.
    """

    traces: list[Trace]
    #: The file, frame or rows that they were read from, which may have further columns.
    table: TableSource | None = None
    is_a_table: bool = False
    is_served: bool = False
    held: list[RowResult] | None = None
    fit: Fit | None = None


def read_subject(
    given: Any,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    candidates: Sequence[object] | None = None,
    **layout: Any,
) -> Subject:
    """The keywords are those of `read_traces`."""
    if not is_a_path_or_frame(given):
        given = [trace_with_verdict(item) if isinstance(item, Verdict) else item for item in given]
        if all(isinstance(item, Trace) for item in given):
            return Subject(loaded(given, seats, scale))
    path = Path(given) if isinstance(given, str | os.PathLike) else None
    if table := open_verdict_table(given, Layout(**layout)):
        traces, held = games_of_table(table, path, Layout(**layout), seats, candidates, scale)
        return Subject(traces, given, is_a_table=True, held=held)
    traces = read_traces(given, seats=seats, scale=scale, candidates=candidates, **layout)
    if path is None or not path.name.endswith(SERVED):
        return Subject(traces, given)
    fit = path.with_name(path.name.removesuffix(SERVED) + ".fit.json")
    is_needed = any(trace.verdict is None for trace in traces)
    return Subject(traces, given, is_served=True, fit=read_fit(fit) if is_needed and fit.exists() else None)
