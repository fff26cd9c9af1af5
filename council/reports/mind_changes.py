"""Who changed their answer in one debate, and after whom."""

from itertools import accumulate
from typing import NamedTuple

from council.protocols.moves import ENDORSING
from council.protocols.tasks.pair import is_swapped
from council.protocols.trace import Trace


class MindChange(NamedTuple):
    """A seat's change of answer. `after` are the seats it conceded to, or else that held the answer a round before."""

    round: int
    seat: str
    old: str
    new: str
    after: list[str]


def answers_by_round(trace: Trace) -> list[dict[str, str]]:
    """What each seat had endorsed last by the end of each round. A seat that is silent keeps its answer."""
    endorsed: list[dict[str, str]] = [{} for _ in range(trace.rounds)]
    for move in trace.moves:
        if move.force in ENDORSING:
            endorsed[move.round][move.seat] = trace.answer_of(move)
    return list(accumulate(endorsed, lambda held, in_the_round: held | in_the_round))


def changes_in(trace: Trace) -> list[MindChange]:
    author = {move.id: move.seat for move in trace.moves}
    conceded_to = {
        (move.round, move.seat, trace.answer_of(move)): author[move.target or ""]
        for move in trace.moves
        if move.force == "concede"
    }
    held = answers_by_round(trace)
    changes = []
    for number in range(1, trace.rounds):
        before = held[number - 1]
        for seat, new in held[number].items():
            if before.get(seat, new) == new:
                continue
            if (number, seat, new) in conceded_to:
                after = [conceded_to[number, seat, new]]
            else:
                # The two orders of a pair are two games, which don't see each other.
                after = [x for x, answer in before.items() if answer == new and is_swapped(x) == is_swapped(seat)]
            changes.append(MindChange(number, seat, before[seat], new, after))
    return changes


def desertions(changes: list[MindChange], gold: str | None) -> tuple[list[MindChange], list[MindChange]]:
    """Each seat's first move away from the right answer: those of the earliest such round, and the others."""
    first_by_seat: dict[str, MindChange] = {}
    for change in changes:
        if change.old == gold:
            first_by_seat.setdefault(change.seat, change)
    left = list(first_by_seat.values())
    return [x for x in left if x.round == left[0].round], [x for x in left if x.round > left[0].round]
