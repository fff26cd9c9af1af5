"""Reading votes or verdicts on pairs as battles between named systems."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from council.aggregators._core.tally import Floats, Ints
from council.base.cells import column_key, column_named, numbered, plain_text
from council.base.errors import InputError
from council.base.notices import notice_of
from council.files.layout import ID_NAMES, QUESTION_NAMES, Fields, checked_path, holds_traces, is_material
from council.files.loading import Loaded, Reading, in_memory, opened, require_one_criterion
from council.files.tables.held import HeldTable
from council.files.tables.reading import is_a_path_or_frame
from council.files.tables.rows import Table
from council.files.verdict_tables import is_a_verdict_table
from council.files.votes.non_seat_columns import by_their_values
from council.files.votes.reading import VoteTable
from council.grading.sources import load_labelled, rule_of, standing_verdicts
from council.labels.raters import says_cant_tell, with_sheets
from council.labels.sheets import GoldSource, Sheet, sheets_in
from council.measurement.quantity import posterior_of
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.moves import ENDORSING
from council.protocols.rows import CellTable, Rows
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.pair import TIE, Pair, is_a_tie, items_meant, seat_of

MAX_SYSTEMS = 500
_NOBODY = "(no judge)"


class Sides:
    """The two systems of each row of a table, and which of them a vote is for.

    Attributes:
        labels: What a vote is read as: the first column's name, the second's, or a tie.
        names: The systems, in alphabetical order. Spellings that differ only in letter case or spacing are one.
        of_row: Each row's first system, and each row's second. An empty cell is -1.
    """

    def __init__(self, table: CellTable, columns: Sequence[str], reading: Reading) -> None:
        paths = (checked_path(x, table.name, table.columns, map(table.__getitem__, range(len(table)))) for x in columns)
        self.labels = (*paths, TIE)
        self._table = table.name
        self._layout = reading.layout
        self._listed = reading.task.labels if reading.task else ()
        spellings, places = numbered([plain_text(x) for path in self.labels[:2] for x in table.column(path)])
        commonest_last = sorted(zip(np.bincount(places), spellings, strict=True))
        spelled = {label_key(name): name.strip() for _, name in commonest_last if name.strip()}
        if len(spelled) > MAX_SYSTEMS:
            problem = f"{' and '.join(self.labels[:2]):.200} name {len(spelled):,} systems"
            raise InputError(f"{table.name}: {problem}, and there may be at most {MAX_SYSTEMS}")
        self._numbers = {key: number for number, key in enumerate(sorted(spelled))}
        self.names = [spelled[key] for key in self._numbers]
        self.of_row: Ints = np.array([self._numbers.get(label_key(x), -1) for x in spellings])[places].reshape(2, -1)

    def by_position(self, written: Collection[str], are_golds: bool = False) -> dict[str, str]:
        """The label of each of these spellings that means the same column, or a tie, on every row."""
        items = (*self._listed, TIE)[:3] if self._listed else self.labels
        meant = items_meant(list(written), items)
        if self._listed:
            meant = {x: item for x, item in meant.items() if match_label(x, items) or is_a_tie(x)}
        if are_golds and (gold_as := self._layout.gold_as):
            meant |= {x: Pair(items).read_gold(x, gold_as) for x in written if x.isdecimal() or x not in meant}
        return {spelling: self.labels[items.index(item)] for spelling, item in meant.items()}

    def read(self, cells: Sequence[Any], what: str, are_golds: bool = False) -> list[str]:
        """A column of votes as labels, or as empty text. All of them name a position, or else all name the winner."""
        texts, text_of = numbered(list(map(self._vote_in, cells)))
        meant = {"": "", **self.by_position(set(texts) - {""}, are_golds)}
        by_position = np.array([meant.get(text) for text in texts], object)[text_of]
        is_named = np.array([self._numbers.get(label_key(text), -2) for text in texts])[text_of] == self.of_row
        by_name = np.select([by_position == TIE, *is_named], [TIE, *self.labels[:2]], "").astype(object)
        names_winners = ((by_name != "") | (by_position == "") | (self.of_row < 0).any(axis=0)).all()
        if unread := sorted(set(texts) - meant.keys()):
            if names_winners and any(label_key(text) in self._numbers for text in unread):
                return list(by_name)
            raise self.unclear(what, unread)
        if names_winners and is_named.any() and not self._listed and (by_name != by_position).any():
            raise self.unclear(what, sorted(filter(None, texts)), "may name a column or a system")
        return list(by_position)

    def holds_votes(self, column: str, cells: Sequence[Any]) -> bool:
        """Whether any cell names a side, a tie or a system. A response may by chance, so there most must."""
        texts = set(map(self._vote_in, cells)) - {""}
        votes = sum(label_key(text) in self._numbers for text in texts) or len(self.by_position(texts))
        return votes > (len(texts) / 2 if is_material(column) else 0)

    def unclear(self, what: str, written: Sequence[str], problem: str = "names no side of its battle") -> InputError:
        first, second, _ = self.labels
        return InputError(
            f"{self._table}: {what} has {', '.join(f'{x!r:.40}' for x in written[:4])}, which {problem}; say "
            f"--candidates FIRST,SECOND,TIE, where FIRST is a vote for {first:.80} and SECOND for {second:.80}. "
            "--missing names what is no vote, --seats the judges (--seats '' for none), and --gold-as how to read golds"
        )

    def _vote_in(self, cell: Any) -> str:
        text = plain_text(cell).strip()
        return "" if text == "nan" or (self._layout.missing and self._layout.is_missing(text)) else text


class Votes(NamedTuple):
    """A source's rows, with each one's `golds` and the `votes` of its `voters` among the `seats`, as in `Battles`."""

    loaded: Loaded
    sides: Sides
    seats: list[str]
    votes: csr_array
    voters: Ints
    golds: Floats

    @property
    def rows(self) -> Rows:
        return self.loaded.rows


def read_battles(source: Any, systems: str | Sequence[str], reading: Reading, golds: GoldSource | None) -> Votes:
    """The votes of any source. `systems` are their columns, and the reading's task lists what a vote for each says."""
    columns = list(map(as_label, systems.split(",") if isinstance(systems, str) else systems))
    if len(columns) != 2 or column_key(columns[0]) == column_key(columns[1]):
        raise InputError(f"`systems` names two different columns, such as system_a,system_b, and not {columns!r:.200}")
    if reading.task and len(reading.task.labels) > 3:
        raise InputError("`candidates` are a vote for the first system, one for the second, and perhaps a tie")
    for column in columns:
        reading = replace(reading, layout=reading.layout.with_a_system(column))
    source = in_memory(source)
    if is_tabular(source):
        source = opened(source, reading)
    loaded, sides, ballots, ballot_of = _flat(source, columns, reading) or _loaded(source, columns, reading)
    rows = loaded.rows
    if rows.criteria:
        raise InputError(
            f"{rows.table.name} has the criteria {', '.join(rows.criteria):.200}; choose one with --criterion"
        )
    labels = {label for ballot in ballots for chances in ballot.values() for label in chances} | {*rows.task.labels}
    meant = dict(zip(labels, labels, strict=True)) if labels == {*sides.labels} else sides.by_position(labels)
    if unread := sorted(labels - meant.keys()):
        raise sides.unclear("a vote", unread)
    rows = _with_sheets(rows, sheets_in(golds, reading.layout), sides, {ours: its for its, ours in meant.items()})
    sign_of = dict(zip(sides.labels, (1.0, -1.0, 0.0), strict=True))
    signs = sign_of | {label: sign_of[side] for label, side in meant.items()}

    seats = sorted({seat for ballot in ballots for seat in ballot})
    place_of = {seat: place for place, seat in enumerate(seats)}
    leans = [sum(signs[x] * p for x, p in chances.items()) for ballot in ballots for chances in ballot.values()]
    voters = np.array(list(map(len, ballots)))
    entries = leans, [place_of[seat] for ballot in ballots for seat in ballot], np.append(0, voters.cumsum())
    votes = csr_array(entries, shape=(len(ballots), len(seats)), dtype=float)
    outcomes = np.array([(1 + signs[gold]) / 2 if gold else np.nan for gold in rows.given_golds])
    for row, split in rows.splits.items():
        outcomes[row] = (1 + np.mean([signs[gold] for gold in split])) / 2
    return Votes(replace(loaded, rows=rows), sides, seats, votes[np.array(ballot_of)], voters[ballot_of], outcomes)


