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
_PREAMBLE = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)(?: Error)?(?::| -) *)+")
_NOT_A_COMPLETION = re.compile(r"invalid response|no 'choices'|Unable to get json|Expecting value", re.IGNORECASE)
_NO_CONNECTION = re.compile(r"Connect(?:ion|or)?Error|Disconnected|ReadError|RemoteProtocolError|PayloadError")
_TOO_LONG = re.compile(r"context (?:length|window|size)|prompt is too long", re.IGNORECASE)


def translate(error: Exception) -> CallFailed:
    causes = list(_causes(error))
    if ours := next((cause for cause in causes if isinstance(cause, CallFailed)), None):
        return ours
    status = getattr(error, "status_code", None)
    status = status if isinstance(status, int) else 500
    message = _PREAMBLE.sub("", " ".join(str(error).split("Traceback (most")[0].split()))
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
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
