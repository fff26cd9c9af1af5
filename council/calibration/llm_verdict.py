"""The verdict of a rule that calls a model."""

from collections.abc import Sequence

from council.aggregators.llm.base import Decision, LLMAggregator
from council.calibration.verdict import Verdict, mishaps
from council.protocols.records import Call, Failure, NoAnswerError
from council.protocols.trace import Trace


def llm_verdict(
    rule: LLMAggregator, trace: Trace, decision: Decision, calls: Sequence[Call], failures: Sequence[Failure]
) -> Verdict:
    if decision.answer is None:
        raise NoAnswerError(failures)
    trace = trace.model_copy(update={"calls": (*trace.calls, *calls), "failures": (*trace.failures, *failures)})
    name = rule.name
    doubt = (
        f"the confidence of {name} is an argument's strength" if decision.posterior else f"{name} gives no probability"
    )
    return Verdict(
        answer=decision.answer,
        confidence=decision.posterior.get(decision.answer),
        posterior=decision.posterior,
        calibrated=False,
        warnings=[f"not calibrated: {doubt}", *mishaps(trace)],
        aggregator=name,
        evidence=rule.evidence(trace.blinded()),
        details=decision.details,
        usage=trace.usage,
        trace=trace,
    )
