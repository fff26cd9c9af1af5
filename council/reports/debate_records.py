"""What the later rounds did, summed over a file's debates."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from council.protocols.tasks.pair import seat_of
from council.reports.mind_changes import answers_by_round, changes_in, desertions
from council.reports.shown_verdicts import ShownRow

_MOST_FOLLOWINGS = 10


@dataclass
class Debater:
    """Counts of a seat's changes of answer. `followed_by` and `misled` count other seats' changes to its answer."""

    changes: int = 0
    to_right: int = 0
    left_first: int = 0
    left_later: int = 0
    followed_by: int = 0
    misled: int = 0
    later_weight: float | None = None


class Following(NamedTuple):
    """How often one seat changed to another's answer, and how often to or from the right one."""

    follower: str
    leader: str
    times: int
    to_right: int
    from_right: int


@dataclass
class DebateRecords:
    """Totals over a file's debates.

    `compared` debates have a verdict after round 0, and `changed`, `mended` and `spoiled` are counts of those. The two
    `by_round` have the share that was right after each round, of the `labelled` debates.
    """

    debates: int
    labelled: int
    seats: dict[str, Debater]
    followings: list[Following] = field(default_factory=list)
    compared: int = 0
    changed: int = 0
    mended: int = 0
    spoiled: int = 0
    seats_by_round: dict[str, list[float]] = field(default_factory=dict)
    verdict_by_round: list[float] = field(default_factory=list)


def debate_records(shown: Sequence[ShownRow]) -> DebateRecords | None:
    debates = [one for one in shown if any(not move.opens for move in one.trace.moves)]
    if not debates:
        return None
    labelled = [one for one in debates if one.trace.gold is not None]
    seats = {seat: Debater() for one in debates for seat in one.trace.seats}
    records = DebateRecords(len(debates), len(labelled), seats)
    _count_changes(records, debates)
    _weigh_later_moves(records, debates)
    _count_overturned(records, debates)
    _score_rounds(records, labelled)
    return records


def _count_changes(records: DebateRecords, debates: Sequence[ShownRow]) -> None:
    times: Counter[tuple[str, str]] = Counter()
    to_right: Counter[tuple[str, str]] = Counter()
    from_right: Counter[tuple[str, str]] = Counter()
    for trace in (one.trace for one in debates):
        changes = changes_in(trace)
        for change in changes:
            records.seats[change.seat].changes += 1
            records.seats[change.seat].to_right += change.new == trace.gold
            for leader in change.after:
                times[change.seat, leader] += 1
                to_right[change.seat, leader] += change.new == trace.gold
                from_right[change.seat, leader] += change.old == trace.gold
        first, later = desertions(changes, trace.gold)
        for change in first:
            records.seats[change.seat].left_first += 1
        for change in later:
            records.seats[change.seat].left_later += 1
    for pair, count in times.items():
        followed = records.seats[pair[1]]
        followed.followed_by += count
        followed.misled += from_right[pair]
    commonest = times.most_common(_MOST_FOLLOWINGS)
    records.followings = [Following(*pair, count, to_right[pair], from_right[pair]) for pair, count in commonest]


def _weigh_later_moves(records: DebateRecords, debates: Sequence[ShownRow]) -> None:
    weights = [one.verdict.explanation.later_weights for one in debates if one.verdict.explanation]
    for seat, debater in records.seats.items():
        # A rule may weigh a seat's two orders of a pair as one.
        its_own = [x[name] for x in weights if (name := seat if seat in x else seat_of(seat)) in x]
        debater.later_weight = fmean(its_own) if its_own else None


def _count_overturned(records: DebateRecords, debates: Sequence[ShownRow]) -> None:
    for trace, verdict, _, earlier in debates:
        if earlier:
            records.compared += 1
            if earlier[0].answer != verdict.answer:
                records.changed += 1
                records.mended += verdict.answer == trace.gold
                records.spoiled += earlier[0].answer == trace.gold


def _score_rounds(records: DebateRecords, labelled: Sequence[ShownRow]) -> None:
    """Record accuracy by round. A game that ended early counts on as it stood, so all rounds have the same games."""
    rounds = max((one.trace.rounds for one in labelled), default=0)
    seats: dict[str, list[list[bool]]] = defaultdict(lambda: [[] for _ in range(rounds)])
    verdicts: list[list[bool]] = [[] for _ in range(rounds)]
    for trace, verdict, _, earlier in labelled:
        held = answers_by_round(trace)
        for number in range(rounds):
            for seat, answer in held[min(number, trace.rounds - 1)].items():
                seats[seat][number].append(answer == trace.gold)
            if earlier:
                verdicts[number].append((earlier[number] if number < len(earlier) else verdict).answer == trace.gold)
    records.seats_by_round = {seat: list(map(_share, seats[seat])) for seat in records.seats if seat in seats}
    records.verdict_by_round = list(map(_share, verdicts)) if any(verdicts) else []


def _share(record: Sequence[bool]) -> float:
    return fmean(record) if record else float("nan")
