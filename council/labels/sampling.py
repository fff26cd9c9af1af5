"""`council sample`: a random sheet of rows for a person to label."""

import random
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from council.base.cells import Cells, cell_text, column_key, column_named, column_of, plain_text, present
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.files.criterion_views import criterion_among, gold_column_of, gold_columns_in, own_column_of
from council.files.fingerprints import pictures_key
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.layout import FIELDS, ID_NAMES, SEAT_NAMES, Layout, holds_traces, is_material
from council.files.loading import Reading, criteria_in, load, opened
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.tables.writing import format_of, write_table
from council.files.text import is_same_file
from council.files.verdict_columns import PICTURES_KEY, ROW_KEY, added_columns, as_it_was_given
from council.files.verdict_tables import VerdictTable, is_a_verdict_table
from council.files.votes.reading import VoteTable
from council.labels.sheets import Sheet, row_key
from council.protocols.labels import label_key
from council.protocols.rows import CellTable, joined

_ROWS_LOOKED_AT = 1000
_MOST_CLASSES = 30
_LONGEST_VOTE = 40


class Sampled(NamedTuple):
    """How many rows were `drawn`, `of` how many, and the columns that the sheet leaves out."""

    drawn: int
    of: int
    hidden: list[str]
    notices: list[Notice]
    gold_columns: list[str]


class _Part(NamedTuple):
    """The rows to draw from, as one criterion has them, with their columns of `votes` and those to be `shown`."""

    table: CellTable
    votes: list[str]
    shown: list[str]
    gold_column: str | None
    ids: list[str]
    #: A row's key to what its image files held, if that is on record.
    pictures: Callable[[Cells], str | None]

    @classmethod
    def of(cls, whole: Table, layout: Layout, seats: Collection[str] | None) -> "_Part":
        written = layout.open_as_written(whole)
        known: Mapping[str, str] = {}
        if is_a_verdict_table(written):
            verdicts = VerdictTable(written, whole.path, layout)
            layout, known = verdicts.layout, verdicts.provenance.pictures if verdicts.provenance else {}
        table, votes = _rows_and_votes(whole, written, layout, seats)
        gold_column = next(iter(layout.mapped.get("gold", ())), None)
        ours = {column_key(name) for name in ("gold", ROW_KEY, gold_column or "gold")}
        shown = [
            column for column in table.columns if column and column not in votes and column_key(column) not in ours
        ]
        ids = layout.mapped.get("id") or [name for name in ("id", *ID_NAMES) if column_named(name, table.columns)][:1]
        ids = [*ids, *layout.mapped.get("system", ()), "system"]
        return cls(table, votes, shown, gold_column, ids, partial(pictures_key, known, layout.mapped.get("image", ())))


def write_sample(
    source: Path,
    output: Path,
    size: int,
    seed: int,
    layout: Layout,
    seats: Collection[str] | None,
    criteria: Sequence[str] = (),
) -> Sampled:
    """Write a random sheet of rows to label. Its start is a fair sample, and a larger one begins as it does.

    It has a column of golds for each of the `criteria`, which by default are those that the source has. Where the
    source has a line for each criterion, so has the sheet, and a row's lines are drawn together.
    """
    require_a_free_name(output, source)
    whole = opened(source, Reading(layout))
    names = _criteria_to_label(whole, layout, criteria)
    views: Sequence[str | None] = names or (None,)
    parts = {name: _Part.of(whole, layout.of_criterion(name), seats) for name in views}
    places = _matched(whole, layout, parts)
    order = list(range(len(places)))
    random.Random(seed).shuffle(order)
    drawn = order[:size]
    votes = list(dict.fromkeys(column for part in parts.values() for column in part.votes))
    criterion_column = layout.criterion_column(whole) if names else None
    lines = [(row, {name: parts[name].table[place] for name, place in places[row].items()}) for row in drawn]
    if criterion_column:
        lines = [(row, {name: cells}) for row, views in lines for name, cells in views.items()]
    columns = _side_by_side(parts, [views for _, views in lines], votes)
    first = next(iter(parts.values()))
    keys = [row_key(row, _as_keyed(views, criterion_column), first.gold_column) for row, views in lines]
    if criterion_column:
        columns[criterion_column] = [name for _, views in lines for name in views]
    if any(pictures := [first.pictures(next(iter(views.values()))) for _, views in lines]):
        columns[PICTURES_KEY] = pictures
    golds = list(map(gold_column_of, names)) if names and not criterion_column else ["gold"]
    notices = [*write_sheet(output, keys, columns, golds), *([] if names else _about_the_golds_shown(list(columns)))]
    return Sampled(len(drawn), len(order), votes, notices, golds)


def require_a_free_name(output: Path, *sources: Path) -> None:
    format_of(output)
    for source in sources:
        if is_same_file(output, source):
            raise InputError(f"the sheet would overwrite {source}; give it another name")
    if output.exists() and _has_golds(output):
        raise InputError(f"{output} has golds in it, which would be lost; give the new sheet another name")


def write_sheet(
    output: Path, keys: Sequence[str], columns: Mapping[str, list[Any]], golds: Sequence[str]
) -> list[Notice]:
    """Write the lines with their keys, and with empty columns for `golds`."""
    notices = list(keep_if_changed(output))
    rows = ([*cells, *[None] * len(golds)] for cells in zip(keys, *columns.values(), strict=True))
    write_table(output, [ROW_KEY, *columns, *golds], rows)
    mark_as_written(output)
    return notices


