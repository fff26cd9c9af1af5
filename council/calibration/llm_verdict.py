"""The verdict of a rule that calls a model."""

from collections.abc import Sequence

from council.aggregators.llm.base import LLMAggregator, LLMDecision
from council.calibration.coverage import why_not_calibrated
from council.calibration.reason import reason_for
from council.calibration.trace_notices import trace_notices
from council.calibration.verdict import Verdict, not_calibrated
from council.protocols.records import Call, Failure, NoAnswerError
from council.protocols.trace import Trace


def llm_verdict(
    rule: LLMAggregator, trace: Trace, decision: LLMDecision, calls: Sequence[Call], failures: Sequence[Failure]
) -> Verdict:
    if decision.answer is None:
        raise NoAnswerError(failures)
    trace = trace.model_copy(update={"calls": (*trace.calls, *calls), "failures": (*trace.failures, *failures)})
    gaps = why_not_calibrated(rule, None)
    evidence = rule.evidence(trace.blinded())
    return Verdict(
        answer=decision.answer,
        confidence=decision.posterior.get(decision.answer),
        posterior=decision.posterior,
        score=trace.task.score(decision.posterior),
        calibrated=not gaps,
        reason=reason_for(decision.answer, trace, lambda: evidence),
        notices=[*map(not_calibrated, gaps), *trace_notices(trace)],
        aggregator=rule.name,
        evidence=evidence,
        details=decision.details,
        usage=trace.usage,
        trace=trace,
    )
