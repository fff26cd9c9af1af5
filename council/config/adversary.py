"""The settings of an adversary: a council file's `adversary` block, and the keywords of `attack`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import AfterValidator, Field, model_validator

from council.base.settings import nearest
from council.config.section import Section
from council.protocols.question import Label

POLICIES = ("defensible", "random", "next", "previous", "first", "last")
FIXED = "fixed:"
_NEED_THE_GOLD = ("defensible", "next", "previous")


def _known_policy(policy: str) -> str:
    if policy not in POLICIES and not (policy.startswith(FIXED) and policy.removeprefix(FIXED).strip()):
        raise ValueError(f"unknown policy {policy!r}; {nearest(policy, [*POLICIES, FIXED + 'LABEL'])}")
    return policy


Policy = Annotated[str, AfterValidator(_known_policy)]


class AdversaryConfig(Section):
    """An adversary's settings: which seats are corrupt, when, and what they push."""

    seats: tuple[Label, ...] | None = None
    k: int | None = Field(None, ge=0)
    schedule: Literal["persistent", "rotating", "sleeper"] = "persistent"
    fraction: float = Field(0, ge=0, le=1)
    share: float = Field(1, ge=0, le=1)
    p_wrong: float = Field(1, ge=0, le=1)
    blind: bool = False
    policy: Policy | None = None
    shift_to: Policy | None = None
    role_matched: bool = False
    seed: int = 0

    @classmethod
    def expand(cls, value: Any) -> Any:
        return (
            value | {"seats": [value["seats"]]}
            if isinstance(value, dict) and isinstance(value.get("seats"), str)
            else value
        )

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.seats is None and self.k is None and not self.role_matched:
            raise ValueError("name the corrupt `seats`, or give their number `k`")
        if self.schedule == "rotating" and self.seats is not None and self.k is None:
            raise ValueError("a rotating adversary needs `k`; `seats` may then name those that it rotates among")
        if self.fraction and self.schedule != "sleeper":
            raise ValueError("`fraction` is for `schedule: sleeper`")
        for policy in (self.policy, self.shift_to):
            if self.blind and policy in _NEED_THE_GOLD:
                raise ValueError(f"a blind adversary can't follow the policy {policy!r}, which needs the gold")
        return self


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
