"""Why a verdict is what it is, in a seat's own words."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from council.aggregators.base import SeatEvidence
from council.protocols.moves import ENDORSING, Move
from council.protocols.openings import challengers
from council.protocols.tasks.pair import POSITIONS, is_swapped, seat_of
from council.protocols.trace import Trace

LONGEST_QUOTE = 2000
_MOST_SEATS_NAMED = 10


def reason_for(answer: str, trace: Trace, evidence: Callable[[], Mapping[str, SeatEvidence]]) -> str:
    """An argument for the answer, by the seat that is trusted most. `evidence` is costly, and asked for if needed."""
    withdrawn = {move.target for move in trace.moves if move.force == "retract"}
    standing = [move for move in trace.moves if move.force in ENDORSING and move.id not in withdrawn]
    backing = [move for move in standing if trace.answer_of(move) == answer]
    if argued := [move for move in backing if move.argument.strip()]:
        return _best_argument(argued, trace, evidence())
    if backing:
        return f"no seat gave an argument; it was the answer of {_listed(move.seat for move in backing)}"
    if trace.task.is_ordered:
        return _nearest_rating(answer, standing, trace, evidence())
    if liars := [seat for seat, part in evidence().items() if _is_worse_than_chance(part, len(trace.labels))]:
        return f"no seat argued for it; the labels show that {_listed(liars)} should be read in reverse"
    if objectors := [seat for seat, move in challengers(trace).items() if move.force == "challenge"]:
        return f"no seat argued for it; what was proposed was challenged by {_listed(objectors)}"
    return "no seat argued for it"


def _best_argument(moves: Sequence[Move], trace: Trace, seats: Mapping[str, SeatEvidence]) -> str:
    best = max(moves, key=lambda x: _standing(x, trace.answer_of(x), seats.get(x.seat) or seats.get(seat_of(x.seat))))
    speaker = best.seat
    if trace.task.is_paired:
        shown_first = trace.labels[1] if is_swapped(best.seat) else trace.labels[0]
        speaker = f"{seat_of(best.seat)}, which saw {shown_first:.60} as {POSITIONS[0]}"
    quote = best.argument.strip()
    return f'{speaker}: "{quote[:LONGEST_QUOTE]}{"…" if len(quote) > LONGEST_QUOTE else ""}"'


def _nearest_rating(answer: str, moves: Sequence[Move], trace: Trace, seats: Mapping[str, SeatEvidence]) -> str:
    """A reason taken from the rating nearest the answer, since harsh seats may never give the level they mean."""
    moves = [move for move in moves if move.seat not in seats or seats[move.seat].stance != "inverted"]
    if not moves:
        return "no seat argued for it"
    place = trace.labels.index
    nearest = min(map(trace.answer_of, moves), key=lambda level: abs(place(level) - place(answer)))
    moves = [move for move in moves if trace.answer_of(move) == nearest]
    argued = [move for move in moves if move.argument.strip()]
    source = _best_argument(argued, trace, seats) if argued else _listed(move.seat for move in moves)
    return f"no seat argued for it; the nearest rating was {nearest}, by {source}"


def _is_worse_than_chance(seat: SeatEvidence, candidates: int) -> bool:
    """Whether a seat is inverted, or less reliable than guessing.

    Liars that always agree may have no weight of their own, since it is their unanimity that counts against them.
    """
    return seat.stance == "inverted" or (seat.reliability is not None and seat.reliability < 1 / candidates)


def _standing(move: Move, answer: str, seat: SeatEvidence | None) -> tuple[bool, bool, float, bool]:
    """A sort key for moves to quote: a trusted seat that held to the answer, and a proposal before an assent."""
    if seat is None:
        return (False, False, 0.0, False)
    return (seat.stance != "inverted", seat.answer == answer, seat.weight or 0.0, move.force == "propose")


def _listed(seats: Iterable[str]) -> str:
    names = list(dict.fromkeys(seats))
    more = len(names) - _MOST_SEATS_NAMED
    return ", ".join(names[:_MOST_SEATS_NAMED]) + (f" and {more} more" if more > 0 else "")
