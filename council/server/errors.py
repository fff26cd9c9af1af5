"""Every error in OpenAI's shape."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from council.base.errors import CouncilError, InputError
from council.calibration.store.memory import UnknownVerdict
from council.models.policy import POLICIES, Stop
from council.models.scheduler import BudgetReached
from council.protocols.records import NoAnswerError
from council.server.service import Busy

_CODES = {
    401: "invalid_api_key",
    404: "not_found",
    408: "request_timeout",
    413: "request_too_large",
    429: "rate_limit_exceeded",
    502: "no_seat_answered",
    503: "shutting_down",
}
# OpenAI's SDKs obey it, whatever the status.
_NO_RETRY = {"X-Should-Retry": "false"}
_STATUSES = [(UnknownVerdict, 404), (InputError, 400), (Busy, 429), (BudgetReached, 429), (NoAnswerError, 502)]


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Error(BaseModel):
    error: Problem


def error_response(
    status: int, message: str, param: str | None = None, headers: Mapping[str, str] | None = None, code: str = ""
) -> JSONResponse:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    printable = message.encode(errors="replace").decode()
    problem = Problem(message=printable, type=code or kind, param=param, code=code or _CODES.get(status))
    return JSONResponse(Error(error=problem).model_dump(), status, headers)


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    if isinstance(error, NoAnswerError) and all(POLICIES[x.kind].is_about_the_question for x in error.failures):
        return 400
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 500)


def handle_errors(app: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> JSONResponse:
        status = status_of(error)
        if isinstance(error, HTTPException):
            return error_response(status, error.detail, headers=error.headers)
        if isinstance(error, RequestValidationError):
            problem = error.errors()[0]
            field = ".".join(str(part) for part in problem["loc"][1:]) if problem["type"] != "json_invalid" else ""
            return error_response(400, f"{field or 'the JSON body'}: {problem['msg']}", field or None)
        if isinstance(error, BudgetReached):
            # As OpenAI says that an account is empty.
            return error_response(status, str(error), headers=_NO_RETRY, code="insufficient_quota")
        if isinstance(error, NoAnswerError):
            kinds = {failure.kind for failure in error.failures}
            may_pass = any(POLICIES[kind].stops_run is Stop.IF_NO_SEAT_ANSWERS for kind in kinds)
            if status == 400:
                code = "context_length_exceeded" if kinds == {"context_window"} else "seats_refused"
                return error_response(status, str(error), code=code)
            return error_response(status, str(error), headers=None if may_pass else _NO_RETRY)
        if isinstance(error, Busy):
            return error_response(status, str(error), headers={"Retry-After": "1"})
        is_ours = isinstance(error, CouncilError)
        return error_response(status, str(error) if is_ours else "an internal error; see the server's log")

    for kind in (HTTPException, RequestValidationError, CouncilError, Exception):
        app.add_exception_handler(kind, respond)
