"""Watches a calibrated council's seats: records each verdict and label, and raises and dismisses alarms."""

import logging
import time
from pathlib import Path

from council.aggregators.base import Aggregator
from council.aggregators.drift.alarm import Alarm, AlarmEvent
from council.aggregators.drift.history import History
from council.aggregators.drift.records import Example, Observation
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.coverage import origin_gaps
from council.calibration.fitting import forgetting
from council.calibration.online import OnlineRule
from council.calibration.store.fits import Fit
from council.calibration.store.memory import MemoryStore, StoredVerdict, feedback_example
from council.protocols.labels import as_label
from council.protocols.question import Question, content_of
from council.protocols.records import Setup
from council.protocols.text import encodable

logger = logging.getLogger(__name__)

# Puts a verdict from before the last calibration ahead of all those since.
_LONG_AGO = 2**40


class SeatWatch:
    """Tests a council's seats for drift, and takes feedback. Call its methods inside a transaction of `store`."""

    def __init__(
        self, unfitted_rule: Aggregator, as_fitted: Aggregator, fit: Fit, setup: Setup, path: Path | None
    ) -> None:
        swapped = setup.swapped_since(fit.setup) if fit.setup else set()
        self.history = History.of_calibration([forgetting(trace, swapped) for trace in fit.examples], as_fitted)
        self.store = MemoryStore(path, fit.id, setup, self.history)
        self.online = OnlineRule(unfitted_rule, as_fitted, self.history)
        self._fit = fit
        self._false_alarm = unfitted_rule.false_alarm
        # Other seats than the fit's are expected to answer otherwise.
        self._is_tested = not origin_gaps(fit, setup)

    def catch_up(self) -> None:
        if self._is_tested:
            self._take_over_alarms()
        self.online.catch_up(self.store.new_questions)

    def test_answers(self) -> Alarm | None:
        """Raises an alarm if a seat has changed. Returns the advice if only the questions have changed."""
        alarm = self.history.test_answers(self._false_alarm) if self._is_tested else None
        if alarm is None or alarm.cause == "questions":
            return alarm
        self._record(self.history.event("raised", alarm))
        return None

    def feedback(self, verdict: str, gold: object, asked: Question | None = None, again: bool = False) -> list[Alarm]:
        """Take a verdict's gold. If it is a label, the question that was `asked` is kept with it."""
        stored = self.store.verdict(verdict)
        candidates = None if stored.trace.bare else stored.trace.candidates
        content = asked and content_of(asked.question, asked.context, candidates, asked.images)
        if content and stored.seen and content != stored.seen.question:
            raise InputError(f"verdict {verdict} was on another question or context; give them just as they were asked")
        alarms = self._take_gold(verdict, stored, gold, again)
        if asked:
            self.store.keep_question(verdict, asked, encodable(as_label(gold)) if stored.trace.bare else None)
        return alarms

    def _take_gold(self, verdict: str, stored: StoredVerdict, gold: object, again: bool) -> list[Alarm]:
        if stored.key != self.store.key and stored.council != self.store.council:
            raise InputError(f"verdict {verdict} was made before the council was changed or calibrated again")
        answer = stored.trace.gold_label(gold)
        if stored.gold not in (None, answer):
            raise InputError(f"verdict {verdict} already has the gold {stored.gold!r}")
        seen = None if stored.gold and not again else self._in_this_history(stored)
        label = feedback_example(verdict, seen, stored.trace, answer) if seen else None
        if label is None or not self.history.is_news(label):
            self.store.set_gold(verdict, stored, answer)
            return []
        self._learn(label)
        self.store.set_gold(verdict, stored, answer)
        self.store.number_label(verdict, label)
        events = self.history.test_labels(self._false_alarm) if self._is_tested else []
        for event in events:
            self._record(event)
        return [event.alarm for event in events]

    def dismiss(self, reason: str) -> list[Alarm]:
        dismissed = []
        while self.history.recovering and (alarm := self.history.alarm):
            self._record(self.history.event("dismissed", alarm, reason))
            dismissed.append(alarm)
        if not dismissed and (advice := self.advice()):
            self._record(self.history.event("dismissed", advice, reason))
            dismissed.append(advice)
        return dismissed

    def advice(self) -> Alarm | None:
        """An advisory alarm that the questions have changed, if they have."""
        alarm = self.history.test_answers(self._false_alarm) if self._is_tested else None
        return alarm if alarm and alarm.cause == "questions" else None

    def passing_notices(self, advice: Alarm | None) -> list[Notice]:
        """Notices of an outage or of changed questions, which end by themselves and leave verdicts calibrated."""
        notices = []
        if outage := self.history.outage():
            notices.append(notice_of("seat_down", outage.message, seats=list(outage.seats)))
        if advice and not self.history.recovering:
            message = f"{advice}; the confidence holds for calibration's mix of questions, so check some by feedback"
            notices.append(notice_of("questions_changed", message, since=advice.since))
        return notices

    def _in_this_history(self, stored: StoredVerdict) -> Observation | None:
        """A verdict's observation, as this history counts it.

        Late feedback still counts after calibrating again, unless the seats were asked afresh for that.
        """
        if stored.seen is None or stored.key == self.store.key:
            return stored.seen
        if (stored.at or 0) < self._fit.replies_since:
            return None
        earlier = {"time": stored.seen.time - _LONG_AGO, "serial": stored.seen.serial - _LONG_AGO}
        return stored.seen.model_copy(update=earlier)

    def _learn(self, label: Example) -> None:
        """Teach the rule a label. Call it before storing the label, so that one it can't learn is refused."""
        self.history.add_label(label)
        try:
            self.online.catch_up()
        except Exception:
            self.history.drop_last_label()
            self.online.forget()
            raise

    def _take_over_alarms(self) -> None:
        """Adopt an alarm that these seats raised under another fit, if this fit's answers are older."""
        known_until = max([self._fit.answered, *(event.at for event in self.history.events)])
        for other in self.store.alarms():
            ours_too = other.key != self.store.key and bool(other.seats & self.store.seats)
            # Answers that were all given after the change are of the seats as they are now.
            if ours_too and other.event.at > known_until and self.store.began_at(other) > self._fit.answered:
                alarm = other.event.alarm.model_copy(update={"since": self.history.time})
                self._record(self.history.event("raised", alarm).model_copy(update={"at": other.event.at}))
                return

    def _record(self, event: AlarmEvent) -> None:
        logger.warning("drift alarm %s: %s", event.action, event.alarm)
        self.store.add_event(event.model_copy(update={"at": event.at or time.time()}))
