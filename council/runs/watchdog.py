"""Stops a run that could only produce degraded traces."""

from collections import Counter
from collections.abc import Iterable

from council.base.errors import CouncilError
from council.protocols.records import Failure, FailureKind, NoAnswerError
from council.protocols.trace import Trace

# Waiting won't cure these.
LASTING: tuple[FailureKind, ...] = ("auth", "not_found", "checkpoint", "bad_request")
UNREACHABLE: tuple[FailureKind, ...] = ("rate_limit", "server", "connection", "timeout", "skipped")
MOST_IN_A_ROW = 5
MOST_UNANSWERED_IN_A_ROW = 20


class Watchdog:
    def __init__(self, working: Iterable[str] = ()) -> None:
        """`working` are the seats that have answered in earlier runs."""
        self._streaks: Counter[str] = Counter()
        self._unanswered = 0
        self._held: list[Trace] = []
        self._working = set(working)
        self._latest: dict[str, Failure] = {}

    def passed(self, trace: Trace) -> list[Trace]:
        """The traces that may now be kept. One with a lasting failure waits until that seat has worked again."""
        self._unanswered = 0
        for seat in {call.seat for call in trace.calls} - {x.seat for x in trace.failures if x.kind in LASTING}:
            self._working.add(seat)
            del self._streaks[seat]
        failing = self._count(trace.failures)
        released, self._held = ([], self._held) if self._streaks else (self._held, [])
        if failing:
            self._held.append(trace)
        return released if failing else [*released, trace]

    def unanswered(self, error: NoAnswerError) -> None:
        self._count(error.failures)
        # A resumed run begins with all the questions that were refused before, and must get past them.
        self._unanswered += not self._working or any(failure.kind in UNREACHABLE for failure in error.failures)
        if self._unanswered >= MOST_UNANSWERED_IN_A_ROW:
            raise error

    def finish(self) -> list[Trace]:
        for seat in self._streaks.keys() - self._working:
            raise self._stop(seat)
        return self._held

    def _count(self, failures: tuple[Failure, ...]) -> bool:
        lasting = {failure.seat: failure for failure in failures if self._blames_the_seat(failure)}
        self._latest |= lasting
        self._streaks.update(lasting.keys())
        for seat in lasting:
            if self._streaks[seat] >= MOST_IN_A_ROW:
                raise self._stop(seat)
        return bool(lasting)

    def _blames_the_seat(self, failure: Failure) -> bool:
        """From a seat that has worked, a 400 or a 403 is about the question, as when moderation refuses it."""
        refusal = failure.kind == "bad_request" or "HTTP 403" in failure.message
        return failure.kind in LASTING and not (refusal and failure.seat in self._working)

    def _stop(self, seat: str) -> CouncilError:
        return CouncilError(f"stopped, since {self._latest[seat]}; mend that and run it again")
