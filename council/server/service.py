"""A council as a service, whatever the transport: it bounds the work and the spending, and logs what it answers."""

import asyncio
import logging
from collections.abc import Iterable

from council.aggregators.drift.alarm import Alarm
from council.api import Council, GivenCandidates, scheduler_under
from council.base.errors import CouncilError, WriteError
from council.base.notices import Notice
from council.calibration.verdict import COMPLETION_PREFIX, Verdict, trace_with_verdict, with_notice
from council.files.audit_log import AuditLog
from council.models.scheduler import RUN_SCHEDULER, BudgetReached
from council.protocols.records import CACHE_NOTE, Failure, NoAnswerError
from council.protocols.tasks.pair import seat_of
from council.server.health import Health, Symptoms, health_of
from council.server.spending import SpendingCap

logger = logging.getLogger(__name__)


class Busy(CouncilError):
    """Too many deliberations are already under way."""


class Service:
    """Serves a council under a queue limit and a spending cap, and logs its verdicts.

    Use it from one event loop. Cancelling a deliberation ends its calls.
    """

    def __init__(self, council: Council, log: AuditLog, max_queue: int, budget: float | None) -> None:
        self.council = council
        self.under_way = 0
        self.cap = None
        if budget is not None:
            self.cap = SpendingCap(log.path.with_suffix(".spent"), scheduler_under(council, budget), budget)
        self._log = log
        self._max_queue = max_queue
        self._writing = asyncio.Lock()
        self._symptoms = Symptoms([seat.name for seat in council.config.seats])

    async def deliberate(
        self, question: str, candidates: GivenCandidates, context: str | None, instructions: str | None
    ) -> Verdict:
        if self.under_way >= self._max_queue:
            raise Busy(f"{self._max_queue} deliberations are already under way")
        self.under_way += 1
        token = RUN_SCHEDULER.set(self.cap.scheduler if self.cap else None)
        try:
            await self._require_funds()
            verdict = await self.council.adeliberate(question, candidates, context=context, instructions=instructions)
            self._note_the_seats(verdict.trace.seats_that_moved, verdict.trace.failures)
            # A verdict that was paid for is logged, though its client may leave meanwhile.
            return await asyncio.shield(self._logged(verdict))
        except NoAnswerError as error:
            self._note_the_seats((), error.failures)
            raise
        except BudgetReached as error:
            raise (self.cap.refusal() if self.cap and self.cap.is_reached else error) from None
        finally:
            RUN_SCHEDULER.reset(token)
            self.under_way -= 1
            if self.cap:
                await asyncio.shield(asyncio.to_thread(self.cap.share))

    async def feedback(self, verdict: str, gold: object) -> list[Alarm]:
        verdict = verdict.removeprefix(COMPLETION_PREFIX)
        alarms = await self.council.afeedback(verdict, gold)
        try:
            async with self._writing:
                await asyncio.to_thread(self._log.add_feedback, verdict, gold)
        except CouncilError as error:  # The council has learned it all the same.
            logger.warning("feedback on %s is not in the audit log: %s", verdict, error)
            self._symptoms.unsaved.add("trace_not_saved")
        return alarms

    async def health(self) -> Health:
        if self.cap:
            await asyncio.to_thread(self.cap.share)
        is_spent = self.cap is not None and self.cap.is_reached
        folder = self._log.path.parent
        return await asyncio.to_thread(health_of, self.council, self._symptoms, folder, self.under_way, is_spent)

    async def _require_funds(self) -> None:
        if self.cap:
            await asyncio.to_thread(self.cap.share)
            if self.cap.is_reached:
                raise self.cap.refusal()

    def _note_the_seats(self, moved: Iterable[str], failures: Iterable[Failure]) -> None:
        self._symptoms.after_a_question(set(moved), {seat_of(failure.seat) for failure in failures})

    async def _logged(self, verdict: Verdict) -> Verdict:
        # One question may be asked many times: each asking has its verdict's id, and they form one group.
        trace = verdict.trace.model_copy(update={"id": verdict.id, "group": verdict.trace.id})
        verdict = verdict.model_copy(update={"trace": trace})
        unsaved = set()
        if any(note.startswith(CACHE_NOTE) for call in trace.calls for note in call.notes):
            unsaved.add("cache_unusable")
        try:
            async with self._writing:
                await asyncio.to_thread(self._log.add_verdict, trace_with_verdict(verdict))
        except WriteError as error:
            unsaved.add("trace_not_saved")
            message = f"the trace was not saved: {error.cause}"
            verdict = with_notice(verdict, Notice(code="trace_not_saved", message=message))
        self._symptoms.unsaved = unsaved
        return verdict
