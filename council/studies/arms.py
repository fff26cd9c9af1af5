"""The arms of a comparison, and their predictions on a split."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from council.aggregators.base import Aggregator, leaders
from council.aggregators.best_seat import BestSeat
from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMDecision
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from
from council.base.errors import InputError
from council.protocols.openings import opening_prices
from council.protocols.records import Usage
from council.protocols.trace import Trace
from council.studies.isotonic import Isotonic, held_out_posteriors
from council.studies.metrics import Scores
from council.studies.splits import Split
from council.studies.stopping import as_stopped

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
    "base-rate",
)


@dataclass(frozen=True)
class Arm:
    """`view` changes the traces that the rule reads. `labels` caps the labels that it is given."""

    name: str
    rule: Aggregator
    view: Callable[[Trace], Trace] | None = None
    labels: int | None = None
    isotonic: bool = False


def make_arms(specs: Iterable[RuleSpec]) -> list[Arm]:
    arms = [_make_arm(spec) for spec in specs]
    if not arms:
        raise InputError("there are no arms to compare")
    name, times = Counter(arm.name for arm in arms).most_common(1)[0]
    if times > 1:
        raise InputError(f"two arms are named {name!r}")
    return arms


def _make_arm(spec: RuleSpec) -> Arm:
    rule = rule_from(spec)
    if not isinstance(spec, Mapping):
        return Arm(spec if isinstance(spec, str) else rule.name, rule)
    shown = [
        f"{key}={str(value).lower() if key == 'escalate' else value}"
        for key, value in spec.items()
        if key != "name" and not isinstance(value, dict)
    ]
    return Arm(":".join([str(spec.get("name", DEFAULT)), *shown]), rule)


class Heard(NamedTuple):
    """How much of a game a rule took: so many rounds, without these seats."""

    rounds: int
    not_asked: tuple[str, ...] = ()


class _Prediction(NamedTuple):
    posterior: dict[str, float]
    heard: Heard


@dataclass
class Predictor:
    """Runs one arm on splits of one list of traces. The rule sees no test gold, on a trace or otherwise."""

    arm: Arm
    source: Sequence[Trace]
    blinded: Sequence[Trace] | None = None
    #: For a rule that calls a model: its decision on each trace, and what that cost.
    decisions: Sequence[LLMDecision] | None = None
    spent: Sequence[Usage] = field(default_factory=list)
    #: For a rule that escalates. By default, those of the traces' calls.
    prices: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        self.traces = list(map(self.arm.view, self.source)) if self.arm.view else self.source
        if self.blinded and not self.arm.view:
            self._blind = self.blinded
        else:
            self._blind = [trace.blinded() for trace in self.traces]
        if self.prices is None and escalates(self.arm.rule):
            self.prices = opening_prices(self.source)
        self._golds = [trace.gold or "" for trace in self.traces]
        self._is_a_scale = all(trace.kind == "scale" for trace in self.traces)
        self._tested_games: list[tuple[int, Heard]] = []

    @property
    def gives_probability(self) -> bool:
        return self.decisions is None or any(decision.posterior for decision in self.decisions)

    def games(self) -> list[tuple[int, Heard]]:
        """The games that the arm pays for, each as a row and what was played of it.

        Where a rule stops depends on its fit, so one that has stopped a game pays for each test of each split.
        """
        whole = [Heard(trace.rounds, trace.not_asked) for trace in self.traces]
        if any(heard != whole[row] for row, heard in self._tested_games):
            return self._tested_games
        return list(enumerate(whole))

    def predict(self, split: Split) -> tuple[list[dict[str, float]], list[str | None]]:
        """The posterior and the answer for each test row."""
        train = split.train[: self.arm.labels].tolist()
        test = split.test.tolist()
        train_traces = [self._blind[row] for row in train]
        train_golds = [self._golds[row] for row in train]
        if self.arm.rule.supervised:
            rule = copy.deepcopy(self.arm.rule).fit(train_traces, train_golds)
            predictions = self._predictions(rule, [self._blind[row] for row in test])
        else:
            predictions = [self._unsupervised[row] for row in test]
        self._tested_games += [(row, prediction.heard) for row, prediction in zip(test, predictions, strict=True)]
        posteriors = [prediction.posterior for prediction in predictions]

        if self.decisions:
            answers = [self.decisions[row].answer for row in test]
        else:
            answers = [leaders(posterior)[0] for posterior in posteriors]
        if self.arm.isotonic:
            if self.arm.rule.supervised:
                held_out = held_out_posteriors(self.arm.rule, train_traces, train_golds)
            else:
                held_out = [self._unsupervised[row].posterior for row in train]
            posteriors = Isotonic().fit(held_out, train_golds).apply(posteriors)
        return posteriors, answers

    def score(self, split: Split) -> Scores:
        posteriors, answers = self.predict(split)
        return Scores.of(posteriors, [self._golds[row] for row in split.test], answers, self._is_a_scale)

    @cached_property
    def _unsupervised(self) -> list[_Prediction]:
        """A prediction for every row, which serves all splits since no label goes into it."""
        if self.decisions is None:
            rule = copy.deepcopy(self.arm.rule).fit(self._blind, [""] * len(self._blind))
            return self._predictions(rule, self._blind)
        gives_probability = self.gives_probability
        predictions = []
        for decision, trace in zip(self.decisions, self.traces, strict=True):
            posterior = decision.posterior
            # A question that the model failed on counts as wrong, and as no opinion where the arm has probabilities.
            if gives_probability and not posterior:
                posterior = dict.fromkeys(trace.labels, 1 / len(trace.labels))
            predictions.append(_Prediction(posterior, Heard(trace.rounds, trace.not_asked)))
        return predictions

    def _predictions(self, rule: Aggregator, traces: Sequence[Trace]) -> list[_Prediction]:
        stopped = as_stopped(rule, traces, self.prices or {})
        heard = [Heard(trace.rounds, trace.not_asked) for trace in stopped]
        if isinstance(rule, BestSeat) and rule.learned_:
            best = rule.learned_.best
            heard = [Heard(trace.rounds, tuple(seat for seat in trace.seats if seat != best)) for trace in stopped]
        return list(map(_Prediction, rule.posteriors(stopped), heard))
