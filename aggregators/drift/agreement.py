"""Without labels: whether the seats' answers fall together as before, and if not, whether a seat has changed.

Harder questions, or a run of one class, change how often seats agree. But they move all the pairs the same way, and
leave honest seats agreeing more often than chance. A seat that starts to lie does neither.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from council.aggregators._core.tally import Floats, Mask
from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.evidence import Change, change_in, threshold
from council.aggregators.drift.records import Observation

# In a large council a few seats are missing from most questions.
_LEAST_SHARE_HEARD = 0.9
# Fewer questions can show that something has changed, but not what.
_FEWEST_TO_TELL = 12
# The logarithm of odds of about 250, where an alarm takes about 30,000.
_SUSPICIOUS = 5.5
# Changes in a pair's share of agreement, each beyond one standard error.
_BROKEN_BY = 0.2
_COLLAPSED_BY = 0.4
_POLARISED_BY = 0.1
# A pair is in step if it agrees this often, where it should have disagreed this many times.
_IN_STEP = 0.98
_MISSING_DISAGREEMENTS = 4

Answers = tuple[str | None, ...]


class _Pairs(NamedTuple):
    """For each pair of seats: how often they agree, and how often they would by chance, given their habits."""

    agreement: Floats
    chance: Floats
    questions: int

    @property
    def excess(self) -> Floats:
        return self.agreement - self.chance


def agreement_alarm(
    observations: Sequence[Observation], tested_from: int, reference: Sequence[Observation], false_alarm: float
) -> Alarm | None:
    """An alarm if the seats' agreement has changed. `reference` is what the fit saw.

    Only the seats that answered the last question are compared. So a seat that is down changes nothing: the others are
    set against their own past.
    """
    seats, observations, rows, change = _likeliest_change(observations, tested_from)
    if change is None or change.log_evidence < threshold("agreement", false_alarm):
        return None
    if len(rows) - change.start < _FEWEST_TO_TELL:
        return None

    before = _pairs(rows[: change.start])
    after = _pairs(rows[change.start :])
    fitted_rows = _heard(reference, seats)[1]
    as_fitted = _pairs(fitted_rows) if fitted_rows else before
    guessing = float(np.mean([1 / seen.size for seen in observations[change.start :]]))
    telling = _telling_pairs(before, after, as_fitted, guessing, len(seats))
    moved = np.abs(after.agreement - before.agreement)
    pair = int(np.where(telling, moved + 1, moved).argmax())
    one, other = list(combinations(seats, 2))[pair]
    seen = (
        f"{one} and {other} agreed on {before.agreement[pair]:.0%} of questions, "
        f"and on {after.agreement[pair]:.0%} of the last {after.questions}"
    )
    return Alarm(
        kind="agreement",
        cause="turned" if telling.any() else "questions",
        since=observations[change.start].time,
        message=f"a seat has changed: {seen}" if telling.any() else f"the questions seem to have changed: {seen}",
        evidence={
            "log_evidence": change.log_evidence,
            "questions": after.questions,
            "agreement_before": before.agreement[pair],
            "agreement_since": after.agreement[pair],
        },
    )


def looks_changed(observations: Sequence[Observation], tested_from: int) -> bool:
    """Whether there is evidence enough to ask every seat, until an alarm is raised or the evidence fades."""
    *_, change = _likeliest_change(observations, tested_from)
    return change is not None and change.log_evidence >= _SUSPICIOUS


def _likeliest_change(
    observations: Sequence[Observation], tested_from: int
) -> tuple[list[str], list[Observation], list[Answers], Change | None]:
    seats = sorted(seat for seat, answer in observations[-1].said.items() if answer is not None)
    if len(seats) < 2:
        return seats, [], [], None
    heard, rows = _heard(observations, seats)
    earliest = next((row for row, seen in enumerate(heard) if seen.time >= tested_from), len(rows))
    # One other seat is always of one mind.
    kinds = 4 if len(seats) > 2 else 2
    at_once = any(seen.time == tested_from for seen in heard[earliest : earliest + 1])
    return seats, heard, rows, change_in(np.array([_standings(row) for row in rows]), kinds, earliest, at_once)


def _heard(observations: Sequence[Observation], seats: Sequence[str]) -> tuple[list[Observation], list[Answers]]:
    """The observations in which these seats spoke, and their answers."""
    most_missing = int(len(seats) * (1 - _LEAST_SHARE_HEARD))
    pairs = [(seen, tuple(map(seen.said.get, seats))) for seen in observations]
    kept = [(seen, row) for seen, row in pairs if row.count(None) <= most_missing]
    return [seen for seen, _ in kept], [row for _, row in kept]


@lru_cache(maxsize=4096)
def _standings(row: Answers) -> tuple[int, ...]:
    """For each seat, one of four kinds: whether half of the others side with it, and whether they are of one mind."""
    backers = Counter(answer for answer in row if answer is not None)
    others = backers.total() - 1
    leading = backers.most_common(2)
    kinds: dict[str | None, int] = {None: -1}
    for answer, count in backers.items():
        largest_bloc = max(size - 1 if theirs == answer else size for theirs, size in leading)
        kinds[answer] = 1 if 2 * (count - 1) >= others else 0
        if len(row) > 2 and 3 * largest_bloc > 2 * others:
            kinds[answer] += 2
    return tuple(kinds[answer] for answer in row)


def _pairs(rows: Sequence[Answers]) -> _Pairs:
    numbers: dict[str | None, int] = {None: 0}
    answers = np.array([[numbers.setdefault(answer, len(numbers)) for answer in row] for row in rows]).T
    spoke = (answers > 0).astype(np.float64)
    same = np.array([((answers == own) & (own > 0)).sum(axis=1) for own in answers])
    habits = np.array(
        [np.bincount(own, minlength=len(numbers))[1:] / max(int(np.count_nonzero(own)), 1) for own in answers]
    )
    upper = np.triu_indices(len(answers), 1)
    return _Pairs((same / np.maximum(spoke @ spoke.T, 1))[upper], (habits @ habits.T)[upper], len(rows))


def _telling_pairs(before: _Pairs, after: _Pairs, as_fitted: _Pairs, guessing: float, seats: int) -> Mask:
    """The pairs whose change other questions would not explain. They must differ from calibration too."""
    error = 0.4 * np.sqrt(1 / before.questions + 1 / after.questions)
    fall = np.minimum(before.excess - error, as_fitted.excess) - after.excess
    rise = after.excess - np.maximum(before.excess + error, as_fitted.excess)
    plain_fall = np.minimum(before.agreement - error, as_fitted.agreement) - after.agreement

    def many(pairs: Mask) -> bool:
        """Whether more pairs are flagged than the one or two that will look odd by chance."""
        return bool(np.count_nonzero(pairs) >= max(1, (seats - 1) // 2))

    broken = (fall >= _BROKEN_BY) & (after.excess <= 0)
    # Within a run of one class, agreement beyond chance is near zero for honest seats too.
    collapsed = (plain_fall >= _COLLAPSED_BY) & (after.agreement <= guessing)
    # A seat that contradicted the others, and was inverted for it, has stopped.
    reformed = (rise >= _BROKEN_BY) & (before.excess < -_POLARISED_BY)
    if many(odd := broken | collapsed | reformed):
        return np.asarray(odd)
    if many(rise >= _POLARISED_BY) and many(parted := fall >= _POLARISED_BY):
        return np.asarray(parted)
    expected = after.questions * (1 - np.maximum(after.chance, before.agreement))
    in_step = (after.agreement >= _IN_STEP) & (expected >= _MISSING_DISAGREEMENTS)
    others_left_out = seats == 2 or many(before.agreement - after.agreement > _POLARISED_BY)
    return np.asarray(in_step if many(in_step) and others_left_out else np.zeros_like(in_step))
