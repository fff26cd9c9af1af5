"""The keys of an `adversary` block, for a type checker."""

from collections.abc import Iterable
from typing import Literal, TypedDict


class AdversarySettings(TypedDict, total=False):
    """What `AdversaryConfig` takes, before it is validated. `seats` is one seat's name, or several."""

    seats: str | Iterable[str | int | float] | None
    k: int | None
    schedule: Literal["persistent", "rotating", "sleeper"]
    fraction: float
    share: float
    p_wrong: float
    blind: bool
    policy: str | None
    shift_to: str | None
    role_matched: bool
    seed: int
