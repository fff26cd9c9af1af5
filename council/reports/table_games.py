"""The games behind a verdict table. The table is the authority on its verdicts, since the games may be older."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from council.base.cells import cell_text, column_key
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.calibration.fitted_rule import Ruling
from council.calibration.verdict import Verdict, verdict_given
from council.files.layout import Fields, Layout
from council.files.tables.formula_escaping import unescaped
from council.files.tables.rows import Table
from council.files.traces import read_traces, with_seats
from council.files.verdict_columns import added_columns, as_it_was_given
from council.files.verdict_tables import posterior_in, traces_beside
from council.files.votes.reading import VoteTable
from council.grading.outcome import RowResult
from council.protocols.labels import match_label
from council.protocols.scales import checked_scale, level_values
from council.protocols.trace import Trace

# A spreadsheet may have saved only the digits that it showed.
_ROUNDING = 0.0051
# The end of `a: "Because."`. Votes have no arguments to quote.
_QUOTE = re.compile(r': "(.+?)…?"$', re.DOTALL)

_Games = tuple[list[Trace], list[RowResult] | None]


def games_of_table(
    table: Table,
    path: Path | None,
    layout: Layout,
    seats: Collection[str] | None,
    candidates: Sequence[object] | None,
    scale: Sequence[object] | None,
) -> _Games:
    """The traces, and the table's row for each; or None for the rows, if the traces are to speak for themselves."""
    rows = _rows(table)
    if scale is None and (rated := next((row for row in rows if row.score is not None), None)):
        scale = list(rated.posterior)
    beside = traces_beside(path) if path and traces_beside(path).exists() else None
    if not any(_QUOTE.search(row.reason) for row in rows):
        if beside is None:
            return _own_votes(table, rows, layout, seats, candidates, scale)
        # `aggregate` may have written over a table from `decide`, whose games are still there.
        with suppress(InputError):
            traces, held = _own_votes(table, rows, layout, seats, candidates, scale)
            if all(set(x.labels) <= row.posterior.keys() for x, row in zip(traces, held, strict=True) if row.answer):
                return traces, held
    if beside is None:
        raise InputError(f"{table.name} holds no votes, and its games are not beside it; report on their file")
    given = as_it_was_given(table)
    fields = Fields(given, layout)
    ids = [fields.label(row.cells, "id") for row in given]
    return _games_beside(table.name, beside, read_traces(beside, scale=scale), rows, ids, seats)


def agree(first: Verdict | RowResult, second: Ruling | RowResult) -> bool:
    chances = second.posterior
    return first.answer == second.answer and all(
        abs(chance - chances.get(label, 0)) <= _ROUNDING for label, chance in first.posterior.items()
    )


def _rows(table: Table) -> list[RowResult]:
    added = added_columns(list(table.first.cells))
    rows = []
    for row in table:
        with blamed(row.place):
            posterior = posterior_in(row.cells, added)
        text = {column_key(name): unescaped(cell_text(row.cells.get(name))) for name in added}
        score = sum(posterior[x] * value for x, value in level_values(posterior).items()) if text.get("score") else None
        warnings = filter(None, text.get("warnings", "").split(" | "))
        rows.append(
            RowResult(
                answer=match_label(text["verdict"], posterior) or text["verdict"],
                posterior=posterior,
                calibrated=text["calibrated"].casefold() == "true",
                abstained=text.get("abstained", "").casefold() == "true",
                reason=text.get("reason", ""),
                notices=[Notice(code="other", message=warning) for warning in warnings],
                score=score,
            )
        )
    return rows


def _own_votes(
    table: Table,
    rows: list[RowResult],
    layout: Layout,
    seats: Collection[str] | None,
    candidates: Sequence[object] | None,
    scale: Sequence[object] | None,
) -> tuple[list[Trace], list[RowResult]]:
    recorded = VoteTable(as_it_was_given(table), layout).read(candidates, seats, checked_scale(scale))
    if len(recorded.ids) != len(rows):
        raise InputError(f"{table.name}: its rows are not one question each; report on the votes that it was made from")
    distinct = recorded.distinct_rows()
    return [recorded.trace(row) for row in distinct], [rows[row] for row in distinct]


def _games_beside(
    name: str,
    beside: Path,
    traces: list[Trace],
    rows: list[RowResult],
    ids: list[str | None],
    seats: Collection[str] | None,
) -> _Games:
    row_with = dict(zip(reversed(ids), reversed(rows), strict=True))
    with blamed(str(beside)):
        stored = list(filter(None, map(verdict_given, traces)))
    if len(stored) == len(traces) and _are_the_tables(stored, rows, row_with):
        return with_seats(traces, seats), None
    pairs = [(trace, row_with[trace.id]) for trace in traces if trace.id in row_with]
    if len(rows) == len(traces) and (not pairs or len(row_with) < len(rows)):
        pairs = list(zip(traces, rows, strict=True))
    if not pairs and not stored:  # An earlier `decide` stored no verdicts, and nothing says which row is which game.
        return with_seats(traces, seats), None
    if not pairs or not all(_could_be_about(row, trace) for trace, row in pairs):
        raise InputError(f"the games in {beside} are not those of {name}; report on the file that it was made from")
    if seats is not None:
        raise InputError(f"the verdicts in {name} are of all its seats; to keep only some, report on {beside}")
    return [trace for trace, _ in pairs], [row for _, row in pairs]


def _are_the_tables(stored: list[Verdict], rows: list[RowResult], row_with: dict[str | None, RowResult]) -> bool:
    """Rows may have been sorted or deleted since, and need have no ids."""

    def likeness(verdict: Verdict | RowResult) -> tuple[object, ...]:
        return verdict.answer, verdict.calibrated, round(verdict.posterior.get(verdict.answer, 0), 6)

    named = [(verdict, row_with[verdict.trace.id]) for verdict in stored if verdict.trace.id in row_with]
    if not all(agree(verdict, row) and verdict.calibrated == row.calibrated for verdict, row in named):
        return False
    return len(named) == len(stored) or {likeness(row) for row in rows if row.answer} <= set(map(likeness, stored))


def _could_be_about(row: RowResult, trace: Trace) -> bool:
    quote = _QUOTE.search(row.reason)
    arguments = (move.argument.split() for move in trace.moves)
    words = quote[1].split()[:1] if quote else []
    was_said = quote is None or any(argument[:1] == words for argument in arguments)
    return was_said and (not row.answer or row.answer in trace.labels)
