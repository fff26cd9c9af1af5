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
    """It is told each game's outcome, and raises the error that should stop the run."""

    def __init__(self, working: Iterable[str] = ()) -> None:
        """`working` are the seats that have answered in earlier runs."""
        self._streaks: Counter[str] = Counter()
        self._unanswered = 0
        self._working = set(working)
        self._latest: dict[str, Failure] = {}

    @property
    def suspects(self) -> set[str]:
        """The seats that have had a lasting failure, and have not worked since."""
        return set(self._streaks)

    def is_spoiled(self, trace: Trace) -> bool:
        return any(map(self._blames_the_seat, trace.failures))

    def answered(self, trace: Trace) -> None:
        self._unanswered = 0
        for seat in {call.seat for call in trace.calls} - {x.seat for x in trace.failures if x.kind in LASTING}:
            self._working.add(seat)
            del self._streaks[seat]
        self._count(trace.failures)

    def unanswered(self, error: NoAnswerError) -> None:
        # A resumed run begins with all the questions that were refused before, and must get past them.
        if not self._working or any(failure.kind in UNREACHABLE for failure in error.failures):
            self._unanswered += 1
        self._count(error.failures)
        if self._unanswered >= MOST_UNANSWERED_IN_A_ROW:
            raise error

    def finish(self) -> None:
        """A run too short for a streak still fails if a seat never worked."""
        if broken := self.suspects - self._working:
            raise self._stop(min(broken))

    def _count(self, failures: tuple[Failure, ...]) -> None:
        lasting = {failure.seat: failure for failure in failures if self._blames_the_seat(failure)}
        self._latest |= lasting
        self._streaks.update(lasting.keys())
        for seat in lasting:
            if self._streaks[seat] >= MOST_IN_A_ROW:
                raise self._stop(seat)

    def _blames_the_seat(self, failure: Failure) -> bool:
        """From a seat that has worked, a 400 or a 403 is about the question, as when moderation refuses it."""
        refusal = failure.kind == "bad_request" or "HTTP 403" in failure.message
        return failure.kind in LASTING and not (refusal and failure.seat in self._working)

    def _stop(self, seat: str) -> CouncilError:
        return CouncilError(f"stopped, since {self._latest[seat]}; mend that and run it again")
