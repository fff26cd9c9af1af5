"""The moves of the dialogue game."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from council.base.frozen import Frozen

Force = Literal["propose", "challenge", "concede", "retract", "vote"]
ANSWERING: tuple[Force, ...] = ("propose", "vote")


@dataclass(frozen=True)
class Attempt:
    """A move as a seat worded it, before the referee has seen it. It can't name its own seat, round or id."""

    force: str
    answer: str | None = None
    target: str | None = None
    argument: str = ""


class Move(Frozen):
    """A legal move. Propose and Vote carry an `answer`; the other forces carry the id of a proposal as `target`."""

    id: str
    seat: str
    round: int = Field(ge=0)
    force: Force
    answer: str | None = None
    target: str | None = None
    argument: str = ""


class Rejection(Frozen):
    """An illegal move: recorded with the rule it broke, and never counted."""

    seat: str
    round: int
    force: str
    answer: str | None = None
    target: str | None = None
    reason: str
