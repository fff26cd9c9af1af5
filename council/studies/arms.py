"""The arms of a comparison, and their predictions on a split."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from council.aggregators.auto.rule import by_columns
from council.aggregators.base import Aggregator, fitted, leaders
from council.aggregators.best_seat import BestSeat
from council.aggregators.escalation import escalates
from council.aggregators.llm.base import LLMDecision
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from, settings_in
from council.base.errors import InputError
from council.base.flags import listed
from council.base.forking import cached_property
from council.base.notices import Notice, notice_of
from council.calibration.fitted_rule import DecisionPolicy
from council.config.stakes import Stakes
from council.grading.table_fit import Prediction, TableFit
from council.protocols.openings import opening_prices
from council.protocols.records import Usage
from council.protocols.trace import Trace
from council.runs.sinks.decisions import Decided
from council.studies.metrics import Scores
from council.studies.splits import Split, folds_of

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
    """A rule in a comparison. `view` changes the traces that it reads. `labels` caps the labels that it is given."""

    name: str
    rule: Aggregator
    view: Callable[[Trace], Trace] | None = None
    labels: int | None = None
    isotonic: bool = False


def arm_specs(given: Iterable[RuleSpec] | None) -> list[RuleSpec] | None:
    """The rules of the keyword `arms`, which may be one text such as `plurality,bda-shared:s=8`."""
    if isinstance(given, str):
        return list(map(settings_in, listed(given)))
    return None if given is None else list(given)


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
    as_a_flag = {"escalate": str(spec.get("escalate")).lower(), "by": "+".join(by_columns(rule)) or spec.get("by")}
    shown = [
        f"{key}={as_a_flag.get(key, value)}"
        for key, value in spec.items()
        if key != "name" and not isinstance(value, dict)
    ]
    return Arm(":".join([str(spec.get("name", DEFAULT)), *shown]), rule)


class Heard(NamedTuple):
    """How much of a game a rule took: so many rounds, without these seats."""

    rounds: int
    not_asked: tuple[str, ...] = ()


@dataclass
class Predictor:
    """Runs one arm on splits of one list of traces, deciding as `grade` does. The rule sees no test gold."""

    arm: Arm
    source: Sequence[Trace]
    blinded: Sequence[Trace] | None = None
    #: For a rule that calls a model: its decision on each trace, what that cost, and the models that it called.
    decisions: Sequence[LLMDecision] | None = None
    spent: Sequence[Usage] = field(default_factory=list)
    models: Sequence[str] = ()
    #: For a rule that escalates. By default, those of the traces' calls.
    prices: Mapping[str, float] | None = None
    stakes: Stakes = field(default_factory=Stakes)

    def __post_init__(self) -> None:
        self.traces = list(map(self.arm.view, self.source)) if self.arm.view else self.source
        if self.blinded and not self.arm.view:
            self._blind = self.blinded
        else:
            self._blind = [trace.blinded() for trace in self.traces]
        if self.prices is None and escalates(self.arm.rule):
            self.prices = opening_prices(self.source)
        self._policy = DecisionPolicy(self.arm.rule, stakes=self.stakes, prices=self.prices)
        self._golds = [trace.gold or "" for trace in self.traces]
        self._is_a_scale = all(trace.task.is_ordered for trace in self.traces)
        self._tested_games: list[tuple[int, Heard]] = []

    @cached_property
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
        predictions = self._predictions(train, test)
        self._tested_games += [(row, self._heard(x)) for row, x in zip(test, predictions, strict=True)]
        posteriors = [prediction.posterior for prediction in predictions]
        if self.arm.isotonic:
            golds = [self._golds[row] for row in train]
            posteriors = _isotonic(posteriors, self._held_out(train), golds)
        return posteriors, [prediction.answer for prediction in predictions]

    def score(self, split: Split) -> Scores:
        posteriors, answers = self.predict(split)
        return Scores.of(posteriors, [self._golds[row] for row in split.test], answers, self._is_a_scale)

    def _predictions(self, train: Sequence[int], test: Sequence[int]) -> list[Prediction]:
        if self.decisions is not None:
            return [self._as_predicted(self.decisions[row], self._blind[row]) for row in test]
        fit = TableFit(self._policy, [self.traces[row] for row in train], self._unsupervised)
        return fit.predictions([self._blind[row] for row in test])

    def _held_out(self, train: Sequence[int]) -> list[dict[str, float]]:
        """Each label's posterior from a fit on the labels of other groups."""
        found: dict[int, dict[str, float]] = {}
        for inner in folds_of([self.traces[row] for row in train], seed=0):
            predictions = self._predictions([train[x] for x in inner.train], [train[x] for x in inner.test])
            found |= zip(inner.test.tolist(), (x.posterior for x in predictions), strict=True)
        return [found[place] for place in range(len(train))]

    @cached_property
    def _unsupervised(self) -> Aggregator | None:
        """The rule as fitted on every trace, if it reads no label."""
        return None if self.arm.rule.supervised else fitted(self.arm.rule, self._blind)

    def _as_predicted(self, decision: LLMDecision, trace: Trace) -> Prediction:
        posterior = decision.posterior
        # A question that the model failed on counts as wrong, and as no opinion where the arm has probabilities.
        if self.gives_probability and not posterior:
            posterior = dict.fromkeys(trace.labels, 1 / len(trace.labels))
        return Prediction(decision.answer, posterior, trace, self.arm.rule)

    def _heard(self, prediction: Prediction) -> Heard:
        trace = prediction.heard
        if isinstance(prediction.rule, BestSeat) and prediction.rule.learned_:
            best = prediction.rule.learned_.best
            return Heard(trace.rounds, tuple(seat for seat in trace.seats if seat != best))
        return Heard(trace.rounds, trace.not_asked)


