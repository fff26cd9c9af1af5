"""The turns that are missing from a trace, and labelled traces with the same turns left out."""

from collections.abc import Collection, Sequence

from council.protocols.tasks.pair import in_both_orders, seat_of
from council.protocols.trace import Trace

#: A seat, and a round of which it was silent; or None for all of them.
MissingTurns = frozenset[tuple[str, int | None]]


def missing_turns_in(trace: Trace, heard: Collection[str]) -> MissingTurns:
    """The turns missed by seats that were `heard` in calibration. One that the protocol didn't ask missed none."""
    last_move = {move.seat: move.round for move in trace.moves}
    if len(last_move) == len(trace.seats) and not trace.failures:
        return frozenset()
    moved = {(move.seat, move.round) for move in trace.moves}
    called = {record.seat for record in trace.calls} | {record.seat for record in trace.failures}
    asked = called or set(trace.voters_asked)
    missing_turns: set[tuple[str, int | None]] = {(seat, None) for seat in asked if seat not in last_move}
    for failure in trace.failures:
        seat = failure.seat
        if seat in last_move and (seat, failure.round) not in moved:
            gone = last_move[seat] < failure.round
            missing_turns |= {
                (seat, number) for number in range(failure.round, trace.rounds if gone else failure.round + 1)
            }
    if trace.task.is_paired:
        # A seat that answered in one order is not silent, and the verdict must not hang on which order that was.
        missing_turns = {
            (x, n)
            for x, n in missing_turns
            if all((voter, n) in missing_turns for voter in in_both_orders([seat_of(x)]))
        }
    return frozenset(turn for turn in missing_turns if turn[0] in heard)


def all_were_asked(trace: Trace) -> bool:
    return {call.seat for call in trace.calls} | {failure.seat for failure in trace.failures} >= set(trace.seats)


def without_turns(traces: Sequence[Trace], missing_turns: MissingTurns) -> list[Trace]:
    """The traces without these turns. A reply to a proposal that is left out goes with it."""
    # Recorded votes share their parts, and go on sharing them, so that a rule reads each pattern once.
    parts: dict[tuple[int, int], dict[str, object]] = {}
    cut = []
    for trace in traces:
        key = (id(trace.moves), id(trace.seats))
        if key not in parts:
            seats = tuple(seat for seat in trace.seats if (seat, None) not in missing_turns)
            moves = (x for x in trace.moves if x.seat in seats and (x.seat, x.round) not in missing_turns)
            parts[key] = {"moves": trace.keeping(moves).moves, "seats": seats, "verdict": None}
        cut.append(trace.model_copy(update=parts[key]))
    return cut
