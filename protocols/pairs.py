"""Pairs: two items that each seat judges in both orders.

A pair's candidates are the first item, the second, and perhaps a tie. In its trace, `NAME:swapped` is seat NAME as it
played with the second item shown first. Every answer names an item, and never a position.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from council.protocols.labels import label_key
from council.protocols.moves import Move

SWAPPED = ":swapped"
TIE = "tie"
#: What a seat is told to call the item that it is shown first, and the second.
POSITIONS = ("A", "B")
_WORDS_FOR_A_TIE = (TIE, "draw", "equal", "same", "both", "neither", "a=b")


def is_swapped(voter: str) -> bool:
    return voter.casefold().endswith(SWAPPED)


def seat_of(voter: str) -> str:
    return voter[: -len(SWAPPED)].rstrip() if is_swapped(voter) else voter


def in_both_orders(seats: Iterable[str]) -> tuple[str, ...]:
    return tuple(voter for seat in seats for voter in (seat, seat + SWAPPED))


def is_a_tie(label: str) -> bool:
    """Also with a remark, as in "tie (bothbad)"."""
    return label_key(label).partition(" (")[0] in _WORDS_FOR_A_TIE


def pair_order(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels as two items, and then a tie if there is one. Empty if that is not what they are."""
    items = [label for label in labels if not is_a_tie(label)]
    ties = [label for label in labels if is_a_tie(label)]
    return (*items, *ties) if len(items) == 2 and len(ties) <= 1 else ()


def opening_pairs(moves: Iterable[Move]) -> Iterator[tuple[str, str, str]]:
    """Each seat that opened in both orders, with its answer in the first and in the swapped one."""
    straight: dict[str, str] = {}
    swapped: dict[str, str] = {}
    for move in moves:
        if move.opens and move.answer:
            (swapped if is_swapped(move.seat) else straight)[seat_of(move.seat)] = move.answer
    return ((seat, answer, swapped[seat]) for seat, answer in straight.items() if seat in swapped)


class OrderEffects:
    """How each seat's two openings fall together. It takes no label: in both orders, each item is first as often."""

    def __init__(self) -> None:
        self._pairs: Counter[str] = Counter()
        self._lead_of_the_first: Counter[str] = Counter()
        self._reversals: Counter[tuple[str, int]] = Counter()

    def add(self, labels: Sequence[str], moves: Iterable[Move], times: int = 1) -> None:
        side: Mapping[str, int] = {labels[0]: 1, labels[1]: -1}
        for seat, straight, swapped in opening_pairs(moves):
            lead = side.get(straight, 0) - side.get(swapped, 0)
            self._pairs[seat] += times
            self._lead_of_the_first[seat] += lead * times
            self._reversals[seat, lead] += times

    def position_bias(self) -> dict[str, float]:
        """The share of a seat's votes that go to the item shown first, less the share for the one shown second."""
        return {seat: self._lead_of_the_first[seat] / (2 * pairs) for seat, pairs in self._pairs.items()}

    def seats_that_name_positions(self) -> list[str]:
        """A biased seat reverses itself toward one position. Votes that name positions seem to, toward both."""
        return [
            seat
            for seat, pairs in self._pairs.items()
            if pairs >= 20 and min(self._reversals[seat, 2], self._reversals[seat, -2]) > 0.35 * pairs
        ]
