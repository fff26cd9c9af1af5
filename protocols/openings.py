"""The seats' first answers: what they were, and what they took."""

from collections import Counter
from collections.abc import Iterable, Mapping

from council.protocols.moves import Move
from council.protocols.records import Call, MeanUsage, Usage
from council.protocols.trace import Trace


def first_answers(trace: Trace) -> dict[str, str | None]:
    """Each seat's first answer, or None if it failed to give one. A seat that was asked for none is left out."""
    said: dict[str, str | None] = dict.fromkeys(trace.voters_asked)
    for move in reversed(trace.moves):
        if move.answer is not None:
            said[move.seat] = move.answer
    if None not in said.values():
        return said
    moved = {move.seat for move in trace.moves}
    asked = {seat for seat, round in trace.turns_given if round == 0 or seat not in moved}
    return {seat: answer for seat, answer in said.items() if answer is not None or seat in asked}


def openings(trace: Trace) -> dict[str, str | None]:
    return {move.seat: move.answer for move in trace.moves if move.opens}


def challengers(trace: Trace) -> dict[str, Move]:
    """The seats that only replied to others and gave no answer of their own, each with its last move."""
    if trace.rounds == 1:
        return {}
    seat_of = trace.task.seat_of
    answered = {seat_of(move.seat) for move in trace.moves if move.answer is not None}
    last = {seat_of(move.seat): move for move in trace.moves}
    return {seat: move for seat, move in last.items() if seat not in answered}


def opened_as_it_ended(trace: Trace) -> Trace:
    """The trace with its proposer's last answer for its opening, if all the other seats only replied to that one."""
    replied = challengers(trace)
    if not replied or len(trace.seats_that_moved) > len(replied) + 1:
        return trace
    last = trace.last_answers()
    moves = tuple(move.model_copy(update={"answer": last[move.seat]}) if move.opens else move for move in trace.moves)
    return trace.model_copy(update={"moves": moves})


def first_turns(trace: Trace) -> dict[str, int]:
    """The round of each seat's first turn. One that had none is left out."""
    return dict(sorted(trace.turns_given, reverse=True))


def answered_at_once(trace: Trace) -> dict[str, bool]:
    """For each seat that had a turn, whether its first one yielded a move."""
    moved = {(move.seat, move.round) for move in trace.moves}
    return {turn[0]: turn in moved for turn in first_turns(trace).items()}


def sides_with_others(said: Mapping[str, str | None]) -> dict[str, bool]:
    """For each seat, whether at least half of the others gave its answer."""
    backers = Counter(said.values())
    return {seat: 2 * (backers[answer] - 1) >= len(said) - 1 for seat, answer in said.items() if len(said) > 1}


def mean_openings(traces: Iterable[Trace]) -> dict[str, MeanUsage]:
    """What each seat's opening took on average, had none been cached. On a pair, that is both orders."""
    totals: dict[str, list[Usage]] = {}
    for trace in traces:
        calls: dict[str, list[Call]] = {}
        for call in trace.calls:
            if call.round == 0 and call.seat in trace.seats:
                calls.setdefault(trace.task.seat_of(call.seat), []).append(call)
        for seat, its_calls in calls.items():
            totals.setdefault(seat, []).append(Usage.of(its_calls, as_if_uncached=True))
    return {seat: MeanUsage.among(usages) for seat, usages in totals.items()}


def opening_prices(traces: Iterable[Trace]) -> dict[str, float]:
    return {seat: usage.cost for seat, usage in mean_openings(traces).items() if usage.cost is not None}


def only_openings(trace: Trace) -> Trace:
    return trace.keeping(move for move in trace.moves if move.opens)
