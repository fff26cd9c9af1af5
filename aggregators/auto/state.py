"""What `auto` stores, and how its earlier shapes become the present one."""

from typing import Any

from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.group_bias import GroupBias
from council.aggregators.auto.model import Weights
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.scale_model import ScaleWeights
from council.aggregators.auto.stopping import Stage
from council.aggregators.drift.alarm import AlarmEvent
from council.aggregators.drift.history import History
from council.aggregators.drift.records import Example, Observation
from council.base.frozen import Frozen
from council.protocols.trace import Trace

VERSION = 2


class StoredStage(Frozen):
    """The saved form of a `Stage`."""

    weights: Weights
    scale: ScaleWeights = ScaleWeights()
    pair: Weights = Weights()
    rounds: int | None
    enough: float

    @classmethod
    def of(cls, stage: Stage) -> "StoredStage":
        model = stage.model
        return cls(
            weights=model.classes.learned_,
            scale=model.scale.learned_,
            pair=model.pair.learned_,
            rounds=stage.rounds,
            enough=stage.enough,
        )

    def restored(self, constants: Constants) -> Stage:
        model = ModelByKind(constants)
        model.classes.learned_ = self.weights
        model.scale.learned_ = self.scale
        model.pair.learned_ = self.pair
        return Stage(model, self.rounds, self.enough)


class StoredHistory(Frozen):
    """The saved form of a `History`."""

    baseline: list[Observation]
    calibration: list[Example]
    recent: list[Observation]
    feedback: list[Example]
    events: list[AlarmEvent]

    @classmethod
    def of(cls, history: History) -> "StoredHistory":
        return cls(
            baseline=history.baseline,
            calibration=history.calibration,
            recent=history.recent.since(0),
            feedback=history.feedback,
            events=history.events,
        )

    def restored(self) -> History:
        history = History(self.baseline, self.calibration)
        for event in self.events:
            history.add_event(event)
        for seen in self.recent:
            history.add_observation(seen)
        for label in self.feedback:
            history.add_label(label)
        return history


class AutoState(Frozen):
    """The saved state of `auto`.

    `unfitted` counts the latest `examples` that `stages` has not seen. `history` is only for `Auto.observe`.
    """

    stages: list[StoredStage]
    examples: list[Trace]
    unfitted: int
    history: StoredHistory | None = None
    bias: GroupBias = GroupBias()


def from_version_1(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate a state of version 1, which had unnamed stages and kept any alarm among the rule's own fields."""
    migrated = {
        "stages": [dict(zip(("weights", "rounds", "enough"), stage, strict=True)) for stage in state["stages"]],
        "examples": [example["trace"] for example in state["examples"]],
        "unfitted": state["unfitted"],
    }
    watch = state["watch"]
    if watch.get("alarm"):
        migrated["history"] = {
            "baseline": [],
            "calibration": list(map(_example_from_version_1, state["outdated"])),
            "recent": [],
            "feedback": list(map(_example_from_version_1, state["examples"])),
            "events": [{"action": "raised", "alarm": watch["alarm"], "time": watch["time"]}],
        }
    return migrated


def _example_from_version_1(example: dict[str, Any]) -> dict[str, Any]:
    seen = Observation.of(Trace.model_validate(example["trace"]), example["time"])
    return {"seen": seen.model_dump(), "trace": example["trace"]}
