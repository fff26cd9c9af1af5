"""A fitted rule with what it can vouch for, and its decision on one trace."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from council.aggregators.base import Aggregator, SeatEvidence, fitted
from council.aggregators.escalation import Escalator
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage
from council.calibration.decision import Decision, Explained
from council.calibration.reason import reason_for
from council.calibration.risk import RiskController
from council.calibration.verdict import Verdict, not_calibrated
from council.config.stakes import Stakes
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace


@dataclass(frozen=True)
class DecisionPolicy:
    """All that decides how traces become verdicts, but the labels. A live council and a table each have one.

    Attributes:
        rule: The rule, unfitted.
        task: The task that the council declares.
        prices: What each seat's opening costs. None unless the rule escalates.
        view: Gives the part of a table's trace that the rule is to read, if that is not all of it.
        label_weights: What each label counts for, by its id, where some systems have more than their share of them.
    """

    rule: Aggregator
    task: Task = field(default_factory=OpenAnswers)
    stakes: Stakes = field(default_factory=Stakes)
    max_error: float | None = None
    prices: Mapping[str, float] | None = None
    view: Callable[[Trace], Trace] | None = None
    label_weights: Mapping[str, float] | None = None

    def risk_on(self, labels: Sequence[Trace]) -> RiskController | None:
        """The abstention threshold that these labels support, if there is a `max_error`."""
        if self.max_error is None:
            return None
        fit = partial(fitted, self.rule)
        return RiskController(fit, labels, self.max_error, self.stakes, self.prices, self.label_weights)


def _marking_the_unasked(evidence: dict[str, SeatEvidence], trace: Trace) -> dict[str, SeatEvidence]:
    """The evidence with a mark on each seat that was not asked, which a rule needn't tell from a silent one."""
    if len({move.seat for move in trace.moves}) == len(trace.seats):
        return evidence
    had_a_turn = {trace.task.seat_of(seat) for seat, _ in trace.turns_given}
    unasked = {*trace.not_asked, *set(trace.real_seats) - had_a_turn}
    left_out = [seat for seat in evidence if trace.task.seat_of(seat) in unasked]
    return evidence | dict.fromkeys(left_out, SeatEvidence(answer=None, stance="not asked"))


class Ruling(NamedTuple):
    """A verdict that is yet to be explained, which rows that were voted alike can share.

    `blind` is the trace as its rule read it.
    """

    answer: str
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool
    answer_set: list[str] | None
    notices: list[Notice]
    decision: Decision
    blind: Trace

    @property
    def reason(self) -> str:
        return reason_for(self.answer, self.blind, lambda: self.decision.evidence(self.blind, self.posterior))

    @property
    def score(self) -> float | None:
        return self.blind.task.score(self.posterior)

    def verdict(self, verdict_id: str, trace: Trace, explained: Explained | None = None) -> Verdict:
        evidence, explanation = explained or self.decision.explained(self.blind, self.posterior)
        return Verdict(
            id=verdict_id,
            answer=self.answer,
            confidence=self.posterior[self.answer],
            posterior=self.posterior,
            score=self.score,
            calibrated=self.calibrated,
            abstained=self.abstained,
            answer_set=self.answer_set,
            reason=reason_for(self.answer, self.blind, lambda: evidence),
            notices=self.notices,
            aggregator=self.decision.rule.name,
            evidence=_marking_the_unasked(evidence, trace),
            explanation=explanation,
            not_asked=dict.fromkeys(trace.not_asked, "its answer was unlikely to change the verdict or its confidence"),
            usage=trace.usage,
            trace=trace,
        )


class FittedRule(NamedTuple):
    """A fitted rule with its coverage and its abstention threshold. `ignored` are seats that are known to lie."""

    decision: Decision
    coverage: FitCoverage | None
    risk: RiskController | None
    ignored: frozenset[str] = frozenset()

    @property
    def rule(self) -> Aggregator:
        return self.decision.rule

    def escalator(self, prices: Mapping[str, float]) -> Escalator:
        """The plan for asking one at a time. Under `max_error`, it is the one that was tested, if any passed."""
        if self.risk:
            return self.risk.escalator or Escalator(everyone="too_few_labels")
        return self.decision.escalator(prices)

    def ruling(
        self, blind: Trace, gaps: Sequence[Notice], others: Sequence[Notice], posterior: dict[str, float] | None = None
    ) -> Ruling:
        """The decision on one trace, after any costs, base rate and abstention.

        `gaps` say why it is not calibrated. `posterior` is the rule's, if it was worked out with many others.
        """
        decision, coverage, risk, _ = self
        odd_size = coverage.odd_size(blind) if coverage else []
        notices = [*map(not_calibrated, gaps), *others, *odd_size]
        abstained = False
        answer_set = None
        if risk:
            # A rule need not be calibrated to be certified, but its fit must still describe the council.
            stale = bool(odd_size) or any(gap.code != "no_probability" for gap in gaps)
            answer_set = list(blind.labels) if stale else risk.answer_set(blind)
            if risk.decision and not stale and risk.certifies(blind):
                decision = risk.decision
                posterior = None
            else:
                abstained = True
                notices.insert(0, risk.abstention(stale))
        posterior = decision.corrected(posterior) if posterior else decision.posterior(blind)
        notices += decision.notices(posterior)
        return Ruling(decision.answer(posterior), posterior, not gaps, abstained, answer_set, notices, decision, blind)
