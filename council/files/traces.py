"""Files of traces: JSONL, one question a line."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from council.base.errors import InputError
from council.base.settings import nearest
from council.files.rows import Columns, Row, blamed, of_known_format, read_rows
from council.files.text import AnyPath, replacing
from council.files.votes import vote_traces
from council.protocols.trace import TRACE_FORMAT, Trace, require_few_seats

Traces = AnyPath | Iterable[Trace]


def stored_trace(fields: Any) -> Trace:
    return Trace.model_validate(of_known_format(fields, TRACE_FORMAT, "trace"))


def trace_line(trace: Trace) -> str:
    return trace.model_dump_json(exclude_none=True) + "\n"


def read_traces(
    path: AnyPath,
    *,
    columns: Columns | None = None,
    candidates: Sequence[object] | None = None,
    seats: Collection[str] | None = None,
) -> list[Trace]:
    """Read a file of traces, or of recorded votes.

    Votes have a row for each question, with a column for each seat or, in JSON, a list of `rounds`. The fields `id`,
    `question`, `context`, `candidates`, `gold` and `group` are not seats.

    Args:
        path: JSONL that `write_traces` or a run wrote; or votes in CSV, TSV, JSONL or JSON.
        columns: The file's own name for any of those fields, as in `{"gold": "label"}`.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        seats: Keep only these seats' moves. By default, all.

    Returns:
        A trace for each row, in the file's order.

    Raises:
        InputError: If the file can't be read, a row can't be used, or an id is used twice under one seed.

    Example:
        >>> from council import read_traces
        >>> traces = read_traces("votes.csv", seats=["a", "c"])
        >>> len(traces), traces[0].id, traces[0].seats
        (40, 'q0', ('a', 'c'))
    """
    rows = read_rows(path, columns)
    first = next(rows)
    stored = not first.from_table and ("format" in first.fields or "moves" in first.fields)
    found = map(_stored, chain([first], rows)) if stored else vote_traces([first, *rows], candidates, seats)
    traces: dict[tuple[str, int], Trace] = {}
    for row, trace in found:
        key = (trace.id, trace.seed)
        if key in traces:
            raise InputError(f"{row.place}: the id {trace.id!r} is used twice")
        traces[key] = trace
    return with_seats(_seeds_grouped(list(traces.values())), seats)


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


def loaded(traces: Traces, seats: Collection[str] | None) -> list[Trace]:
    if isinstance(traces, str | os.PathLike):
        return read_traces(traces, seats=seats)
    return with_seats(_seeds_grouped(list(traces)), seats)


def _stored(row: Row) -> tuple[Row, Trace]:
    with blamed(row.place):
        return row, stored_trace(row.fields)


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
    seats = set(seats)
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
