"""Files of traces: JSONL, one question a line."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

from pydantic import Field

from council.base.errors import InputError, blamed
from council.base.frozen import Frozen
from council.base.settings import nearest
from council.files.documents import of_known_format
from council.files.layout import Columns, FileSettings, Layout
from council.files.tables.frames import Frame
from council.files.tables.json_rows import CutShort
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.tables.rows import Table, TableRow
from council.files.text import AnyPath, replacing
from council.files.votes.reading import VoteTable
from council.protocols.labels import as_label
from council.protocols.pairs import in_both_orders
from council.protocols.scales import checked_scale, on_scale
from council.protocols.trace import TRACE_FORMAT, Trace, require_few_seats

logger = logging.getLogger(__name__)

Traces = AnyPath | Frame | Iterable[Trace] | Iterable[Mapping[str, Any]]


class StoredFeedback(Frozen):
    """A line of an audit log: the gold of the earlier trace that has this `id`."""

    id: str
    format: int = TRACE_FORMAT
    gold: str | bool | int | float
    feedback_time: datetime = Field(default_factory=lambda: datetime.now(UTC))


def is_feedback(fields: Any) -> bool:
    return isinstance(fields, Mapping) and "feedback_time" in fields and "seats" not in fields


def stored_trace(fields: Any) -> Trace:
    return Trace.model_validate(of_known_format(fields, TRACE_FORMAT, "trace"))


def trace_line(trace: Trace) -> str:
    return trace.model_dump_json(exclude_none=True) + "\n"


def read_traces(
    path: TableSource,
    *,
    columns: Columns | None = None,
    candidates: Sequence[object] | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    **settings: Unpack[FileSettings],
) -> list[Trace]:
    """Read a file of traces, or a table of recorded votes.

    Votes have a row for each question, with a column for each seat or a list of `rounds`; or a row for each vote, as
    task, worker and label. The fields `id`, `question`, `context`, `candidates`, `gold`, `group` and `system` are not
    seats. On a pair, `NAME:swapped` is seat NAME's vote with the second item shown first.

    Args:
        path: JSONL that `write_traces` or a run wrote; or votes in a CSV, TSV, JSON, JSONL, Parquet or xlsx file, a
            data frame, or rows.
        columns: The table's own name for any of those fields, as in `{"gold": "label"}`. Votes with a row each
            also have a `seat` and a `vote`.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        seats: Keep only these seats' moves. By default, all.
        scale: The levels that the votes are ratings on, from lowest to highest.
        missing: Values that stand for no vote, such as `-1` or `"error"`. An empty cell and NaN always do.
        header: The columns' names, for a file that has no header.
        sheet: Which sheet to read, of a workbook that has several.

    Returns:
        A trace for each question, in the table's order.

    Raises:
        InputError: If the file can't be read, a row can't be used, or an id is used twice under one seed.

    Example:
        >>> from council import read_traces
        >>> traces = read_traces("votes.csv", seats=["a", "c"])
        >>> len(traces), traces[0].id, traces[0].seats
        (40, 'q0', ('a', 'c'))
    """
    layout = Layout(columns, **settings)
    table = layout.open(path, seats or ())
    if holds_traces(table):
        return loaded(stored_traces(table, seats), None, scale)
    recorded = VoteTable(table, layout).read(candidates, seats, checked_scale(scale), prefer_classes=True)
    for notice in recorded.notices:
        logger.warning("%s", notice)
    return [recorded.trace(row) for row in recorded.distinct_rows()]


def holds_traces(table: Table) -> bool:
    cells = table.first.cells
    return not table.is_text and ("moves" in cells or type(cells.get("format")) is int)


def stored_traces(table: Table, seats: Collection[str] | None) -> list[Trace]:
    traces: dict[tuple[str, int], Trace] = {}
    feedback: dict[str, TableRow] = {}
    for row in _whole_lines(table):
        if is_feedback(row.cells):
            feedback.setdefault(str(row.cells.get("id")), row)
            continue
        trace = _stored(row)
        key = (trace.id, trace.seed)
        if key in traces:
            raise InputError(f"{row.place}: the id {trace.id!r} is used twice")
        traces[key] = trace
    return loaded((_with_feedback(x, feedback[x.id]) if x.id in feedback else x for x in traces.values()), seats)


def _whole_lines(table: Table) -> Iterator[TableRow]:
    """A server that was killed in the middle of a line never gave that verdict, so its log is whole without it."""
    is_a_log = False
    try:
        for row in table:
            is_a_log |= "verdict" in row.cells
            yield row
    except CutShort:
        if not is_a_log:
            raise
        logger.warning("the last line of %s was cut short, and is left out", table.name)


def _with_feedback(trace: Trace, row: TableRow) -> Trace:
    with blamed(row.place):
        given = StoredFeedback.model_validate(row.cells)
        gold_text = as_label(given.gold) if trace.bare else None
        update = {"gold": trace.gold_label(given.gold), "gold_text": gold_text, "feedback_time": given.feedback_time}
    return trace.model_copy(update=update)


def _seeds_grouped(traces: list[Trace]) -> list[Trace]:
    """One question played under several seeds is one group."""
    played = {(trace.id, trace.seed) for trace in traces}
    seeds = Counter(name for name, _ in played)
    grouped = []
    for trace in traces:
        if trace.group is None and seeds[trace.id] > 1:
            trace = trace.model_copy(update={"group": trace.id})
        grouped.append(trace)
    return grouped


def loaded(traces: Traces, seats: Collection[str] | None, scale: object = None) -> list[Trace]:
    given: Any = traces
    levels = checked_scale(scale)
    if not is_a_path_or_frame(given):
        given = list(given)
    if not isinstance(given, list) or not all(isinstance(trace, Trace) for trace in given):
        return read_traces(given, seats=seats, scale=list(levels) if levels else None)
    kept = with_seats(_seeds_grouped(given), seats)
    return [on_scale(trace, levels) for trace in kept] if levels else kept


def _stored(row: TableRow) -> Trace:
    with blamed(row.place):
        return stored_trace(row.cells)


def with_seats(traces: Iterable[Trace], seats: Collection[str] | None) -> list[Trace]:
    """The traces with only these seats' moves. A reply to another seat's proposal goes with it."""
    traces = list(traces)
    known = {seat for roster in {trace.seats for trace in traces} for seat in roster}
    require_few_seats(known if seats is None else seats)
    if seats is None:
        return traces
    for seat in seats or [""]:
        if seat not in known:
            raise InputError(f"there is no seat {seat!r}; {nearest(seat, known)}")
    seats = set(in_both_orders(seats))
    narrowed = []
    for trace in traces:
        kept = trace.keeping(move for move in trace.moves if move.seat in seats)
        names = tuple(seat for seat in trace.seats if seat in seats)
        # A judge's calls are under a name that is no seat's, and stay.
        calls = tuple(call for call in trace.calls if call.seat in seats or call.seat not in known)
        narrowed.append(kept.model_copy(update={"seats": names, "calls": calls}))
    return narrowed


def write_traces(path: AnyPath, traces: Iterable[Trace]) -> None:
    """Save traces as JSONL, one a line.

    Args:
        path: The file to write. One that exists is replaced, but only once the new one is whole.
        traces: The traces to save.

    Raises:
        CouncilError: If the file can't be written.

    Example:
        >>> from council import read_traces, write_traces
        >>> traces = read_traces("votes.csv")
        >>> write_traces("traces.jsonl", traces)
        >>> read_traces("traces.jsonl") == traces
        True
    """
    with replacing(Path(path)) as file:
        file.writelines(map(trace_line, traces))
