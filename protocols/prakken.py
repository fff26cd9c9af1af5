"""The default protocol: independent proposals, then rounds of Challenge and Concede."""

from typing import Annotated, Literal

from pydantic import Field

from council.base.settings import checked
from council.protocols.moves import Force, Move
from council.protocols.protocol import MAX_ROUNDS, Cue, Protocol
from council.protocols.referee import Referee

_DEBATE: tuple[Force, ...] = ("propose", "challenge", "concede", "retract")


class Prakken(Protocol):
    """The default protocol: a dialogue game after Prakken (2005).

    In round 0 each seat proposes an answer without seeing the others. In each later round all seats move at once,
    and may propose, challenge, concede or retract.

    Args:
        rounds: How many rounds to play, the opening round included. From 1 to 19.
        visibility: What a seat sees of the others: `all` earlier rounds, only the `previous` one, or `none`.
        temperature: The sampling temperature of seats that set none. None leaves it to the provider.
        vote: Whether to add a closing round in which each seat only names an answer.

    Example:
        >>> from council.protocols import Prakken, Referee
        >>> protocol = Prakken(rounds=2, vote=True)
        >>> referee = Referee(["a", "b"], ["yes", "no"])
        >>> while cues := protocol.cues(referee):
        ...     print(referee.round, cues[0].forces)
        ...     referee.end_round()
        0 ('propose',)
        1 ('propose', 'challenge', 'concede', 'retract')
        2 ('vote',)
    """

    name = "prakken"

    @checked
    def __init__(
        self,
        *,
        rounds: Annotated[int, Field(ge=1, lt=MAX_ROUNDS)] = 3,
        visibility: Literal["all", "previous", "none"] = "all",
        temperature: Annotated[float, Field(ge=0, le=2)] | None = 0.7,
        vote: bool = False,
    ) -> None:
        self.rounds = rounds
        self.visibility = visibility
        self.temperature = temperature
        self.vote = vote

    def cues(self, referee: Referee) -> list[Cue]:
        """One turn for every seat in the referee's current round, or none once the game is over."""
        if referee.round == 0:
            return [Cue(seat) for seat in referee.seats]
        if referee.round < self.rounds:
            forces = _DEBATE
        elif self.vote and referee.round == self.rounds:
            forces = ("vote",)
        else:
            return []
        return [Cue(seat, forces, self._visible(referee, seat)) for seat in referee.seats]

    def _visible(self, referee: Referee, seat: str) -> list[Move]:
        if self.visibility == "all":
            return list(referee.moves)
        shown = [
            move
            for move in referee.moves
            if move.seat == seat or (self.visibility == "previous" and move.round == referee.round - 1)
        ]
        # A reply means nothing without the proposal it answers.
        ids = {move.id for move in shown} | {move.target for move in shown}
        return [move for move in referee.moves if move.id in ids]
