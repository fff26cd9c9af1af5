"""The verdict of a rule that calls a model."""

from council.decision.verdict import Verdict, mishaps
from council.engine.consulting import Consultant
from council.protocols.records import NoAnswerError
from council.protocols.trace import Trace


async def consulted_verdict(consultant: Consultant, trace: Trace) -> Verdict:
    decision, log = await consultant.decide(trace)
    if decision.answer is None:
        raise NoAnswerError(log.failures)
    trace = trace.model_copy(update={"calls": (*trace.calls, *log.calls), "failures": (*trace.failures, *log.failures)})
    name = consultant.rule.name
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
        evidence=consultant.rule.evidence(trace.blinded()),
        details=decision.details,
        usage=trace.usage,
        trace=trace,
    )
