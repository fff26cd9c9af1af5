"""Sequential tests that notice when a council stops behaving as it did.

Each test is an e-process, so by Ville's inequality it may be looked at after every question. Together they raise a
false alarm with probability at most `false_alarm` for each 1,000 independent, identically distributed questions.
"""

from collections import Counter
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import betaln, logsumexp, xlogy

from council.base.frozen import Frozen
from council.protocols.trace import Trace

HORIZON = 1000
#: How many observations back a change is looked for.
WINDOW = 200
#: Verdicts may be this much more confident than accurate before that counts as a change.
SLACK = 0.25
_TESTS = 3


class Alarm(Frozen):
    """A sign that a council no longer behaves as it did in calibration.

    `kind` is the test that noticed. `since` is the estimated first affected question, counting from 0
    all that were fitted on or observed. `seats` are those found to have turned, which takes labels.
    """

    kind: Literal["agreement", "accuracy", "overconfidence"]
    since: int
    seats: tuple[str, ...] = ()
    message: str

    def __str__(self) -> str:
        return self.message


class Stream(BaseModel):
    """A yes-or-no series: its totals, and its latest values with the question at which each came."""

    count: int = 0
    ones: int = 0
    bits: list[int] = Field(default_factory=list)
    times: list[int] = Field(default_factory=list)

    def add(self, bit: bool, time: int, tested: bool) -> None:
        self.count += 1
        if bit:
            self.ones += 1
        if tested:
            self.bits = [*self.bits[1 - WINDOW :], int(bit)]
            self.times = [*self.times[1 - WINDOW :], time]

    def change(self) -> tuple[float, int]:
        """The log evidence that the rate changed once, against the best single rate, and when it likeliest did."""
        after = np.arange(1, len(self.bits) + 1)
        ones_after = np.cumsum(self.bits[::-1])
        split = _marginal(ones_after, after) + _marginal(self.ones - ones_after, self.count - after)
        zeros = self.count - self.ones
        steady = xlogy(self.ones, self.ones / self.count) + xlogy(zeros, zeros / self.count)
        return float(logsumexp(split) - steady - np.log(HORIZON)), self.times[-1 - int(split.argmax())]


def _marginal(ones: np.ndarray | int, count: np.ndarray | int) -> np.ndarray:
    """The log probability of a series whose rate has Jeffreys' prior."""
    return np.asarray(betaln(ones + 0.5, count - ones + 0.5) - betaln(0.5, 0.5))


def rates_differ(hits_before: list[bool], hits_after: list[bool]) -> bool:
    """Whether a Bayes factor of 20 favours two rates over one."""
    before = (sum(hits_before), len(hits_before))
    after = (sum(hits_after), len(hits_after))
    pooled = _marginal(before[0] + after[0], before[1] + after[1])
    return bool(_marginal(*before) + _marginal(*after) - pooled > np.log(20))


def openings(trace: Trace) -> dict[str, str | None]:
    return {move.seat: move.answer for move in trace.moves if move.round == 0 and move.force == "propose"}


def sides_with_others(said: dict[str, str | None]) -> dict[str, bool]:
    """For each seat, whether at least half of the others gave its answer."""
    backers = Counter(said.values())
    return {seat: 2 * (backers[answer] - 1) >= len(said) - 1 for seat, answer in said.items() if len(said) > 1}


class Monitor(BaseModel):
    """Watches whether each seat sides with the others and, given labels, whether it and the verdict are right."""

    agreement: dict[str, Stream] = Field(default_factory=dict)
    accuracy: dict[str, Stream] = Field(default_factory=dict)
    wealth: float = 0.0
    losing_since: int | None = None

    def see(self, trace: Trace, time: int, level: float | None) -> Alarm | None:
        """With no `level`, the trace is part of calibration, and only sets the baseline."""
        sides = sides_with_others(openings(trace))
        if found := _feed(self.agreement, sides, time, level, len(trace.seats)):
            message = f"how often {found[0]} sides with the other seats has changed, so it or they may have turned"
            return Alarm(kind="agreement", since=found[1], message=message)
        return None

    def grade(self, trace: Trace, time: int, level: float | None) -> Alarm | None:
        hits = {seat: answer == trace.gold for seat, answer in openings(trace).items()}
        if found := _feed(self.accuracy, hits, time, level, len(trace.seats)):
            return Alarm(kind="accuracy", since=found[1], message=f"the accuracy of {found[0]} has changed")
        return None

    def bet(self, confidence: float, right: bool, time: int, level: float) -> Alarm | None:
        """Bets at each verdict that it is right only half as often as its confidence, less the slack, says."""
        if self.wealth < 1 / HORIZON or self.losing_since is None:
            self.losing_since = time
        claimed = max(confidence - SLACK, 0)
        self.wealth = (self.wealth + 1 / HORIZON) * (0.5 if right else (1 - claimed / 2) / (1 - claimed))
        if self.wealth < _TESTS / level:
            return None
        message = "verdicts are wrong far more often than their confidence allows"
        return Alarm(kind="overconfidence", since=self.losing_since, message=message)


def _feed(
    streams: dict[str, Stream], bits: dict[str, bool], time: int, level: float | None, seats: int
) -> tuple[str, int] | None:
    for seat, bit in bits.items():
        streams.setdefault(seat, Stream()).add(bit, time, tested=level is not None)
    if level is None or not bits:
        return None
    (evidence, since), seat = max((streams[seat].change(), seat) for seat in bits)
    return (seat, since) if evidence >= np.log(_TESTS * seats / level) else None
