"""The verdict: what a council returns, how its lead is explained, and how it is stored with its trace."""

import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

from jinja2 import Environment, PackageLoader
from pydantic import Field, ValidationError

from council.aggregators._core.additive import NEGLIGIBLE_WEIGHT
from council.aggregators.base import SeatEvidence, Unit, leaders
from council.base.errors import InputError, explain
from council.base.frozen import Frozen
from council.base.notices import Notice, WithNotices, prefixed
from council.display.result import Record, Result
from council.protocols.openings import challengers
from council.protocols.records import Usage
from council.protocols.trace import Trace

Term = Literal["base_rate", "unanimous", "lone", "none_of_these", "by", "correction", "costs", "other"]

TERM_NAMES: dict[Term, str] = {
    "base_rate": "Base rate",
    "unanimous": "The openings were unanimous",
    "lone": "One opening stood alone",
    "none_of_these": "Every seat may be wrong",
    "by": "Bias for such rows",
    "correction": "Correction to base_rate",
    "costs": "Costs",
    "other": "The rule's other terms",
}
ROUNDING = 1e-9
#: A chat completion's id is this, and then its verdict's.
COMPLETION_PREFIX = "chatcmpl-"
NOT_CALIBRATED = "not calibrated: "


class Standing(Frozen):
    """The verdict as it stood after an earlier round. It is not calibrated for that round."""

    answer: str
    posterior: dict[str, float]


class Explanation(Frozen):
    """What a verdict's lead over the runner-up is made of. The seats' contributions and the `terms` add up to `total`.

    Attributes:
        runner_up: The answer that came second.
        total: The log-odds of the verdict over it, weighted by any costs. Under a voting rule, the lead in votes.
        unit: `log-odds` or `votes`.
        terms: What is no one seat's doing: the `base_rate` that the rule learned or was given; openings that were
            `unanimous`, or one that was `lone`; `none_of_these`; the bias that `by` gives the row; the `correction`
            to a council's own `base_rate`; `costs`; and whatever `other` thing a subclass of a rule adds.
        later_weights: For each seat that moved after its opening, what those moves added to the answer that it ended
            on. Below zero, they count against it.
        earlier: The `answer` and `posterior` after each round but the last.
    """

    runner_up: str
    total: float
    unit: Unit
    terms: dict[Term, float]
    later_weights: dict[str, float] = Field(default_factory=dict)
    earlier: list[Standing] = Field(default_factory=list)


def new_verdict_id() -> str:
    return uuid.uuid4().hex[:16]


class Verdict(Result, WithNotices):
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

    __view__ = "council.calibration.verdict_view:verdict_view"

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

    def _records(self) -> Iterator[Record]:
        for label in self.trace.labels if self.answer else ():
            chance = self.posterior.get(label)
            yield {
                "candidate": label,
                "posterior": chance,
                "is_answer": label == self.answer,
                "calibrated": self.calibrated,
            }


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
    """The seat's stance in words. It may open honestly and lie later, which its opening's weight doesn't show."""
    stance = verdict.evidence[seat].stance or ""
    if reply := challengers(verdict.trace).get(seat):
        return ", ".join(filter(None, ["conceded" if reply.force == "concede" else "challenged", stance]))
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
    return prefixed(gap, NOT_CALIBRATED)


def percent(chance: float | None) -> str:
    """A probability as a percentage, never rounded up to certainty."""
    if chance is None:
        return "n/a"
    return ">99.9%" if 0.9995 <= chance < 1 else f"{to_a_thousandth(chance):.1%}"


def to_a_thousandth(chance: float) -> float:
    """A probability as it is shown. Halves go to the even digit, so that two which add up to 1 still do."""
    return round(round(1000 * chance, 6)) / 1000


def trace_with_verdict(verdict: Verdict) -> Trace:
    """The verdict's trace as it is stored, with the verdict in it."""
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
    if unknown := set(named) - set(verdict.trace.labels):
        return f"{min(unknown)!r:.80} is not one of the candidates"
    if not all(0 <= chance <= 1 + ROUNDING for chance in [verdict.confidence or 0, *verdict.posterior.values()]):
        return "a probability is not between 0 and 1"
    return None


def no_verdict(trace: Trace, rule: str, cause: str) -> Verdict:
    """What stands for the verdict of a row that failed. It isn't validated, since its trace may have no candidates."""
    return Verdict.model_construct(
        answer="",
        confidence=None,
        posterior={},
        calibrated=False,
        notices=[Notice(code="no_answer", message=cause)],
        warnings=[cause],
        aggregator=rule,
        evidence={},
        usage=trace.usage,
        trace=trace,
    )
