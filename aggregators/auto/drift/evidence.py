"""The sequential statistics behind the alarms. Each may be looked at after every question (Ville's inequality)."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from council.aggregators._core.tally import Floats, Ints

#: `false_alarm` is a chance for so many questions.
HORIZON = 1000
#: How many questions back a change is looked for.
WINDOW = 200
#: Verdicts may be this much more confident than accurate before that counts as a change.
SLACK = 0.25
# How the chance of a false alarm is split. Most goes to the test that needs neither labels nor repeats.
_SHARES = {"agreement": 0.7, "repeats": 0.1, "accuracy": 0.1, "overconfidence": 0.1}
# What a run of mistakes is set against: error rates this far from the allowed one to 1.
_WORSE_BY = (0.25, 0.5, 0.9)


class Change(NamedTuple):
    """`start` is the first affected row."""

    log_evidence: float
    start: int


def threshold(test: str, false_alarm: float) -> float:
    return math.log(HORIZON / (_SHARES[test] * false_alarm))


def change_in(categories: Ints, kinds: int, earliest: int) -> Change | None:
    """The Bayes factor that the rates in some column changed once, at `earliest` or later, over their never changing.

    `categories` is [row, column], with values below `kinds`, or -1 for none. All rates have Jeffreys' prior.
    """
    starts = np.arange(max(earliest, len(categories) - WINDOW, 1), len(categories))
    if not len(starts):
        return None
    counts = np.cumsum(categories[:, :, None] == np.arange(kinds), axis=0)
    before = counts[starts - 1]
    by_column = _marginal(before) + _marginal(counts[-1] - before) - _marginal(counts[-1])
    by_start = logsumexp(by_column, axis=1) - np.log(categories.shape[1])
    return Change(float(logsumexp(by_start)), int(starts[by_start.argmax()]))


def rates_differ(one: Sequence[bool], other: Sequence[bool], odds: float) -> bool:
    """Whether a Bayes factor of `odds` favours two rates over one."""
    counts = np.array([[hits.count(True), hits.count(False)] for hits in (one, other)])
    return bool(_marginal(counts).sum() - _marginal(counts.sum(axis=0)) > math.log(odds))


def _marginal(counts: Ints) -> Floats:
    """The log probability of a sequence with these counts [..., kind]."""
    kinds = counts.shape[-1]
    table = gammaln(np.arange(counts.max(initial=0) + 1) + 0.5) - gammaln(0.5)
    return np.asarray(table[counts].sum(axis=-1) - gammaln(counts.sum(axis=-1) + kinds / 2) + gammaln(kinds / 2))


class Trial(NamedTuple):
    """A claim that was put to the test. `unchecked` earlier claims are given the benefit of the doubt."""

    claimed_error: float
    failed: bool
    unchecked: int = 0


def excess_of_failures(trials: Iterable[Trial]) -> Change | None:
    """The stretch in which failures most clearly outnumber what was claimed, plus the slack (Page's CUSUM)."""
    rows = np.array(list(trials), dtype=np.float64).reshape(-1, 3)
    if not len(rows):
        return None
    allowed = np.minimum(rows[:, 0] + SLACK, 0.99)
    stretches = []
    for worse_by in _WORSE_BY:
        if_passed = math.log(1 - worse_by)
        if_failed = np.log(1 + worse_by * (1 - allowed) / allowed)
        gains = np.where(rows[:, 1] > 0, if_failed, if_passed)
        totals = np.cumsum(gains + rows[:, 2] * if_passed)
        at_start = totals - gains
        end = int((totals - np.minimum.accumulate(at_start)).argmax())
        start = int(at_start[: end + 1].argmin())
        stretches.append(Change(float(totals[end] - at_start[start]) - math.log(len(_WORSE_BY)), start))
    return max(stretches)
