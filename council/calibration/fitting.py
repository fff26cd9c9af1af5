"""Making a fit from labelled traces, and a rule from a saved fit."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from council.aggregators.base import Aggregator, fitted
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice
from council.calibration.coverage import MOST_UNMATCHED
from council.calibration.store.fits import Fit
from council.calibration.task import unmatched_golds
from council.protocols.openings import first_answers, mean_openings
from council.protocols.records import Setup
from council.protocols.trace import Trace

logger = logging.getLogger(__name__)

_UNMATCHED_WORTH_A_WORD = 1 / 3

#: The settings that a rule was made with. Those of a built-in rule that was passed as an object are unknown.
RuleSettings = dict[str, Any] | None


def make_fit(
    unfitted_rule: Aggregator,
    settings: RuleSettings,
    played: Sequence[Trace],
    setup: Setup,
    feedback: Sequence[Trace] = (),
    notices: Sequence[Notice] = (),
    **record: Any,
) -> Fit:
    """`record` is what else the fit is to say of itself, by the names of its fields."""
    unmatched, sentence = unmatched_golds(played)
    if unmatched >= MOST_UNMATCHED:
        raise InputError(f"nothing was fitted, since {sentence}")
    if unmatched > _UNMATCHED_WORTH_A_WORD:
        notices = [*notices, Notice(code="unmatched_golds", message=sentence)]
    distinct = _without_copies(played)
    if copies := len(played) - len(distinct):
        message = f"{copies} of {len(played)} calibration questions repeat another, and add no label"
        notices = [*notices, Notice(code="weak_fit", message=message)]
    traces = [*distinct, *feedback]
    rule = fitted(unfitted_rule, traces)
    state = rule.state()
    calls = [call for trace in played for call in trace.calls]
    served = sorted({(call.seat, call.served_by) for call in calls if call.served_by})
    return Fit(
        id=digest([trace.model_dump_json() for trace in traces]),
        aggregator=rule.name,
        settings=settings,
        setup=setup,
        created=time.time(),
        answered=min((call.time or 0 for call in calls), default=0),
        served_by={seat: tuple(name for owner, name in served if owner == seat) for seat, _ in served},
        openings=mean_openings(played),
        notices=(*notices, *(Notice(code="weak_fit", message=text) for text in rule.warnings_)),
        state=state,
        state_version=rule.state_version,
        # A rule with no state is refitted on loading, and may read more than the typed moves.
        examples=tuple(traces if state is None else map(Trace.skeleton, traces)),
        **record,
    )


def _without_copies(traces: Sequence[Trace]) -> list[Trace]:
    """A question that is listed twice and answered alike is one label. Recorded votes may have no text to tell by."""
    distinct: dict[object, Trace] = {}
    for place, trace in enumerate(traces):
        key = (trace.content(), trace.gold, *first_answers(trace).values()) if trace.question else place
        distinct.setdefault(key, trace)
    return list(distinct.values())


def calibration_notices(traces: Sequence[Trace], asked: int) -> list[Notice]:
    """What a fit should say of how its games went."""
    failed = Counter(seat for trace in traces for seat in {failure.seat for failure in trace.failures})
    cause = {failure.seat: f"{failure.kind}: {failure.message}" for trace in traces for failure in trace.failures}
    messages = [
        f"seat {seat} failed on {times} of {len(traces)} calibration questions ({cause[seat]})"
        for seat, times in failed.items()
    ]
    if len(traces) < asked:
        messages.append(f"no seat answered {asked - len(traces)} of the calibration questions")
    return [Notice(code="calibration_failures", message=message) for message in messages]


def restored(unfitted_rule: Aggregator, settings: RuleSettings, fit: Fit, swapped: Collection[str]) -> Aggregator:
    """The rule as `fit` left it, having forgotten the `swapped` seats.

    The stored state is only a short cut: wherever it doesn't serve, the rule is fitted again on the fit's examples.
    """
    same_rule = settings is not None and (fit.aggregator, fit.settings) == (unfitted_rule.name, settings)
    if same_rule and not swapped:
        if fit.state_version > unfitted_rule.state_version:
            raise InputError(
                f"the fit holds version {fit.state_version} of {unfitted_rule.name}'s state, and this one reads up to "
                f"{unfitted_rule.state_version}; upgrade, or calibrate again"
            )
        try:
            if (state := _migrated_state(unfitted_rule, fit)) is not None:
                rule = copy.deepcopy(unfitted_rule)
                rule.restore(state)
                return rule
        except (KeyError, TypeError, ValueError) as error:
            logger.warning("the stored state of %s can't be read, so it is fitted again: %r", unfitted_rule.name, error)
    return fitted(unfitted_rule, [forgetting(trace, swapped) for trace in fit.examples])


def forgetting(trace: Trace, seats: Collection[str]) -> Trace:
    """Under another name, the old seats' proposals are still there for the others' replies to target."""
    if not seats:
        return trace
    name = {seat: f"{seat} (replaced)" if seat in seats else seat for seat in trace.seats}
    moves = tuple(move.model_copy(update={"seat": name[move.seat]}) for move in trace.moves)
    return trace.model_copy(update={"seats": tuple(name.values()), "moves": moves})


def _migrated_state(rule: Aggregator, fit: Fit) -> dict[str, Any] | None:
    state = copy.deepcopy(fit.state)
    for version in range(fit.state_version, rule.state_version):
        if state is not None:
            state = rule.migrate_state(state, version)
    return state
