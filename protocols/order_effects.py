"""How far the order of a pair's two items sways each seat."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from council.protocols.moves import Move
from council.protocols.tasks.pair import is_swapped, seat_of
from council.protocols.trace import Trace

_MOSTLY = 0.6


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


def order_effects(patterns: Sequence[Trace], pattern_of: Sequence[int]) -> OrderEffects:
    """The effects over a table whose row `n` was answered as `patterns[pattern_of[n]]`."""
    effects = OrderEffects()
    for number, times in Counter(pattern_of).items():
        if patterns[number].task.is_paired:
            effects.add(patterns[number].labels, patterns[number].moves, times)
    return effects
