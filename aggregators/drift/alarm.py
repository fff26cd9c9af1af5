"""Alarms, and the record of what became of them."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from council.base.frozen import Frozen


class Alarm(Frozen):
    """A sign that a council no longer behaves as it did in calibration.

    Attributes:
        kind: The test that noticed.
        cause: `turned` if a seat changed its ways, `down` if one has stopped answering, and `questions` if the change
            is no more than other questions could explain.
        since: The estimated first affected question, counting from 0 all that were fitted on or asked.
        seats: The seats that labels show to have changed, or those that are down.
        message: What was seen, in words.
        evidence: The figures behind it. `log_evidence` is the natural logarithm of the odds against chance.
    """

    kind: Literal["agreement", "accuracy", "overconfidence", "repeats", "silence"]
    cause: Literal["turned", "down", "questions"] = "turned"
    since: int
    seats: tuple[str, ...] = ()
    message: str
    evidence: dict[str, float] = Field(default_factory=dict)

    def __str__(self) -> str:
        return self.message


class AlarmEvent(Frozen):
    """A record that an alarm was raised, dismissed, or `named` once labels showed its seats.

    `time` counts questions, and `at` is seconds since 1970. `labels` is how many labels from after the change there
    were by then.
    """

    action: Literal["raised", "named", "dismissed"]
    alarm: Alarm
    time: int
    at: float = 0.0
    labels: int = 0
    reason: str = ""


def undismissed(events: Iterable[AlarmEvent]) -> list[AlarmEvent]:
    """The raising of each alarm that was not dismissed, oldest first."""
    raised: dict[int, AlarmEvent] = {}
    for event in events:
        if event.action == "raised":
            raised[event.alarm.since] = event
        elif event.action == "dismissed":
            raised.pop(event.alarm.since, None)
    return list(raised.values())
