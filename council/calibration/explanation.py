"""How a verdict's lead over the runner-up comes about."""

from typing import Literal

from pydantic import Field

from council.aggregators.base import Unit
from council.base.frozen import Frozen

Term = Literal["base_rate", "unanimous", "lone", "none_of_these", "correction", "costs", "other"]

TERM_NAMES: dict[Term, str] = {
    "base_rate": "Base rate",
    "unanimous": "The openings were unanimous",
    "lone": "One opening stood alone",
    "none_of_these": "Every seat may be wrong",
    "correction": "Correction to base_rate",
    "costs": "Costs",
    "other": "The rule's other terms",
}


class Standing(Frozen):
    """The verdict as it stood after an earlier round. It is not calibrated for that round."""

    answer: str
    posterior: dict[str, float]


class Explanation(Frozen):
    """The seats' contributions and the `terms` add up to `total`.

    Attributes:
        runner_up: The answer that came second.
        total: The log-odds of the verdict over it, weighted by any costs. Under a voting rule, the lead in votes.
        unit: `log-odds` or `votes`.
        terms: What is no one seat's doing: the `base_rate` that the rule learned or was given; openings that were
            `unanimous`, or one that was `lone`; `none_of_these`; the `correction` to a council's own `base_rate`;
            `costs`; and whatever `other` thing a subclass of a rule adds.
        later_weights: For each seat that moved after its opening, what those moves added to the answer that it ended
            on. Below zero, they count against it.
        earlier: The `answer` and `posterior` after each round but the last.
    """

    runner_up: str
    total: float
    unit: Unit
    terms: dict[Term, float]
    later_weights: dict[str, float] = Field(default_factory=dict)
    earlier: list[Standing] = Field(default_factory=list)
