"""Votes that have a row each (task, worker, label), gathered into a row for each question."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from council.base.cells import cell_text, numbered, present
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.files.criterion_views import CRITERION
from council.files.layout import FIELDS, ID_NAMES, SEAT_NAMES, Fields, Layout
from council.files.tables.held import HeldTable
from council.files.votes.ballots import id_key
from council.protocols.labels import label_key
from council.protocols.trace import require_few_seats

Ints = NDArray[np.intp]

_VOTE_NAMES = ("vote", "label", "verdict", "judgment", "judgement", "prediction", "choice", "rating", "answer", "score")
# With more, as from a crowd, a row holds its votes in one cell.
_MOST_SEAT_COLUMNS = 50
_EMPTY = -1


class Widened(NamedTuple):
    """A table with a row for each question, its layout, and its seats' columns if it has a column for each."""

    table: HeldTable
    layout: Layout
    seats: list[str]
    notices: list[Notice]


class _Coded(NamedTuple):
    """A column as numbers: row `n` has the value `names[codes[n]]`, unless its code is `_EMPTY`."""

    names: list[str]
    codes: Ints


def widened(fields: Fields, table: HeldTable) -> Widened | None:
    """A table of one vote a row, pivoted to one question a row. None if each row is a question already."""
    roles = _roles(fields, table)
    if roles is None:
        return None
    task, tasks, seat, vote = roles
    for system in (*fields["system"], *fields.named(["system"])):
        if _varies(table, system, tasks):
            # Several systems answered each question.
            tasks = _together([tasks, _coded(table, system, label_key)])
    round_column = fields.one("round") or next(iter(fields.named(["round"])), None)
    seats = _coded(table, seat, label_key)
    rounds = _coded(table, round_column, id_key) if round_column else _Coded([""], np.zeros(len(table), np.intp))
    for path, coded in ((task[0], tasks), (seat, seats), (round_column, rounds)):
        if (row := _first(coded.codes == _EMPTY)) is not None:
            raise InputError(f"{table.place_of(row)}: {path!r} is empty")
    require_few_seats(seats.names)
    rows = _votes_that_count(table, vote, tasks, seats, rounds)
    first_rows = np.unique(tasks.codes, return_index=True)[1]
    per_vote = fields.columns_of(filter(None, (seat, vote, round_column)))
    others = [column for column in table.columns if column not in per_vote]
    values = _question_columns(fields, table, others, fields.columns_of(task), tasks, first_rows)
    taken = {label_key(name) for name in (*values, *FIELDS, "system", "votes")}
    fits_in_columns = len(rounds.names) == 1 and len(seats.names) <= _MOST_SEAT_COLUMNS
    in_columns = fits_in_columns and not taken & set(map(label_key, seats.names))
    if in_columns:
        values |= _seat_columns(table, vote, rows, tasks, seats)
    else:
        values["rounds"] = _rounds_column(table.column(vote), rows, tasks, seats, rounds)
    wide = HeldTable(table.name, values, lambda row: table.place_of(int(first_rows[row])), table.is_text and in_columns)
    of_questions = (*FIELDS, "system", *([CRITERION] if fields[CRITERION] else []))
    mapped = {field: paths for field, paths in fields.layout.mapped.items() if field in of_questions} | {"id": task}
    if task == fields["question"]:
        mapped["question"] = task
    ignored = fields.columns_of(fields["ignore"])
    mapped["ignore"] = [column for column in ignored if column in values]
    layout = Layout(mapped, missing=fields.layout.missing, gold_as=fields.layout.gold_as)
    notices = []
    if dropped := [column for column in others if column and column not in values and column not in ignored]:
        message = (
            f"{', '.join(dropped):.200} differ between one question's votes, and are left out; "
            "if one tells questions apart, give --column id= for it as well"
        )
        notices.append(notice_of("columns_dropped", message, columns=dropped))
    return Widened(wide, layout, seats.names if in_columns else [], notices)


def _roles(fields: Fields, table: HeldTable) -> tuple[list[str], _Coded, str, str] | None:
    """The columns that name a question, and their values; the seat's column; and the vote's."""
    seat = fields.one("seat") or next(iter(fields.named((*SEAT_NAMES, "model"))), None)
    votes = fields["vote"] or fields.named(_VOTE_NAMES)
    # An `id` may number the votes themselves, beside a `task`.
    names = [fields["id"], *([] if fields.is_mapped("id") else ([column] for column in fields.named(ID_NAMES)))]
    choices = list(filter(None, names)) or list(filter(None, [fields["question"]]))
    was_asked_for = fields.is_mapped("seat") or fields.is_mapped("vote")
    if not (seat and votes and choices):
        if was_asked_for:
            flags = "--column id=NAME --column seat=NAME --column vote=NAME"
            raise InputError(f"{table.name}: votes with a row each need {flags} {fields.listing()}")
        return None
    for task in choices:
        tasks = _together([_coded(table, path, id_key) for path in task])
        if len(tasks.names) + np.count_nonzero(tasks.codes == _EMPTY) < len(table):
            break
    else:
        if not was_asked_for:
            return None
    if fields.is_mapped("vote"):
        return task, tasks, seat, votes[0]
    # Seats named `judge` and `verdict` give the same kind of answer. Workers may be numbered as the classes are.
    said = [{label_key(cell_text(value)) for value in table.column(path)[:100]} for path in (seat, votes[0])]
    if not was_asked_for and any(name and not name.isdecimal() for name in said[0] & said[1]):
        return None
    vote = next((column for column in votes if _varies(table, column, tasks)), None)
    known = (seat, *votes, *task, *fields.named(["round", "system"]))
    others = (column for column in fields.free() if column and column not in known and _is_of_classes(table, column))
    if vote is None and (other := next((column for column in others if _varies(table, column, tasks)), None)):
        raise InputError(
            f"{table.name}: {votes[0]!r} is the same on all of a question's rows, so it may be the gold; "
            f"name the votes, as in --column vote={other} or --column vote={votes[0]}"
        )
    return task, tasks, seat, vote or votes[0]


