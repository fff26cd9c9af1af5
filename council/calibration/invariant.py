"""The one place that says whether a verdict is calibrated.

It is only if the fit covers these seats, prompts, protocol and task, and the seats that actually spoke, and no standing
alarm speaks against it. What can't be read or known counts against it.
"""

from collections.abc import Sequence

from council.aggregators.auto.drift.history import History
from council.aggregators.auto.drift.notices import standing_alarm
from council.aggregators.base import Aggregator
from council.aggregators.llm.base import LLMAggregator
from council.base.notices import Notice
from council.calibration.coverage import FitCoverage
from council.protocols.trace import Trace

# While an alarm stands, these follow from it, and its own notice says what to do.
_FOR_WANT_OF_LABELS = ("too_few_labels", "worse_than_guessing", "seat_not_in_fit")


def why_not_calibrated(
    rule: Aggregator,
    coverage: FitCoverage | None,
    trace: Trace | None = None,
    history: History | None = None,
    unreadable: Sequence[Notice] = (),
) -> list[Notice]:
    """Every reason. With no `trace`, those that hold for any question.

    `coverage` is None if there is no fit. `unreadable` tells of stored state that could not be read.
    """
    gaps = list(unreadable)
    if coverage:
        gaps += coverage.gaps
    elif not isinstance(rule, LLMAggregator):
        gaps.append(_no_fit(rule))
    if not rule.calibrates:
        gaps.append(Notice(code="no_probability", message=f"the confidence of {rule.name} is not a probability"))
    if history:
        gaps += standing_alarm(history)
    if trace:
        gaps += [Notice(code="rule_caution", message=text) for text in rule.cautions(trace.blinded())]
    if trace and coverage:
        gaps += coverage.gaps_for(trace)
    if history and history.recovering:
        return [gap for gap in gaps if gap.code not in _FOR_WANT_OF_LABELS]
    return gaps


def _no_fit(rule: Aggregator) -> Notice:
    if rule.fitted_:
        message = (
            f"{rule.name} decides as it was fitted before it was passed in, and nothing records on which seats; "
            "calibrate this council"
        )
        return Notice(code="unknown_origin", message=message)
    return Notice(code="no_fit", message="there is no fit; calibrate on about 25 labelled questions")
