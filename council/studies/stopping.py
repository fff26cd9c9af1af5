"""Replaying a rule's early stopping and escalation on games that were played to the end."""

from collections.abc import Mapping, Sequence

from council.aggregators.base import Aggregator, StopsEarly
from council.aggregators.escalation import Escalator, escalates
from council.protocols.trace import Trace


def as_stopped(rule: Aggregator, traces: Sequence[Trace], prices: Mapping[str, float]) -> list[Trace]:
    """Each trace as it would stand had the fitted rule been asked, after each seat or round, whether to go on."""
    if escalates(rule):
        traces = Escalator.of(rule, prices, {}).replayed(traces)
    if not isinstance(rule, StopsEarly):
        return list(traces)
    return [_first_stop(rule, trace) for trace in traces]


def _first_stop(rule: StopsEarly, trace: Trace) -> Trace:
    for rounds in range(1, trace.rounds):
        so_far = trace.up_to(rounds)
        if rule.has_heard_enough(so_far):
            return so_far
    return trace
