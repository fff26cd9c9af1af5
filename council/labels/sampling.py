"""Drawing random rows for a person to label, and the lot that sets some of them aside."""

import math
import random
import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from council.base.cells import Cells, cell_text, column_key, column_named, column_of, plain_text, present
from council.base.errors import InputError
from council.base.forking import cached_property
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.files.criterion_views import criterion_among, gold_column_of, gold_columns_in, own_column_of
from council.files.fingerprints import cells_fingerprint, pictures_key
from council.files.layout import FIELDS, ID_NAMES, SEAT_NAMES, Fields, Layout, holds_traces, is_material
from council.files.loading import Reading, criteria_in, load
from council.files.provenance import provenance_of_games
from council.files.tables.held import HeldTable
from council.files.tables.rows import Table
from council.files.verdict_columns import HOLDOUT, PICTURES_KEY, RATER, ROW_KEY, added_columns, as_it_was_given
from council.files.verdict_tables import VerdictTable, is_a_verdict_table
from council.files.votes.reading import VoteTable
from council.labels.sheets import row_key
from council.protocols.labels import label_key
from council.protocols.rows import CellTable, Rows, joined
from council.protocols.tasks.open_answers import OpenAnswers

_ROWS_LOOKED_AT = 1000
_MOST_CLASSES = 30
_LONGEST_VOTE = 40
# "system_a" or "model2", as a column key.
_A_SIDE = re.compile(r"(system|model)\w")


class Population:
    """The rows to draw from, as one `criterion` has them, with their columns of `votes` and those to be `shown`."""

    def __init__(self, whole: Table, reading: Reading, criterion: str | None) -> None:
        self.whole, self.criterion = whole, criterion
        self._given = self.layout = layout = reading.layout.of_criterion(criterion)
        written = layout.open_as_written(whole)
        self.are_traces = holds_traces(written)
        self.record = provenance_of_games(whole.path) if self.are_traces and whole.path else None
        self._has_verdicts = is_a_verdict_table(written)
        if self._has_verdicts:
            verdicts = VerdictTable(written, whole.path, layout)
            self.layout = layout = verdicts.layout
            self.record = verdicts.provenance
        self.table, self.votes = _rows_and_votes(whole, written, layout, reading.seats)
        self.gold_column = next(iter(layout.mapped.get("gold", ())), None)
        ours = {column_key(name) for name in ("gold", ROW_KEY, RATER, HOLDOUT, self.gold_column or "gold")}
        self.shown = [x for x in self.table.columns if x and x not in self.votes and column_key(x) not in ours]
        ids = layout.mapped.get("id") or [x for x in ("id", *ID_NAMES) if column_named(x, self.table.columns)][:1]
        self.ids = [*ids, *layout.mapped.get("system", ()), "system"]

    def pictures(self, cells: Cells) -> str | None:
        """A row's key to what its image files held, if that is on record."""
        known = self.record.pictures if self.record and self._has_verdicts else {}
        return pictures_key(known, self.layout.mapped.get("image", ()), cells)

    def fields(self) -> Fields:
        """The table's fields. Its votes, and whatever the user has said to ignore, are claimed."""
        held = HeldTable(self.table.name, {x: list(self.table.column(x)) for x in self.table.columns}, str)
        table = held.as_table()
        table.path = self.whole.path
        mapped = {
            field: [path for path in paths if column_of(path, table.columns)]
            for field, paths in self.layout.mapped.items()
            if field not in ("seat", "vote", "round", "criterion")
        }
        mapped["ignore"] = [*mapped.get("ignore", ()), *(x for x in self.votes if x in table.columns)]
        return Fields(table, Layout({field: x for field, x in mapped.items() if x}, **self.layout.settings()))

    @cached_property
    def sides(self) -> list[str]:
        """The two columns that name each row's systems, if the rows are battles."""
        sides = [name for name in self.table.columns if _A_SIDE.fullmatch(column_key(name))]
        return sides if len(sides) == 2 else []

    @cached_property
    def judged(self) -> Rows | None:
        """The rows with their task and any games, if they have been judged and can be read as such."""
        # A battle's two systems look like votes, and their names must not be taken for candidates.
        seats = [name for name in self.votes if name not in self.sides]
        attempts: list[tuple[Collection[str] | None, bool]] = []
        if self.are_traces or self._has_verdicts:
            attempts = [(None, True), (None, False)]
        elif seats:
            attempts = [(seats, False), (None, False)] if seats == self.votes else [(seats, False)]
        for kept, needs_games in attempts:
            with suppress(InputError):
                rows = load(self.whole, Reading(self._given, kept), needs_games=needs_games).rows
                return rows if len(rows) == len(self.table) else None
        return None

    @cached_property
    def prompts(self) -> Sequence[str]:
        """What each row is kept with: the other answers to its prompt, or else its repeats."""
        if self.judged:
            return self.judged.clusters
        fields = self.fields()
        cells = [row.cells for row in fields.table]
        said = [name for name in self.shown if name not in fields["id"]]
        return Rows(
            table=self.table,
            roles=fields.roles(fields.free()),
            task=OpenAnswers(),
            names=[fields.label(row, "id") or f"row {n}" for n, row in enumerate(cells)] if fields["id"] else None,
            given_groups=[fields.label(row, "group") for row in cells],
            given_golds=[None] * len(cells),
            read_gold=lambda row, gold: gold,
            wordings=[cells_fingerprint(row, said) for row in cells],
            answers=lambda: [""] * len(cells),
        ).clusters


