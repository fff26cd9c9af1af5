"""Each row's votes. A large table has few distinct ballots, so each is read once."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from council.base.cells import column_of, numbered, pick, plain_text, present, structured
from council.base.errors import InputError
from council.files.tables.held import HeldTable
from council.files.votes.dialogues import Turn
from council.protocols.labels import as_label, label_key
from council.protocols.tasks.pair import SWAPPED, seat_of
from council.protocols.trace import require_few_seats

#: For each round, each seat with its answer or None.
Ballot = tuple[tuple[tuple[str, str | None], ...], ...]


class Ballots(NamedTuple):
    """A table's votes without repeats: row `n` cast `distinct[of_row[n]]`."""

    distinct: list[Ballot]
    of_row: list[int]

    def respelled(self, respell: Callable[[str], str]) -> "Ballots":
        """The ballots with every vote respelled. Those that become alike are one."""
        changed = [
            tuple(tuple((seat, vote and respell(vote)) for seat, vote in votes) for votes in ballot)
            for ballot in self.distinct
        ]
        distinct, places = numbered(changed)
        return Ballots(distinct, list(map(places.__getitem__, self.of_row)))


def id_key(value: object) -> str:
    """An id or a group, without the `.0` that a spreadsheet adds to a number."""
    text = as_label(value)
    return plain_text(text) if text.endswith(".0") else text


class BallotReader:
    """Reads each row's votes.

    They are in the cell `nested`, as a mapping or a list of one for each round, or else in `columns`. Given each row's
    `dialogues`, every turn is a round. `seats` are those to keep, by the names that they are to have, or None for all.
    `paths` are those of them that are nested fields.
    """

    def __init__(
        self,
        columns: Sequence[str],
        nested: str | None,
        seats: Collection[str] | None,
        missing: Collection[str],
        paths: Sequence[str] = (),
        dialogues: Sequence[Sequence[Turn]] = (),
    ) -> None:
        self._dialogues = dialogues
        self._nested = nested
        self._missing = missing
        self._paths = paths
        self._keeps_all = seats is None
        #: Each seat's name, by its key. A seat keeps the first spelling that its name had.
        self._names = {label_key(seat): seat for seat in seats or ()}
        self._columns = [column for column in columns if self._keeps_all or label_key(column) in self._names]
        self._voters = {*self._columns, *(column_of(path, columns) for path in paths)}

    def read(self, table: HeldTable) -> Ballots:
        if not (table.is_text and self._columns and not self._nested and not self._paths):
            ballots = Ballots(*numbered([self._ballot(table, row) for row in range(len(table))]))
            if self._keeps_all and not any(map(any, ballots.distinct)):
                raise InputError(
                    f"{table.place_of(0)}: there are no votes: expected `rounds`, `turns`, or a column for each seat"
                )
            return ballots
        numbers: dict[tuple[str, ...], int] = {}
        of_row = [numbers.setdefault(votes, len(numbers)) for votes in table.rows_of(self._columns)]
        require_few_seats(self._columns)
        return Ballots([(self._round(dict(zip(self._columns, votes, strict=True))),) for votes in numbers], of_row)

    def rounds_in(self, table: HeldTable, row: int) -> list[Mapping[str, Any]]:
        """A row's votes for each round, as they are written."""
        if self._dialogues:
            return [{turn.seat: turn.answer} for turn in self._dialogues[row]] or [{}]
        cells = table[row]
        rounds = structured(pick(cells, self._nested)) if self._nested else None
        if rounds is None:
            return [{name: vote for name, vote in cells.items() if name in self._voters}]
        if isinstance(rounds, Mapping) and label_key(self._nested or "") != "rounds":
            return [rounds]
        if not isinstance(rounds, list) or not all(isinstance(votes, Mapping) for votes in rounds):
            problem = "`rounds` must be a list with one mapping from seat to answer for each round"
            raise InputError(f"{table.place_of(row)}: {problem}")
        return rounds

    def _ballot(self, table: HeldTable, row: int) -> Ballot:
        rounds = self.rounds_in(table, row)
        try:
            return tuple(map(self._round, rounds))
        except ValueError as error:
            raise InputError(f"{table.place_of(row)}: {error}") from None

    def _round(self, votes: Mapping[str, Any]) -> tuple[tuple[str, str | None], ...]:
        cast = []
        if self._paths:
            votes = {**votes, **{path: pick(votes, path) for path in self._paths}}
        for seat, vote in votes.items():
            key = label_key(seat)
            if key not in self._names:
                if not self._keeps_all:
                    continue
                name = seat_of(seat.strip())
                self._names.setdefault(label_key(name), name)
                if name != seat.strip():
                    self._names[key] = self._names[label_key(name)] + SWAPPED
                require_few_seats(self._names)
            if isinstance(vote, list | Mapping):
                parts = ", ".join(f"{seat}.{part}" for part in (vote if isinstance(vote, Mapping) else [0]))
                advice = f"name the seats with --seats, where dots reach a part: {parts:.200}"
                advice = "each turn of a dialogue needs a `seat`" if key == "turns" else advice
                raise ValueError(f"{seat!r} holds {vote!r:.60}, which is not a vote; {advice}")
            answer = None if present(vote) is None else as_label(vote)
            cast.append((self._names[key], None if answer is None or label_key(answer) in self._missing else answer))
        return tuple(cast)
