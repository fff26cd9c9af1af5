"""Columns that are not seats, though nothing says so."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from council.base.cells import column_key
from council.base.notices import Notice, notice_of
from council.files.layout import LIKELY_GOLD_NAMES, SURE_GOLD_NAMES
from council.files.votes.ballots import Ballot
from council.protocols.labels import label_key
from council.protocols.rows import Rows

# In fewer rows, a real seat may agree with no one by chance.
_ENOUGH_TO_TELL = 3
_ENOUGH_WITHOUT_GOLDS = 8
# Few real seats are right this many times in a row.
_TOO_GOOD = 50
_ENOUGH_TO_SEE_A_COPY = 10
_LABELS_CHECKED = 2000
# Columns named "seed", "Unnamed: 0" or "question_id".
_BOOKKEEPING = re.compile(r"seed|index|fold|split|run|unnamed: \d+|(question|item|row|task)[ _]?id", re.IGNORECASE)
# "a_correct" or "is_right", as a column key.
_ABOUT_BEING_RIGHT = re.compile(r".*(correct|right|match|matches|hit)")
_GOLD_KEYS = {column_key(name) for name in (*SURE_GOLD_NAMES, *LIKELY_GOLD_NAMES)}


def answers_by_seat(ballots: Iterable[Ballot]) -> dict[str, set[str]]:
    """Every seat, in the order of their columns, with the keys of the answers that it ever gave."""
    answers: dict[str, set[str]] = defaultdict(set)
    for seat, vote in dict.fromkeys(pair for ballot in ballots for votes in ballot for pair in votes):
        answers[seat].update([] if vote is None else [label_key(vote)])
    return answers


def by_their_names(columns: Iterable[str]) -> set[str]:
    return {column for column in columns if _BOOKKEEPING.fullmatch(column)}


def by_their_values(answers: Mapping[str, set[str]], golds: Collection[str], rows: int) -> set[str]:
    """Columns such as a subject, a date or a reply's text, whose values would otherwise become candidates."""
    answers = {seat: keys for seat, keys in answers.items() if keys}
    if rows < _ENOUGH_TO_TELL or not answers:
        return set()
    columns_with = Counter(key for keys in (golds, *answers.values()) for key in keys)
    alone = {seat for seat, keys in answers.items() if sum(columns_with[key] == 1 for key in keys) > 0.8 * len(keys)}
    # Two such columns may share their values. The seats are those that share theirs with the gold, or with the most.
    core = set(golds) or max(answers.values(), key=lambda keys: (max(columns_with[key] for key in keys), -len(keys)))
    core = core.union(*(keys for seat, keys in answers.items() if keys & core and seat not in alone))
    non_seats = alone | {seat for seat, keys in answers.items() if not keys & core}
    varied = {seat for seat in non_seats if len(answers[seat]) >= _ENOUGH_TO_TELL}
    if len(non_seats) == len(answers):
        # No column has a value in common with another, as when each row is one worker's vote.
        return varied if len(answers) > 1 and not golds else set()
    # A seat that always says "no" beside others that always say "yes" is a seat.
    return non_seats if golds or (rows >= _ENOUGH_WITHOUT_GOLDS and len(core) > 1) else varied


def seats_that_know_the_gold(rows: Rows) -> list[Notice]:
    """Notices of recorded seats that copy the gold, or that say whether another column matched it."""
    votes: dict[str, dict[int, str]] = defaultdict(dict)
    for row in rows.labelled[:_LABELS_CHECKED]:
        trace = rows.game(row)
        if trace.setup is None and not trace.attack:
            for move in trace.moves:
                if move.opens and move.answer is not None:
                    votes[move.seat][row] = move.answer
    right = {seat: {row: vote == rows.gold_labels[row] for row, vote in cast.items()} for seat, cast in votes.items()}
    messages = {}
    explained = set()
    # With two classes, a column and the one that marks it mark each other. The name tells which is which.
    for seat in sorted(votes, key=lambda name: not _ABOUT_BEING_RIGHT.fullmatch(column_key(name))):
        cast = votes[seat]
        is_so_named = column_key(seat) in _GOLD_KEYS
        golds = Counter(rows.gold_labels[row] for row in cast)
        # Where nearly all golds are one class, a seat that always says it matches them without knowing any.
        uncommon = len(cast) - max(golds.values())
        if uncommon < _ENOUGH_TO_TELL and not (is_so_named or _ABOUT_BEING_RIGHT.fullmatch(column_key(seat))):
            continue
        if all(right[seat].values()) and len(cast) >= (_ENOUGH_TO_TELL if is_so_named else _TOO_GOOD):
            messages[seat] = (
                f"seat {seat} equals the gold on all {len(cast):,} labelled rows, so it may be a copy of it"
            )
        elif seat not in explained and (marked := _whom_it_marks(seat, cast, right)):
            explained.add(marked)
            messages[seat] = f"seat {seat} seems to say whether {marked} was right, which gives the gold away"
    advice = "if it is not a seat, name the others with --seats"
    return [notice_of("suspect_seat", f"{message}; {advice}", seats=[seat]) for seat, message in messages.items()]


def _whom_it_marks(seat: str, cast: Mapping[int, str], right: Mapping[str, Mapping[int, bool]]) -> str | None:
    flags = {row: label_key(vote) in ("1", "true", "yes") for row, vote in cast.items()}
    is_so_named = _ABOUT_BEING_RIGHT.fullmatch(column_key(seat))
    if len(cast) < (_ENOUGH_TO_SEE_A_COPY if is_so_named else _TOO_GOOD) or len(set(flags.values())) < 2:
        return None
    for other, hits in right.items():
        if other != seat and all(hits.get(row, False) == flag for row, flag in flags.items()):
            return other
    return None
