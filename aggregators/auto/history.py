"""What a council's seats have done since calibration: their drift tests, and the labels that still describe them."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from council.aggregators.auto.drift import Alarm, Monitor, openings, rates_differ
from council.aggregators.base import Aggregator, leaders
from council.base.frozen import Frozen
from council.base.notices import Notice
from council.protocols.trace import Trace

#: After an alarm, the labels that it takes to be calibrated again.
LABELS_TO_RECOVER = 25
#: Online, only so many of the latest labels are learned from.
MOST_EXAMPLES = 2000


class Example(Frozen):
    """A trace with its gold, and its place among the questions."""

    time: int
    trace: Trace


class DriftState(BaseModel):
    """What changes with every question, labelled or not. Its size doesn't grow with either."""

    time: int = 0
    monitor: Monitor = Field(default_factory=Monitor)
    alarm: Alarm | None = None
    #: The `since` of the alarm before this one, and how many labels from after the change there were when it came.
    earlier_since: int = 0
    labels_at_alarm: int = 0


class History(BaseModel):
    """It knows no rule, so it serves under any. `labels` are in the order in which they were given."""

    drift: DriftState = Field(default_factory=DriftState)
    labels: list[Example] = Field(default_factory=list)

    @classmethod
    def of_calibration(cls, traces: Sequence[Trace]) -> "History":
        history = cls(drift=DriftState(time=len(traces)))
        for time, trace in enumerate(traces):
            history.drift.monitor.see(trace, time, None)
            if trace.gold is not None:
                history.drift.monitor.grade(trace, time, None)
                history.labels.append(Example(time=time, trace=trace))
        return history

    @property
    def examples(self) -> list[Example]:
        """The labels that describe the seats as they are now."""
        since = self.drift.alarm.since if self.drift.alarm else 0
        return [example for example in self.labels if example.time >= since]

    @property
    def recovering(self) -> bool:
        return self.drift.alarm is not None and len(self.examples) < LABELS_TO_RECOVER

    def see(self, trace: Trace, false_alarm: float) -> list[Alarm]:
        """Watch one more question. Returns any new alarms."""
        alarm = self.drift.monitor.see(trace, self.drift.time, false_alarm)
        self.drift.time += 1
        return self._raise(alarm)

    def label(self, example: Example, rule: Aggregator) -> list[Alarm]:
        """Take the right answer to a question seen earlier, which `rule` has not yet learned."""
        monitor = self.drift.monitor
        if self.drift.alarm and example.time < self.drift.alarm.since:
            self.labels.append(example)
            return []
        alarm = monitor.grade(example.trace, example.time, rule.false_alarm)
        if len(self.examples) >= LABELS_TO_RECOVER:
            posterior = rule.posteriors([example.trace.blinded()])[0]
            answer = leaders(posterior)[0]
            alarm = (
                monitor.bet(posterior[answer], answer == example.trace.gold, example.time, rule.false_alarm) or alarm
            )
        self.labels.append(example)
        return self._raise(alarm) + self._name_turned_seats()

    def standing_alarm(self) -> list[Notice]:
        if not self.recovering:
            return []
        missing = LABELS_TO_RECOVER - len(self.examples)
        advice = f"give feedback on {missing} more verdicts, or calibrate again"
        return [Notice(code="drift_alarm", message=f"drift alarm: {self.drift.alarm}; {advice}")]

    def past_alarm(self) -> list[Notice]:
        if self.drift.alarm is None or self.recovering:
            return []
        return [Notice(code="drift_recovered", message=f"refitted on feedback after a drift alarm: {self.drift.alarm}")]

    def _raise(self, alarm: Alarm | None) -> list[Alarm]:
        """Begin to watch anew, with the labels from after the change as the baseline."""
        if alarm is None:
            return []
        self.drift.earlier_since = self.drift.alarm.since if self.drift.alarm else 0
        self.drift.alarm = alarm
        self.drift.labels_at_alarm = len(self.examples)
        self.drift.monitor = Monitor()
        for example in self.examples:
            self.drift.monitor.grade(example.trace, example.time, None)
        return [alarm]

    def _name_turned_seats(self) -> list[Alarm]:
        alarm = self.drift.alarm
        if alarm is None or len(self.examples) > 4 * LABELS_TO_RECOVER:
            return []
        before = _hits([example for example in self.labels if self.drift.earlier_since <= example.time < alarm.since])
        after = _hits(self.examples)
        turned = [seat for seat in after if seat not in alarm.seats and rates_differ(before.get(seat, []), after[seat])]
        if not turned:
            return []
        seats = tuple(sorted((*alarm.seats, *turned)))
        changes = (
            f"{seat} (right {_share(before.get(seat, []))} before, {_share(after[seat])} since)" for seat in seats
        )
        self.drift.alarm = Alarm(
            kind="accuracy", since=alarm.since, seats=seats, message=f"turned: {', '.join(changes)}"
        )
        return [self.drift.alarm]


def _hits(examples: list[Example]) -> dict[str, list[bool]]:
    hits: dict[str, list[bool]] = {}
    for example in examples:
        for seat, answer in openings(example.trace).items():
            hits.setdefault(seat, []).append(answer == example.trace.gold)
    return hits


def _share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}"
