"""The arms of a comparison whose rule calls a model."""

from collections import Counter
from collections.abc import Sequence

from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.protocols.records import Usage
from council.protocols.trace import Trace
from council.runs.sinks.decisions import Decided
from council.studies.arms import Arm, Predictor


def require_texts(arm: Arm, traces: Sequence[Trace]) -> None:
    if not all(trace.question for trace in traces):
        raise InputError(f"{arm.name} needs the text of each question, and these traces have none")


def model_predictor(arm: Arm, traces: Sequence[Trace], decided: Sequence[Decided]) -> Predictor:
    """The arm's predictor, from what its rule decided on each trace."""
    spent = [Usage.of(log.calls, as_if_uncached=True) for _, log in decided]
    models = sorted({x.model for _, log in decided for records in (log.calls, log.failures) for x in records})
    return Predictor(arm, traces, None, [decision for decision, _ in decided], spent, models=models)


def about_failures(arm: Arm, decided: Sequence[Decided]) -> list[Notice]:
    """A notice if any of the rule's calls failed or could not be read, since its scores then say little of the rule."""
    failures = [failure for _, log in decided for failure in log.failures]
    unanswered = sum(decision.answer is None for decision, _ in decided)
    if not failures and not unanswered:
        return []
    causes = Counter(f"{failure.kind} from {failure.model}" for failure in failures)
    message = f"{arm.name} gave no answer on {unanswered:,} of {len(decided):,} games, and those count as wrong"
    if failures:
        counts = ", ".join(f"{times:,} {cause}" for cause, times in causes.most_common())
        message += f"; its failed calls: {counts}; the first was {failures[0].message}"
    return [notice_of("rule_failed", message, arm=arm.name, unanswered=unanswered, failures=dict(causes))]
