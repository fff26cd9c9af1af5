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
from council.protocols.trace import Trace

Rounds = list[dict[str, Any]]
# In fewer rows, a real seat may agree with no one by chance.
_ENOUGH_TO_TELL = 3
_BOOKKEEPING = re.compile(r"seed|index|fold|split|run|unnamed: \d+|(question|item|row|task)[ _]?id", re.IGNORECASE)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average", "accuracy")


def vote_traces(rows: Sequence[Row], candidates: Any, seats: Collection[str] | None) -> Iterator[tuple[Row, Trace]]:
    """Rows have `rounds`, or a field for each seat. Without candidates, they are the answers that any seat gave."""
    voted = []
    for row in rows:
        with blamed(row.place):
            if row is rows[-1] and row.from_table and str(row.fields.get("id")).casefold() in _SUMMARIES:
                raise ValueError(f"the row {row.fields['id']!r} seems to sum up the others; remove it")
            voted.append(_rounds(row))
    spelling: dict[str, str] = {}
    for votes in (votes for rounds in voted for votes in rounds):
        if any(spelling.setdefault(label_key(seat), seat.strip()) != seat for seat in votes):
            respelled = {spelling.setdefault(label_key(seat), seat.strip()): votes.pop(seat) for seat in list(votes)}
            votes.update(respelled)
    known = {seat for rounds in voted for votes in rounds for seat in votes}
    if missing := [seat for seat in seats or () if seat not in known]:
        raise InputError(f"there is no seat {missing[0]!r}; {nearest(missing[0], known)}")
    inferred = candidates is None and any(present(row.fields.get("candidates")) is None for row in rows)
    strangers = {seat for seat in known if _BOOKKEEPING.fullmatch(seat)} if "rounds" not in rows[0].fields else set()
    strangers |= _strangers(rows, voted) if inferred else set()
    if unwanted := [] if seats is not None else sorted(strangers):
        raise InputError(
            f"{rows[0].place}: column {unwanted[0]!r} doesn't look like a seat's answers; remove it, or name the seats"
        )
    if inferred:
        candidates = _answers_given(voted, strangers - set(seats or ()), rows[0])
    for row, rounds in zip(rows, voted, strict=True):
        fields = {name: present(row.fields.get(name)) for name in FIELDS}
        with blamed(row.place):
            own = candidates_in(row)
            if inferred and own is None and fields["gold"] is not None and not match_label(fields["gold"], candidates):
                raise ValueError(
                    f"gold {fields['gold']!r:.80} is not among the answers that the seats gave, {candidates!r:.200}; "
                    "if it is a real class, name the candidates"
                )
            chosen = [
                {seat: vote for seat, vote in votes.items() if seats is None or seat in seats} for votes in rounds
            ]
            name = _key(row.number if fields["id"] is None else fields["id"])
            trace = Trace.from_votes(
                own or candidates,
                chosen,
                id=name,
                gold=fields["gold"],
                group=None if fields["group"] is None else _key(fields["group"]),
            )
            text = {name: as_label(fields[name]) for name in ("question", "context") if fields[name] is not None}
        yield row, trace.model_copy(update=text) if text else trace


def _key(value: object) -> str:
    """An id or a group, without the `.0` that a spreadsheet adds to a number."""
    return re.sub(r"^(\d+)\.0$", r"\1", as_label(value))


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
    for seat, vote in {pair for rounds in voted for votes in rounds for pair in votes.items() if pair[1] is not None}:
        values[seat].add(label_key(vote))
    golds = {label_key(str(gold)) for row in rows if (gold := present(row.fields.get("gold"))) is not None}
    users = Counter(key for keys in (golds, *values.values()) for key in keys)
    alone = {seat for seat, keys in values.items() if sum(users[key] == 1 for key in keys) > 0.8 * len(keys)}
    return alone if len(rows) >= _ENOUGH_TO_TELL and golds and len(alone) < len(values) else set()


def _answers_given(voted: list[Rounds], strangers: set[str], first: Row) -> list[str]:
    """Each answer in its commonest spelling. The gold is left out, so that it can't shape a prediction."""
    given = Counter(
        vote for rounds in voted for votes in rounds for seat, vote in votes.items() if vote and seat not in strangers
    )
    names: dict[str, str] = {}
    for spelling, _ in given.most_common():
        key = label_key(spelling)
        names.setdefault(key, key if key in ("true", "false") or key.lstrip("+-").isdigit() else spelling)
    for boolean, word in (("true", "yes"), ("false", "no")):
        if word in names:
            names.pop(boolean, None)
    if not 2 <= len(names) <= MAX_CANDIDATES:
        raise InputError(f"{first.place}: the seats gave {len(names)} distinct answers; name the candidates")
    return [names[key] for key in sorted(names, key=lambda key: (len(key) if key.isdigit() else 0, key))]