def _criteria_to_label(whole: Table, layout: Layout, chosen: Sequence[str]) -> list[str]:
    known = criteria_in(whole, layout)
    return list(dict.fromkeys(criterion_among(name, known) if known else name for name in chosen)) or known


def _about_the_golds_shown(columns: Sequence[str]) -> list[Notice]:
    """Only a council can say whether a column such as `is_gold` is a criterion's, so the user is told of the flag."""
    names = list(gold_columns_in(columns))
    flags = " ".join(f"--criterion {shlex.quote(name)}" for name in names)
    message = f"the sheet has one `gold`; if your council has criteria, draw another with {flags:.600}"
    return [notice_of("golds_not_used", message, criteria=names)] if names else []


def _matched(whole: Table, layout: Layout, parts: Mapping[str | None, _Part]) -> list[dict[str | None, int]]:
    """For each row of the sheet's table, its place among the rows of each criterion that has it."""
    if len({len(part.table) for part in parts.values()}) == 1 and not layout.criterion_column(whole):
        return [dict.fromkeys(parts, row) for row in range(len(next(iter(parts.values())).table))]
    keys = {
        name: zip(*(map(plain_text, part.table.column(x)) for x in part.ids), strict=True)
        for name, part in parts.items()
    }
    places = joined(keys)
    rows = (zip(places, row, strict=True) for row in zip(*places.values(), strict=True))
    return [{name: place for name, place in row if place is not None} for row in rows]


def _as_keyed(views: Mapping[str | None, Cells], criterion_column: str | None) -> list[Cells]:
    """A line's cells in each way that they may be read. A council with no criteria reads that column like any other."""
    with_the_column = [{**cells, criterion_column: name} for name, cells in views.items() if criterion_column]
    return [*views.values(), *with_the_column]


def _side_by_side(
    parts: Mapping[str | None, _Part], rows: Sequence[Mapping[str | None, Cells]], votes: Collection[str]
) -> dict[str, list[Any]]:
    """The columns of the rows that were drawn. One that differs by criterion stands once for each."""
    columns: dict[str, list[Any]] = {}
    for column in dict.fromkeys(column for part in parts.values() for column in part.shown if column not in votes):
        if all(len({cell_text(cells.get(column)) for cells in row.values()}) == 1 for row in rows):
            columns[column] = [next(iter(row.values())).get(column) for row in rows]
            continue
        for name in (name for name, part in parts.items() if name and column in part.shown):
            columns[own_column_of(name, column)] = [row.get(name, {}).get(column) for row in rows]
    return columns


def _has_golds(path: Path) -> bool:
    with suppress(InputError):  # A file that we can't read is copied instead.
        criteria = [*gold_columns_in(Layout().open(path, [ROW_KEY]).columns), None]
        return any(Sheet(path, Layout(criterion=name)).labelled for name in criteria)
    return False


def _rows_and_votes(
    source: Table, written: Table, layout: Layout, seats: Collection[str] | None
) -> tuple[CellTable, list[str]]:
    """The rows to draw from, and their columns of votes. A person who saw those would lean towards them."""
    table = as_it_was_given(written)
    if holds_traces(table):
        return load(source, Reading(layout)).rows.table, []
    # `model` and `answer` may as well be a table of answers to be graded, one a row.
    names_a_voter = "seat" in layout.mapped or any(column_named(name, table.columns) for name in SEAT_NAMES)
    has_answers = any(map(is_material, table.columns))
    if (
        names_a_voter
        or not has_answers
        or column_named("rounds", table.columns)
        or column_named("votes", table.columns)
    ):
        votes = VoteTable(table, layout)
        if votes.vote_columns is not None:
            return votes.table, votes.vote_columns
    for seat in seats or ():
        if column_of(seat, table.columns) is None:
            raise InputError(f"there is no seat {seat!r}; {nearest(seat, table.columns)}")
    rows = HeldTable.of(table)
    if seats is not None:
        voting = {column_of(seat, table.columns) for seat in seats}
        return rows, [column for column in table.columns if column in voting]
    added = added_columns(written.columns)
    candidates = {label_key(column[2:]) for column in added if column.casefold().startswith("p_")}
    return rows, likely_votes(rows, layout, candidates)


def likely_votes(table: CellTable, layout: Layout, candidates: set[str]) -> list[str]:
    """The columns that seem to hold votes, for any of these `candidates` if there are some."""
    fields = [*FIELDS, "system", "reference", *(path for paths in layout.mapped.values() for path in paths)]
    free = [name for name in table.columns if name and not column_named(name, fields) and not is_material(name)]
    classes = {column: found for column in free if (found := _classes_in(table.column(column)))}
    if candidates:
        return [column for column, found in classes.items() if found & candidates]
    return [
        column for column in classes if any(classes[column] & classes[other] for other in classes.keys() - {column})
    ]


def _classes_in(column: Iterable[object]) -> set[str]:
    """A column's values, if they are a few short ones that come again and again."""
    values = [cell_text(value) for value in islice(column, _ROWS_LOOKED_AT) if present(value) is not None]
    if any(len(value) > _LONGEST_VOTE for value in values):
        return set()
    classes = set(map(label_key, values))
    return classes if len(classes) <= min(_MOST_CLASSES, len(values) / 2) else set()
