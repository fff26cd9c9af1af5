"""Rating scales: candidates that have an order, and a value each."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress

from council.base.errors import InputError
from council.protocols.question import clean_candidates
from council.protocols.trace import Trace, as_kind

MAX_LEVELS = 101

Scale = tuple[str, ...] | dict[str, str]


def clean_scale(value: object) -> Scale | None:
    """Its levels from lowest to highest. Numbers are sorted, and words are taken to be in that order already."""
    levels = clean_candidates(value)
    if levels is None:
        return None
    if len(levels) > MAX_LEVELS:
        raise ValueError(f"a scale has at most {MAX_LEVELS} levels, not {len(levels):,}")
    values = level_values(levels)
    if len(set(values.values())) < len(values):
        raise ValueError(f"two of the levels {list(levels)!r:.200} are the same number")
    in_order = sorted(levels, key=values.__getitem__)
    return {level: levels[level] for level in in_order} if isinstance(levels, dict) else tuple(in_order)


def checked_scale(value: object) -> Scale | None:
    try:
        return clean_scale(value)
    except ValueError as error:
        raise InputError(f"scale: {error}") from None


def on_scale(trace: Trace, scale: Scale) -> Trace:
    if unknown := [label for label in trace.labels if label not in scale]:
        raise InputError(f"the candidate {unknown[0]!r:.80} is not a level of the scale {list(scale)!r:.200}")
    return as_kind(trace, "scale", tuple(scale))


def level_values(levels: Iterable[str]) -> dict[str, float]:
    """What each level counts for: itself if all are numbers, and otherwise its place, counted from 1."""
    levels = list(levels)
    with suppress(ValueError):
        numbers = {level: float(level) for level in levels}
        if all(map(math.isfinite, numbers.values())):
            return numbers
    return {level: float(place) for place, level in enumerate(levels, start=1)}


def mean_score(trace: Trace, posterior: Mapping[str, float]) -> float | None:
    """None unless the trace is a rating."""
    if trace.kind != "scale" or not posterior:
        return None
    return sum(posterior[level] * value for level, value in level_values(trace.labels).items())
