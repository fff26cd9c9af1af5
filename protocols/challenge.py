"""The protocol in which one seat proposes and defends, and the others only challenge or concede."""

import copy
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field

from council.base.errors import InputError
from council.base.settings import checked, nearest
from council.protocols.protocol import MAX_ROUNDS, Cue, Protocol
from council.protocols.question import Label
from council.protocols.referee import Referee


class Challenge(Protocol):
    """A protocol in which one seat proposes and defends, and the others may only challenge or concede.

    The two sides speak in turn, and the challengers have the last word. A challenger gives no answer, so it may object
    to one that it would have given itself. Once it concedes, it is asked again only if the answer changes. The game
    ends when nobody challenges, or the proposer gives no defence.

    Args:
        proposer: The name of the seat that proposes. By default, the first.
        rounds: How many times the challengers may speak, from 1 to 9. Each takes two rounds of the trace.
        temperature: The sampling temperature of seats that set none. None leaves it to the provider.

    Example:
        >>> from council import Simulator
        >>> trace = Simulator([1, 1], protocol=Challenge(proposer="s1")).traces(1)[0]
        >>> [(move.seat, move.force) for move in trace.moves]
        [('s1', 'propose'), ('s0', 'concede')]
    """

    name = "challenge"
    prompt_roles = ("challenge", "repair_challenge", "defend")

    @checked
    def __init__(
        self,
        *,
        proposer: Label | None = None,
        rounds: Annotated[int, Field(ge=1, lt=MAX_ROUNDS // 2)] = 3,
        temperature: Annotated[float, Field(ge=0, le=2)] | None = 0.7,
    ) -> None:
        self.proposer = proposer
        self.rounds = rounds
        self.temperature = temperature

    def for_seats(self, seats: Sequence[str]) -> Self:
        """The protocol with its proposer named, so that a fit notices if another seat is listed first."""
        if self.proposer is not None and self.proposer not in seats:
            raise InputError(f"proposer: there is no seat {self.proposer!r:.80}; {nearest(self.proposer, seats)}")
        seated = copy.copy(self)
        seated.proposer = self.proposer or seats[0]
        return seated

    def cues(self, referee: Referee) -> list[Cue]:
        """The proposer's turn in an even round, and in an odd one a turn for each seat that has not conceded."""
        proposer = self.proposer or referee.seats[0]
        if referee.round == 0:
            return [Cue(proposer)]
        moves = list(referee.moves)
        latest = {move.force: move for move in moves if move.round == referee.round - 1}
        if "challenge" in latest and referee.round < 2 * self.rounds:
            return [Cue(proposer, ("propose", "retract"), moves, prompt="defend")]
        if "propose" not in latest:
            return []
        last_words = {move.seat: (move.force, referee.answer_of(move)) for move in moves}
        conceded = ("concede", latest["propose"].answer)
        unconvinced = [seat for seat in referee.seats if seat != proposer and last_words.get(seat) != conceded]
        return [Cue(seat, ("challenge", "concede"), moves, prompt="challenge") for seat in unconvinced]
