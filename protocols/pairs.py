"""Pairs: two items that each seat judges in both orders.

A pair's candidates are the first item, the second, and perhaps a tie. In its trace, `NAME:swapped` is seat NAME as it
played with the second item shown first. Every answer names an item, and never a position.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from council.protocols.labels import label_key, match_label
from council.protocols.moves import Move

SWAPPED = ":swapped"
TIE = "tie"
#: What a seat is told to call the item that it is shown first, and the second.
POSITIONS = ("A", "B")
_MOSTLY = 0.6
_WORDS_FOR_A_TIE = (TIE, "draw", "equal", "same", "both", "neither", "a=b")
# "B", "(b)", "model_b", "Response 2" or "B>A", with the letter or the digit as its group.
_MARK = re.compile(r"(?:\(|(?:model|response|answer|option|output|assistant)[ _]?)?([a-z\d])(?:>+[a-z]|[.)])?")
# The words and numbers of "model_b_response" or "output2".
_NAME_PARTS = re.compile(r"[^\W\d_]+|\d+")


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


def item_named(gold: str, labels: Sequence[str], first_number: int = 1) -> str | None:
    """The label of a pair that a gold stands for: by its name, a word for a tie, its letter or its number.

    `B` and `2` are the item whose name has that mark, wherever it is listed. If the names have none, it is the second.
    """
    if label := match_label(gold, labels):
        return label
    if is_a_tie(gold):
        return labels[2] if len(labels) > 2 else None
    mark = _MARK.fullmatch(label_key(gold))
    if mark is None:
        return None
    items = dict(zip(_marks_of(labels[0], labels[1]), labels, strict=False))
    if mark[1] in items and (mark[1].isalpha() or str(first_number) in items):
        return items[mark[1]]
    if items and sorted(items) not in (["a", "b"], ["1", "2"], ["0", "1"]):
        return None
    in_order = [items[key] for key in sorted(items)] or labels[:2]
    place = int(mark[1]) - first_number if mark[1].isdecimal() else ord(mark[1]) - ord("a")
    return in_order[place] if place in (0, 1) else None


def are_marked(labels: Sequence[str]) -> bool:
    """Whether they are two names such as `response_a` and `response_b`."""
    return len(labels) == 2 and len(labels[0]) > 1 and bool(_marks_of(*labels))


def _marks_of(first: str, second: str) -> tuple[str, ...]:
    """The one character that tells the two names apart, for each; or nothing."""
    if first[:-1].casefold() == second[:-1].casefold():
        return first[-1].casefold(), second[-1].casefold()
    parts = zip(*(_NAME_PARTS.findall(name.casefold()) for name in (first, second)), strict=False)
    differing = [pair for pair in parts if pair[0] != pair[1]]
    return differing[0] if len(differing) == 1 and len("".join(differing[0])) == 2 else ()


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
        """A biased seat reverses itself toward one position. Votes that name positions seem to, toward both.

        If the better item is always listed first, the only sign is that the whole council reverses itself.
        """
        reversals = {seat: (self._reversals[seat, 2], self._reversals[seat, -2]) for seat in self._pairs}
        all_do = sum(map(sum, reversals.values())) > _MOSTLY * self._pairs.total()
        return [
            seat
            for seat, pairs in self._pairs.items()
            if pairs >= 20 and sum(reversals[seat]) > _MOSTLY * pairs and (all_do or min(reversals[seat]) > pairs / 5)
        ]
