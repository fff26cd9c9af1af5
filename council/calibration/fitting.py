"""Making a fit from labelled traces, and a rule from a saved fit."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from council.aggregators.base import Aggregator, columns_read, fitted
from council.base.errors import InputError
from council.base.frozen import digest
from council.base.notices import Notice, notice_of
from council.calibration.coverage import MOST_UNMATCHED, unmatched_golds
from council.calibration.fit_tasks import tasks_among
from council.calibration.store.fits import Fit
from council.models.request import question_tokens
from council.protocols.openings import mean_openings
from council.protocols.question import with_only_columns
from council.protocols.records import Setup
from council.protocols.tasks.task import StoredTask, Task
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
    task: Task,
    feedback: Sequence[Trace] = (),
    notices: Sequence[Notice] = (),
    **record: Any,
) -> Fit:
    """A fit on the `played` games and the `feedback`. `record` has any other of its fields."""
    share, unmatched = unmatched_golds(played)
    if share >= MOST_UNMATCHED:
        raise InputError(f"nothing was fitted, since {unmatched}")
    if unmatched and share > _UNMATCHED_WORTH_A_WORD:
        notices = [*notices, unmatched]
    traces = [*played, *feedback]
    rule = fitted(unfitted_rule, traces)
    state = rule.state()
    kept = [with_only_columns(trace, columns_read(rule, trace.row)) for trace in traces]
    _require_no_other_column(rule, traces, kept)
    calls = [call for trace in played for call in trace.calls]
    served = sorted({(call.seat, call.served_by) for call in calls if call.served_by})
    return Fit(
        id=digest([trace.model_dump_json() for trace in kept]),
        aggregator=rule.name,
        settings=settings,
        setup=setup,
        tasks=tuple(map(StoredTask.of, tasks_among(traces, task))),
        created=time.time(),
        answered=min((call.time or 0 for call in calls), default=0),
        served_by={seat: tuple(name for owner, name in served if owner == seat) for seat, _ in served},
        openings=mean_openings(played),
        question_tokens=question_tokens(played),
        notices=(*notices, *(Notice(code="weak_fit", message=text) for text in rule.warnings_)),
        state=state,
        state_version=rule.state_version,
        # A rule with no state is refitted on loading, and may read more than the typed moves.
        examples=tuple(trace if state is None else trace.skeleton(trace.row) for trace in kept),
        **record,
    )


def _require_no_other_column(rule: Aggregator, traces: Sequence[Trace], kept: Sequence[Trace]) -> None:
    """Refuse a rule that reads a column which its fit won't keep, since it would decide otherwise once loaded."""
    if rule.reads_votes_alone or all(trace.row == other.row for trace, other in zip(traces, kept, strict=True)):
        return
    as_fitted = rule.posteriors([trace.blinded() for trace in traces])
    with suppress(KeyError):
        if rule.posteriors([trace.blinded() for trace in kept]) == as_fitted:
            return
    raise InputError(
        f"{rule.name} reads `trace.row`, and a fit keeps only the columns that its rule names; give it "
        f"`reads_columns` with any of {', '.join(traces[0].row):.200}, and calibrate again, which calls no model"
    )


def calibration_notices(traces: Sequence[Trace], asked: int) -> list[Notice]:
    """What a fit should say of how its games went."""
    failed = Counter(seat for trace in traces for seat in {failure.seat for failure in trace.failures})
    cause = {failure.seat: f"{failure.kind}: {failure.message}" for trace in traces for failure in trace.failures}
    notices = []
    for seat, times in failed.items():
        message = f"seat {seat} failed on {times} of {len(traces)} calibration questions ({cause[seat]})"
        notices.append(notice_of("calibration_failures", message, seat=seat, failed=times, questions=len(traces)))
    if unanswered := asked - len(traces):
        message = f"no seat answered {unanswered} of the calibration questions"
        notices.append(notice_of("calibration_failures", message, failed=unanswered, questions=asked))
    return notices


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
    """The trace with these seats renamed, so that their proposals are still there for others' replies to target."""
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
