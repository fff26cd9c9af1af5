"""What is measured: the rate of some verdicts, or a mean score."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from council.aggregators.base import leaders
from council.base.errors import InputError
from council.base.settings import nearest
from council.grading.cross_fitting import Graded, RowOutcome
from council.measurement.prediction_powered import Interval
from council.protocols.criterion import Criterion
from council.protocols.labels import as_label, match_label
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.task import Task


class NothingToMeasure(InputError):
    """The verdicts are classes, and nothing says which of them count."""


@dataclass(frozen=True)
class Quantity:
    """What each candidate counts for, from 0 to 1. For a mean score, those stand for the ends of the `scale`."""

    values: dict[str, float]
    of: list[str]
    excluding: list[str]
    scale: Interval | None = None

    @classmethod
    def asked(
        cls, graded: Graded, of: object, declared: Task | None, excluding: object = None, usual: Criterion | None = None
    ) -> Self:
        """The rate of the verdicts `of`, or else the mean score of the rows' task, or of one that is `declared`.

        What isn't said is as the criterion that the verdicts are on has it, if that is `usual`.
        """
        task = declared if declared and not declared.is_implicit else graded.rows.task
        labels = labels_of(graded, task)
        wanted = values_asked(of, labels)
        excluded = list(dict.fromkeys(candidate(name, labels, "excluding") for name in several(excluding)))
        if usual:
            excluded = excluded or [label for label in usual.excluding if label not in wanted]
            wanted = wanted or {label: value for label, value in usual.of.items() if label not in excluded}
        if wanted:
            if both := wanted.keys() & set(excluded):
                raise InputError(f"{min(both)!r:.80} is both counted and excluded")
            return cls(wanted, list(wanted), excluded)
        levels = (task if task.candidates else replace(task, candidates=tuple(labels))).values()
        if levels is None:
            raise NothingToMeasure(
                f"say what to measure: the rate of a verdict, as in --of {labels[0]:.60} (the candidates are "
                f"{', '.join(labels):.200}), or a mean score with --scale"
            )
        levels = {level: value for level, value in levels.items() if not match_label(level, excluded)}
        if len(levels) < 2:
            raise InputError("a mean score needs two levels that are not excluded")
        low, high = min(levels.values()), max(levels.values())
        values = {}
        for label in (label for label in labels if label not in excluded):
            if (level := match_label(label, levels)) is None:
                raise InputError(f"the candidate {label!r:.80} is not a level of the scale {list(levels)!r:.200}")
            values[label] = (levels[level] - low) / (high - low)
        of_levels = {level: (value - low) / (high - low) for level, value in levels.items()}
        return cls(of_levels | values, [], excluded, (low, high))

    @property
    def is_a_rate(self) -> bool:
        return self.scale is None and set(self.values.values()) == {1}

    @property
    def span(self) -> float:
        return self.scale[1] - self.scale[0] if self.scale else 1.0

    def shown(self, share: float) -> float:
        return (self.scale[0] if self.scale else 0.0) + share * self.span


def labels_of(graded: Graded, task: Task) -> list[str]:
    """Every answer that the rows could have."""
    labels = list(dict.fromkeys(label for outcome in graded.outcomes for label in posterior_of(outcome)))
    if not labels:
        raise InputError(f"{graded.rows.table.name}: no row has a verdict")
    return list(dict.fromkeys([*labels, *task.labels])) if task.is_implicit else labels


def several(given: object) -> list[object]:
    if given is None:
        return []
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def values_asked(of: object, labels: Sequence[str]) -> dict[str, float]:
    """What each of the verdicts `of` counts for. They are a mapping, or names that may end as in `tie=0.5`."""
    values: dict[str, float] = {}
    for given in several(of):
        name, value = given, of[given] if isinstance(of, Mapping) else 1
        if "=" in as_label(given) and not match_label(given, labels):
            name, _, value = as_label(given).rpartition("=")
        label = candidate(name, labels, "of")
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        if not 0 <= number <= 1:
            raise InputError(f"of: {label!r:.80} must count for a number from 0 to 1, and not {value!r:.80}")
        if values.setdefault(label, number) != number:
            raise InputError(f"of: {label!r:.80} is given two values")
    return values


def candidate(name: object, labels: Sequence[str], setting: str) -> str:
    label = Classes(tuple(labels)).read_vote(as_label(name))
    if label is None:
        raise InputError(
            f"{setting}: {as_label(name)!r:.80} is not a candidate (a class that no seat gave needs --candidates); "
            f"{nearest(as_label(name), labels)}"
        )
    return label


def answer_of(outcome: RowOutcome) -> str:
    """The verdict, or the likeliest answer where a table's verdict has been overwritten with no candidate."""
    is_a_candidate = not outcome.posterior or outcome.answer in outcome.posterior
    return outcome.answer if is_a_candidate else leaders(outcome.posterior)[0]


def posterior_of(outcome: RowOutcome) -> dict[str, float]:
    """A verdict's posterior. That of a rule which gives only an answer is all on that answer."""
    return outcome.posterior or ({outcome.answer: 1.0} if outcome.answer else {})
