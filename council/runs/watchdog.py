"""Stops a run that could only produce degraded traces."""

from collections import Counter
from collections.abc import Iterable

from council.base.errors import CouncilError
from council.models.policy import POLICIES, Stop
from council.protocols.records import Failure, NoAnswerError
from council.protocols.trace import Trace

MOST_IN_A_ROW = 5
MOST_UNANSWERED_IN_A_ROW = 20


class Watchdog:
    """Follows each game's outcome, and raises the error that should stop the run."""

    def __init__(self, working: Iterable[str] = ()) -> None:
        """Start watching. `working` are the seats that have answered in earlier runs."""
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
        for seat in {call.seat for call in trace.calls} - {x.seat for x in trace.failures if _is_lasting(x)}:
            self._working.add(seat)
            del self._streaks[seat]
        self._count(trace.failures)

    def unanswered(self, error: NoAnswerError) -> None:
        # A resumed run begins with all the questions that were refused or too long before, and must get past them.
        stops = {POLICIES[failure.kind].stops_run for failure in error.failures}
        is_about_the_question = any(POLICIES[failure.kind].is_about_the_question for failure in error.failures)
        if not is_about_the_question and (not self._working or Stop.IF_NO_SEAT_ANSWERS in stops):
            self._unanswered += 1
        self._count(error.failures)
        if self._unanswered >= MOST_UNANSWERED_IN_A_ROW:
            raise error

    def finish(self) -> None:
        """Fail if a seat never worked, even in a run too short for a streak."""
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
        """Whether a failure is the seat's fault. Once it has worked, even an unexplained 403 is the question's."""
        may_be_the_question = POLICIES[failure.kind].stops_run is Stop.IF_IT_NEVER_WORKED or (
            failure.kind == "auth" and failure.status == 403
        )
        return _is_lasting(failure) and not (may_be_the_question and failure.seat in self._working)

    def _stop(self, seat: str) -> CouncilError:
        return CouncilError(f"stopped, since {self._latest[seat]}; mend that and run it again")


def _is_lasting(failure: Failure) -> bool:
    """Whether waiting won't cure this failure."""
    return POLICIES[failure.kind].stops_run in (Stop.IF_IT_LASTS, Stop.IF_IT_NEVER_WORKED)
