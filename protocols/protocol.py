"""The interface of a protocol: who moves next, with which forces, seeing what."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from council.protocols.moves import Force, Move
from council.protocols.referee import Referee

MAX_ROUNDS = 20


@dataclass(frozen=True)
class Cue:
    """One seat's turn, as a protocol hands it out.

    Attributes:
        seat: The name of the seat that is to move.
        forces: The kinds of move that it may make.
        visible: The earlier moves that it is shown. It may reply only to these.
        prompt: `challenge` asks it only to challenge or concede the latest proposal, and `defend` to meet the
            challenges to its own. By default it is asked for its answer, and for any challenges beside that.
    """

    seat: str
    forces: tuple[Force, ...] = ("propose",)
    visible: Sequence[Move] = ()
    prompt: Literal["challenge", "defend"] | None = None


class Protocol(ABC):
    """The order of play: who moves next, with which forces, seeing what.

    Subclass it and implement `cues`. One instance serves many games at once, so read a game's state from the referee
    and keep none of your own.

    Attributes:
        name: What traces and fits call this protocol. If it is left as `custom`, they use the class's name.
        temperature: The sampling temperature of seats that set none. None leaves it to the provider.
        prompt_roles: The templates that its cues call for beyond the usual ones. A fit notices if they change.

    Example:
        >>> from council import Council
        >>> from council.protocols import Cue, Protocol
        >>> class OneByOne(Protocol):
        ...     def cues(self, referee):
        ...         if referee.round == len(referee.seats):
        ...             return []
        ...         return [Cue(referee.seats[referee.round], visible=list(referee.moves))]
        >>> council = Council.from_yaml("council.yaml", protocol=OneByOne())
        >>> trace = council.deliberate("Is ice lighter than water?", ["yes", "no"]).trace
        >>> [(move.round, move.seat) for move in trace.moves]
        [(0, 'a'), (1, 'b')]
    """

    name: str = "custom"
    temperature: float | None = 0.7
    prompt_roles: tuple[str, ...] = ()

    @abstractmethod
    def cues(self, referee: Referee) -> Sequence[Cue]:
        """The turns of round `referee.round`, which are taken at once. An empty list ends the game."""

    def for_seats(self, seats: Sequence[str]) -> Self:
        """The protocol as these seats will play it. It is asked on loading, and may raise an `InputError`."""
        return self

    def settings(self) -> dict[str, Any]:
        """What a fit must know of this protocol. By default, its public attributes of plain types."""
        plain = {
            key: value
            for key, value in vars(self).items()
            if not key.startswith("_") and isinstance(value, str | int | float | None)
        }
        name = type(self).__name__ if self.name == "custom" else self.name
        return {"name": name, **plain}
