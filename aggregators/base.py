"""The interface of a decision rule."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from council.protocols.question import Frozen
from council.protocols.trace import Trace

_TIE = 1e-9


class SeatEvidence(Frozen):
    """One seat's part in one decision. A value is None where the rule has no such notion.

    `weight` is what the seat's opening proposal adds to the proposed answer: below zero, it counts against it.
    `contribution` is what all its moves added to the verdict's lead over the runner-up.
    Both are in log-odds, or in votes for a voting rule.
    """

    answer: str | None
    reliability: float | None = None
    weight: float | None = None
    contribution: float | None = None
    stance: Literal["trusted", "inverted", "ignored", "silent"] | None = None


def leaders(posterior: Mapping[str, float]) -> list[str]:
    """The likeliest candidates, in the order listed. The first of them is the answer."""
    top = max(posterior.values())
    return [label for label, chance in posterior.items() if chance >= top - _TIE]


class Aggregator(ABC):
    """Turns traces into a probability for each candidate. Implement `posteriors`, and `fit` if the rule learns."""

    name: str = "custom"
    #: Whether fitting is meant to make the confidence a probability. A vote share, for one, is not.
    calibrates: bool = True
    #: Whether `fit` reads the golds. In a comparison, a rule that doesn't is fitted on every trace.
    supervised: bool = True
    #: Whether the rule has nothing to go on until it is fitted.
    needs_fit: bool = False
    #: Reasons to doubt the last fit.
    warnings_: Sequence[str] = ()

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        """Learn from traces and their right answers, forgetting any earlier fit."""
        return self

    @abstractmethod
    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        """For each trace, a probability for each of its candidates."""

    def evidence(self, trace: Trace) -> dict[str, SeatEvidence]:
        """Each seat's part in the decision on one trace."""
        said = {move.seat: trace.answer_of(move) for move in trace.moves if move.force not in ("challenge", "retract")}
        return {seat: SeatEvidence(answer=said.get(seat)) for seat in trace.seats}

    def cautions(self, trace: Trace) -> list[str]:
        """Reasons why the fit may not hold for this trace."""
        return []

    def state(self) -> dict[str, Any] | None:
        """What `fit` learned, as JSON data. With None, the rule is fitted again whenever its fit is loaded."""
        return None

    def restore(self, state: dict[str, Any]) -> None:
        """Take up what `state` returned."""
        raise NotImplementedError(f"{self.name} returns a state but can't restore one")
