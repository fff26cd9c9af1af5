"""What a council returns."""

import uuid
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader
from pydantic import Field

from council.aggregators.base import SeatEvidence
from council.base.notices import Notice, WithNotices
from council.protocols.records import Usage
from council.protocols.trace import Trace


def new_verdict_id() -> str:
    return uuid.uuid4().hex[:16]


class Verdict(WithNotices):
    """A council's answer to one question, with how sure it is and how it got there.

    Attributes:
        id: Names this verdict to `Council.feedback`.
        time: When it was given.
        fit: The id of the saved fit that was in force, if there was one.
        answer: The likeliest candidate or, under `costs`, the least costly. A tie goes to the first listed.
        confidence: The posterior of `answer`. None under a rule that gives no probability.
        posterior: Every candidate's. Empty under a rule that gives no probability.
        score: On a scale, the posterior mean. Levels that are words count as 1, 2, 3 and so on. Otherwise None.
        calibrated: Whether the confidence can be read as a probability. If not, a notice says why.
        abstained: Under `max_error`, whether a human should decide. `answer` is then only a best guess.
        answer_set: Under `max_error`, the answers that can't be ruled out.
        reason: A seat's argument for `answer`, quoted. If no seat argued for it, it says so.
        notices: All that a reader should know, each with a stable code. `warnings` is their text.
        aggregator: The rule's name.
        evidence: Each seat's part in the decision.
        not_asked: Under escalation, each seat that was not asked, with why.
        details: What only some rules have, such as an argument tree.
        usage: Calls, tokens and dollars.
        trace: Every move, raw reply and failure.

    >>> from council import Council
    >>> verdict = Council.from_yaml("council.yaml").deliberate("Is aspirin an NSAID?", ["yes", "no"])
    >>> verdict.answer, verdict.calibrated, [notice.code for notice in verdict.notices]
    ('yes', False, ['no_fit'])
    """

    id: str = Field(default_factory=new_verdict_id)
    time: datetime = Field(default_factory=lambda: datetime.now(UTC), repr=False)
    fit: str | None = Field(None, repr=False)
    answer: str
    confidence: float | None
    posterior: dict[str, float]
    score: float | None = None
    calibrated: bool
    abstained: bool = False
    answer_set: list[str] | None = None
    reason: str = ""
    aggregator: str
    evidence: dict[str, SeatEvidence]
    not_asked: dict[str, str] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict, repr=False)
    usage: Usage
    trace: Trace = Field(repr=False)

    def _repr_html_(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
        return environment.get_template("verdict.html.jinja").render(verdict=self, percent=percent)


def trace_with_verdict(verdict: Verdict) -> Trace:
    """Its trace, as it is stored: with the verdict in it."""
    return verdict.trace.model_copy(update={"verdict": verdict.model_dump(mode="json", exclude={"trace"})})


def verdict_given(trace: Trace) -> Verdict | None:
    return None if trace.verdict is None else Verdict.model_validate({**trace.verdict, "trace": trace})


def with_notice(verdict: Verdict, notice: Notice) -> Verdict:
    update = {"notices": [*verdict.notices, notice], "warnings": [*verdict.warnings, notice.message]}
    return verdict.model_copy(update=update)


def not_calibrated(gap: Notice) -> Notice:
    """A reason why the fit doesn't hold, as a verdict words it."""
    return Notice(code=gap.code, message=f"not calibrated: {gap.message}")


def percent(chance: float | None) -> str:
    """Never rounded up to certainty."""
    if chance is None:
        return "n/a"
    return ">99.9%" if 0.9995 <= chance < 1 else f"{chance:.1%}"
