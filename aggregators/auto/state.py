"""What `auto` stores, and how its earlier shapes become the present one."""

from typing import Any

from council.aggregators.auto.history import History
from council.aggregators.auto.model import Weights
from council.base.frozen import Frozen
from council.protocols.trace import Trace

VERSION = 2


class StoredStage(Frozen):
    weights: Weights
    rounds: int | None
    enough: float


class AutoState(Frozen):
    """`unfitted` counts the latest `examples` that `stages` has not seen. `history` is only for `Auto.observe`."""

    stages: list[StoredStage]
    examples: list[Trace]
    unfitted: int
    history: History | None = None


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had unnamed stages, and kept the drift tests among the rule's own fields."""
    return {
        "stages": [dict(zip(("weights", "rounds", "enough"), stage, strict=True)) for stage in state["stages"]],
        "examples": [example["trace"] for example in state["examples"]],
        "unfitted": state["unfitted"],
        "history": {"drift": state["watch"], "labels": state["outdated"] + state["examples"]},
    }
