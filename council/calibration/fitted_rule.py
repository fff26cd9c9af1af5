"""A fitted rule with what it can vouch for, and its decision on one trace."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from council.aggregators.base import Aggregator, SeatEvidence
from council.aggregators.escalation import Escalator
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage
from council.calibration.decision import Decision
from council.calibration.reason import reason_for
from council.calibration.risk import RiskController
from council.calibration.verdict import Verdict, not_calibrated
from council.protocols.pairs import seat_of
from council.protocols.scales import mean_score
from council.protocols.trace import Trace


def _marking_the_unasked(evidence: dict[str, SeatEvidence], trace: Trace) -> dict[str, SeatEvidence]:
    """A rule needn't tell a seat that was not asked from one that was silent."""
    left_out = [seat for seat in evidence if seat_of(seat) in trace.not_asked]
    return evidence | dict.fromkeys(left_out, SeatEvidence(answer=None, stance="not asked"))


class Ruling(NamedTuple):
    """A verdict's substance, which traces that were answered alike can share. Its rule read it as `blind`."""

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
        return mean_score(self.blind, self.posterior)

    def verdict(self, verdict_id: str, trace: Trace) -> Verdict:
        evidence, explanation = self.decision.explained(self.blind, self.posterior)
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
    """What decides when certain turns are missing, or none."""

    decision: Decision
    coverage: FitCoverage | None
    risk: RiskController | None
    ignored: frozenset[str] = frozenset()

    @property
    def rule(self) -> Aggregator:
        return self.decision.rule

    def escalator(self, prices: Mapping[str, float]) -> Escalator:
        """Under `max_error`, it is the one whose verdicts were tested, if any passed."""
        if self.risk:
            return self.risk.escalator or Escalator(everyone="too_few_labels")
        return self.decision.escalator(prices)

    def ruling(
        self, blind: Trace, gaps: Sequence[Notice], others: Sequence[Notice], posterior: dict[str, float] | None = None
    ) -> Ruling:
        """`gaps` say why it is not calibrated. `posterior` is the rule's, if it was worked out with many others."""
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
                reason = "the fit can't vouch for it" if stale and risk.threshold else risk.shortfall()
                notices.insert(0, Notice(code="abstained", message=f"for a human to decide: {reason}"))
        posterior = decision.corrected(posterior) if posterior else decision.posterior(blind)
        notices += decision.notices(posterior)
        return Ruling(decision.answer(posterior), posterior, not gaps, abstained, answer_set, notices, decision, blind)
