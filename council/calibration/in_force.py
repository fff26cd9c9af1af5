"""A fitted rule with what it can vouch for, and its decision on one trace."""

from collections.abc import Sequence
from typing import NamedTuple

from council.aggregators.base import Aggregator, leaders
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage
from council.calibration.reason import reason_for
from council.calibration.risk import RiskController
from council.calibration.verdict import Verdict, not_calibrated
from council.protocols.trace import Trace


class Ruling(NamedTuple):
    """A verdict's substance, which traces that were answered alike can share. `rule` read the trace as `blind`."""

    answer: str
    posterior: dict[str, float]
    calibrated: bool
    abstained: bool
    answer_set: list[str] | None
    notices: list[Notice]
    rule: Aggregator
    blind: Trace

    @property
    def reason(self) -> str:
        return reason_for(self.answer, self.blind, lambda: self.rule.evidence(self.blind))

    def verdict(self, verdict_id: str, trace: Trace) -> Verdict:
        evidence = self.rule.evidence(self.blind)
        return Verdict(
            id=verdict_id,
            answer=self.answer,
            confidence=self.posterior[self.answer],
            posterior=self.posterior,
            calibrated=self.calibrated,
            abstained=self.abstained,
            answer_set=self.answer_set,
            reason=reason_for(self.answer, self.blind, lambda: evidence),
            notices=self.notices,
            aggregator=self.rule.name,
            evidence=evidence,
            usage=trace.usage,
            trace=trace,
        )


class InForce(NamedTuple):
    """What decides when certain turns are missing, or none."""

    rule: Aggregator
    coverage: FitCoverage | None
    risk: RiskController | None
    ignored: frozenset[str] = frozenset()

    def ruling(
        self, blind: Trace, gaps: Sequence[Notice], others: Sequence[Notice], posterior: dict[str, float] | None = None
    ) -> Ruling:
        """`gaps` say why it is not calibrated. `posterior` is the rule's, if it was worked out with many others."""
        rule, coverage, risk, _ = self
        odd_size = coverage.odd_size(blind) if coverage else []
        notices = [*map(not_calibrated, gaps), *others, *odd_size]
        abstained = False
        answer_set = None
        if risk:
            # A rule need not be calibrated to be certified, but its fit must still describe the council.
            stale = bool(odd_size) or any(gap.code != "no_probability" for gap in gaps)
            answer_set = list(blind.labels) if stale else risk.answer_set(blind)
            if risk.rule and not stale and risk.certifies(blind):
                rule = risk.rule
                posterior = None
            else:
                abstained = True
                reason = "the fit can't vouch for it" if stale and risk.threshold else risk.shortfall()
                notices.insert(0, Notice(code="abstained", message=f"for a human to decide: {reason}"))
        posterior = posterior or rule.posteriors([blind])[0]
        answer, *tied = leaders(posterior)
        if tied:
            message = f"a tie between {', '.join(map(repr, [answer, *tied]))}; the first listed is the answer"
            notices.append(Notice(code="tie", message=message))
        return Ruling(answer, posterior, not gaps, abstained, answer_set, notices, rule, blind)
