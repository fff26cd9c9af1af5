"""The plan for asking the seats one at a time under a rule that `Escalates`, and its replay on whole games."""

import random
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from council.aggregators.base import Aggregator, Escalates, columns_read
from council.base.errors import CouncilError
from council.protocols.question import Question
from council.protocols.records import Escalation, Why
from council.protocols.trace import RECORDS, Trace


def escalates(rule: Aggregator) -> bool:
    return isinstance(rule, Escalates) and bool(getattr(rule, "escalate", True))


@dataclass(frozen=True)
class Escalator:
    """The plan for asking the seats one at a time.

    `is_enough` is asked after each seat's opening. With `everyone`, all are asked at once, for that reason.

    `salt` keeps a seat from working out which questions are spot checks. `rule` is the one behind `is_enough`.
    """

    order: tuple[str, ...] = ()
    is_enough: Callable[[Trace], bool] = field(default=lambda trace: True)
    audit: float = 0.0
    salt: str = ""
    everyone: Why | None = None
    rule: Aggregator | None = None

    @classmethod
    def of(cls, rule: Any, prices: Mapping[str, float], costs: Mapping[str, float]) -> Self:
        """The plan of a fitted rule that escalates."""
        order = tuple(dict.fromkeys(rule.seats_in_order(prices, costs)))
        if not 0 <= rule.audit <= 1:
            raise CouncilError(f"{rule.name}'s `audit` is a share of the questions, and not {rule.audit}")
        return cls(order, rule.has_heard_enough, rule.audit, everyone=None if order else "too_few_labels", rule=rule)

    def why_everyone(self, question: Question, seed: int) -> Why | None:
        if self.everyone:
            return self.everyone
        # A question's candidates may be the seats' own answers, and so depend on who is asked.
        if not question.candidates or (isinstance(question, Trace) and question.bare):
            return "open_question"
        dice = random.Random(f"{self.salt}/{seed}/{question.id}/{question.question}/{question.context}")
        return "audit" if dice.random() < self.audit else None

    def ends_a_debate(self, trace: Trace) -> bool:
        return self.is_enough(trace.blinded())

    def in_order(self, seats: Sequence[str]) -> list[str]:
        """The seats in the order of asking. Any that the rule left out come last."""
        return [seat for seat in dict.fromkeys((*self.order, *seats)) if seat in seats]

    def replayed(self, traces: Sequence[Trace]) -> list[Trace]:
        """Each trace as it would stand had the seats been asked one at a time. One so played stays as it is."""
        stops: dict[Hashable, int] = {}
        found = []
        for trace in traces:
            if trace.not_asked or self.why_everyone(trace, trace.seed):
                found.append(trace)
                continue
            order = self.in_order(trace.real_seats)
            key = self._what_is_read(trace)
            if key not in stops:
                blind = trace.blinded()
                so_far = (with_only(blind, order, count) for count in range(1, len(order)))
                counts = (count for count, x in enumerate(so_far, start=1) if x.moves and self.is_enough(x))
                stops[key] = next(counts, len(order))
            found.append(with_only(trace, order, stops[key]) if stops[key] < len(order) else trace)
        return found

    def _what_is_read(self, trace: Trace) -> Hashable:
        """A key that traces share only if they must stop alike. Those of recorded votes share their very moves."""
        if self.rule is None or not self.rule.reads_votes_alone:
            return object()
        cells = [(column, trace.row[column]) for column in columns_read(self.rule, trace.row)]
        return id(trace.moves), id(trace.candidates), id(trace.seats), *cells


def stopped_after(order: Sequence[str], count: int) -> Escalation:
    why: Why = "sure_enough" if count < len(order) else "in_doubt"
    return Escalation(why=why, asked=tuple(order[:count]), not_asked=tuple(order[count:]))


def with_only(trace: Trace, order: Sequence[str], count: int) -> Trace:
    """The trace, had only the first seats of the order been asked."""
    return openings_of(trace, order[:count], seats=trace.seats, escalation=stopped_after(order, count))


def openings_of(trace: Trace, kept: Collection[str], **update: object) -> Trace:
    """The first round of these seats, as if no other were in the council. `update` replaces any of its fields."""
    voters = set(trace.task.voters(kept))
    records = {name: tuple(x for x in getattr(trace, name) if x.round == 0 and x.seat in voters) for name in RECORDS}
    council = {"seats": tuple(seat for seat in trace.seats if seat in voters), "rounds": 1, "escalation": None}
    return trace.model_copy(update=records | council | update)
