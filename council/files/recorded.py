"""Answers that were given earlier, from votes and from traces alike."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from council.files.layout import Layout
from council.files.tables.held import HeldTable
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.traces import holds_traces, loaded, stored_traces
from council.files.votes.reading import VoteTable
from council.files.votes.recorded import Recorded
from council.protocols.scales import Scale, on_scale
from council.protocols.trace import Trace

RecordedSource = TableSource | Iterable[Trace]


def read_recorded(
    source: RecordedSource, layout: Layout, seats: Collection[str] | None, candidates: Any, scale: Scale | None
) -> Recorded:
    opened = open_recorded(source, layout, seats)
    if isinstance(opened, Recorded):
        return replace(opened, patterns=[on_scale(trace, scale) for trace in opened.patterns]) if scale else opened
    recorded = opened.read(candidates, seats, scale)
    recorded.distinct_rows()
    return recorded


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
    values: dict[str, list[Any]] = {
        "id": [trace.id for trace in traces],
        "seed": [trace.seed for trace in traces] if len({trace.seed for trace in traces}) > 1 else [],
        "group": [trace.group for trace in traces],
        "question": [trace.question or None for trace in traces],
        "context": [trace.context for trace in traces],
        "candidates": [trace.candidates if isinstance(trace.candidates, dict) else None for trace in traces],
        "gold": [trace.gold_text or trace.gold for trace in traces],
    }
    columns = {field: column for field, column in values.items() if any(value is not None for value in column)}
    return Recorded(
        table=HeldTable(name, columns, lambda row: f"{name}, trace {row + 1}"),
        patterns=list(traces),
        pattern_of=list(range(len(traces))),
        ids=[trace.id for trace in traces],
        questions=[trace.as_question().content() if trace.question else trace.id for trace in traces],
        golds=[trace.gold for trace in traces],
        groups=[trace.group for trace in traces],
        gold_column="gold" if "gold" in columns else None,
    )
