"""What `select` returns."""

from pydantic import Field

from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.evaluation.results import Difference, Interval


class Option(Frozen):
    """A council of some of the seats, scored on rows that played no part in choosing it.

    Attributes:
        seats: Its seats, and `escalate` whether they are asked in turn.
        calls: Model calls for one question, audits included, and `dollars` their cost, if every price is known.
        accuracy: The share of right answers.
        brier: The multiclass Brier score, with its 95% `brier_interval`. Lower is better.
        brier_gap: That score less the whole council's, with a paired 95% interval.
    """

    seats: list[str]
    escalate: bool
    calls: float
    dollars: float | None
    accuracy: float
    brier: float
    brier_interval: Interval
    brier_gap: Difference

    @property
    def cost(self) -> float:
        return self.calls if self.dollars is None else self.dollars


class Selection(WithNotices):
    """Which seats are worth their price.

    Attributes:
        frontier: With and without escalation, the councils that no cheaper one beat, the cheapest first.
        recommended: The cheapest of them that was about as good as the best.
        whole: Every seat, asked at once.
        yaml: The recommended council, as a council file.
        prices: Dollars for each seat's answer, where known.
        design: Which rows chose and which scored, in words.
        notices: What was assumed, each with a stable code. `warnings` is their text.
    """

    frontier: list[Option]
    recommended: Option
    whole: Option
    yaml: str = Field(repr=False)
    prices: dict[str, float]
    design: str
