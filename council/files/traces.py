"""Files of traces: JSONL, one question a line."""

import logging
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from council.base.errors import InputError, blamed
from council.base.frozen import Frozen, digest
from council.base.settings import nearest
from council.files.documents import of_known_format
from council.files.image_store import ImageStore
from council.files.layout import Fields, Layout
from council.files.tables.held import HeldTable
from council.files.tables.json_rows import CutShort
from council.files.tables.rows import Table, TableRow
from council.files.text import AnyPath, replacing
from council.protocols.labels import as_label
from council.protocols.question import content_of
from council.protocols.records import Call, Failure
from council.protocols.rows import Rows, unanswered
from council.protocols.tasks.pair import in_both_orders
from council.protocols.tasks.task import GoldAs, common_task
from council.protocols.trace import TRACE_FORMAT, Trace, require_few_seats

logger = logging.getLogger(__name__)


class StoredFeedback(Frozen):
    """A line of an audit log: the gold of the earlier trace that has this `id`."""

    id: str
    format: int = TRACE_FORMAT
    gold: str | bool | int | float
    feedback_time: datetime = Field(default_factory=lambda: datetime.now(UTC))


class StoredFailure(Frozen):
    """A line of an audit log: a request that got no verdict, with any turns that failed and replies that were paid."""

    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    format: int = TRACE_FORMAT
    failed_request_time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    error: str = ""
    question: str = ""
    context: str | None = None
    criterion: str | None = None
    failures: tuple[Failure, ...] = ()
    calls: tuple[Call, ...] = ()


def is_feedback(fields: Any) -> bool:
    return isinstance(fields, Mapping) and "feedback_time" in fields and "seats" not in fields


def stored_trace(fields: Any) -> Trace:
    return Trace.model_validate(of_known_format(fields, TRACE_FORMAT, "trace"))


def trace_line(trace: Trace) -> str:
    return trace.model_dump_json(exclude_none=True) + "\n"


def line_with_verdict(line: str, verdict: str) -> str:
    """A `trace_line` that has no verdict, with the JSON of one as its last field."""
    return line.removesuffix("}\n") + f',"verdict":{verdict}}}\n'


def run_of(trace: Trace) -> str:
    """A fingerprint of the council and the adversary that played a trace."""
    return digest([trace.setup and trace.setup.model_dump(), trace.attack and trace.attack.plan])


def stored_traces(table: Table, of_several_runs: bool = False) -> list[Trace]:
    """The traces of a file, each with any feedback that came on it. `of_several_runs`, each may play a question."""
    traces: dict[tuple[object, ...], Trace] = {}
    feedback: dict[str, TableRow] = {}
    images = ImageStore(table.path) if table.path else None
    for row in _whole_lines(table):
        if is_feedback(row.cells):
            feedback.setdefault(str(row.cells.get("id")), row)
            continue
        trace = images.attached(_stored(row)) if images else _stored(row)
        key = (trace.id, trace.seed, trace.criterion, of_several_runs and run_of(trace))
        if key in traces:
            way_out = "if these are two runs of the same questions, `council compare A B` pairs their two files"
            raise InputError(f"{row.place}: the id {trace.id!r} is used twice; {way_out}")
        traces[key] = trace
    return [_with_feedback(x, feedback[x.id]) if x.id in feedback else x for x in traces.values()]


def _whole_lines(table: Table) -> Iterator[TableRow]:
    """The rows of a file of traces. A server's log is whole without a last line that was cut short."""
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


def seeds_grouped(traces: list[Trace]) -> list[Trace]:
    """The traces, with those of one question under several seeds in one group."""
    played = {(trace.id, trace.seed) for trace in traces}
    seeds = Counter(name for name, _ in played)
    grouped = []
    for trace in traces:
        if trace.group is None and seeds[trace.id] > 1:
            trace = trace.model_copy(update={"group": trace.id})
        grouped.append(trace)
    return grouped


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
        # The helper model's calls are under a name that is no seat's, and stay.
        calls = tuple(call for call in trace.calls if call.seat in seats or call.seat not in known)
        narrowed.append(kept.model_copy(update={"seats": names, "calls": calls}))
    return narrowed


def write_traces(path: AnyPath, traces: Iterable[Trace]) -> None:
    """Save traces as JSONL, one a line. Any images go in the folder NAME.images beside it.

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
    images = ImageStore(Path(path))
    with replacing(Path(path)) as file:
        for trace in traces:
            images.keep(trace.images)
            file.write(trace_line(trace))


def rows_of_traces(traces: Sequence[Trace], name: str = "the traces", gold_as: GoldAs | None = None) -> Rows:
    """A row for each trace, whose table shows what was asked."""
    has_seeds = len({trace.seed for trace in traces}) > 1
    fields: dict[str, list[Any]] = {
        "id": [trace.id for trace in traces],
        "seed": [trace.seed for trace in traces] if has_seeds else [],
        "group": [trace.group for trace in traces],
        "question": [trace.question or None for trace in traces],
        "context": [trace.context for trace in traces],
        "candidates": [trace.candidates if isinstance(trace.candidates, dict) else None for trace in traces],
        "gold": [trace.gold_text or trace.gold for trace in traces],
    }
    columns = {field: column for field, column in fields.items() if any(value is not None for value in column)}
    others = [x for x in dict.fromkeys(x for trace in traces for x in trace.row) if x not in columns]
    columns |= {column: [trace.row.get(column) for trace in traces] for column in others}
    table = HeldTable(name, columns, lambda row: f"{name}, trace {row + 1}")

    def wording(trace: Trace) -> str:
        asked = content_of(trace.question, trace.context, None if trace.bare else trace.candidates, trace.images)
        return (asked if trace.question else trace.id) + (f"/{trace.seed}" if has_seeds else "")

    def read_gold(row: int, gold: str) -> str:
        return gold if traces[row].bare else traces[row].task.read_gold(gold, gold_as)

    # `Trace.from_votes` gives all its traces one id, unless it is told otherwise.
    are_named = len({(trace.id, trace.seed) for trace in traces}) == len(traces)
    roles = Fields(table.as_table(), Layout()).roles(others)
    if others and any(trace.setup for trace in traces):
        # The question may have been worded from those columns, and then equals no cell of a sheet.
        roles = replace(roles, asked=())
    has_texts = any(trace.question for trace in traces)
    return Rows(
        table=table,
        roles=roles,
        task=common_task(trace.task for trace in traces),
        names=fields["id"] if are_named else None,
        given_groups=fields["group"],
        given_golds=fields["gold"],
        read_gold=read_gold,
        wordings=list(map(wording, traces)) if has_texts or (are_named and has_seeds) else None,
        is_all_worded=all(trace.setup for trace in traces),
        games=traces,
        game_of=range(len(traces)),
        failed=unanswered(traces, range(len(traces))),
        trace_fields=lambda row: {"id": traces[row].id, "row": traces[row].row},
    )