class Line(NamedTuple):
    """A line of a sheet. It has a `key`, and for each criterion that it is about, a place among that part's rows.

    Lines of one `answer` differ only in their criterion. The `prompt` is given if the parts don't know it.
    """

    key: str
    places: Mapping[Population, int]
    answer: object
    prompt: str | None = None


class Draw(NamedTuple):
    """The `lines` that were drawn and their `columns`: `size` rows `of` all, without the votes that are `hidden`.

    A sheet with a `criterion_column` has a line for each criterion. Any other has several `gold_columns`, or one.
    """

    lines: list[Line]
    columns: dict[str, list[Any]]
    gold_columns: list[str]
    criterion_column: str | None
    size: int
    of: int
    hidden: list[str]
    notices: list[Notice]


def draw_rows(whole: Table, size: int, seed: int, reading: Reading, criteria: Sequence[str]) -> Draw:
    """Draw random rows to label. The start of a draw is a fair sample, and a larger one begins as it does.

    It has a column of golds for each of the `criteria`, which by default are those that the source has. Where the
    source has a line for each criterion, so has the sheet, and a row's lines are drawn together.
    """
    layout = reading.layout
    names = _criteria_to_label(whole, layout, criteria)
    views: Sequence[str | None] = names or (None,)
    parts = {name: Population(whole, reading, name) for name in views}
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
    placed = [
        Line(key, {parts[name]: places[row][name] for name in views}, row)
        for key, (row, views) in zip(keys, lines, strict=True)
    ]
    notices = [] if names else _about_the_golds_shown(list(columns))
    return Draw(placed, columns, golds, criterion_column, len(drawn), len(order), votes, notices)


def held_out(lines: Sequence[Line], share: float, seed: int) -> list[bool]:
    """Whether each line is set aside. A prompt's lines are all alike, and a larger sheet begins as a smaller does.

    The prompts come in a random order, so taking them at even steps is a lot, and gives the share on any stretch.
    """
    start = random.Random(f"holdout {seed}").random()
    prompts = [line.prompt or next(part.prompts[row] for part, row in line.places.items()) for line in lines]
    is_aside = {
        prompt: math.floor(start + share * (number + 1)) > math.floor(start + share * number)
        for number, prompt in enumerate(dict.fromkeys(prompts))
    }
    return [is_aside[prompt] for prompt in prompts]


def _criteria_to_label(whole: Table, layout: Layout, chosen: Sequence[str]) -> list[str]:
    known = criteria_in(whole, layout)
    return list(dict.fromkeys(criterion_among(name, known) if known else name for name in chosen)) or known


def _about_the_golds_shown(columns: Sequence[str]) -> list[Notice]:
    """Only a council can say whether a column such as `is_gold` is a criterion's, so the user is told of the flag."""
    names = list(gold_columns_in(columns))
    flags = " ".join(f"--criterion {shlex.quote(name)}" for name in names)
    message = f"the sheet has one `gold`; if your council has criteria, draw another with {flags:.600}"
    return [notice_of("golds_not_used", message, criteria=names)] if names else []


def _matched(whole: Table, layout: Layout, parts: Mapping[str | None, Population]) -> list[dict[str | None, int]]:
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
    parts: Mapping[str | None, Population], rows: Sequence[Mapping[str | None, Cells]], votes: Collection[str]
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
    if names_a_voter or not has_answers or any(column_named(x, table.columns) for x in ("rounds", "votes", "turns")):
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
