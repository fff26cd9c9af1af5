"""How a council's calibration stands: what `status`, `feedback` and `dismiss` return."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field
from rich.console import RenderableType

from council.aggregators.base import Aggregator
from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.history import History
from council.base.frozen import Frozen
from council.base.notices import WithNotices, of_criteria
from council.base.terminal import plain, unwrapped
from council.display.result import Record, Result
from council.protocols.openings import challengers, first_answers
from council.protocols.trace import Trace


class SeatStatus(Frozen):
    """One seat's record.

    `accuracy` is its share of the labels right alone, or None if it was asked none. The rest is as in `SeatEvidence`.
    """

    accuracy: float | None
    reliability: float | None
    weight: float | None
    position_bias: float | None = None


class AlarmStatus(Alarm):
    """An alarm, and what became of it.

    Attributes:
        state: While it is `standing`, no verdict is calibrated. It is `recovered` from by feedback, `superseded` by a
            later alarm, or `dismissed`. One that is `passing` leaves verdicts calibrated, and ends by itself.
        raised: When it was raised, if that is known.
        dismissed: When it was dismissed, and `reason` why.
    """

    state: Literal["standing", "recovered", "superseded", "dismissed", "passing"]
    raised: datetime | None = None
    dismissed: datetime | None = None
    reason: str | None = None


class Status(Result, WithNotices):
    """How a council's calibration stands now.

    Attributes:
        calibrated: Whether a question like those of calibration would get a calibrated verdict.
        aggregator: The rule's name.
        path: Where the fit is kept, if anywhere.
        fit: The fit's id. It and the next three are None if there is no fit.
        origin: Where its labelled answers came from.
        created: When it was made, and `age` how many seconds ago.
        labels: How many labelled questions it was made from.
        feedback: How many labels have come since.
        labels_in_use: How many of both the rule now rests on.
        seats: What the rule makes of each seat.
        alarms: Every alarm since the fit, oldest first.
        criteria: Each criterion's own `Status`, if the council has criteria. The counts and the alarms above are then
            those of them all, and it is `calibrated` only if each is.
        notices: Why verdicts are not calibrated, and whatever else needs attention. `warnings` is their text.
    """

    __view__ = "council.calibration.status_view:status_view"

    calibrated: bool
    aggregator: str
    path: Path | None
    fit: str | None = None
    origin: str | None = None
    created: datetime | None = None
    age: float | None = None
    labels: int = 0
    feedback: int = 0
    labels_in_use: int = 0
    seats: dict[str, SeatStatus] = Field(default_factory=dict)
    alarms: list[AlarmStatus] = Field(default_factory=list)
    criteria: dict[str, "Status"] = Field(default_factory=dict, exclude_if=lambda criteria: not criteria)

    def _records(self) -> Iterator[Record]:
        yield from ({"seat": name, **dict(seat)} for name, seat in self.seats.items())
        for name, own in self.criteria.items():
            yield from ({"criterion": name, **record} for record in own._records())


def status_of_criteria(criteria: dict[str, Status]) -> Status:
    each = criteria.values()
    return Status(
        calibrated=all(status.calibrated for status in each),
        aggregator=next(iter(each)).aggregator,
        path=None,
        labels=sum(status.labels for status in each),
        feedback=sum(status.feedback for status in each),
        labels_in_use=sum(status.labels_in_use for status in each),
        alarms=[alarm for status in each for alarm in status.alarms],
        criteria=criteria,
        notices=of_criteria({name: status.notices for name, status in criteria.items()}),
    )


def seat_statuses(
    rule: Aggregator, examples: Sequence[Trace], seats: Sequence[str], ignored: Collection[str]
) -> dict[str, SeatStatus]:
    if not examples:
        return {}
    said = list(map(first_answers, examples))
    usual = examples[0].blinded().model_copy(update={"escalation": None})
    evidence = rule.evidence(usual.model_copy(update={"seats": tuple(dict.fromkeys((*seats, *usual.seats)))}))
    found = {}
    for seat in seats:
        right = sum(answers.get(seat) == trace.gold for answers, trace in zip(said, examples, strict=True))
        asked = sum(
            seat in trace.real_seats and seat not in (*trace.not_asked, *challengers(trace)) for trace in examples
        )
        part = None if seat in ignored else evidence.get(seat)
        found[seat] = SeatStatus(
            accuracy=right / asked if asked else None,
            reliability=part.reliability if part else None,
            weight=part.weight if part else None,
            position_bias=part.position_bias if part else None,
        )
    return found


def alarm_statuses(history: History, passing: Sequence[Alarm | None]) -> list[AlarmStatus]:
    found: dict[int, dict[str, object]] = {}
    for event in history.events:
        fields = found.setdefault(event.alarm.since, {"state": "superseded"})
        fields |= event.alarm.model_dump()
        if event.action == "raised":
            fields["raised"] = moment(event.at)
        if event.action == "dismissed":
            fields |= {"state": "dismissed", "dismissed": moment(event.at), "reason": event.reason}
    if history.alarm:
        found[history.alarm.since]["state"] = "standing" if history.recovering else "recovered"
    lasting = [AlarmStatus.model_validate(fields) for fields in found.values()]
    return lasting + [AlarmStatus(state="passing", **alarm.model_dump()) for alarm in passing if alarm]


def moment(seconds: float) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


class _Alarms(Result, list[Alarm]):
    __repr__ = list.__repr__

    def _records(self) -> Iterator[Record]:
        return map(dict, self)


class Raised(_Alarms):
    """The alarms that feedback raised. `held` says why labels are held back, if any are."""

    def __init__(self, alarms: Iterable[Alarm] = (), held: Iterable[str] = ()) -> None:
        super().__init__(alarms)
        self.held = list(dict.fromkeys(held))

    def __rich__(self) -> RenderableType:
        return "Recorded." if self.held else "Learned."

    def _json(self) -> Record:
        return {"alarms": [alarm.model_dump() for alarm in self]}

    def _warnings(self) -> list[str]:
        return [*(f"drift alarm: {alarm}" for alarm in self), *self.held]


class Dismissed(_Alarms):
    """The alarms that were dismissed."""

    def _json(self) -> Record:
        return {"dismissed": [alarm.model_dump() for alarm in self]}

    def __rich__(self) -> RenderableType:
        return unwrapped("\n".join(plain(f"Dismissed: {alarm}") for alarm in self) or "There is no alarm to dismiss.")
