"""How the service is doing. Anyone may ask, so it is told in codes and names, with no paths or texts."""

import logging
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from council.aggregators.drift.history import DOWN_AFTER
from council.api import Council
from council.calibration.status import Status

logger = logging.getLogger(__name__)

LOW_DISK = 100_000_000
_OF_THE_DISK = {"state_not_saved", "state_unreadable", "trace_not_saved", "cache_unusable"}
_OF_THE_COUNCIL = {"state_not_saved", "state_unreadable", "fit_unreadable", "drift_alarm", "seat_down"}

SeatState = Literal["untried", "ok", "failing", "down"]


class CriterionHealth(BaseModel):
    calibrated: bool
    alarm: str | None


class Health(BaseModel):
    """`status` is `degraded` if there are `problems`. `alarm` is the cause of a drift alarm that stands."""

    status: Literal["ok", "degraded"]
    under_way: int
    calibrated: bool
    disk: Literal["ok", "low", "failing"]
    seats: dict[str, SeatState]
    alarm: str | None
    problems: list[str]
    criteria: dict[str, CriterionHealth] = Field(default_factory=dict, exclude_if=lambda criteria: not criteria)


class Symptoms:
    """What this process's latest questions have shown."""

    def __init__(self, seats: Iterable[str]) -> None:
        #: The codes of what could not be stored of the last verdict.
        self.unsaved: set[str] = set()
        self._failures_in_a_row: dict[str, int | None] = dict.fromkeys(seats)

    def after_a_question(self, moved: Collection[str], failed: Collection[str]) -> None:
        for seat, count in self._failures_in_a_row.items():
            if seat in moved:
                self._failures_in_a_row[seat] = 0
            elif seat in failed:
                self._failures_in_a_row[seat] = (count or 0) + 1

    def seats(self) -> dict[str, SeatState]:
        return {seat: _state(count) for seat, count in self._failures_in_a_row.items()}


def health_of(council: Council, symptoms: Symptoms, folder: Path, under_way: int, is_spent: bool) -> Health:
    """The service's health. It blocks. `folder` is where the audit log is."""
    seats = symptoms.seats()
    problems = set(symptoms.unsaved)
    calibrated = False
    alarm = None
    criteria = {}
    try:
        status = council.status()
    except Exception as error:  # Whatever the cause, a monitor needs its answer.
        logger.info("the council has no status: %s", error)
        problems.add("fit_unreadable")
    else:
        calibrated = status.calibrated
        problems |= _OF_THE_COUNCIL & {notice.code for notice in status.notices}
        alarm = _standing_alarm(status)
        for name in council.config.criteria or ():
            own = status.criteria[name]
            criteria[name] = CriterionHealth(calibrated=own.calibrated, alarm=_standing_alarm(own))
        seats |= {seat: "down" for alarm in status.alarms if alarm.cause == "down" for seat in alarm.seats}
    disk = "failing" if problems & _OF_THE_DISK else _room_in(folder)
    also = {"seat_down": "down" in seats.values(), "disk_low": disk == "low", "budget_spent": is_spent}
    problems.update(code for code, holds in also.items() if holds)
    return Health(
        status="degraded" if problems or disk != "ok" else "ok",
        under_way=under_way,
        calibrated=calibrated,
        disk=disk,
        seats=seats,
        alarm=alarm,
        problems=sorted(problems),
        criteria=criteria,
    )


def _standing_alarm(status: Status) -> str | None:
    return next((alarm.cause for alarm in status.alarms if alarm.state == "standing"), None)


def _state(failures_in_a_row: int | None) -> SeatState:
    if failures_in_a_row is None:
        return "untried"
    if failures_in_a_row >= DOWN_AFTER:
        return "down"
    return "failing" if failures_in_a_row else "ok"


def _room_in(folder: Path) -> Literal["ok", "low", "failing"]:
    try:
        return "low" if shutil.disk_usage(folder).free < LOW_DISK else "ok"
    except OSError:
        return "failing"
