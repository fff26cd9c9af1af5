"""The arms of a comparison, and their predictions on a split."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from council.aggregators.auto.rule import Auto
from council.aggregators.base import Aggregator, leaders
from council.aggregators.llm.base import Decision
from council.aggregators.plugin import adopt
from council.aggregators.registry import make_aggregator
from council.base.errors import InputError
from council.evaluation.isotonic import Isotonic, held_out_posteriors
from council.evaluation.metrics import Scores
from council.evaluation.splits import Split
from council.protocols.records import Usage
from council.protocols.trace import Trace

FREE_ARMS = (
    "plurality",
    "gated-vote",
    "best-seat",
    "ds-em",
    "stacking",
    "bda-shared",
    "bda-per-agent",
    "bda-confusion",
    "auto",
)

#: A name, a mapping as in a council file, or a rule.
ArmSpec = str | Mapping[str, Any] | Aggregator


@dataclass(frozen=True)
class Arm:
    """`view` changes the traces that the rule reads. `labels` caps the labels that it is given."""

    name: str
    rule: Aggregator
    view: Callable[[Trace], Trace] | None = None
    labels: int | None = None
    isotonic: bool = False
    variant: bool = False


def make_arms(specs: Iterable[ArmSpec]) -> list[Arm]:
    arms = []
    for spec in specs:
        if isinstance(spec, str):
            arms.append(Arm(spec, make_aggregator(spec)))
        elif isinstance(spec, Mapping):
            settings = {key: value for key, value in spec.items() if key != "name"}
            name = ":".join(
                [str(spec.get("name")), *(f"{k}={v}" for k, v in settings.items() if not isinstance(v, dict))]
            )
            arms.append(Arm(name, make_aggregator(str(spec.get("name")), **settings)))
        else:
            arms.append(Arm((rule := adopt(spec)).name, rule))
    if not arms:
        raise InputError("there are no arms to compare")
    name, times = Counter(arm.name for arm in arms).most_common(1)[0]
    if times > 1:
        raise InputError(f"two arms are named {name!r}")
    return arms


@dataclass
class Predictor:
    """Runs one arm on splits of one list of traces. The rule sees no test gold, on a trace or otherwise."""

    arm: Arm
    source: Sequence[Trace]
    blinded: Sequence[Trace] | None = None
    #: For a rule that calls a model: its decision on each trace, and what that cost.
    decisions: Sequence[Decision] | None = None
    spent: Sequence[Usage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.traces = list(map(self.arm.view, self.source)) if self.arm.view else self.source
        self._blind = self.blinded if self.blinded and not self.arm.view else [trace.blinded() for trace in self.traces]
        #: For a rule that stops early: each tested row, and the rounds that it took.
        self.stopped: list[tuple[int, int]] = []
        self._golds = [trace.gold or "" for trace in self.traces]

    @property
    def gives_probability(self) -> bool:
        return self.decisions is None or any(decision.posterior for decision in self.decisions)

    def predict(self, split: Split) -> tuple[list[dict[str, float]], list[str | None]]:
        train, test = split.train[: self.arm.labels].tolist(), split.test.tolist()
        seen, golds = [self._blind[row] for row in train], [self._golds[row] for row in train]
        if self.arm.rule.supervised:
            rule = copy.deepcopy(self.arm.rule).fit(seen, golds)
            posteriors = rule.posteriors([self._blind[row] for row in test])
            if isinstance(rule, Auto) and rule.stops_early:
                self.stopped += zip(test, rule.rounds_needed([self._blind[row] for row in test]), strict=True)
        else:
            posteriors = [self._unsupervised[row] for row in test]
        answers = (
            [self.decisions[row].answer for row in test] if self.decisions else [leaders(p)[0] for p in posteriors]
        )
        if self.arm.isotonic:
            supervised = self.arm.rule.supervised
            held_out = (
                held_out_posteriors(self.arm.rule, seen, golds)
                if supervised
                else [self._unsupervised[r] for r in train]
            )
            posteriors = Isotonic().fit(held_out, golds).apply(posteriors)
        return posteriors, answers

    def score(self, split: Split) -> Scores:
        posteriors, answers = self.predict(split)
        return Scores.of(posteriors, [self._golds[row] for row in split.test], answers)

    @cached_property
    def _unsupervised(self) -> list[dict[str, float]]:
        if self.decisions is None:
            return copy.deepcopy(self.arm.rule).fit(self._blind, [""] * len(self._blind)).posteriors(self._blind)
        # A question that the model failed on counts as wrong, and as no opinion where the arm has probabilities.
        known = self.gives_probability
        return [
            decision.posterior or (dict.fromkeys(trace.labels, 1 / len(trace.labels)) if known else {})
            for decision, trace in zip(self.decisions, self.traces, strict=True)
        ]
