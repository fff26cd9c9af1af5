"""Each row's votes. A large table has few distinct ballots, so each is read once."""

import re
from collections.abc import Collection, Mapping, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from council.base.cells import pick, present, structured
from council.base.errors import InputError
from council.files.tables.rows import Row
from council.protocols.labels import as_label, label_key
from council.protocols.trace import require_few_seats

#: For each round, each seat with its answer or None.
Ballot = tuple[tuple[tuple[str, str | None], ...], ...]

# "17.0", with "17" as its group.
_SPREADSHEET_NUMBER = re.compile(r"(\d+)\.0")


class Ballots(NamedTuple):
    """Row `n` cast `distinct[of_row[n]]`."""

    distinct: list[Ballot]
    of_row: list[int]


def id_key(value: object) -> str:
    """An id or a group, without the `.0` that a spreadsheet adds to a number."""
    text = as_label(value)
    return text[:-2] if text.endswith(".0") and _SPREADSHEET_NUMBER.fullmatch(text) else text


def values_of(rows: Sequence[Row], path: str) -> list[Any]:
    """One column, as it is written."""
    try:
        return [row.cells[path] for row in rows]
    except KeyError:
        return [pick(row.cells, path) for row in rows]


class BallotReader:
    """Votes are in the cell `nested`, as a mapping or a list of one for each round, or else in `columns`.

    `seats` are those to keep, by the names that they are to have, or None for all.
    """

    def __init__(
        self, columns: Sequence[str], nested: str | None, seats: Collection[str] | None, missing: Collection[str]
    ) -> None:
        self._nested = nested
        self._missing = missing
        self._keeps_all = seats is None
        #: Each seat's name, by its key. A seat keeps the first spelling that its name had.
        self._names = {label_key(seat): seat for seat in seats or ()}
        self._columns = [column for column in columns if self._keeps_all or label_key(column) in self._names]
        self._voters = set(self._columns)

    def read(self, rows: Sequence[Row], is_text: bool) -> Ballots:
        numbers: dict[Any, int] = {}
        if not (is_text and self._columns and not self._nested):
            of_row = [numbers.setdefault(self._ballot(row), len(numbers)) for row in rows]
            return Ballots(list(numbers), of_row)
        votes_in = itemgetter(*self._columns)
        of_row = [numbers.setdefault(votes_in(row.cells), len(numbers)) for row in rows]
        first_rows = dict(zip(reversed(of_row), reversed(rows), strict=True))
        return Ballots([self._ballot(first_rows[number]) for number in range(len(numbers))], of_row)

    def rounds_in(self, row: Row) -> list[Mapping[str, Any]]:
        """As they are written."""
        rounds = structured(pick(row.cells, self._nested)) if self._nested else None
        if rounds is None:
            return [{name: vote for name, vote in row.cells.items() if name in self._voters}]
        if isinstance(rounds, Mapping) and label_key(self._nested or "") != "rounds":
            return [rounds]
        if not isinstance(rounds, list) or not all(isinstance(votes, Mapping) for votes in rounds):
            raise InputError(
                f"{row.place}: `rounds` must be a list with one mapping from seat to answer for each round"
            )
        return rounds

    def _ballot(self, row: Row) -> Ballot:
        rounds = self.rounds_in(row)
        try:
            if self._keeps_all and not any(rounds):
                raise ValueError("there are no votes: expected `rounds`, or a column for each seat")
            return tuple(map(self._round, rounds))
        except ValueError as error:
            raise InputError(f"{row.place}: {error}") from None

    def _round(self, votes: Mapping[str, Any]) -> tuple[tuple[str, str | None], ...]:
        cast = []
        for seat, vote in votes.items():
            key = label_key(seat)
            if key not in self._names:
                if not self._keeps_all:
                    continue
                self._names[key] = seat.strip()
                require_few_seats(self._names)
            if isinstance(vote, list | Mapping):
                raise ValueError(f"{seat!r} holds {vote!r:.60}, which is not a vote; name the seats with --seats")
            answer = None if present(vote) is None else as_label(vote)
            cast.append((self._names[key], None if answer is None or label_key(answer) in self._missing else answer))
        return tuple(cast)
