"""Answers that were given earlier, from votes and from traces alike."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from council.files.layout import Layout
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.tables.rows import Row
from council.files.traces import holds_traces, loaded, stored_traces
from council.files.votes.reading import VoteTable
from council.files.votes.recorded import Recorded
from council.protocols.trace import Trace

RecordedSource = TableSource | Iterable[Trace]


def open_recorded(source: RecordedSource, layout: Layout, seats: Collection[str] | None) -> VoteTable | Recorded:
    """Traces are ready as they are. Votes are yet to be read, with their candidates."""
    given: Any = source
    if isinstance(given, Iterable) and not is_a_path_or_frame(given) and not isinstance(given, dict):
        given = list(given)
        if given and all(isinstance(item, Trace) for item in given):
            return _of_traces("the traces", loaded(given, seats))
    table = layout.open(given, seats or ())
    return _of_traces(table.name, stored_traces(table, seats)) if holds_traces(table) else VoteTable(table, layout)


def _of_traces(name: str, traces: Sequence[Trace]) -> Recorded:
    """A row for each trace, which shows what was asked."""
    has_seeds = len({trace.seed for trace in traces}) > 1
    records = [
        {
            "id": trace.id,
            "seed": trace.seed if has_seeds else None,
            "group": trace.group,
            "question": trace.question or None,
            "context": trace.context,
            "candidates": trace.candidates if isinstance(trace.candidates, dict) else None,
            "gold": trace.gold_text or trace.gold,
        }
        for trace in traces
    ]
    columns = [column for column in records[0] if any(record[column] is not None for record in records)]
    return Recorded(
        name=name,
        columns=columns,
        rows=[
            Row(f"{name}, trace", n, {column: cells[column] for column in columns})
            for n, cells in enumerate(records, 1)
        ],
        patterns=list(traces),
        pattern_of=list(range(len(traces))),
        ids=[trace.id for trace in traces],
        golds=[trace.gold for trace in traces],
        groups=[trace.group for trace in traces],
        gold_column="gold" if "gold" in columns else None,
    )
