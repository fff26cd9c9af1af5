"""What the next calibration may keep of the last: which stored answers still hold, and which feedback."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from council.aggregators.drift.accuracy import hits
from council.aggregators.drift.evidence import rates_differ
from council.aggregators.drift.fairness import screen
from council.aggregators.drift.history import History
from council.aggregators.drift.records import Example, Observation
from council.calibration.calibrated import CalibratedAggregator
from council.calibration.store.fits import beside_fit
from council.calibration.store.memory import FEEDBACK, MemoryStore, history_key
from council.protocols.openings import only_openings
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
    #: The feedback whose stored answers are this council's.
    answered: Sequence[Example] = ()
    #: The labels that were held back, which the next fit may yet use.
    held: Sequence[Example] = ()
    #: The feedback to this and every earlier council that is fair to learn from, and that which is not.
    fair: Sequence[Example] = ()
    unfair: Sequence[Example] = ()

    def seats_have_changed(self, afresh: Sequence[Trace]) -> bool:
        """Whether these new answers hint that a seat is not as right now as it was in the `answered` feedback."""
        now = [Example(seen=Observation.of(trace, 0), trace=trace) for trace in afresh]
        given = {seat: hits(self.answered, seat) for seat in afresh[0].seats}
        return any(then and rates_differ(then, hits(now, seat), _ODDS_OF_A_CHANGE) for seat, then in given.items())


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
            carried = _from_every_history(store, fit.replies_since, own)
            if fit.setup != setup or (fit.openings_only and not openings_only):
                return carried
            answered = _from_feedback(store.history.examples)
            if fit.openings_only == openings_only:
                return carried._replace(answered=answered, held=store.history.held)
            return carried._replace(answered=[x.model_copy(update={"trace": only_openings(x.trace)}) for x in answered])
    memory = beside_fit(fit_path, "memory.sqlite") if fit_path else None
    if memory is None or not memory.exists():
        return CarryOver(0.0, None)
    store = MemoryStore(memory, "", setup, History())
    with store.transaction():
        return _from_every_history(store, -1.0, set())._replace(replies_since=0.0)


def _from_every_history(store: MemoryStore, since: float, own_keys: set[str]) -> CarryOver:
    """The feedback and the latest alarm, under whichever fit and council they came."""
    history = store.history
    in_use = _from_feedback([*history.calibration, *history.examples])
    used = {label.trace.id for label in in_use}
    held = {label.verdict for label in history.held}
    # Without the feedback in it, or each new fit would let more of what is held back through.
    labelled = [label for label in history.calibration if not label.trace.id.startswith(FEEDBACK)]
    fair: list[Example] = []
    unfair: list[Example] = []
    for labels in store.every_label():
        places = set(screen(labels, labelled).fair)
        for place, label in enumerate(labels):
            is_fair = label.trace.id in used or (place in places and label.verdict not in held)
            (fair if is_fair else unfair).append(label)
    return CarryOver(since, _alarm_at(store, since, own_keys), fair=[*in_use, *fair], unfair=unfair)


def _from_feedback(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if example.trace.id.startswith(FEEDBACK)]


def _alarm_at(store: MemoryStore, since: float, own_keys: set[str]) -> float | None:
    """When the latest alarm after `since` was raised.

    A dismissed alarm counts too, since calibrating is how a mistaken dismissal is undone. An alarm of format 1 has no
    time, so it counts if it is the last fit's own.
    """
    if store.file.unreadable:
        return math.inf
    raised = (alarm for alarm in store.every_alarm if alarm.event.action == "raised")
    return max((x.event.at for x in raised if x.event.at > since or x.key in own_keys), default=None)
