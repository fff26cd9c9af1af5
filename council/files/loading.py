"""The one loader: from recorded votes, traces or a verdict table to rows and their games."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, Unpack

from council.base.cells import column_named, pick, plain_text
from council.base.errors import InputError, blamed
from council.base.flags import levels, listed
from council.files.criterion_views import CRITERION, criteria_named_in, criterion_among, criterion_key
from council.files.layout import ID_NAMES, SEAT_NAMES, Columns, Fields, FileSettings, Layout, holds_traces
from council.files.provenance import Provenance, provenance_of_games
from council.files.tables.frames import Frame
from council.files.tables.reading import TableSource, is_a_path_or_frame
from council.files.tables.rows import Table
from council.files.text import AnyPath
from council.files.traces import rows_of_traces, seeds_grouped, stored_traces, with_seats
from council.files.verdict_columns import BEFORE_POSTERIOR, added_by_criterion, as_it_was_given
from council.files.verdict_tables import VerdictTable, is_a_verdict_table
from council.files.votes.reading import VoteTable
from council.protocols.labels import clean_candidates
from council.protocols.question import with_only_columns
from council.protocols.rows import Rows
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.scale import given_scale
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace, as_task

logger = logging.getLogger(__name__)

#: A file, a data frame or rows; or traces.
Traces = AnyPath | Frame | Iterable[Trace] | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Reading:
    """What a user has said of a source: its `layout`, the `seats` to keep, and its `task`.

    Only criteria can have both a scale and candidates. The latter are then the `second_task`.
    """

    layout: Layout = field(default_factory=Layout)
    seats: Collection[str] | None = None
    task: Task | None = None
    second_task: Task | None = None

    @classmethod
    def of(
        cls,
        seats: Collection[str] | None = None,
        candidates: object = None,
        scale: object = None,
        columns: Columns | None = None,
        **settings: Unpack[FileSettings],
    ) -> Self:
        """The reading that the usual keywords ask for. Each may be written as its flag is."""
        task: Task | None = given_scale(levels(scale))
        candidates = listed(candidates)
        with blamed("candidates"):
            classes = (
                Classes(clean_candidates(candidates)) if candidates or (candidates is not None and not task) else None
            )
        return cls(Layout(columns, **settings), listed(seats), task or classes, classes if task else None)

    def require_one_task(self) -> None:
        if self.second_task:
            raise InputError("a scale takes the place of the candidates; give only one of them")


@dataclass(frozen=True)
class Loaded:
    """A source's rows, with the `layout` that they were read under.

    `table` is set if the source is a verdict table. `provenance` says how its verdicts, or its traces', were made.
    `traces` is the file that its games came from, unless they are votes.
    """

    rows: Rows
    layout: Layout
    table: VerdictTable | None = None
    provenance: Provenance | None = None
    traces: Path | None = None
    #: The rows before any sheet added to their golds.
    before_the_sheet: Rows | None = None


def load(source: Any, reading: Reading, more_golds: Collection[str] = (), needs_games: bool = True) -> Loaded:
    """Read any source of answers. `more_golds` are those that a sheet is about to add.

    Unless it `needs_games`, a verdict table may do without its votes or traces.
    """
    reading.require_one_task()
    layout = reading.layout
    source = opened(source, reading)
    if are_traces(source):
        return Loaded(rows_of_traces(as_read(source, reading), gold_as=layout.gold_as), Layout(gold_as=layout.gold_as))
    path = source.path
    require_one_criterion(source, layout)
    written = layout.open_as_written(source)
    if is_a_verdict_table(written):
        table = VerdictTable(written, path, layout)
        rows = table.rows(reading.task, reading.seats, needs_games, wants_games=bool(more_golds))
        return Loaded(rows, table.layout, table, table.provenance, table.traces)
    given = as_it_was_given(written)
    if holds_traces(given):
        rows = rows_of_traces(as_read(stored_traces(given), reading), given.name, layout.gold_as)
        record = provenance_of_games(path) if path else None
        rows = replace(rows, doubts=record.doubts) if record else rows
        return Loaded(rows, Layout(gold_as=layout.gold_as), None, record, path)
    votes = VoteTable(given, layout)
    return Loaded(votes.read(reading.task, reading.seats, more_golds), votes.layout)


def opened(source: Any, reading: Reading) -> Any:
    """The source as a list of traces or as a `Table`, with all its criteria."""
    source = in_memory(source)
    if are_traces(source) or isinstance(source, Table):
        return source
    layout = reading.layout.of_criterion(None)
    table = layout.open_as_written(source, [*BEFORE_POSTERIOR, *(reading.seats or ())])
    has_criteria = layout.criterion_column(table) or added_by_criterion(list(table.first.cells))
    return table.remembered() if has_criteria and not holds_traces(table) else table


def criteria_in(source: Any, layout: Layout) -> list[str]:
    """The criteria of an `opened` source that has to be read a criterion at a time.

    A table whose lines all have ids of their own doesn't, and nor does one with a verdict a line.
    """
    if are_traces(source) or holds_traces(source):
        if are_traces(source):
            names = [trace.criterion for trace in source]
        else:
            names = (
                [row.cells.get(CRITERION) for row in source.readable_rows()] if CRITERION in source.first.cells else []
            )
        distinct = list(filter(None, dict.fromkeys(names)))
        return distinct if len(distinct) > 1 else []
    if is_a_verdict_table(source):
        return list(added_by_criterion(list(source.first.cells)))
    column = layout.criterion_column(source)
    return criteria_named_in(source, column) if column and _has_an_id_under_two(source, layout, column) else []


def _has_an_id_under_two(table: Table, layout: Layout, criterion: str) -> bool:
    fields = Fields(table, layout.of_criterion(None))
    has_a_vote_a_line = fields["seat"] or fields.named(SEAT_NAMES)
    ids = fields["id"]
    if has_a_vote_a_line and not fields.is_mapped("id"):
        ids = fields.named(ID_NAMES)[:1] or ids
    paths = [*ids, *fields["system"], *fields.named(["system"])]
    first: dict[tuple[str, ...], str] = {}
    for row in table if ids else ():
        name = tuple(plain_text(pick(row.cells, path)) for path in paths)
        key = criterion_key(row.cells.get(criterion))
        if name[0] and first.setdefault(name, key) != key:
            return True
    return False


def require_one_criterion(table: Table, layout: Layout) -> None:
    """Refuse a table that has several criteria unless one of them is chosen, and a choice that it doesn't have."""
    if holds_traces(table) or table.criterion:
        return
    if layout.criterion is None:
        if names := criteria_in(table, layout):
            raise InputError(f"{table.name} has the criteria {', '.join(names):.200}; choose one with --criterion")
        return
    column = layout.criterion_column(table)
    names = list(added_by_criterion(list(table.first.cells))) or (criteria_named_in(table, column) if column else [])
    if not names:
        raise InputError(f"{table.name} has no criteria, so {layout.criterion!r:.80} can't be chosen")
    with blamed(table.name):
        criterion_among(layout.criterion, names)


