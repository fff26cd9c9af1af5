"""A council as a service, whatever the transport: it bounds the work and the spending, and logs what it answers."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from council.aggregators.drift.alarm import Alarm
from council.api import Council, GivenCandidates, scheduler_under
from council.base.errors import CouncilError, InputError, WriteError
from council.base.notices import Notice
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import COMPLETION_PREFIX, Verdict, trace_with_verdict, with_notice
from council.files.audit_log import AuditLog
from council.files.traces import StoredFailure
from council.models.scheduler import RUN_SCHEDULER, BudgetReached
from council.protocols.images import without_encoded_images
from council.protocols.records import CACHE_NOTE, Failure, NoAnswerError
from council.protocols.tasks.pair import seat_of
from council.runs.jobs import Asked
from council.server.health import Health, Symptoms, health_of
from council.server.spending import SpendingCap

logger = logging.getLogger(__name__)


class Busy(CouncilError):
    """Too many deliberations are already under way."""


class Service:
    """Serves a council under a queue limit and a spending cap, and logs its verdicts and its failures.

    Use it from one event loop. A cancelled deliberation starts no further call.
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

    def wants_a_scorecard(self, criterion: str | None, candidates: GivenCandidates) -> bool:
        """Whether a request is for all the criteria."""
        is_for_all = bool(self.council.config.criteria) and criterion is None
        if is_for_all and candidates:
            raise InputError("candidates: each criterion has its own; leave them out, or name one `criterion`")
        return is_for_all

    async def deliberate(
        self,
        case: Asked,
        candidates: GivenCandidates,
        context: str | None,
        instructions: str | None,
        criterion: str | None = None,
    ) -> Verdict:
        async with self._logging_failure(case, context, criterion), self._admitted(1):
            verdict = await self.council.adeliberate(
                case, candidates, context=context, instructions=instructions, criterion=criterion
            )
            return (await self._recorded([verdict]))[0]

    async def grade(self, case: Asked, context: str | None, instructions: str | None) -> Scorecard:
        async with self._logging_failure(case, context, None), self._admitted(len(self.council.config.criteria or ())):
            card = await self.council.agrade(case, context=context, instructions=instructions)
            verdicts = await self._recorded(list(card.criteria.values()))
        unsaved = [x for verdict in verdicts for x in verdict.notices if x.code == "trace_not_saved"]
        logged = {"criteria": dict(zip(card.criteria, verdicts, strict=True)), "notices": card.notices + unsaved[:1]}
        return Scorecard(**dict(card) | logged)

    @asynccontextmanager
    async def _admitted(self, deliberations: int) -> AsyncIterator[None]:
        """Room in the queue and under the cap. An idle service takes a rubric that is longer than its queue."""
        if self.under_way + min(deliberations, self._max_queue or 1) > self._max_queue:
            raise Busy(f"{self.under_way} deliberations are already under way")
        self.under_way += deliberations
        token = RUN_SCHEDULER.set(self.cap)
        try:
            await self._require_funds()
            yield
        except NoAnswerError as error:
            self._note_the_seats((), error.failures)
            raise
        except BudgetReached as error:
            raise (self.cap.refusal() if self.cap and self.cap.is_reached else error) from None
        finally:
            RUN_SCHEDULER.reset(token)
            self.under_way -= deliberations

    @asynccontextmanager
    async def _logging_failure(self, case: Asked, context: str | None, criterion: str | None) -> AsyncIterator[None]:
        try:
            yield
        except (Exception, asyncio.CancelledError) as error:
            await asyncio.shield(self._log_failure(error, case, context, criterion))
            raise

    async def _log_failure(self, error: BaseException, case: Asked, context: str | None, criterion: str | None) -> None:
        # The text of an error that is not ours may hold anything, even a key.
        said = str(error) if isinstance(error, CouncilError) else "an internal error"
        asked = case if isinstance(case, str) else json.dumps(case, ensure_ascii=False, default=str)
        texts = {
            "error": "cancelled before its answer" if isinstance(error, asyncio.CancelledError) else said,
            "question": without_encoded_images(asked),
            "context": context and without_encoded_images(context),
            "criterion": criterion,
        }
        fields: dict[str, Any] = {name: text.encode(errors="replace").decode() for name, text in texts.items() if text}
        if isinstance(error, NoAnswerError):
            fields |= {"failures": error.failures, "calls": error.calls}
        await self._note(partial(self._log.add_failure, StoredFailure(**fields)), "a failed request")

    async def _note(self, write: Callable[[], None], what: str) -> None:
        """Add a line to the log. If that fails, only the health tells of it."""
        try:
            async with self._writing:
                await asyncio.to_thread(write)
        except CouncilError as error:
            logger.warning("%s is not in the audit log: %s", what, error)
            self._symptoms.unsaved.add("trace_not_saved")

    async def feedback(self, verdict: str, gold: object) -> list[Alarm]:
        verdict = verdict.removeprefix(COMPLETION_PREFIX)
        alarms = await self.council.afeedback(verdict, gold)
        await self._note(partial(self._log.add_feedback, verdict, gold), f"feedback on {verdict}")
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

    async def _recorded(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """One request's verdicts, as they were logged. To a seat's health they are one question."""
        traces = [verdict.trace for verdict in verdicts]
        self._note_the_seats(
            (seat for trace in traces for seat in trace.seats_that_moved),
            (x for trace in traces for x in trace.failures),
        )

        async def logged() -> list[Verdict]:
            unsaved: set[str] = set()
            kept = [await self._logged(verdict, unsaved) if verdict.answer else verdict for verdict in verdicts]
            self._symptoms.unsaved = unsaved
            for x in (verdict.trace for verdict in verdicts if not verdict.answer):
                await self._log_failure(NoAnswerError(x.failures, x.calls), x.question, x.context, x.criterion)
            return kept

        # A verdict that was paid for is logged, though its client may leave meanwhile.
        return await asyncio.shield(logged())

    async def _logged(self, verdict: Verdict, unsaved: set[str]) -> Verdict:
        # One question may be asked many times: each asking has its verdict's id, and they form one group.
        trace = verdict.trace.model_copy(update={"id": verdict.id, "group": verdict.trace.id})
        verdict = verdict.model_copy(update={"trace": trace})
        if any(note.startswith(CACHE_NOTE) for call in trace.calls for note in call.notes):
            unsaved.add("cache_unusable")
        try:
            async with self._writing:
                await asyncio.to_thread(self._log.add_verdict, trace_with_verdict(verdict))
        except WriteError as error:
            unsaved.add("trace_not_saved")
            message = f"the trace was not saved: {error.cause}"
            verdict = with_notice(verdict, Notice(code="trace_not_saved", message=message))
        return verdict


def without_traces(result: Verdict | Scorecard) -> dict[str, Any]:
    traces: Any = {"trace"} if isinstance(result, Verdict) else {"criteria": {"__all__": {"trace"}}}
    return result.model_dump(mode="json", exclude=traces)
