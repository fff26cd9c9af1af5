"""Pooled means as they are reported: on the rates' own scales, and with a notice of any that is contradicted."""

from collections.abc import Mapping, Sequence

import numpy as np

from council.base.notices import Notice, notice_of
from council.measurement.pooling import PooledMean
from council.measurement.prediction_powered import Interval
from council.measurement.results import GroupKey, Pooled, Rate, name_of


def with_pooled(rate: Rate, mean: PooledMean | None, scale: Interval | None) -> Rate:
    """A group's rate with its pooled one. That is its own if it is in no pool, or if its labels contradict it."""
    if mean is None or mean.favour:
        pooled = Pooled(value=rate.value, interval=rate.interval, is_contradicted=mean is not None)
    else:
        value, low, high = np.interp([mean.value, *mean.interval], (0, 1), scale or (0, 1)).tolist()
        pooled = Pooled(value=value, interval=(low, high))
    return rate.model_copy(update={"pooled": pooled})


def adding_up_to(
    total: PooledMean, rates: Sequence[Rate], scales: Sequence[Interval | None], weights: Sequence[float]
) -> list[Rate]:
    """A group's rates on its criteria, with their pooled values moved to add up to its pooled total.

    The total has seen the group's labels on every criterion. Each value moves by as much as it is unsure.
    """
    if total.favour:
        return [with_pooled(rate, total, scale) for rate, scale in zip(rates, scales, strict=True)]
    pooled = [rate.pooled or Pooled(value=rate.value, interval=rate.interval) for rate in rates]
    ends = [(x.value, *(x.interval or (x.value, x.value))) for x in pooled]
    shares = np.array([np.interp(own, scale or (0, 1), (0, 1)) for own, scale in zip(ends, scales, strict=True)])
    gap = total.value - np.dot(weights, shares[:, 0])
    is_free = [not x.is_contradicted for x in pooled]
    unlabelled = [1 - rate.labels / rate.rows for rate in rates]
    room = abs(shares[:, 2 if gap > 0 else 1] - shares[:, 0]) * unlabelled * is_free
    moves = gap * room / max(np.dot(weights, room), abs(gap), 1e-12)
    return [
        with_pooled(rate, PooledMean(value, (low, high), 0), scale) if its_room else rate
        for rate, scale, its_room, (value, low, high) in zip(rates, scales, room, shares + moves[:, None], strict=True)
    ]


def contradictions(pooled: Mapping[GroupKey, PooledMean]) -> list[Notice]:
    higher = sorted(name_of(name) for name, mean in pooled.items() if mean.favour > 0)
    lower = sorted(name_of(name) for name, mean in pooled.items() if mean.favour < 0)
    if not higher + lower:
        return []
    sides = {"too high, as if it gamed them": higher, "too low": lower}
    found = ", and ".join(f"{', '.join(names):.200} {side}" for side, names in sides.items() if names)
    message = (
        f"compared with the other groups, the judges put {found}; "
        "such a group is not pooled, and has only its own labels, so label more of it"
    )
    return [notice_of("pooling_contradicted", message, groups=higher + lower, too_high=higher, too_low=lower)]
