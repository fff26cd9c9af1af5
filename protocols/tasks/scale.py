"""Rating scales: candidates that have an order, and a value each."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from council.base.errors import InputError, blamed
from council.protocols.labels import Candidates, clean_candidates
from council.protocols.tasks.task import Task

MAX_LEVELS = 101


class Scale(Task):
    """A rating. The candidates are the scale's levels, from lowest to highest."""

    name = "scale"
    is_ordered = True

    def settings(self) -> dict[str, Any]:
        return {"scale": self.labels}

    def for_question(self, candidates: Candidates | None) -> Task:
        if candidates is not None and set(candidates) != set(self.labels):
            raise InputError(
                f"this council rates on the scale {list(self.labels)!r:.200}, and not among {list(candidates)!r:.200}"
            )
        return self

    def values(self) -> dict[str, float]:
        return level_values(self.labels)


def given_scale(levels: object) -> Scale | None:
    """The task of the keyword `scale`, if that was given."""
    with blamed("scale"):
        return None if levels is None else Scale(clean_scale(levels))


def clean_scale(value: object) -> Candidates | None:
    """A scale's levels from lowest to highest. Numbers are sorted, and words are taken to be in that order already."""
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


def level_values(levels: Iterable[str]) -> dict[str, float]:
    """What each level counts for: itself if all are numbers, and otherwise its place, counted from 1."""
    levels = list(levels)
    with suppress(ValueError):
        numbers = {level: float(level) for level in levels}
        if all(map(math.isfinite, numbers.values())):
            return numbers
    return {level: float(place) for place, level in enumerate(levels, start=1)}
