"""Every error in OpenAI's shape."""

from collections.abc import Mapping

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from council.base.errors import CouncilError, InputError
from council.calibration.store import UnknownVerdict
from council.protocols.records import NoAnswerError

_CODES = {
    401: "invalid_api_key",
    404: "not_found",
    408: "request_timeout",
    413: "request_too_large",
    429: "rate_limit_exceeded",
    502: "no_seat_answered",
    503: "shutting_down",
}
_STATUSES = [(UnknownVerdict, 404), (InputError, 400), (NoAnswerError, 502), (CouncilError, 500)]


def error_response(
    status: int, message: str, param: str | None = None, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    kind = "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    printable = message.encode(errors="replace").decode()
    return JSONResponse(
        {"error": {"message": printable, "type": kind, "param": param, "code": _CODES.get(status)}}, status, headers
    )


def handle_errors(app: FastAPI) -> None:
    async def respond(_: Request, error: Exception) -> JSONResponse:
        if isinstance(error, HTTPException):
            return error_response(error.status_code, error.detail, headers=error.headers)
        if isinstance(error, RequestValidationError):
            problem = error.errors()[0]
            field = ".".join(str(part) for part in problem["loc"][1:]) if problem["type"] != "json_invalid" else ""
            return error_response(400, f"{field or 'the JSON body'}: {problem['msg']}", field or None)
        status = next((status for kind, status in _STATUSES if isinstance(error, kind)), None)
        return error_response(status or 500, str(error) if status else "an internal error; see the server's log")

    for kind in (HTTPException, RequestValidationError, CouncilError, Exception):
        app.add_exception_handler(kind, respond)