def _is_of_classes(table: HeldTable, column: str) -> bool:
    """Whether a column's values come again and again, as votes do, and as timings and token counts don't."""
    values = list(map(cell_text, table.column(column)[:1000]))
    return len(set(values)) <= max(2, len(values) / 5)


def _varies(table: HeldTable, column: str, tasks: _Coded) -> bool:
    """Whether any question has two values in this column."""
    first: dict[int, Any] = {}
    pairs = zip(tasks.codes.tolist(), table.column(column), strict=True)
    return any(first.setdefault(task, value) != value for task, value in pairs if present(value) is not None)


def _coded(table: HeldTable, path: str, key: Callable[[str], str]) -> _Coded:
    """A column as integer codes. Values with the same `key` are one, under the first spelling that it had."""
    values = table.column(path)
    spellings, places = numbered(values if table.is_text and path in table.columns else list(map(cell_text, values)))
    codes: dict[str, int] = {"": _EMPTY}
    names: list[str] = []
    code_of_spelling = []
    for spelling in spellings:
        code = codes.setdefault(key(spelling), len(names))
        if code == len(names):
            names.append(spelling.strip())
        code_of_spelling.append(code)
    return _Coded(names, np.array(code_of_spelling, np.intp)[places])


def _together(parts: Sequence[_Coded]) -> _Coded:
    """Several columns as one."""
    if len(parts) == 1:
        return parts[0]
    distinct, places = numbered(list(zip(*(part.codes.tolist() for part in parts), strict=True)))
    names = ["/".join([*part.names, ""][code] for part, code in zip(parts, codes, strict=True)) for codes in distinct]
    return _Coded(names, np.array(places, np.intp))


def _votes_that_count(table: HeldTable, vote: str, tasks: _Coded, seats: _Coded, rounds: _Coded) -> Ints:
    """One row for each turn. A turn that is written twice must be written alike."""
    turns = (tasks.codes * len(seats.names) + seats.codes) * len(rounds.names) + rounds.codes
    _, first, turn_of_row = np.unique(turns, return_index=True, return_inverse=True)
    if len(first) < len(turns):
        votes = _coded(table, vote, label_key).codes
        if (row := _first(votes != votes[first][turn_of_row])) is not None:
            raise InputError(
                f"{table.place_of(row)}: {seats.names[seats.codes[row]]} votes twice on "
                f"{tasks.names[tasks.codes[row]]!r:.80}, and differently; if another column tells these questions "
                "apart, give --column id= once for each"
            )
    return first


def _question_columns(
    fields: Fields, table: HeldTable, columns: Sequence[str], ids: Sequence[str], tasks: _Coded, first_rows: Ints
) -> dict[str, Sequence[Any]]:
    """Each column that has one value for a question, with those values. The rest are about single votes."""
    ours = fields.columns_of(path for field in FIELDS if field != "id" for path in fields[field])
    kept: dict[str, Sequence[Any]] = {}
    for column in columns:
        values = table.column(column)
        source_rows = first_rows.copy()
        if column not in ids:
            # A gold may be written on only one of its question's rows.
            codes = _coded(table, column, _likeness).codes
            filled = np.flatnonzero(codes != _EMPTY)
            questions, first_filled = np.unique(tasks.codes[filled], return_index=True)
            source_rows[questions] = filled[first_filled]
            row = _first((codes != _EMPTY) & (codes != codes[source_rows][tasks.codes]))
            if row is not None and column in ours:
                other = values[source_rows[tasks.codes[row]]]
                problem = f"{column!r} is {values[row]!r:.60} here, and {other!r:.60} on another row of its question"
                raise InputError(f"{table.place_of(row)}: {problem}")
            if row is not None:
                continue
        kept[column] = list(map(values.__getitem__, source_rows.tolist()))
    return kept


def _seat_columns(table: HeldTable, vote: str, rows: Ints, tasks: _Coded, seats: _Coded) -> dict[str, Sequence[Any]]:
    votes = [*table.column(vote), "" if table.is_text else None]
    source_rows = np.full((len(seats.names), len(tasks.names)), len(votes) - 1)
    source_rows[seats.codes[rows], tasks.codes[rows]] = rows
    return {
        seat: list(map(votes.__getitem__, its)) for seat, its in zip(seats.names, source_rows.tolist(), strict=True)
    }


def _rounds_column(votes: Sequence[Any], rows: Ints, tasks: _Coded, seats: _Coded, rounds: _Coded) -> list[Any]:
    in_order = sorted(rounds.names, key=lambda name: (len(name), name))
    place_of_round = [in_order.index(name) for name in rounds.names]
    ballots: list[list[dict[str, Any]]] = [[{} for _ in in_order] for _ in tasks.names]
    turns = (column[rows].tolist() for column in (tasks.codes, rounds.codes, seats.codes))
    for row, task, round_code, seat in zip(rows.tolist(), *turns, strict=True):
        ballots[task][place_of_round[round_code]][seats.names[seat]] = votes[row]
    return ballots


def _likeness(text: str) -> str:
    return label_key(text) if len(text) < 100 else text.strip()


def _first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None
