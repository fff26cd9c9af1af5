"""What an arm spends on a question, and how much of that yields a move."""

from collections.abc import Collection
from typing import NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.llm.base import LLMAggregator
from council.protocols.records import Usage
from council.protocols.tasks.pair import in_both_orders
from council.protocols.trace import RECORDS, Trace
from council.studies.advice import BASE_RATE, BEST_SEAT
from council.studies.arms import Predictor


class Effort(NamedTuple):
    """An arm's share of turns that yielded a move, and its `calls` and `dollars` for one question."""

    parse_rate: float
    calls: float
    dollars: float | None


def effort(predictor: Predictor) -> Effort:
    """The effort of an arm that has been scored. A recorded turn counts as one call of unknown price."""
    rule = predictor.arm.rule
    most_rounds = _rounds_read(rule)
    turns = parsed = questions = 0
    usages = []
    for row, (rounds, not_asked) in predictor.games():
        trace = _without(predictor.source[row], not_asked, in_both=rule.name != BEST_SEAT)
        played = rounds if most_rounds is None else min(rounds, most_rounds)
        # A rule that reads round 0 reads it for the openings, which may come later.
        late_openings = {
            (move.seat, move.round) for move in trace.moves if move.unseen and played and move.round < rounds
        }
        moved = {(move.seat, move.round) for move in trace.moves if move.round < played} | late_openings
        given = len(moved | {turn for turn in trace.turns_given if turn[1] < played})
        parsed += len(moved)
        turns += given
        if trace.calls:
            calls = (call for call in trace.calls if call.round < played or (call.seat, call.round) in late_openings)
            usages.append(Usage.of(calls, as_if_uncached=True))
        elif played:
            usages.append(Usage(calls=given, cost=None))
        questions += 1
    usages += predictor.spent
    if predictor.decisions:
        turns = len(predictor.decisions)
        parsed = sum(decision.answer is not None for decision in predictor.decisions)
    costs = [usage.cost for usage in usages if usage.cost is not None]
    return Effort(
        parse_rate=parsed / turns if turns else 1.0,
        calls=sum(usage.calls for usage in usages) / questions,
        dollars=sum(costs) / questions if len(costs) == len(usages) else None,
    )


def _without(trace: Trace, seats: Collection[str], in_both: bool) -> Trace:
    """The trace without these seats: on a pair, `in_both` orders, unless the rule takes each order for a seat."""
    if not seats:
        return trace
    left_out = set(in_both_orders(seats) if in_both else seats)
    kept = {name: tuple(x for x in getattr(trace, name) if x.seat not in left_out) for name in RECORDS}
    return trace.model_copy(update=kept | {"seats": tuple(seat for seat in trace.seats if seat not in left_out)})


def _rounds_read(rule: Aggregator) -> int | None:
    """How many of the council's rounds the rule reads; None for all."""
    if isinstance(rule, LLMAggregator):
        return rule.rounds_read
    return {BEST_SEAT: 1, BASE_RATE: 0}.get(rule.name)