def require_texts(arm: Arm, traces: Sequence[Trace]) -> None:
    if not all(trace.question for trace in traces):
        raise InputError(f"{arm.name} needs the text of each question, and these traces have none")


def model_predictor(arm: Arm, traces: Sequence[Trace], decided: Sequence[Decided]) -> Predictor:
    """The arm's predictor, from what its rule decided on each trace."""
    spent = [Usage.of(log.calls, as_if_uncached=True) for _, log in decided]
    models = sorted({x.model for _, log in decided for records in (log.calls, log.failures) for x in records})
    return Predictor(arm, traces, None, [decision for decision, _ in decided], spent, models=models)


def about_failures(arm: Arm, decided: Sequence[Decided]) -> list[Notice]:
    """A notice if any of the rule's calls failed or could not be read, since its scores then say little of the rule."""
    failures = [failure for _, log in decided for failure in log.failures]
    unanswered = sum(decision.answer is None for decision, _ in decided)
    if not failures and not unanswered:
        return []
    causes = Counter(f"{failure.kind} from {failure.model}" for failure in failures)
    message = f"{arm.name} gave no answer on {unanswered:,} of {len(decided):,} games, and those count as wrong"
    if failures:
        counts = ", ".join(f"{times:,} {cause}" for cause, times in causes.most_common())
        message += f"; its failed calls: {counts}; the first was {failures[0].message}"
    return [notice_of("rule_failed", message, arm=arm.name, unanswered=unanswered, failures=dict(causes))]


def _isotonic(
    posteriors: Sequence[dict[str, float]], held_out: Sequence[dict[str, float]], golds: Sequence[str]
) -> list[dict[str, float]]:
    """The posteriors with each confidence recalibrated by a monotone map, learned from `held_out` and its `golds`."""
    from sklearn.isotonic import IsotonicRegression  # It takes most of a second, and few comparisons need it.

    scores = Scores.of(held_out, golds)
    curve = IsotonicRegression(out_of_bounds="clip").fit(scores.confidence, scores.right)
    chances = curve.predict([max(posterior.values()) for posterior in posteriors])
    return [_with_confidence(posterior, chance) for posterior, chance in zip(posteriors, chances, strict=True)]


def _with_confidence(posterior: dict[str, float], confidence: float) -> dict[str, float]:
    """The posterior with this confidence. The rivals share what is left, in their old proportions."""
    answer = leaders(posterior)[0]
    rest = sum(chance for label, chance in posterior.items() if label != answer)
    mapped = {}
    for label, chance in posterior.items():
        share = chance / rest if rest > 0 else 1 / (len(posterior) - 1)
        mapped[label] = (1 - confidence) * share
    mapped[answer] = float(confidence)
    return mapped