def in_memory(source: Any) -> Any:
    """The source, as a list if it can be read only once."""
    is_a_stream = isinstance(source, Iterable) and not is_a_path_or_frame(source) and not isinstance(source, dict)
    return list(source) if is_a_stream else source


def are_traces(source: Any) -> bool:
    return isinstance(source, list) and all(isinstance(item, Trace) for item in source)


def as_read(traces: list[Trace], reading: Reading) -> list[Trace]:
    """The traces with only the seats and columns that are to be kept, and on any scale that was given."""
    wanted = reading.layout.criterion
    if wanted and (names := set(filter(None, (trace.criterion for trace in traces)))):
        name = criterion_among(wanted, sorted(names))
        traces = [trace for trace in traces if trace.criterion == name]
    kept = with_seats(seeds_grouped(traces), reading.seats)
    mapped = reading.layout.mapped
    if hidden := [*mapped.get("ignore", ()), *mapped.get("gold", ())]:
        kept = [with_only_columns(trace, (x for x in trace.row if not column_named(x, hidden))) for trace in kept]
    task = reading.task
    return [as_task(trace, task) for trace in kept] if task and not task.is_implicit else kept


def read_traces(
    path: TableSource,
    *,
    columns: Columns | None = None,
    candidates: Sequence[object] | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    **settings: Unpack[FileSettings],
) -> list[Trace]:
    """Read a file of traces, a table of recorded votes, or the games behind a verdict table.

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
    loaded = load(path, Reading.of(seats, candidates, scale, columns, **settings))
    rows = loaded.rows
    for notice in rows.notices:
        logger.warning("%s", notice)
    if loaded.traces and not loaded.table:
        return list(rows.games)
    traces = (rows.trace(row) for row in range(len(rows)) if rows.game(row).candidates)
    # A row that is listed twice under one id is one trace.
    return list({(trace.id, trace.seed): trace for trace in traces}.values())
