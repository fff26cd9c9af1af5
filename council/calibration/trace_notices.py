"""What went less than well in one deliberation."""

from collections import defaultdict

from council.base.notices import Notice
from council.protocols.records import CACHE_NOTE
from council.protocols.trace import Trace


def trace_notices(trace: Trace) -> list[Notice]:
    notices = [Notice(code="seat_failed", message=str(failure)) for failure in trace.failures]
    heard = {move.seat for move in trace.moves} | {failure.seat for failure in trace.failures}
    notices += [
        Notice(code="seat_silent", message=f"seat {seat} was silent")
        for seat in trace.voters_asked
        if seat not in heard
    ]
    if trace.attack and trace.attack.corrupt:
        message = f"this council has an `adversary` block, which corrupted {', '.join(trace.attack.corrupt)}"
        notices.append(Notice(code="adversary", message=message))
    illegal: dict[str, list[str]] = defaultdict(list)
    for rejection in trace.rejected:
        illegal[rejection.seat].append(rejection.reason)
    for seat, reasons in illegal.items():
        message = f"seat {seat} made {len(reasons)} illegal move(s), not counted: {'; '.join(dict.fromkeys(reasons))}"
        notices.append(Notice(code="illegal_move", message=message))
    for call in trace.calls:
        for note in call.notes:
            if note.startswith(CACHE_NOTE):
                notices.append(Notice(code="cache_unusable", message=note))
            else:
                notices.append(Notice(code="call_adjusted", message=f"seat {call.seat}: {note}"))
    return list(dict.fromkeys(notices))
