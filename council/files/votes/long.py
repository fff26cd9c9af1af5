"""Votes that have a row each (task, worker, label), gathered into a row for each question."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from council.base.cells import present
from council.base.errors import InputError
from council.files.layout import FIELDS, ID_NAMES, SEAT_NAMES, Fields, Layout
from council.files.tables.rows import Row, Table
from council.files.votes.ballots import id_key, values_of
from council.protocols.labels import label_key
from council.protocols.trace import require_few_seats

_VOTE_NAMES = ("vote", "label", "verdict", "judgment", "judgement", "prediction", "choice", "rating", "answer", "score")
# With more, as from a crowd, a row holds its votes in one cell.
_MOST_SEAT_COLUMNS = 50


class Widened(NamedTuple):
    """A table with a row for each question, its layout, and its seats' columns if it has a column for each."""

    table: Table
    layout: Layout
    seats: list[str] | None


def widened(fields: Fields, rows: Sequence[Row]) -> Widened | None:
    """None if each row is a question already."""
    seat = fields.one("seat") or next(iter(fields.named((*SEAT_NAMES, "model"))), None)
    vote = fields.one("vote") or next(iter(fields.named(_VOTE_NAMES)), None)
    task = fields["id"] or fields.named(ID_NAMES)[:1] or fields["question"]
    was_asked_for = fields.is_mapped("seat") or fields.is_mapped("vote")
    if not (seat and vote and task):
        if was_asked_for:
            flags = "--column id=NAME --column seat=NAME --column vote=NAME"
            raise InputError(f"{fields.table.name}: votes with a row each need {flags} {fields.listing()}")
        return None
    tasks = _keys(rows, task)
    rows_of: dict[str, list[int]] = {}
    for place, key in enumerate(tasks):
        rows_of.setdefault(key, []).append(place)
    if len(rows_of) == len(rows) and not was_asked_for:
        return None
    round_column = fields.one("round") or next(iter(fields.named(["round"])), None)
    seats = _seat_names(_keys(rows, [seat]))
    rounds = _keys(rows, [round_column]) if round_column else [""] * len(rows)
    votes = values_of(rows, vote)
    names = list(dict.fromkeys(seats))
    require_few_seats(names)
    order = sorted(set(rounds), key=lambda name: (len(name), name))
    per_vote = fields.columns_of(filter(None, (seat, vote, round_column)))
    kept = _question_columns(fields, rows, rows_of, per_vote)
    taken = {label_key(name) for name in (*kept, *FIELDS, "system", "votes")}
    in_columns = len(order) == 1 and len(names) <= _MOST_SEAT_COLUMNS and not taken & set(map(label_key, names))
    gathered = []
    for number, (key, places) in enumerate(rows_of.items()):
        ballots: dict[str, dict[str, Any]] = {name: {} for name in order}
        for place in places:
            if ballots[rounds[place]].setdefault(seats[place], votes[place]) != votes[place]:
                raise InputError(
                    f"{rows[place].place}: {seats[place]} votes twice on {key!r:.80}, and differently; if another "
                    "column tells these questions apart, give --column id= once for each"
                )
        cells = {column: values[number] for column, values in kept.items()}
        if in_columns:
            cells |= {name: ballots[order[0]].get(name, "" if fields.table.is_text else None) for name in names}
        else:
            cells["rounds"] = list(ballots.values())
        first = rows[places[0]]
        gathered.append(Row(first.unit, first.number, cells))
    table = Table(fields.table.name, lambda: gathered, list(gathered[0].cells), fields.table.is_text and in_columns)
    mapped = {field: paths for field, paths in fields.layout.mapped.items() if field in FIELDS} | {"id": task}
    if task is fields["question"]:
        mapped["question"] = task
    return Widened(table, Layout(mapped, missing=fields.layout.missing), names if in_columns else None)


def _keys(rows: Sequence[Row], paths: Sequence[str]) -> list[str]:
    columns = []
    for path in paths:
        values = list(map(str, (value if value is not None else "" for value in values_of(rows, path))))
        spelled = {value: id_key(value) for value in set(values)}
        keys = [spelled[value] for value in values]
        if "" in spelled.values():
            raise InputError(f"{rows[keys.index('')].place}: {path!r} is empty")
        columns.append(keys)
    return columns[0] if len(columns) == 1 else list(map("/".join, zip(*columns, strict=True)))


def _seat_names(written: Sequence[str]) -> list[str]:
    """Each seat under the first spelling that its name had."""
    first: dict[str, str] = {}
    names = {name: first.setdefault(label_key(name), name) for name in dict.fromkeys(written)}
    return [names[name] for name in written]


def _question_columns(
    fields: Fields, rows: Sequence[Row], rows_of: dict[str, list[int]], per_vote: Sequence[str]
) -> dict[str, list[Any]]:
    """Each column that has one value for a question, with those values. The rest are about single votes."""
    ours = fields.columns_of(path for field in FIELDS if field != "id" for path in fields[field])
    kept = {}
    for column in fields.table.columns:
        if column in per_vote:
            continue
        values = values_of(rows, column)
        found = []
        for places in rows_of.values():
            value = values[places[0]]
            others = [place for place in places if values[place] != value]
            for place in others:
                if present(value) is None:
                    value = values[place]
            other = next((place for place in others if _differ(value, values[place])), None)
            if other is not None:
                if column in ours:
                    raise InputError(
                        f"{rows[other].place}: {column!r} is {values[other]!r:.60} here, and {value!r:.60} on another "
                        "row of the same question"
                    )
                break
            found.append(value)
        else:
            kept[column] = found
    return kept


def _differ(value: Any, other: Any) -> bool:
    """A gold may be written on only one of its question's rows."""
    return present(other) is not None and label_key(str(value)) != label_key(str(other))
