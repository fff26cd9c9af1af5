"""Whether a seat has begun to give answers that it never gave to the same questions.

While a seat is unchanged, its answers to one question are exchangeable, however noisy it is. So an answer that it gave
only once is no likelier to be the latest than any other.
"""

import math
from collections import Counter, OrderedDict, defaultdict, deque
from typing import NamedTuple

from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.evidence import WINDOW, Trial, excess_of_failures, threshold
from council.aggregators.drift.records import Observation

# A cache that was emptied, or a slight update of a model, also shows as new answers, but on fewer questions than this.
_LEAST_CHANGED = 0.3
_FEWEST_ASKINGS = 3


class _Repeat(NamedTuple):
    """A seat's answer to a repeated question. `trial` is None if order tells nothing: all are new, or none is."""

    time: int
    trial: Trial | None


class Novelty:
    """Tests whether a seat has begun to give new answers to repeated questions."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, defaultdict[str, Counter[str]]] = OrderedDict()
        self._repeats: defaultdict[str, deque[_Repeat]] = defaultdict(lambda: deque(maxlen=WINDOW))

    def add(self, seen: Observation, repeat: bool) -> None:
        if seen.question is None:
            return
        earlier = self._answers.pop(seen.question, None)
        answers = earlier if earlier and repeat else defaultdict(Counter)
        self._answers[seen.question] = answers
        if len(self._answers) > WINDOW:
            self._answers.popitem(last=False)
        for seat, answer in seen.said.items():
            if answer is None:
                continue
            counts = answers[seat]
            counts[answer] += 1
            if counts.total() >= _FEWEST_ASKINGS:
                given_once = list(counts.values()).count(1) / counts.total()
                trial = Trial(given_once, counts[answer] == 1) if 0 < given_once < 1 else None
                self._repeats[seat].append(_Repeat(seen.time, trial))

    def alarm(self, tested_from: int, false_alarm: float) -> Alarm | None:
        for seat, repeats in self._repeats.items():
            trials = [(time, trial) for time, trial in repeats if trial and time >= tested_from]
            change = excess_of_failures(trial for _, trial in trials)
            if change is None:
                continue
            log_evidence = change.log_evidence - math.log(len(self._repeats))
            since = trials[change.start][0]
            count = sum(repeat.time >= since for repeat in repeats)
            changes = sum(trial.failed for _, trial in trials[change.start :])
            if log_evidence >= threshold("novelty", false_alarm) and changes >= _LEAST_CHANGED * count:
                return Alarm(
                    kind="repeats",
                    since=since,
                    message=f"a seat has changed: {seat} gave a new answer to {changes} of its last {count} repeats",
                    evidence={"log_evidence": log_evidence, "questions": count, "changed": changes},
                )
        return None
