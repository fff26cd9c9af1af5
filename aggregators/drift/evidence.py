"""The sequential statistics behind the alarms. Each may be looked at after every question (Ville's inequality)."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from council.aggregators._core.tally import Floats, Ints

#: `false_alarm` is a chance for so many questions.
HORIZON = 1000
#: How many questions back a change is looked for.
WINDOW = 200
#: Verdicts may be this much more confident than accurate before that counts as a change.
SLACK = 0.25
#: The same where the mistakes that are counted can only be fewer than those made.
NARROW_SLACK = 0.1
# A fit is often stale from its first question, so a change there has the prior weight of so many others.
_AT_ONCE = 30
# How the chance of a false alarm is split. Most goes to the test that needs neither labels nor repeats.
_SHARES = {"agreement": 0.7, "repeats": 0.05, "novelty": 0.05, "accuracy": 0.1, "overconfidence": 0.1}
# What a run of mistakes is set against: error rates this far from the allowed one to 1.
_WORSE_BY = (0.25, 0.5, 0.9)


class Change(NamedTuple):
    """A change point: the log evidence for it, and the first affected row."""

    log_evidence: float
    start: int


def threshold(test: str, false_alarm: float) -> float:
    return math.log(HORIZON / (_SHARES[test] * false_alarm))


def change_in(categories: Ints, kinds: int, earliest: int, at_once: bool = False) -> Change | None:
    """The Bayes factor that the rates in some column changed once, at `earliest` or later, over their never changing.

    `at_once` says that row `earliest` is the first after calibration.
    `categories` is [row, column], with values below `kinds`, or -1 for none. All rates have Jeffreys' prior.
    Half of the prior is on any new rates, and half on the last two kinds changing places, as when a seat inverts.
    """
    starts = np.arange(max(earliest, len(categories) - WINDOW, 1), len(categories))
    if not len(starts):
        return None
    counts = np.cumsum(categories[:, :, None] == np.arange(kinds), axis=0)
    before = counts[starts - 1]
    after = counts[-1] - before
    inverted = after[..., [*range(kinds - 2), kinds - 1, kinds - 2]]
    changed = np.logaddexp(_marginal(before) + _marginal(after), _marginal(before + inverted)) - math.log(2)
    by_start = np.logaddexp.reduce(changed - _marginal(counts[-1]), axis=1) - math.log(categories.shape[1])
    if at_once and starts[0] == earliest:
        by_start[0] += math.log(_AT_ONCE)
    return Change(float(np.logaddexp.reduce(by_start)), int(starts[by_start.argmax()]))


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

    allowed_error: float
    failed: bool
    unchecked: int = 0


def excess_of_failures(trials: Iterable[Trial]) -> Change | None:
    """The stretch in which failures most clearly outnumber what was allowed (Page's CUSUM)."""
    rows = np.array(list(trials), dtype=np.float64).reshape(-1, 3)
    if not len(rows):
        return None
    allowed = np.minimum(rows[:, 0], 0.99)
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
