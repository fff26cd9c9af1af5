"""Keeps a few labels after an alarm from clearing a seat that many showed to lie before it."""

from collections.abc import Sequence

import numpy as np

from council.aggregators.base import Aggregator
from council.aggregators.drift.records import Example
from council.protocols.trace import Trace


def trusts_a_known_liar(new: Aggregator, old: Aggregator, earlier: Sequence[Example]) -> bool:
    """Whether `new` counts for a seat that `old` inverted, on the `earlier` labels."""
    if not earlier:
        return False
    trace = _with_every_seat(earlier[-1])
    before = old.evidence(trace)
    now = new.evidence(trace)
    return any((before[seat].weight or 0) < 0 < (now[seat].weight or 0) and _lied(seat, earlier) for seat in now)


def liars_trusted_by(rule: Aggregator, earlier: Sequence[Example], since: Sequence[Example]) -> frozenset[str]:
    """The seats that lied both before an alarm and since, and that `rule` still counts for.

    When the other seats explain the labels well, a few labels hardly move a seat from its prior of honesty.
    """
    if not earlier:
        return frozenset()
    evidence = rule.evidence(_with_every_seat(earlier[-1]))
    trusted = (seat for seat in evidence if (evidence[seat].weight or 0) > 0)
    return frozenset(seat for seat in trusted if _lied(seat, earlier) and _lied(seat, since))


def _with_every_seat(example: Example) -> Trace:
    """The example's trace with no seat marked as unasked, so that its evidence has the whole council's weights."""
    return example.trace.blinded().model_copy(update={"escalation": None})


def _lied(seat: str, examples: Sequence[Example]) -> bool:
    """Whether a seat did worse than chance. A weight below zero may only mean that it adds nothing to the others."""
    answered = [example for example in examples if example.seen.fair_answer(seat) is not None]
    # On a scale, a harsh seat is seldom exactly right either, so only one that ranks in reverse has lied.
    if answered and all(example.trace.task.is_ordered for example in answered):
        said = np.array([example.trace.labels.index(example.seen.said[seat]) for example in answered])
        golds = np.array([example.trace.labels.index(example.trace.gold) for example in answered])
        return bool((said - said.mean()) @ golds < 0)
    right = sum(example.seen.said[seat] == example.trace.gold for example in answered)
    return right < sum(1 / example.seen.size for example in answered)
