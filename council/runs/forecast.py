"""A run's bill, from the prompts of a rehearsal and the course of earlier games."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from council.aggregators.escalation import Escalator
from council.protocols.tasks.pair import seat_of
from council.protocols.trace import Trace
from council.runs.quotes import COST, HIGH, LOW, PromptSize, Quote, Quoter


class Forecast:
    """Quotes for games, each with a row for each seat.

    `prompts` are those of so many `rehearsed` games, by seat and round.
    """

    def __init__(
        self, quoters: Mapping[str, Quoter], prompts: Mapping[tuple[str, int], Sequence[PromptSize]], rehearsed: int
    ) -> None:
        self._quoters = quoters
        self._rows = {seat: row for row, seat in enumerate(quoters)}
        self._sizes = {turn: np.mean(sizes, axis=0) for turn, sizes in sorted(prompts.items())}
        self._last_sizes = {seat: size for (seat, _), size in self._sizes.items()}
        self._calls = {turn: len(sizes) / rehearsed for turn, sizes in prompts.items()}

    def as_rehearsed(self, openings_only: bool = False) -> Quote:
        quote = np.zeros((len(self._rows), HIGH + 1))
        for (seat, round), calls in self._calls.items():
            if not (openings_only and round):
                quote[self._rows[seat]] += calls * self._quoters[seat].of_a_call(self._sizes[seat, round])
        return quote

    def like(self, game: Trace) -> Quote:
        """A game with the rehearsed prompts, and this one's turns and replies."""
        turns: list[tuple[str, int, int | None]] = [
            (call.seat, call.round, call.completion_tokens if call.prompt_tokens else None) for call in game.calls
        ]
        # A seat that was down then may be up now.
        unbilled = game.turns_given - {(seat, round) for seat, round, _ in turns}
        return self.of_turns([*turns, *((voter, round, None) for voter, round in sorted(unbilled))])

    def of_turns(self, turns: Iterable[tuple[str, int, int | None]]) -> Quote:
        """A call for each of these voters and rounds, with a reply of so many tokens if that is known."""
        quote = np.zeros((len(self._rows), HIGH + 1))
        for voter, round, reply in turns:
            if (seat := voter if voter in self._rows else seat_of(voter)) in self._last_sizes:
                size = self._sizes.get((seat, round), self._last_sizes[seat])
                quote[self._rows[seat]] += self._quoters[seat].of_a_call(size, reply)
        return quote

    def escalated_somehow(self, whole: Quote) -> Quote:
        """A game under a plan that is not made yet: halfway between the cheapest opening alone and a `whole` game."""
        least = self.as_rehearsed(openings_only=True)
        least[np.arange(len(least)) != np.argmin(least[:, COST])] = 0
        quote = (least + whole) / 2
        quote[:, LOW], quote[:, HIGH] = least[:, LOW], whole[:, HIGH]
        return quote

    def from_games(
        self, games: Sequence[Trace], whole: float, in_turn: float, escalator: Escalator | None, may_stop: bool
    ) -> tuple[Quote, float]:
        """The quote for so many `whole` games and so many under the `escalator`, and its variance in dollars.

        The variance is that of taking these `games` for all there could be, and that of the run's own luck.
        """
        kinds: list[tuple[float, Sequence[Trace]]] = [(whole, games)]
        if escalator and in_turn:
            ended = [_ended_early(game, escalator) for game in games] if may_stop else games
            cut = replace(escalator, audit=0).replayed(ended)
            kinds += [(in_turn * escalator.audit, ended), (in_turn * (1 - escalator.audit), cut)]
        counts = np.array([count for count, _ in kinds], dtype=float)
        quotes = np.array([[self.like(game) for game in played] for _, played in kinds])
        dollars = quotes[..., COST].sum(axis=2)
        mean = counts @ dollars.mean(axis=1) / max(counts.sum(), 1)
        luck = counts @ ((dollars - mean) ** 2).mean(axis=1)
        variance = (counts @ dollars).var(ddof=1) / len(games) + luck
        return np.tensordot(counts, quotes.mean(axis=1), axes=1), float(variance)


def _ended_early(game: Trace, escalator: Escalator) -> Trace:
    return next(filter(escalator.ends_a_debate, map(game.up_to, range(1, game.rounds))), game)


def margin(variance: float, games: int) -> float:
    """Half of a 95% range, for a variance that was found from so many games."""
    from scipy.special import stdtrit

    return float(stdtrit(max(games - 1, 1), 0.975)) * math.sqrt(variance)
