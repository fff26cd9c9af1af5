"""The interface of a protocol: who moves next, with which forces, seeing what."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from council.protocols.moves import Force, Move
from council.protocols.referee import Referee

MAX_ROUNDS = 20


@dataclass(frozen=True)
class Cue:
    """One seat's turn: the forces it may use and the earlier moves it is shown."""

    seat: str
    forces: tuple[Force, ...] = ("propose",)
    visible: Sequence[Move] = ()


class Protocol(ABC):
    """Implement `cues`. One instance serves many games at once, so read the state from the referee."""

    name: str = "custom"
    temperature: float | None = 0.7

    @abstractmethod
    def cues(self, referee: Referee) -> Sequence[Cue]:
        """The turns of round `referee.round`, which are taken at once. An empty list ends the game."""

    def settings(self) -> dict[str, Any]:
        """What a fit must know of this protocol. By default, its public attributes of plain types."""
        plain = {
            key: value
            for key, value in vars(self).items()
            if not key.startswith("_") and isinstance(value, str | int | float | None)
        }
        return {"name": type(self).__name__ if self.name == "custom" else self.name, **plain}
