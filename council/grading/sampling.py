"""`council sample`: a random sheet of rows for a person to label."""

import random
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from council.base.cells import column_key, column_named, present
from council.base.errors import InputError
from council.base.settings import nearest
from council.files.layout import FIELDS, Layout
from council.files.recorded import open_recorded
from council.files.sheets import Sheet, row_key
from council.files.tables.spelling import cell_text
from council.files.tables.writing import format_of, write_table
from council.files.verdict_columns import ROW_KEY
from council.files.votes.reading import VoteTable
from council.grading.output import is_same_file
from council.protocols.labels import label_key

_ROWS_LOOKED_AT = 1000
_MOST_CLASSES = 30
_LONGEST_VOTE = 40


class Sampled(NamedTuple):
    """How many rows were `drawn`, `of` how many, and the columns that the sheet leaves out."""

    drawn: int
    of: int
    hidden: list[str]


def write_sample(
    source: Path, output: Path, size: int, seed: int, layout: Layout, seats: Collection[str] | None
) -> Sampled:
    """The rows are in random order, so the start of a sheet is a fair sample, and a larger one begins as it does."""
    format_of(output)
    if is_same_file(output, source):
        raise InputError(f"the sheet would overwrite {source}; give it another name")
    if output.exists() and _has_golds(output):
        raise InputError(f"{output} has golds in it, which would be lost; give the new sheet another name")
    opened = open_recorded(source, layout, None)
    table = opened.table
    gold_column = next(iter(layout.mapped.get("gold", ())), None)
    ours = {column_key(name) for name in ("gold", ROW_KEY, gold_column or "gold")}
    votes = _vote_columns(opened, seats, layout) if isinstance(opened, VoteTable) else []
    shown = [column for column in table.columns if column and column not in votes and column_key(column) not in ours]
    order = list(range(len(table)))
    random.Random(seed).shuffle(order)
    drawn = [(row, table[row]) for row in order[:size]]
    rows = ([row_key(row, cells, gold_column), *map(cells.get, shown), None] for row, cells in drawn)
    write_table(output, [ROW_KEY, *shown, "gold"], rows)
    return Sampled(len(drawn), len(order), votes)


def _has_golds(path: Path) -> bool:
    with suppress(InputError):
        return bool(Sheet(path, Layout()).labelled)
    return False


def _vote_columns(votes: VoteTable, seats: Collection[str] | None, layout: Layout) -> list[str]:
    """A person who saw the votes would lean towards them."""
    if votes.vote_columns is not None:
        return votes.vote_columns
    for seat in seats or ():
        if column_named(seat, votes.columns) is None:
            raise InputError(f"there is no seat {seat!r}; {nearest(seat, votes.columns)}")
    if seats is not None:
        return [column for column in votes.columns if column_named(column, seats)]
    fields = [*FIELDS, "system", *(path for paths in layout.mapped.values() for path in paths)]
    free = [column for column in votes.columns if column and not column_named(column, fields)]
    classes = {column: found for column in free if (found := _classes_in(votes.table.column(column)[:_ROWS_LOOKED_AT]))}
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
