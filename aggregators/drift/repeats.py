"""The latest questions, and what asking one again can show without a label."""

from collections import OrderedDict

from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.evidence import NARROW_SLACK, WINDOW, Trial, excess_of_failures, threshold
from council.aggregators.drift.novelty import Novelty
from council.aggregators.drift.records import Observation

KEPT = 2 * WINDOW


class Recent:
    """Holds a question's first asking and its latest, so that no amount of repeating one looks like a trend."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str | int, bool], Observation] = OrderedDict()
        self._novelty = Novelty()

    def since(self, time: int) -> list[Observation]:
        return [seen for seen in self._kept.values() if seen.time >= time]

    def earlier(self, question: str | None, since: int) -> list[Observation]:
        """The first asking of this question from that time on, and its latest if it was repeated."""
        first = self._kept.get((question, False)) if question else None
        if question is None or first is None or first.time < since:
            return []
        latest = self._kept.get((question, True))
        return [first, latest] if latest else [first]

    def add(self, seen: Observation, since: int) -> None:
        repeat = bool(self.earlier(seen.question, since))
        self._novelty.add(seen, repeat)
        name = seen.question or seen.time
        self._kept.pop((name, True), None)
        self._kept.pop((name, repeat), None)
        self._kept[name, repeat] = seen
        while len(self._kept) > KEPT:
            self._kept.popitem(last=False)

    def repeats_alarm(self, since: int, tested_from: int, false_alarm: float) -> Alarm | None:
        return self._changed_verdicts(since, tested_from, false_alarm) or self._novelty.alarm(tested_from, false_alarm)

    def _changed_verdicts(self, since: int, tested_from: int, false_alarm: float) -> Alarm | None:
        """An alarm if repeated questions get another verdict too often.

        Of two different verdicts on one question, one is wrong. So they can't both be sure very often.
        """
        repeats = []
        trials = []
        for (_, repeat), latest in self._kept.items():
            earlier = self.earlier(latest.question, since) if repeat and latest.time >= tested_from else []
            if earlier and earlier[0].calibrated and latest.calibrated:
                first = earlier[0]
                claimed_error = 2 - (first.confidence or 0) - (latest.confidence or 0)
                # Feedback can change a verdict too, and that is no sign of drift.
                changed = first.answer != latest.answer and first.said != latest.said
                repeats.append(latest)
                trials.append(Trial(claimed_error + NARROW_SLACK, changed))
        change = excess_of_failures(trials)
        if change is None or change.log_evidence < threshold("repeats", false_alarm):
            return None
        count = len(trials) - change.start
        changes = sum(trial.failed for trial in trials[change.start :])
        return Alarm(
            kind="repeats",
            since=repeats[change.start].time,
            message=f"a seat has changed: {changes} of the last {count} questions asked again got another verdict",
            evidence={"log_evidence": change.log_evidence, "questions": count, "changed": changes},
        )
