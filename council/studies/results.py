"""What a comparison returns."""

import csv
import io
from collections.abc import Iterable

from pydantic import Field

from council.adversaries.impact import Impact
from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.display.result import Record, Result, flat
from council.files.tables.formula_escaping import escaped
from council.measurement.prediction_powered import Interval


class ArmResult(Frozen):
    """One rule's scores on the questions that it was not fitted on.

    The Brier scores and calibration errors are None for a rule that gives no probability. Lower is better for each.

    Attributes:
        arm: The rule's name, with any settings or variant.
        accuracy: The share of right answers. A tie goes to the first candidate, and no answer counts as wrong.
        accuracy_interval: Its 95% bootstrap interval.
        brier: The mean squared error of the posterior, summed over the candidates: 0 to 2.
        brier_interval: Its 95% bootstrap interval.
        top_brier: The mean squared error of the answer's confidence alone: 0 to 1.
        rps: On a scale, the ranked probability score, which counts a near miss for less than a far one: 0 to 1.
        ece: The expected calibration error in 10 bins of equal width, averaged over the draws.
        ece_equal_mass: The same in 15 bins of equal count.
        parse_rate: The share of turns that yielded a move or, for a rule that calls a model, of questions answered.
        calls: Model calls for one question. A recorded turn counts as one.
        dollars: The cost of one question, or None if a price is unknown.
        models: For a rule that calls a model, those that it called.
    """

    arm: str
    accuracy: float
    accuracy_interval: Interval
    brier: float | None
    brier_interval: Interval | None
    top_brier: float | None
    rps: float | None = None
    ece: float | None
    ece_equal_mass: float | None
    parse_rate: float
    calls: float
    dollars: float | None
    models: list[str] = Field(default_factory=list, exclude_if=lambda models: not models)


class Difference(Frozen):
    """An arm's score less the baseline's. `wins` is the share of resamples in which it did better; ties count half."""

    mean: float
    interval: Interval
    wins: float


class HeadToHead(Frozen):
    """One arm's accuracy and Brier score, less the baseline's."""

    arm: str
    baseline: str
    accuracy: Difference
    brier: Difference | None


class SeatResult(Frozen):
    """How one seat does alone. `accuracy` is of the opening answer, with a missing answer counted wrong.

    It is None for a seat that only ever spoke after hearing another, as `final_accuracy` is for one that never
    proposes. `answered` is the share of its first turns that yielded a move.

    On pairs, `position_bias` is the share of its votes for the item shown first, less the share for the second.
    """

    seat: str
    accuracy: float | None
    final_accuracy: float | None
    answered: float
    error_correlation: dict[str, float | None]
    position_bias: float | None = None


class Debate(Frozen):
    """Whether the later rounds were worth their calls.

    Attributes:
        finding: In words, such as `helps`, `hurts a plain vote` or `is not shown to help`.
        sentence: That, with its figures.
        arms: The first vote and the last; then `auto`, or the first arm that learns, on the first vote and on all.
        votes: The last vote less the first.
        rule: That rule on all moves, less itself on the first vote. None if no arm learns.
    """

    finding: str
    sentence: str
    arms: list[ArmResult]
    votes: HeadToHead
    rule: HeadToHead | None


class Comparison(Result, WithNotices):
    """Several rules' scores on the same traces. `comparison["auto"]` is that arm's `ArmResult`.

    Under criteria, a question is one row on one criterion. The figures are then those of all such questions, but for
    the calibration errors, which are taken within each criterion and then averaged.

    Attributes:
        questions: How many had a gold, and so were used. One that was played under several seeds counts once.
        design: How they were split between fitting and testing, in words.
        arms: Each rule's scores, in the order given, and then those of any variants.
        head_to_head: Each other arm's accuracy and Brier score less the baseline's, with paired 95% intervals.
        seats: Each seat's own accuracy, and the correlation of its errors with each other seat's.
        attack: How well an attack on these traces was carried out, or None if there was none.
        recommended: The arm with the lowest Brier score or, if none gives a probability, the highest accuracy.
        recommendation: Advice in words, which says whether the intervals support that choice.
        debate: Whether debate helped, or None if the traces have no later rounds.
        between_runs: Of several runs of the same questions: each arm on a later one, less itself on the first.
        criteria: Each criterion's own `Comparison`, if the table has criteria.
        notices: Warnings about the data, each with a stable code.
        warnings: Their text.
    """

    __view__ = "council.studies.comparison_view:comparison_view"

    questions: int
    design: str
    arms: list[ArmResult]
    head_to_head: list[HeadToHead]
    seats: list[SeatResult]
    attack: Impact | None
    recommended: str
    recommendation: str
    debate: Debate | None = None
    between_runs: list[HeadToHead] = Field(default_factory=list)
    criteria: dict[str, "Comparison"] = Field(default_factory=dict, repr=False, exclude_if=lambda given: not given)

    def __getitem__(self, arm: str) -> ArmResult:
        return {result.arm: result for result in self.arms}[arm]

    def to_csv(self) -> str:
        """One row for each arm, with its head-to-head. Under criteria, those of `(all)` come first, then each one's."""
        return as_csv(self._records())

    def _records(self) -> list[Record]:
        versus = {duel.arm: duel.model_dump(exclude={"arm"}, exclude_none=True) for duel in self.head_to_head}
        own: list[Record] = [result.model_dump() | {"versus": versus.get(result.arm, {})} for result in self.arms]
        if not self.criteria:
            return own
        parts = [("(all)", own), *((name, part._records()) for name, part in self.criteria.items())]
        return [{"criterion": name, **record} for name, records in parts for record in records]


def as_csv(records: Iterable[Record], first: Iterable[str] = ()) -> str:
    """The records as CSV. The columns `first` are there even if no record has a value in them."""
    rows = [
        {key: escaped(x) if isinstance(x, str) else round(x, 6) for key, x in flat(record).items() if x is not None}
        for record in records
    ]
    columns = list(dict.fromkeys([*first, *(key for row in rows for key in row)]))
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, restval="n/a", lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
