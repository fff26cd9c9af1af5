"""Admits a bounded number of deliberations, ends those that nobody waits for, and logs each before it is returned."""

import asyncio

from fastapi import HTTPException, Request

from council.api import Council
from council.base.errors import CouncilError
from council.base.notices import Notice
from council.calibration.verdict import Verdict, trace_with_verdict, with_notice
from council.files.trace_log import TraceLog
from council.protocols.records import CACHE_NOTE
from council.server.chat import JsonCandidates


class Queue:
    def __init__(self, council: Council, log: TraceLog, size: int) -> None:
        self._council = council
        self._log = log
        self._size = size
        self._writing = asyncio.Lock()
        self.under_way = 0
        #: The codes of what could not be stored of the last verdict.
        self.problems: set[str] = set()

    async def deliberate(
        self, request: Request, question: str, candidates: JsonCandidates, context: str | None
    ) -> Verdict:
        if self.under_way >= self._size:
            raise HTTPException(429, f"{self._size} deliberations are already under way", {"Retry-After": "1"})
        self.under_way += 1
        deliberation = asyncio.create_task(self._council.adeliberate(question, candidates, context=context))
        # The body has been read, so the only message left to come is that the client has gone.
        hang_up = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([deliberation, hang_up], return_when=asyncio.FIRST_COMPLETED)
            if not deliberation.done():
                raise HTTPException(499, "the client hung up")
            return await self._logged(deliberation.result())
        finally:
            deliberation.cancel()
            hang_up.cancel()
            self.under_way -= 1

    async def _logged(self, verdict: Verdict) -> Verdict:
        # One question may be asked many times: each asking has its verdict's id, and they form one group.
        trace = verdict.trace.model_copy(update={"id": verdict.id, "group": verdict.trace.id})
        problems = set()
        if any(note.startswith(CACHE_NOTE) for call in trace.calls for note in call.notes):
            problems.add("cache_unusable")
        try:
            async with self._writing:
                await asyncio.to_thread(
                    self._log.append, trace_with_verdict(verdict.model_copy(update={"trace": trace}))
                )
        except CouncilError as error:
            problems.add("trace_not_saved")
            message = f"the trace was not saved: {str(error).rpartition(': ')[2]}"
            verdict = with_notice(verdict, Notice(code="trace_not_saved", message=message))
        self.problems = problems
        return verdict.model_copy(update={"trace": trace})
