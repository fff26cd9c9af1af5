"""The routes."""

import time
from typing import Any

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict

from council.aggregators.auto.drift.alarm import Alarm
from council.api import Council
from council.calibration.verdict import Verdict
from council.files.trace_log import TraceLog
from council.server.body import Body
from council.server.chat import MODEL, ChatRequest, Form, JsonCandidates, completion, events
from council.server.errors import handle_errors
from council.server.gate import Gate
from council.server.health import Health, health_of
from council.server.queue import Queue


class Asking(Body):
    model_config = ConfigDict(extra="forbid")
    question: str
    candidates: JsonCandidates = None
    context: str | None = None


class Feedback(Body):
    """`id` is a verdict's, or a chat completion's."""

    model_config = ConfigDict(extra="forbid")
    id: str
    gold: str | bool | int | float


class Learned(BaseModel):
    alarms: list[Alarm]


def create_app(council: Council, log: TraceLog, token: str | None, max_body: int, max_queue: int) -> FastAPI:
    app = FastAPI(title="council", summary="A calibrated verdict from several LLMs.", version="1", redoc_url=None)
    app.add_middleware(Gate, token=token, max_body=max_body)
    handle_errors(app)
    queue = Queue(council, log, max_queue)
    card = {"id": MODEL, "object": "model", "created": int(time.time()), "owned_by": "council"}
    # The gate checks the token. This only tells the OpenAPI page that there is one.
    guarded = [Depends(HTTPBearer(auto_error=False))] if token else []

    def require_ours(model: str) -> None:
        if model != MODEL:
            raise HTTPException(404, f"the only model here is {MODEL!r}")

    @app.get("/health")
    async def health() -> Health:
        return await health_of(council, queue)

    @app.post("/v1/deliberate", dependencies=guarded)
    async def deliberate(body: Asking, request: Request) -> Verdict:
        return await queue.deliberate(request, body.question, body.candidates, body.context)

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
    async def chat_completions(body: ChatRequest, request: Request) -> Response:
        require_ours(body.model)
        form = Form.of(body.response_format)
        question, context = body.question_and_context()
        candidates: JsonCandidates = list(form.choices) if form.choices else body.candidates
        verdict = await queue.deliberate(request, question, candidates, context)
        whole = completion(verdict, form)
        # The stream starts only now, so that a failure can still have its status code.
        return (
            StreamingResponse(events(whole, body.stream_options), media_type="text/event-stream")
            if body.stream
            else JSONResponse(whole)
        )

    return app
