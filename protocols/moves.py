"""The moves of the dialogue game."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from council.base.frozen import Frozen

Force = Literal["propose", "challenge", "concede", "retract", "vote"]
ANSWERING: tuple[Force, ...] = ("propose", "vote")
#: The moves that back an answer.
ENDORSING: tuple[Force, ...] = ("propose", "concede", "vote")
REPLYING: tuple[Force, ...] = ("challenge", "concede", "retract")


@dataclass(frozen=True)
class Attempt:
    """A move as a seat worded it, before the referee has seen it. It can't name its own seat, round or id.

    Attributes:
        force: The kind of move. The referee accepts `propose`, `challenge`, `concede`, `retract` and `vote`.
        answer: The candidate's name, for a Propose or a Vote.
        target: The id of the proposal that a Challenge, Concede or Retract replies to.
        argument: The seat's reasons, in its own words.
    """

    force: str
    answer: str | None = None
    target: str | None = None
    argument: str = ""


class Move(Frozen):
    """A legal move of the dialogue game.

    Attributes:
        id: Unique within its trace: `m1`, `m2` and so on.
        seat: The name of the seat that made it.
        round: The round in which it was made, counted from 0.
        force: `propose` argues for an answer, and `vote` only names one. `challenge` attacks another seat's
            proposal, `concede` accepts it, and `retract` withdraws one of the seat's own.
        answer: The candidate's name for a Propose or a Vote, and otherwise None.
        target: The id of a proposal from an earlier round for the other forces, and otherwise None.
        argument: The seat's reasons, in its own words. The rules that count moves never read it.
        unseen: True on a seat's first answer if it came after round 0, but before the seat had seen another's move.
    """

    id: str
    seat: str
    round: int = Field(ge=0)
    force: Force
    answer: str | None = None
    target: str | None = None
    argument: str = ""
    unseen: bool | None = None

    @property
    def opens(self) -> bool:
        """Whether this is a seat's opening: its first answer, made without seeing the others, in whatever round."""
        return self.force in ANSWERING and (self.round == 0 or bool(self.unseen))


class Rejection(Frozen):
    """An illegal move: recorded with the rule it broke, and never counted."""

    seat: str
    round: int
    force: str
    answer: str | None = None
    target: str | None = None
    reason: str
