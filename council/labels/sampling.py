"""`council sample`: a random sheet of rows for a person to label."""

import random
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from council.base.cells import cell_text, column_key, column_named, column_of, present
from council.base.errors import InputError
from council.base.notices import Notice
from council.base.settings import nearest
from council.files.keeping import keep_if_changed, mark_as_written
from council.files.layout import FIELDS, SEAT_NAMES, Layout, holds_traces, is_material
from council.files.loading import Reading, load
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.tables.writing import format_of, write_table
from council.files.text import is_same_file
from council.files.verdict_columns import BEFORE_POSTERIOR, ROW_KEY, added_columns, as_it_was_given
from council.files.verdict_tables import VerdictTable, is_a_verdict_table
from council.files.votes.reading import VoteTable
from council.labels.sheets import Sheet, row_key
from council.protocols.labels import label_key
from council.protocols.rows import CellTable

_ROWS_LOOKED_AT = 1000
_MOST_CLASSES = 30
_LONGEST_VOTE = 40


class Sampled(NamedTuple):
    """How many rows were `drawn`, `of` how many, and the columns that the sheet leaves out."""

    drawn: int
    of: int
    hidden: list[str]
    notices: list[Notice]


def write_sample(
    source: Path, output: Path, size: int, seed: int, layout: Layout, seats: Collection[str] | None
) -> Sampled:
    """Write a random sheet of rows to label. Its start is a fair sample, and a larger one begins as it does."""
    format_of(output)
    if is_same_file(output, source):
        raise InputError(f"the sheet would overwrite {source}; give it another name")
    if output.exists() and _has_golds(output):
        raise InputError(f"{output} has golds in it, which would be lost; give the new sheet another name")
    written = layout.open_as_written(source, BEFORE_POSTERIOR)
    if is_a_verdict_table(written):
        layout = VerdictTable(written, source, layout).layout
    table, votes = _rows_and_votes(source, written, layout, seats)
    gold_column = next(iter(layout.mapped.get("gold", ())), None)
    ours = {column_key(name) for name in ("gold", ROW_KEY, gold_column or "gold")}
    shown = [column for column in table.columns if column and column not in votes and column_key(column) not in ours]
    order = list(range(len(table)))
    random.Random(seed).shuffle(order)
    drawn = [(row, table[row]) for row in order[:size]]
    rows = ([row_key(row, cells, gold_column), *map(cells.get, shown), None] for row, cells in drawn)
    notices = keep_if_changed(output)
    write_table(output, [ROW_KEY, *shown, "gold"], rows)
    mark_as_written(output)
    return Sampled(len(drawn), len(order), votes, notices)


def _has_golds(path: Path) -> bool:
    with suppress(InputError):  # A file that we can't read is copied instead.
        return bool(Sheet(path, Layout()).labelled)
    return False


def _rows_and_votes(
    source: Path, written: Table, layout: Layout, seats: Collection[str] | None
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
    return rows, _likely_votes(rows, layout, candidates)


def _likely_votes(table: HeldTable, layout: Layout, candidates: set[str]) -> list[str]:
    fields = [*FIELDS, "system", "reference", *(path for paths in layout.mapped.values() for path in paths)]
    free = [name for name in table.columns if name and not column_named(name, fields) and not is_material(name)]
    classes = {column: found for column in free if (found := _classes_in(table.column(column)[:_ROWS_LOOKED_AT]))}
    if candidates:
        return [column for column, found in classes.items() if found & candidates]
    return [
        column for column in classes if any(classes[column] & classes[other] for other in classes.keys() - {column})
    ]


def _classes_in(column: Sequence[object]) -> set[str]:
    """A column's values, if they are a few short ones that come again and again."""
    values = [cell_text(value) for value in column if present(value) is not None]
    if any(len(value) > _LONGEST_VOTE for value in values):
        return set()
    classes = set(map(label_key, values))
    return classes if len(classes) <= min(_MOST_CLASSES, len(values) / 2) else set()
