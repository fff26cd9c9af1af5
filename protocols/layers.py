"""The proposer layers of Mixture-of-Agents (Wang et al. 2025)."""

from typing import Annotated

from pydantic import Field

from council.base.settings import checked
from council.protocols.protocol import MAX_ROUNDS, Cue, Protocol
from council.protocols.referee import Referee


class Layers(Protocol):
    """A protocol in which all seats propose each round, seeing the last. With `moa` on top, 2 rounds make 3 layers."""

    name = "layers"

    @checked
    def __init__(
        self,
        *,
        rounds: Annotated[int, Field(ge=1, lt=MAX_ROUNDS)] = 2,
        temperature: Annotated[float, Field(ge=0, le=2)] | None = 0.7,
    ) -> None:
        self.rounds = rounds
        self.temperature = temperature

    def cues(self, referee: Referee) -> list[Cue]:
        if referee.round >= self.rounds:
            return []
        previous = [move for move in referee.moves if move.round == referee.round - 1]
        return [Cue(seat, visible=previous) for seat in referee.seats]
