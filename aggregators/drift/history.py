"""What a council's seats have done since calibration: their answers, their labels and their alarms."""

from collections import deque
from collections.abc import Sequence
from typing import Literal

from council.aggregators.base import Aggregator
from council.aggregators.drift.accuracy import accuracy_alarm, overconfidence_alarm, with_turned_seats
from council.aggregators.drift.agreement import agreement_alarm, looks_changed
from council.aggregators.drift.alarm import Alarm, AlarmEvent, undismissed
from council.aggregators.drift.evidence import WINDOW
from council.aggregators.drift.fairness import IN_A_ROW, Sample, screen, stretches
from council.aggregators.drift.records import Example, Observation
from council.aggregators.drift.repeats import Recent
from council.protocols.trace import Trace

#: After an alarm, the labels that it takes to be calibrated again.
LABELS_TO_RECOVER = 25
#: A rule is refitted on at most so many of the latest labels. Twice as many are kept, since some are held back.
MOST_EXAMPLES = 2000
KEPT_LABELS = 2 * MOST_EXAMPLES
#: A seat is down once it has given no answer so many times in a row.
DOWN_AFTER = 3
_ALWAYS = -(2**62)


class History:
    """The seats' answers, labels and alarms, under any rule. The `add_` methods build it up, and test nothing.

    An alarm that is not dismissed parts the labels: only those from after its change describe the seats now.
    """

    def __init__(self, baseline: Sequence[Observation] = (), calibration: Sequence[Example] = ()) -> None:
        self.baseline = list(baseline)
        self.calibration = list(calibration)
        self._start = max((seen.time + 1 for seen in baseline), default=0)
        self.clear()

    def clear(self) -> None:
        """Forget all but the calibration."""
        self.feedback: list[Example] = []
        self.events: list[AlarmEvent] = []
        self.recent = Recent()
        # Under escalation these are few, and would be crowded out of `recent`.
        self._all_asked = Recent()
        self.time = self._serial = self._start
        self._latest: deque[Observation] = deque(maxlen=DOWN_AFTER)
        self._screened: tuple[list[Example], Sample, list[Example]] | None = None

    @classmethod
    def of_calibration(cls, traces: Sequence[Trace], rule: Aggregator) -> "History":
        """A history that starts from calibration. Traces with no gold still show how the seats agree."""
        posteriors = rule.posteriors([trace.blinded() for trace in traces]) if traces else []
        seen = [Observation.of(trace, time).decided(posteriors[time], False) for time, trace in enumerate(traces)]
        labelled = [Example(seen=seen[time], trace=trace) for time, trace in enumerate(traces) if trace.gold]
        return cls(seen[-WINDOW:], labelled)

    def observation_of(self, trace: Trace, question: str | None) -> Observation:
        """The next observation, which is not yet added."""
        seen = Observation.of(trace, self.time, question)
        same = [other for other in self.recent.earlier(question, self._watched_from) if other.said == seen.said]
        return seen.model_copy(update={"serial": same[-1].serial if same else self._serial})

    def add_observation(self, seen: Observation) -> None:
        self.recent.add(seen, self._watched_from)
        if seen.first_asked is None:
            self._all_asked.add(seen, self._watched_from)
        self._latest.append(seen)
        self.time = max(self.time, seen.time + 1)
        self._serial = max(self._serial, seen.serial + 1)

    def add_label(self, label: Example) -> None:
        self.feedback.append(label)
        # In large steps, since dropping a label makes a rule learn the rest again.
        if len(self.feedback) > KEPT_LABELS + MOST_EXAMPLES:
            del self.feedback[:MOST_EXAMPLES]
        self._screened = None

    def drop_last_label(self) -> None:
        self.feedback.pop()
        self._screened = None

    def add_event(self, event: AlarmEvent) -> None:
        self.events.append(event)
        self.time = max(self.time, event.time)
        self._screened = None

    def event(self, action: Literal["raised", "named", "dismissed"], alarm: Alarm, reason: str = "") -> AlarmEvent:
        """An event that happens now, which is not yet added."""
        labels = sum(label.seen.time >= alarm.since for label in self.feedback)
        return AlarmEvent(action=action, alarm=alarm, time=self.time, labels=labels, reason=reason)

    @property
    def raised(self) -> AlarmEvent | None:
        """The raising of the latest alarm that was not dismissed."""
        return next(reversed(undismissed(self.events)), None)

    @property
    def alarm(self) -> Alarm | None:
        """The latest alarm that was not dismissed, with the seats that labels have since named."""
        return self.as_named(raised.alarm) if (raised := self.raised) else None

    def as_named(self, alarm: Alarm) -> Alarm:
        return next((event.alarm for event in reversed(self.events) if event.alarm.since == alarm.since), alarm)

    @property
    def recovering(self) -> bool:
        return self.raised is not None and len(self.examples) < LABELS_TO_RECOVER

    @property
    def needs_labels_in_a_row(self) -> bool:
        """Whether labels alone raised the alarm. If they were picked, more such would pass for a recovery.

        A stored alarm that has no evidence on record keeps the terms under which it was raised.
        """
        raised = self.raised
        return (
            raised is not None and raised.alarm.kind in ("accuracy", "overconfidence") and bool(raised.alarm.evidence)
        )

    @property
    def examples(self) -> list[Example]:
        """The labels to learn from, one a question, in the order given."""
        return self._screen()[2]

    @property
    def held_back(self) -> tuple[int, int]:
        """How many labels seem picked by their outcome, and how many wait for labels of other classes."""
        labels, sample, _ = self._screen()
        return len(sample.picked), len(labels) - len(sample.picked) - len(sample.fair)

    @property
    def held(self) -> list[Example]:
        labels, sample, _ = self._screen()
        fair = set(sample.fair)
        return [label for place, label in enumerate(labels) if place not in fair]

    def examples_before_the_alarm(self) -> list[Example]:
        """The labels of the latest period that had enough."""
        starts = [event.alarm.since for event in undismissed(self.events)]
        for start, end in reversed(list(zip([_ALWAYS, *starts], starts, strict=False))):
            labels = [label for label in self.feedback if start <= label.seen.time < end]
            fair = [labels[place] for place in screen(labels, self.calibration).fair]
            if start == _ALWAYS:
                return self.calibration + fair
            if len(fair) >= LABELS_TO_RECOVER:
                return fair
        return self.examples

    def is_news(self, label: Example) -> bool:
        """Whether a label adds anything. It doesn't if the question already has one, for the same answers."""
        same = (other.seen for other in self._screen()[0] if other.seen.question == label.seen.question)
        return label.seen.question is None or all(seen.said != label.seen.said for seen in same)

    def test_answers(self, false_alarm: float) -> Alarm | None:
        """Any alarm that the answers show without labels. A change of `questions` is advice, not to be raised."""
        observations = self._to_compare()
        reference = [example.seen for example in self._reference() if example.seen.first_asked is None]
        alarm = agreement_alarm(observations, self._tested_from, reference, false_alarm) if observations else None
        if alarm and alarm.cause == "turned":
            return alarm
        return self.recent.repeats_alarm(self._watched_from, self._tested_from, false_alarm) or alarm

    def is_suspicious(self) -> bool:
        observations = self._to_compare()
        return bool(observations) and looks_changed(observations, self._tested_from)

    def _to_compare(self) -> list[Observation]:
        """The askings that show how the seats' answers fall together; none until there is one since calibration."""
        observations = self._all_asked.since(self._watched_from)
        if self.events or not observations:
            return observations
        return [seen for seen in self.baseline if seen.first_asked is None] + observations

    def test_labels(self, false_alarm: float) -> list[AlarmEvent]:
        """A new alarm, or the standing one with more seats named."""
        labels, sample, _ = self._screen()
        plain = [labels[place] for place in sample.fair if place not in sample.sorted]
        plain.sort(key=lambda label: label.seen.time)
        in_order = plain if self.raised else self.calibration + plain
        alarm = accuracy_alarm(in_order, self._tested_from, self._reference(), false_alarm)
        # Late feedback on a verdict from before the last calibration tests these seats as well as any.
        tested_from = self._tested_from if self.events else _ALWAYS
        alarm = alarm or overconfidence_alarm(labels, sample, self.calibration, tested_from, false_alarm)
        if alarm:
            alarm = alarm.model_copy(update={"since": max(alarm.since, self._start)})
            before = [label for label in in_order if label.seen.time < alarm.since]
            named = with_turned_seats(alarm, before, in_order[len(before) :])
            return [self.event("raised", named or alarm)]
        if self.alarm and len(plain) <= 4 * LABELS_TO_RECOVER:
            named = with_turned_seats(self.alarm, self.examples_before_the_alarm(), plain)
            return [self.event("named", named)] if named else []
        return []

    def outage(self) -> Alarm | None:
        """An alarm for the seats that are down, which lasts only as long as they are silent."""
        if len(self._latest) < DOWN_AFTER:
            return None
        silent = [seat for seat in self._latest[-1].said if all(x.said.get(seat, "") is None for x in self._latest)]
        if not silent:
            return None
        message = f"down: {', '.join(silent)} answered none of the last {DOWN_AFTER} questions"
        return Alarm(kind="silence", cause="down", since=self._latest[0].time, seats=tuple(silent), message=message)

    @property
    def _watched_from(self) -> int:
        """When the latest alarm's change began, dismissed or not. What came after is the new normal."""
        return max((event.alarm.since for event in self.events), default=_ALWAYS)

    @property
    def _tested_from(self) -> int:
        return max((event.time for event in self.events if event.action != "named"), default=self._start)

    def _reference(self) -> list[Example]:
        """What the rule in force was first fitted on."""
        if self.raised is None:
            return self.calibration[-WINDOW:]
        return [] if self.recovering else self.examples[:WINDOW]

    def _screen(self) -> tuple[list[Example], Sample, list[Example]]:
        """The feedback since the last change, which of it is fair, and all that is to be learned from."""
        if self._screened is None:
            raised = self.raised
            since = raised.alarm.since if raised else _ALWAYS
            labels = [label for label in self.feedback if label.seen.time >= since]
            sample = screen(labels, self.calibration)
            fair = _from_a_stretch_on(labels, sample.fair) if self.needs_labels_in_a_row else sample.fair
            once: dict[str | int, Example] = {}
            for place in fair:
                once.setdefault(labels[place].seen.question or place, labels[place])
            self._screened = (labels, sample, [*([] if raised else self.calibration), *once.values()])
        return self._screened


def _from_a_stretch_on(labels: Sequence[Example], fair: Sequence[int]) -> list[int]:
    """The labels of verdicts in a row and, once there are enough of those, any on later verdicts."""
    lengths = stretches(labels)
    in_a_row = {place for place in fair if lengths[place] >= min(IN_A_ROW // 2, len(labels))}
    times = sorted(labels[place].seen.time for place in in_a_row)
    enough_at = times[LABELS_TO_RECOVER - 1] if len(times) >= LABELS_TO_RECOVER else -_ALWAYS
    return [place for place in fair if place in in_a_row or labels[place].seen.time > enough_at]
