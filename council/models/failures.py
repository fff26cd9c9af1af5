"""The one place where litellm's errors become ours."""

import re
import time
from collections.abc import Iterator
from email.utils import parsedate_to_datetime

from council.models.request import CallFailed
from council.protocols.records import FailureKind

_BY_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "auth",
    403: "auth",
    404: "not_found",
    408: "timeout",
    413: "context_window",
    429: "rate_limit",
}
# "litellm.RateLimitError: OpenAIException - "
_PREAMBLE = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)(?: Error)?(?::| -) *)+")
# "Invalid response object" or "Expecting value: line 1"
_NOT_A_COMPLETION = re.compile(r"invalid response|no 'choices'|Unable to get json|Expecting value", re.IGNORECASE)
# The class names "ConnectError", "ClientConnectorError" or "ServerDisconnectedError".
_NO_CONNECTION = re.compile(r"Connect(?:ion|or)?Error|Disconnected|ReadError|RemoteProtocolError|PayloadError")
# "maximum context length" or "prompt is too long"
_TOO_LONG = re.compile(r"context (?:length|window|size)|prompt is too long", re.IGNORECASE)
# "30" or "1.5". Retry-After may also be a date.
_SECONDS = re.compile(r"\d+(\.\d+)?")


def translate(error: Exception) -> CallFailed:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, CallFailed):
            return cause
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        status = 500
    before_traceback = str(error).split("Traceback (most")[0]
    message = _PREAMBLE.sub("", " ".join(before_traceback.split()))
    names = [type(cause).__name__ for cause in causes]
    kind: FailureKind
    if "ContextWindowExceededError" in names or (status == 400 and _TOO_LONG.search(message)):
        kind = "context_window"
    elif 400 <= status < 500:
        kind = _BY_STATUS.get(status, "bad_request")
    elif _NOT_A_COMPLETION.search(message):
        return CallFailed("bad_response", f"the response is not a completion: {message}")
    elif any(_NO_CONNECTION.search(name) for name in names[1:]):
        return CallFailed("connection", f"no connection: {str(causes[-1]) or message}")
    else:
        kind = "server"
    return CallFailed(kind, f"HTTP {status}: {message}", _retry_after(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _retry_after(error: Exception) -> float | None:
    response = getattr(error, "response", None)
    headers = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
    value = str(headers.get("retry-after", ""))
    if _SECONDS.fullmatch(value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
