"""The service over HTTP."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import Depends, FastAPI, HTTPException, Path, Request
from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, ConfigDict, Field

from council.aggregators.drift.alarm import Alarm
from council.api import of_criterion
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import Verdict
from council.protocols.records import NoAnswerError
from council.server.case import Body, JsonCandidates, Messages, Row, case_of
from council.server.chat_request import MODEL, ChatRequest, Form
from council.server.completion import completion, events, scorecard_completion
from council.server.description import EXAMPLE_ID, describe, errors
from council.server.errors import handle_errors, status_of
from council.server.gate import DOCS_FILES, Gate
from council.server.health import Health
from council.server.metrics import Metrics
from council.server.service import Service

Result = TypeVar("Result", Verdict, Scorecard)


class Grading(Body):
    """Give one of `question`, `messages` and `row`.

    `instructions` replace those of the council's task. Under others than its fit saw, nothing is calibrated.
    """

    model_config = ConfigDict(extra="forbid")
    question: str | None = None
    messages: Messages = None
    row: Row = None
    context: str | None = None
    instructions: str | None = None


class Asking(Grading):
    """Give one of `question`, `messages` and `row`. If the council has criteria, name one, or get a scorecard.

    `instructions` replace those of the council's task. Under others than its fit saw, nothing is calibrated.
    """

    candidates: JsonCandidates = None
    criterion: str | None = None


class Feedback(Body):
    model_config = ConfigDict(extra="forbid")
    id: str = Field(
        description="Copy it from a verdict or a chat completion. The council must be calibrated. "
        f"The id `{EXAMPLE_ID}` only tries the route: nothing is learned or logged."
    )
    gold: str | bool | int | float


class Learned(BaseModel):
    alarms: list[Alarm]


def create_app(service: Service, token: str | None, max_body: int) -> FastAPI:
    summary = "A calibrated verdict from several LLMs."
    app = FastAPIOffline(title="council", summary=summary, version="1", redoc_url=None, static_url=DOCS_FILES)
    app.add_middleware(Gate, token=token, max_body=max_body)
    handle_errors(app)
    config = service.council.config
    metrics = Metrics(has_criteria=bool(config.criteria))
    criterion_of: dict[str, str | None] = {MODEL: None} | {f"{MODEL}:{name}": name for name in config.criteria or ()}
    card = {"object": "model", "created": int(time.time()), "owned_by": "council"}

    def guarded(*statuses: int) -> dict[str, Any]:
        """A route's OpenAPI settings: its errors, and that there is a token. It is the gate that checks it."""
        bearer = [Depends(HTTPBearer(auto_error=False))] if token else []
        return {"dependencies": bearer, "responses": errors(*sorted([401 if token else 403, *statuses]))}

    def require_ours(model: str) -> None:
        if model not in criterion_of:
            raise HTTPException(404, f"the only model here is {' or '.join(map(repr, criterion_of)):.500}")

    @app.get("/health")
    async def health() -> Health:
        """The disk, the seats and any alarm. It needs no token, and always answers 200."""
        return await service.health()

    @app.get("/metrics", response_class=PlainTextResponse, **guarded())
    async def prometheus_metrics() -> Response:
        """This process's counts, in Prometheus's text format."""
        return Response(metrics.text(await service.health(), service.cap), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    answers = Verdict | Scorecard if config.criteria else Verdict

    @app.post("/v1/deliberate", response_model=answers, **guarded(400, 408, 413, 429, 502, 503))
    async def deliberate(body: Asking, request: Request) -> Verdict | Scorecard:
        """Play the game on one question, and decide."""
        if service.wants_a_scorecard(body.criterion, body.candidates):
            return await grade(body, request)
        case = case_of(config, body.question, body.messages, body.row)
        work = service.deliberate(case, body.candidates, body.context, body.instructions, body.criterion)
        return await _counted(work, metrics, request)

    @app.post("/v1/grade", **guarded(400, 408, 413, 429, 502, 503))
    async def grade(body: Grading, request: Request) -> Scorecard:
        """Judge one case on every criterion, if the council has criteria."""
        case = case_of(config, body.question, body.messages, body.row)
        return await _counted(service.grade(case, body.context, body.instructions), metrics, request)

    @app.post("/v1/feedback", **guarded(400, 404, 408, 413))
    async def feedback(body: Feedback) -> Learned:
        """Give the right answer to a past verdict."""
        if body.id == EXAMPLE_ID:
            return Learned(alarms=[])
        alarms = await service.feedback(body.id, body.gold)
        metrics.feedback.inc()
        return Learned(alarms=alarms)

    @app.get("/v1/models", **guarded())
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [{"id": name} | card for name in criterion_of]}

    @app.get("/v1/models/{name}", **guarded(404))
    async def model(name: Annotated[str, Path(openapi_examples={MODEL: {"value": MODEL}})]) -> dict[str, Any]:
        require_ours(name)
        return {"id": name} | card

    @app.post("/v1/chat/completions", **guarded(400, 404, 408, 413, 429, 502, 503))
    async def chat_completions(body: ChatRequest, request: Request) -> Response:
        """The council as an OpenAI model. The reply's extra field `council` holds the verdict."""
        require_ours(body.model)
        body = body.settled(config)
        criterion = body.criterion or criterion_of[body.model]
        if service.wants_a_scorecard(criterion, body.candidates):
            shape, tool = body.scorecard_form(config)
            grading = service.grade(body.case(config), None, body.instructions(Form(), config))
            whole = scorecard_completion(await _counted(grading, metrics, request), shape, tool)
        else:
            own = of_criterion(service.council, criterion).config
            form = body.form(own)
            candidates, instructions = body.candidates_for(form, own), body.instructions(form, own)
            work = service.deliberate(body.case(config), candidates, None, instructions, criterion)
            whole = completion(await _counted(work, metrics, request), form)
        # The stream starts only now, so that a failure can still have its status code.
        if body.stream:
            return StreamingResponse(events(whole, body.stream_options), media_type="text/event-stream")
        return JSONResponse(whole)

    # Not a 404, which clients report as a model that doesn't exist.
    @app.post("/v1/responses", include_in_schema=False)
    async def responses() -> None:
        raise HTTPException(
            400,
            "the council is served as chat completions, not through the Responses API; "
            'use client.chat.completions.create, or in pydantic-ai, Agent("openai-chat:council")',
        )

    describe(app, config)
    return app


async def _counted(deliberation: Coroutine[Any, Any, Result], metrics: Metrics, request: Request) -> Result:
    """A request's result, counted in the metrics. It is cancelled if the client hangs up."""
    started = time.monotonic()
    work = asyncio.create_task(deliberation)
    # The body has been read, so the only message left to come is that the client has gone.
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise HTTPException(499, "the client hung up")
        result = work.result()
    except Exception as error:
        metrics.errors.labels(status_of(error)).inc()
        if isinstance(error, NoAnswerError):
            metrics.count_turns(error.calls, error.failures)
        raise
    finally:
        work.cancel()
        hang_up.cancel()
    metrics.count(result, time.monotonic() - started)
    return result
