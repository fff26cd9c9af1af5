"""A verdict as it is kept: inside its own trace."""

from pydantic import ValidationError

from council.base.errors import InputError, explain
from council.calibration.verdict import ROUNDING, Verdict
from council.protocols.trace import Trace


def trace_with_verdict(verdict: Verdict) -> Trace:
    """Its trace, as it is stored: with the verdict in it."""
    return verdict.trace.model_copy(update={"verdict": verdict.model_dump(mode="json", exclude={"trace"})})


def verdict_given(trace: Trace) -> Verdict | None:
    if trace.verdict is None:
        return None
    damaged = f"the verdict stored with question {trace.id!r:.80} is damaged"
    # The defaults of these two would make them up.
    if missing := {"id", "time"} - trace.verdict.keys():
        raise InputError(f"{damaged}: it has no `{min(missing)}`")
    # A later release may have stored more.
    known = {name: value for name, value in trace.verdict.items() if name in Verdict.model_fields}
    try:
        verdict = Verdict.model_validate({**known, "trace": trace})
    except ValidationError as error:
        raise InputError(f"{damaged}: {explain(error)}") from None
    if flaw := _flaw_in(verdict):
        raise InputError(f"{damaged}: {flaw}")
    return verdict


def _flaw_in(verdict: Verdict) -> str | None:
    named = [verdict.answer, *verdict.posterior] if verdict.answer else []
    if verdict.explanation:
        named += [verdict.explanation.runner_up, *(standing.answer for standing in verdict.explanation.earlier)]
    if strangers := set(named) - set(verdict.trace.labels):
        return f"{min(strangers)!r:.80} is not one of the candidates"
    if not all(0 <= chance <= 1 + ROUNDING for chance in [verdict.confidence or 0, *verdict.posterior.values()]):
        return "a probability is not between 0 and 1"
    return None
