"""How the server is doing. Anyone may ask, so it is told in codes, with no paths or texts."""

import asyncio
import logging
from typing import Literal

from pydantic import BaseModel

from council.api import Council
from council.server.queue import Queue

logger = logging.getLogger(__name__)

_PROBLEMS = {"state_not_saved", "state_unreadable", "fit_unreadable", "drift_alarm", "seat_down"}


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    under_way: int
    calibrated: bool
    problems: list[str]


async def health_of(council: Council, queue: Queue) -> Health:
    try:
        status = await asyncio.to_thread(council.status)
    except Exception as error:  # Whatever the cause, a monitor needs its answer.
        logger.info("the council has no status: %s", error)
        calibrated = False
        problems = {"fit_unreadable"}
    else:
        calibrated = status.calibrated
        problems = _PROBLEMS & {notice.code for notice in status.notices}
    problems |= queue.problems
    return Health(
        status="degraded" if problems else "ok",
        under_way=queue.under_way,
        calibrated=calibrated,
        problems=sorted(problems),
    )
