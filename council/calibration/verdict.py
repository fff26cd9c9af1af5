"""What a council returns."""

import uuid
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader
from pydantic import Field

from council.aggregators._core.additive import NEGLIGIBLE_WEIGHT
from council.aggregators.base import SeatEvidence, leaders
from council.base.notices import Notice, WithNotices
from council.calibration.explanation import TERM_NAMES, Explanation
from council.protocols.records import Usage
from council.protocols.trace import Trace

ROUNDING = 1e-9
#: A chat completion's id is this, and then its verdict's.
COMPLETION_PREFIX = "chatcmpl-"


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
        explanation: The `terms`, such as the base rate, that add up with the seats' contributions to the `total` lead
            over the `runner_up`; and what the later rounds did. None under a rule of your own, or one that calls a
            model.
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
    explanation: Explanation | None = Field(None, repr=False)
    not_asked: dict[str, str] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict, repr=False)
    usage: Usage
    trace: Trace = Field(repr=False)

    def _repr_html_(self) -> str:
        environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
        return environment.get_template("verdict.html.jinja").render(
            verdict=self,
            percent=percent,
            tied=tied_answers(self),
            answers_of=answers_of,
            stance_of=stance_of,
            term_names=TERM_NAMES,
        )


def tied_answers(verdict: Verdict) -> list[str]:
    """The answers that share the first place, if several do."""
    explanation = verdict.explanation
    if not verdict.posterior or (explanation and explanation.total > ROUNDING):
        return []
    likeliest = leaders(verdict.posterior)
    if verdict.answer in likeliest and len(likeliest) > 1:
        return likeliest
    return [verdict.answer, explanation.runner_up] if explanation else []  # Costs made them equal.


def stance_of(verdict: Verdict, seat: str) -> str:
    """A seat may open honestly and lie in the debate, which its opening's weight doesn't show."""
    stance = verdict.evidence[seat].stance or ""
    later = verdict.explanation.later_weights.get(seat, 0) if verdict.explanation else 0
    if later <= -NEGLIGIBLE_WEIGHT and stance != "inverted":
        return f"opening {stance}, later moves inverted"
    return stance


def answers_of(verdict: Verdict, seat: str) -> list[str]:
    """A seat's last answer, after its opening if that was another. Most of its contribution is its opening's."""
    trace = verdict.trace
    last = verdict.evidence[seat].answer
    if last is None:
        return []
    opening = next((trace.answer_of(move) for move in trace.moves if move.seat == seat and move.opens), last)
    return [opening, last] if trace.rounds > 1 and opening != last else [last]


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
