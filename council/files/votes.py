"""Recorded votes: answers that people already have from their models."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from council.base.errors import InputError
from council.base.settings import nearest
from council.files.questions import candidates_in, present
from council.files.rows import FIELDS, Row, blamed
from council.protocols.labels import as_label, label_key, match_label
from council.protocols.question import MAX_CANDIDATES
from council.protocols.text import encodable
from council.protocols.trace import Trace, require_few_seats

Rounds = list[dict[str, Any]]
# In fewer rows, a real seat may agree with no one by chance.
_ENOUGH_TO_TELL = 3
# Columns named "seed", "Unnamed: 0" or "question_id".
_BOOKKEEPING = re.compile(r"seed|index|fold|split|run|unnamed: \d+|(question|item|row|task)[ _]?id", re.IGNORECASE)
# "17.0", with "17" as its group.
_SPREADSHEET_NUMBER = re.compile(r"^(\d+)\.0$")
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "accuracy")


def vote_traces(rows: Sequence[Row], candidates: Any, seats: Collection[str] | None) -> Iterator[tuple[Row, Trace]]:
    """Rows have `rounds`, or a field for each seat. Without candidates, they are the answers that any seat gave."""
    voted = []
    spellings: dict[str, str] = {}
    kept = None if seats is None else set(seats)
    for row in rows:
        with blamed(row.place):
            if row is rows[-1] and row.from_table and str(row.fields.get("id")).casefold() in _SUMMARIES:
                raise ValueError(f"the row {row.fields['id']!r} seems to sum up the others; remove it")
            voted.append([_respelled(votes, spellings) for votes in _rounds(row)])
            if kept is None:
                require_few_seats(spellings)
    known = set(spellings.values())
    if missing := [seat for seat in seats or () if seat not in known]:
        raise InputError(f"there is no seat {missing[0]!r}; {nearest(missing[0], known)}")
    inferred = candidates is None and any(present(row.fields.get("candidates")) is None for row in rows)
    strangers: set[str] = set()
    if "rounds" not in rows[0].fields:
        strangers |= {seat for seat in known if _BOOKKEEPING.fullmatch(seat)}
    if inferred:
        strangers |= _strangers(rows, voted)
    if strangers and seats is None:
        raise InputError(
            f"{rows[0].place}: column {min(strangers)!r} doesn't look like a seat's answers; "
            "remove it, or name the seats"
        )
    if inferred:
        candidates = _answers_given(voted, strangers - set(seats or ()), rows[0])
    for row, rounds in zip(rows, voted, strict=True):
        fields = {name: present(row.fields.get(name)) for name in FIELDS}
        with blamed(row.place):
            encodable(fields)
            own = candidates_in(row)
            if inferred and own is None and fields["gold"] is not None and not match_label(fields["gold"], candidates):
                raise ValueError(
                    f"gold {fields['gold']!r:.80} is not among the answers that the seats gave, {candidates!r:.200}; "
                    "if it is a real class, name the candidates"
                )
            chosen = [{seat: vote for seat, vote in votes.items() if kept is None or seat in kept} for votes in rounds]
            name = _key(row.number if fields["id"] is None else fields["id"])
            trace = Trace.from_votes(
                own or candidates,
                chosen,
                id=name,
                gold=fields["gold"],
                group=None if fields["group"] is None else _key(fields["group"]),
            )
            text = {name: as_label(fields[name]) for name in ("question", "context") if fields[name] is not None}
        if text:
            trace = trace.model_copy(update=text)
        yield row, trace


def _respelled(votes: dict[str, Any], spellings: dict[str, str]) -> dict[str, Any]:
    """The votes, with each seat under the first spelling that its name had. New names are added to `spellings`."""
    return {spellings.setdefault(label_key(seat), seat.strip()): vote for seat, vote in votes.items()}


def _key(value: object) -> str:
    """An id or a group, without the `.0` that a spreadsheet adds to a number."""
    return _SPREADSHEET_NUMBER.sub(r"\1", as_label(value))


def _rounds(row: Row) -> Rounds:
    rounds = row.fields.get("rounds")
    if rounds is None:
        rounds = [{name: value for name, value in row.fields.items() if name not in FIELDS}]
    if not isinstance(rounds, list) or not all(isinstance(votes, dict) for votes in rounds):
        raise ValueError("`rounds` must be a list with one mapping from seat to answer for each round")
    if not any(rounds):
        raise ValueError("there are no votes: expected `rounds`, or a column for each seat")
    return [
        {seat: None if present(vote) is None else as_label(vote) for seat, vote in votes.items()} for votes in rounds
    ]


def _strangers(rows: Sequence[Row], voted: list[Rounds]) -> set[str]:
    """Columns such as a subject or a date, whose values would otherwise become candidates."""
    values: dict[str, set[str]] = defaultdict(set)
    distinct_votes = {pair for rounds in voted for votes in rounds for pair in votes.items()}
    for seat, vote in distinct_votes:
        if vote is not None:
            values[seat].add(label_key(vote))
    golds = {label_key(str(gold)) for row in rows if (gold := present(row.fields.get("gold"))) is not None}
    if len(rows) < _ENOUGH_TO_TELL or not golds:
        return set()
    columns_with = Counter(key for keys in (golds, *values.values()) for key in keys)
    alone = set()
    for seat, keys in values.items():
        unshared = sum(columns_with[key] == 1 for key in keys)
        if unshared > 0.8 * len(keys):
            alone.add(seat)
    return alone if len(alone) < len(values) else set()


def _answers_given(voted: list[Rounds], strangers: set[str], first: Row) -> list[str]:
    """Each answer in its commonest spelling. The gold is left out, so that it can't shape a prediction."""
    given = Counter(
        vote for rounds in voted for votes in rounds for seat, vote in votes.items() if vote and seat not in strangers
    )
    names: dict[str, str] = {}
    for spelling, _ in given.most_common():
        key = label_key(spelling)
        is_literal = key in ("true", "false") or key.lstrip("+-").isdigit()
        names.setdefault(key, key if is_literal else spelling)
    for boolean, word in (("true", "yes"), ("false", "no")):
        if word in names:
            names.pop(boolean, None)
    if not 2 <= len(names) <= MAX_CANDIDATES:
        raise InputError(f"{first.place}: the seats gave {len(names)} distinct answers; name the candidates")
    return [names[key] for key in sorted(names, key=_natural_order)]


def _natural_order(key: str) -> tuple[int, str]:
    """Words first, then numbers, with 2 before 10."""
    digits = len(key) if key.isdigit() else 0
    return digits, key
