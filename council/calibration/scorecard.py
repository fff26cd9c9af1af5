"""A row's verdicts on every criterion of a rubric, and the score that they add up to."""

from collections.abc import Iterator, Mapping

from council.base.notices import Notice, WithNotices, notice_of, of_criteria
from council.calibration.verdict import Verdict
from council.display.result import Record, Result, fields_of
from council.protocols.records import Usage
from council.protocols.tasks.task import Task


class Scorecard(Result, WithNotices):
    """A council's verdicts on one row, under each of its criteria.

    Attributes:
        criteria: Each criterion's `Verdict`, by its name. One that no seat answered has an empty `answer`.
        score: The weighted mean of what the verdicts score, from 0 to 1, over the criteria that apply. None if one of
            those has no verdict, or if none applies.
        calibrated: Whether every verdict's confidence can be read as a probability.
        usage: Calls, tokens and dollars, over all the criteria.
        notices: Those of the verdicts, each with its criteria unless all have it. `warnings` is their text.

    >>> from council import Council
    >>> criteria = {"true": {"instructions": "Is it true?", "candidates": ["yes", "no"], "of": "yes"}}
    >>> card = Council.from_yaml("council.yaml", criteria=criteria).grade("Ice is cold.")
    >>> card.criteria["true"].answer, card.score
    ('yes', 1.0)
    """

    __view__ = "council.calibration.verdict_view:scorecard_view"

    criteria: dict[str, Verdict]
    score: float | None
    calibrated: bool
    usage: Usage

    def _records(self) -> Iterator[Record]:
        for name, verdict in self.criteria.items():
            yield {"criterion": name, **fields_of(verdict, "answer confidence calibrated abstained score reason id")}


class Rubric:
    """The tasks of several criteria, by name, and the way from their verdicts to a score."""

    def __init__(self, tasks: Mapping[str, Task]) -> None:
        self.weights = {name: task.criterion.weight if task.criterion else 1 for name, task in tasks.items()}
        self._scores = {name: task.scores() for name, task in tasks.items()}

    @property
    def notices(self) -> list[Notice]:
        names = [name for name, weight in self.weights.items() if weight and not self._scores[name]]
        if not names:
            return []
        why = "only a scale, or `of` in a council file, says what counts"
        message = f"a row's score leaves out {', '.join(names):.200}: {why}"
        return [notice_of("not_scored", message, criteria=names)]

    def score(self, answers: Mapping[str, str]) -> float | None:
        """The score of a row with these verdicts. An empty one failed, and one that is left out doesn't apply."""
        total = weights = 0.0
        for name, answer in answers.items():
            scores, weight = self._scores[name], self.weights[name]
            if scores and weight and not answer:
                return None
            if answer in scores:
                total += weight * scores[answer]
                weights += weight
        return total / weights if weights else None

    def card(self, verdicts: Mapping[str, Verdict]) -> Scorecard:
        return Scorecard(
            criteria=dict(verdicts),
            score=self.score({name: verdict.answer for name, verdict in verdicts.items()}),
            calibrated=all(verdict.calibrated for verdict in verdicts.values()),
            usage=sum((verdict.usage for verdict in verdicts.values()), Usage()),
            notices=[*of_criteria({name: verdict.notices for name, verdict in verdicts.items()}), *self.notices],
        )
