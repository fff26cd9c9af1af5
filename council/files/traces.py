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
from council.protocols.trace import TRACE_FORMAT, Trace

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
    """Traces, or recorded votes in CSV or JSONL.

    `columns` maps a standard field to the file's name for it, `candidates` serves votes that list none, and `seats`
    keeps only those seats.
    """
    rows = read_rows(path, columns)
    first = next(rows)
    stored = not first.from_table and ("format" in first.fields or "moves" in first.fields)
    found = map(_stored, chain([first], rows)) if stored else vote_traces([first, *rows], candidates, seats)
    traces: dict[tuple[str, int], Trace] = {}
    for row, trace in found:
        if traces.setdefault((trace.id, trace.seed), trace) is not trace:
            raise InputError(f"{row.place}: the id {trace.id!r} is used twice")
    return with_seats(_seeds_grouped(list(traces.values())), seats)


def _seeds_grouped(traces: list[Trace]) -> list[Trace]:
    """One question played under several seeds is one group."""
    seeds = Counter(name for name, _ in {(trace.id, trace.seed) for trace in traces})
    return [t.model_copy(update={"group": t.id}) if t.group is None and seeds[t.id] > 1 else t for t in traces]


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
    if seats is None:
        return traces
    known = {seat for trace in traces for seat in trace.seats}
    for seat in seats or [""]:
        if seat not in known:
            raise InputError(f"there is no seat {seat!r}; {nearest(seat, known)}")
    return [
        trace.keeping(move for move in trace.moves if move.seat in seats).model_copy(
            update={
                "seats": tuple(seat for seat in trace.seats if seat in seats),
                "calls": tuple(call for call in trace.calls if call.seat in seats or call.seat not in known),
            }
        )
        for trace in traces
    ]


def write_traces(path: AnyPath, traces: Iterable[Trace]) -> None:
    """Save traces as JSONL, replacing the file."""
    with replacing(Path(path)) as file:
        file.writelines(map(trace_line, traces))