def is_tabular(source: Any) -> bool:
    """Whether a source that is `in_memory` is a file, a data frame or rows, and so has columns to look at."""
    return is_a_path_or_frame(source) or (isinstance(source, list) and all(isinstance(x, Mapping) for x in source))


class _Read(NamedTuple):
    """Rows with their ballots, each of which has every seat's share of votes for each label."""

    loaded: Loaded
    sides: Sides
    ballots: Sequence[Mapping[str, Mapping[str, float]]]
    ballot_of: Sequence[int]


def _flat(source: Any, columns: Sequence[str], reading: Reading) -> _Read | None:
    """A table with a column for each judge, if it is one. It may have no judge, and each may spell votes in its way."""
    layout = reading.layout
    if not isinstance(source, Table) or holds_traces(source):
        return None
    require_one_criterion(source, layout)
    if is_a_verdict_table(layout.open_as_written(source)):
        return None
    given = layout.open(source)
    recorded = VoteTable(given, layout)
    table, possible = recorded.table, recorded.possible_seats()
    if not all(column_named(seat, table.columns) for seat in (*possible, *(reading.seats or ()))):
        return None
    sides = Sides(table, columns, reading)
    fields = Fields(table.as_table(), recorded.layout)
    fields.take_a_sure_gold()
    gold = fields.one("gold")
    free = [column for column in fields.free() if column.strip() in possible]
    prompts = fields.named(["prompt_id", *ID_NAMES, *QUESTION_NAMES])
    if reading.seats is None:
        judges = [x for x in free if x not in prompts and sides.holds_votes(x, table.column(x))]
        _refuse_non_judges(table, judges, gold)
    else:
        judges = [column for column in free if column_named(seat_of(column), reading.seats)]
    recorded.carried = carried = [] if reading.seats else [column for column in free if column not in judges]
    values = {column: table.column(column) for column in table.columns}
    for column in filter(None, [*judges, gold]):
        values[column] = sides.read(table.column(column), f"the column {column!r:.80}", column == gold)
    if not (judges or reading.seats):
        # A table of votes needs a seat, if only a silent one.
        values[_NOBODY] = [""] * len(table)
        recorded = VoteTable(HeldTable(table.name, values, table.place_of).as_table(), layout)
        recorded.carried = carried
    recorded.table = HeldTable(table.name, values, table.place_of, table.is_text)
    # A sheet knows its rows by their cells as they were written.
    rows = replace(recorded.read(Classes(sides.labels), reading.seats or None), table=table)
    if doubtful := [x for x in carried if reading.seats is None and not (is_material(x) or x in prompts)]:
        message = (
            f"no vote for a side is in {', '.join(doubtful):.200}, so those columns are not taken for judges; "
            "--seats says which columns are, and --candidates FIRST,SECOND how they vote"
        )
        notice = notice_of("columns_dropped", message, columns=doubtful)
        rows = replace(rows, reading_notices=[*rows.reading_notices, notice])
    return _Read(Loaded(rows, layout), sides, _ballots(rows), rows.game_of)


