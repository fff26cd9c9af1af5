"""A criterion: one question of a rubric, and how its verdicts count towards a row's score."""

from collections.abc import Iterable

from pydantic import Field

from council.base.frozen import Frozen

MAX_CRITERIA = 64


class Criterion(Frozen):
    """One criterion of a rubric. Its candidates are its task's.

    Attributes:
        name: Its name in the council file. It starts the names of its columns.
        instructions: What the seats are asked, besides what all the criteria share.
        of: What each verdict scores, from 0 to 1; any other scores 0. If it is empty, a scale scores by its levels,
            and classes don't score.
        excluding: The verdicts that say that it doesn't apply to a row.
        weight: Its part in a row's score, against the other criteria's.
    """

    name: str
    instructions: str | None = None
    of: dict[str, float] = Field(default_factory=dict)
    excluding: tuple[str, ...] = ()
    weight: float = 1

    def scores(self, levels: dict[str, float] | None, labels: Iterable[str]) -> dict[str, float]:
        """What each label that applies scores, from 0 to 1. `levels` are a scale's values, if it is one."""
        if self.of:
            return {label: self.of.get(label, 0.0) for label in labels if label not in self.excluding}
        kept = {label: value for label, value in (levels or {}).items() if label not in self.excluding}
        low, high = min(kept.values(), default=0), max(kept.values(), default=0)
        return {label: (value - low) / (high - low) for label, value in kept.items()} if high > low else {}
