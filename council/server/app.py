"""The routes."""

import asyncio
import time
from typing import Any

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import JSONResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict

from council.aggregators.auto.drift.alarm import Alarm
from council.api import Council
from council.base.errors import CouncilError
from council.base.notices import Notice
from council.calibration.verdict import Verdict, with_notice
from council.files.trace_log import TraceLog
from council.server.chat import MODEL, ChatRequest, Form, JsonCandidates, completion, events
from council.server.errors import handle_errors
from council.server.gate import Gate


class Asking(BaseModel):
    model_config = ConfigDict(extra="forbid")
    question: str
    candidates: JsonCandidates = None
    context: str | None = None


class Feedback(BaseModel):
    """`id` is a verdict's, or a chat completion's."""

    model_config = ConfigDict(extra="forbid")
    id: str
    gold: str | bool | int | float


class Learned(BaseModel):
    alarms: list[Alarm]


class _Queue:
    """Admits a bounded number of deliberations, and logs each before it is returned."""

    def __init__(self, council: Council, log: TraceLog, size: int) -> None:
        self._council = council
        self._log = log
        self._size = size
        self.waiting = 0
        self._writing = asyncio.Lock()

    async def deliberate(self, question: str, candidates: JsonCandidates, context: str | None) -> Verdict:
        if self.waiting >= self._size:
            raise HTTPException(429, f"{self._size} deliberations are already under way", {"Retry-After": "1"})
        self.waiting += 1
        try:
            return await self._logged(await self._council.adeliberate(question, candidates, context=context))
        finally:
            self.waiting -= 1

    async def _logged(self, verdict: Verdict) -> Verdict:
        # One question may be asked many times: each asking has its verdict's id, and they form one group.
        trace = verdict.trace.model_copy(update={"id": verdict.id, "group": verdict.trace.id})
        try:
            async with self._writing:
                await asyncio.to_thread(self._log.append, trace)
        except CouncilError as error:
            message = f"the trace was not saved: {str(error).rpartition(': ')[2]}"
            verdict = with_notice(verdict, Notice(code="trace_not_saved", message=message))
        return verdict.model_copy(update={"trace": trace})


def create_app(council: Council, log: TraceLog, token: str | None, max_body: int, max_queue: int) -> FastAPI:
    app = FastAPI(title="council", summary="A calibrated verdict from several LLMs.", version="1", redoc_url=None)
    app.add_middleware(Gate, token=token, max_body=max_body)
    handle_errors(app)
    queue = _Queue(council, log, max_queue)
    card = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": "council"}
    # The gate checks the token. This only tells the OpenAPI page that there is one.
    guarded = [Depends(HTTPBearer(auto_error=False))] if token else []

    def require_ours(model: str) -> None:
        if model != MODEL:
            raise HTTPException(404, f"the only model here is {MODEL!r}")

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        return {"status": "ok", "under_way": queue.waiting}

    @app.post("/v1/deliberate", dependencies=guarded)
    async def deliberate(body: Asking) -> Verdict:
        return await queue.deliberate(body.question, body.candidates, body.context)

    @app.post("/v1/feedback", dependencies=guarded)
    async def feedback(body: Feedback) -> Learned:
        return Learned(alarms=await council.afeedback(body.id.removeprefix("chatcmpl-"), body.gold))

    @app.get("/v1/models", dependencies=guarded)
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card]}

    @app.get("/v1/models/{name}", dependencies=guarded)
    async def model(name: str) -> dict[str, Any]:
        require_ours(name)
        return card

    @app.post("/v1/chat/completions", dependencies=guarded)
    async def chat_completions(body: ChatRequest) -> Response:
        require_ours(body.model)
        form = Form.of(body.response_format)
        question, context = body.question_and_context()
        verdict = await queue.deliberate(question, list(form.choices) if form.choices else body.candidates, context)
        whole = completion(verdict, form)
        # The stream starts only now, so that a failure can still have its status code.
        return (
            StreamingResponse(events(whole, body.stream_options), media_type="text/event-stream")
            if body.stream
            else JSONResponse(whole)
        )

    return app
