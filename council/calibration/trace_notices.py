"""What went less than well in one deliberation."""

from collections import defaultdict

from council.base.notices import Notice, notice_of
from council.protocols.records import CACHE_NOTE
from council.protocols.trace import Trace


def trace_notices(trace: Trace) -> list[Notice]:
    notices = [notice_of("seat_failed", str(x), seat=x.seat, round=x.round, kind=x.kind) for x in trace.failures]
    heard = {move.seat for move in trace.moves} | {failure.seat for failure in trace.failures}
    unheard = {seat for seat, _ in trace.turns_given} - heard if len(heard) < len(trace.seats) else set()
    notices += [
        notice_of("seat_silent", f"seat {seat} was silent", seat=seat) for seat in trace.voters_asked if seat in unheard
    ]
    if trace.attack and trace.attack.corrupt:
        message = f"this council has an `adversary` block, which corrupted {', '.join(trace.attack.corrupt)}"
        notices.append(notice_of("adversary", message, seats=list(trace.attack.corrupt)))
    illegal: dict[str, list[str]] = defaultdict(list)
    for rejection in trace.rejected:
        illegal[rejection.seat].append(rejection.reason)
    for seat, reasons in illegal.items():
        message = f"seat {seat} made {len(reasons)} illegal move(s), not counted: {'; '.join(dict.fromkeys(reasons))}"
        notices.append(notice_of("illegal_move", message, seat=seat, moves=len(reasons)))
    for call in trace.calls:
        for note in call.notes:
            if note.startswith(CACHE_NOTE):
                notices.append(Notice(code="cache_unusable", message=note))
            else:
                notices.append(notice_of("call_adjusted", f"seat {call.seat}: {note}", seat=call.seat))
    return list(dict.fromkeys(notices))