def _refuse_non_judges(table: HeldTable, judges: Sequence[str], gold: str | None) -> None:
    if not gold and (column := column_named("winner", judges)):
        flags = f"--column gold={column} if people voted, or else name the judges with --seats"
        raise InputError(f"{table.name}: the column {column!r} may be the gold or a judge; say {flags}")
    answers = {x: set(map(label_key, set(map(plain_text, table.column(x))))) - {""} for x in judges}
    if by_their_values(answers, (), len(table)):
        problem = f"the columns {', '.join(judges):.200} don't all hold one kind of vote"
        raise InputError(f"{table.name}: {problem}; name the judges with --seats, or say --seats '' for none")


def _loaded(source: Any, columns: Sequence[str], reading: Reading) -> _Read:
    """Any other source, by its games. Verdicts whose games are gone count as the votes of one judge."""
    as_it_is = replace(reading, task=None)
    try:
        loaded = load_labelled(source, as_it_is, None)
    except InputError:  # Any other cause than missing games is raised again.
        loaded = load_labelled(source, as_it_is, None, needs_games=reading.seats is not None)
    rows = loaded.rows
    sides = Sides(rows.table, columns, reading)
    if rows.games:
        return _Read(loaded, sides, _ballots(rows), rows.game_of)
    graded = standing_verdicts(source, loaded, as_it_is, rule_of(loaded)).graded
    verdicts = [{"verdict": posterior_of(x)} if x.answer else {} for x in graded.outcomes]
    return _Read(loaded, sides, verdicts, graded.outcome_of)


def _ballots(rows: Rows) -> list[dict[str, dict[str, float]]]:
    """For each game, the share of each seat's answers that went to each label, over both orders and all rounds."""
    ballots = []
    for game in rows.games:
        answers = defaultdict(list)
        for move in game.moves:
            if move.force in ENDORSING and (answer := game.answer_of(move)):
                answers[seat_of(move.seat)].append(answer)
        ballots.append({seat: {x: said.count(x) / len(said) for x in said} for seat, said in answers.items()})
    return ballots


def _with_sheets(rows: Rows, sheets: Sequence[Sheet], sides: Sides, spelling: Mapping[str, str]) -> Rows:
    """The rows with the sheets' golds, each in the rows' own `spelling` of its side."""
    read: dict[tuple[int, str], str] = {}
    for sheet in sheets:
        placed = sheet.placed_among(rows).golds
        told = [[x.gold for x in placed.get(row, ()) if not says_cant_tell(x.gold)] for row in range(len(rows))]
        # A row has a line for each of its raters.
        for cells in zip_longest(*told, fillvalue=""):
            labels = sides.read(cells, "a file of golds", are_golds=True)
            read |= {(row, cells[row]): spelling.get(labels[row], labels[row]) for row in placed}
    return with_sheets(replace(rows, read_gold=lambda row, gold: read[row, gold]), sheets)
