"""What the next calibration may keep of the last: which stored answers still hold, and which feedback."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from council.aggregators.drift.accuracy import hits
from council.aggregators.drift.evidence import rates_differ
from council.aggregators.drift.history import History
from council.aggregators.drift.records import Example, Observation
from council.base.notices import Notice, notice_of
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import beside_fit
from council.calibration.store.memory import FEEDBACK, OnlineStore, history_key
from council.protocols.records import Setup
from council.protocols.trace import Trace

# Feedback is dropped on a hint that a seat has changed since, for it could outweigh the fresh answers.
_ODDS_OF_A_CHANGE = 1


class CarryOver(NamedTuple):
    """The feedback and the cache cutoff that the last calibration passes to the next."""

    #: Stored answers from before this time were already set aside.
    replies_since: float
    #: When the latest alarm since then was raised; infinite if that can't be known.
    alarm_at: float | None
    feedback: list[Example]
    #: The labels that were held back, which the next fit may yet use.
    held: list[Example]
    notices: Sequence[Notice] = ()

    def feedback_beside(self, traces: Sequence[Trace], afresh: bool) -> list[Trace]:
        """The feedback to fit on beside `traces`.

        If the seats were asked `afresh`, it is kept only if they are as right now as they were in it.
        """
        if afresh:
            now = [Example(seen=Observation.of(trace, 0), trace=trace) for trace in traces]
            for seat in traces[0].seats:
                given = hits(self.feedback, seat)
                if given and rates_differ(given, hits(now, seat), _ODDS_OF_A_CHANGE):
                    return []
        asked = {FEEDBACK + trace.as_question().content() for trace in traces}
        latest = {example.trace.id: example.trace for example in self.feedback}
        return [trace for name, trace in latest.items() if name not in asked]


def carry_over(
    aggregator: CalibratedAggregator | None, setup: Setup, fit_path: Path | None, openings_only: bool
) -> CarryOver:
    """What the next calibration keeps of the last.

    `aggregator` is None if the last fit can't be read. `openings_only` is as the next fit will have it.
    """
    if aggregator and aggregator.fit and aggregator.watch:
        fit = aggregator.fit
        with aggregator.current():
            store = aggregator.watch.store
            own = {store.key, history_key(fit.id, fit.setup)} if fit.setup else {store.key}
            feedback = [x for x in store.history.examples if x.trace.id.startswith(FEEDBACK)]
            alarm_at = _alarm_at(store, fit.replies_since, own)
            if fit.setup != setup or fit.openings_only != openings_only:
                # A council that has changed keeps a history of its own, which lacks the feedback from before.
                earlier = sum(map(store.labels_under, own - {store.key}))
                return CarryOver(fit.replies_since, alarm_at, [], [], _dropped(len(feedback) + earlier))
            return CarryOver(fit.replies_since, alarm_at, feedback, store.history.held)
    memory = beside_fit(fit_path, "memory.sqlite") if fit_path else None
    if memory is None or not memory.exists():
        return CarryOver(0.0, None, [], [])
    store = OnlineStore(memory, "", setup, History())
    with store.transaction():
        return CarryOver(0.0, _alarm_at(store, -1.0, set()), [], [])


def _dropped(labels: int) -> list[Notice]:
    message = (
        f"{labels} label(s) from feedback were about other seats or prompts, or the prompts of an earlier release, "
        "and are left out of the new fit; to use them, add their questions to the labelled file"
    )
    return [notice_of("feedback_dropped", message, labels=labels)] if labels else []


def _alarm_at(store: OnlineStore, since: float, own_keys: set[str]) -> float | None:
    """When the latest alarm after `since` was raised.

    A dismissed alarm counts too, since calibrating is how a mistaken dismissal is undone. An alarm of format 1 has no
    time, so it counts if it is the last fit's own.
    """
    if store.file.unreadable:
        return math.inf
    raised = (alarm for alarm in store.every_alarm if alarm.event.action == "raised")
    return max((x.event.at for x in raised if x.event.at > since or x.key in own_keys), default=None)
