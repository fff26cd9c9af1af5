"""The one place where litellm's errors become ours."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from council.models.request import CallFailed
from council.protocols.records import FailureKind

_BY_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "no_credit",
    403: "auth",
    404: "not_found",
    408: "timeout",
    413: "context_window",
    429: "rate_limit",
    451: "moderation",
}
#: Groq's code for one reply that did not meet a schema which it had accepted.
SCHEMA_NOT_MET = "json_validate_failed"
# An error's own code says more than its words: Gemini words a passing limit as OpenAI does an empty account.
_BY_CODE: dict[str, FailureKind] = {
    "insufficient_quota": "no_credit",
    "billing_hard_limit_reached": "no_credit",
    "billing_not_active": "no_credit",
    "billing_error": "no_credit",
    "budget_exceeded": "no_credit",
    "exceeded_current_quota_error": "no_credit",
    "API_KEY_INVALID": "auth",
    "content_filter": "moderation",
    "content_policy_violation": "moderation",
    "invalid_prompt": "moderation",
    "data_inspection_failed": "moderation",
    "context_length_exceeded": "context_window",
    SCHEMA_NOT_MET: "bad_schema",
}
_BY_CLASS: dict[str, FailureKind] = {
    "ContextWindowExceededError": "context_window",
    "ContentPolicyViolationError": "moderation",
}
# "litellm.RateLimitError: OpenAIException - "
_PREAMBLE = re.compile(r"^(?:(?:litellm\.)?\w*(?:Error|Exception|Timeout)(?: Error)?(?::| -) *)+")
# "Invalid response object" or "Expecting value: line 1"
_NOT_A_COMPLETION = re.compile(r"invalid response|no 'choices'|Unable to get json|Expecting value", re.IGNORECASE)
# The class names "ConnectError", "ClientConnectorError" or "ServerDisconnectedError".
_NO_CONNECTION = re.compile(r"Connect(?:ion|or)?Error|Disconnected|ReadError|RemoteProtocolError|PayloadError")
# "Your credit balance is too low" or "Insufficient Balance"
_NO_CREDIT = re.compile(
    r"credit balance|insufficient (?:account )?(?:balance|credits?|funds)|credits are depleted|out of credits"
    r"|available credits|spending (?:limit|cap)|specified (?:workspace )?API usage limits",
    re.IGNORECASE,
)
# "maximum context length", "prompt is too long" or "longer than the maximum model length"
_TOO_LONG = re.compile(
    r"context (?:length|window|size|limit)|(?:prompt|input) is too long|maximum (?:model|prompt|input) length"
    r"|max_model_len|input token count|too many (?:input )?tokens|reduce the length|`inputs` tokens"
    r"|^Request too large",
    re.IGNORECASE,
)
# "Incorrect API key provided"
_BAD_KEY = re.compile(r"(?:incorrect|invalid) API.key|API.key (?:is )?(?:not valid|invalid|expired)", re.IGNORECASE)
# "Your input was flagged" or "violates our content policy"
_MODERATED = re.compile(
    r"content (?:polic|filter|management|exists risk)|moderat|flagged|usage (?:polic|guideline)|\bsafety\b|guardrail"
    r"|(?:inappropriate|sensitive|unsafe|prohibited|harmful) content",
    re.IGNORECASE,
)
# "Invalid json_schema" or "response_format is not supported"
_ABOUT_THE_SCHEMA = re.compile(r"response_format|schema|structured output|grammar|output_format", re.IGNORECASE)
# "30" or "1.5". Retry-After may also be a date.
_NUMBER = re.compile(r"\d{1,12}(\.\d+)?")
# "Please try again in 1m3.5s", "retry in 250ms" or "retry after 20 seconds"
_WAIT_IN_WORDS = re.compile(r"(?:try again|retry) (?:in|after) ((?:[\d.]{1,12} ?(?:h|ms|m|s))+)", re.IGNORECASE)
# "1m" and "3.5s", in "1m3.5s".
_DURATION = re.compile(r"(\d{1,12}(?:\.\d+)?) ?(h|ms|m|s)")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def translate(error: Exception) -> CallFailed:
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, CallFailed):
            return cause
    status = getattr(error, "status_code", None)
    if not isinstance(status, int):
        status = 500
    body = _error_body(causes)
    # The rest of a body may quote the prompt, whose words must not decide what kind of failure this is.
    said = body["message"] if isinstance(body.get("message"), str) else str(error).split("Traceback (most")[0]
    message = _PREAMBLE.sub("", " ".join(said.split()))
    names = [type(cause).__name__ for cause in causes]
    code = next((code for code in _codes(body) if code in _BY_CODE), None)
    if kind := _BY_CODE[code] if code else _kind_by_words(status, message, names):
        return CallFailed(
            kind, f"HTTP {status}: {message}", _wait_asked(causes, body, message), code=code, status=status
        )
    if _NOT_A_COMPLETION.search(message):
        return CallFailed("bad_response", f"the response is not a completion: {message}")
    if any(_NO_CONNECTION.search(name) for name in names[1:]):
        return CallFailed("connection", f"no connection: {str(causes[-1]) or message}")
    return CallFailed("server", f"HTTP {status}: {message}", _wait_asked(causes, body, message))


def _kind_by_words(status: int, message: str, classes: list[str]) -> FailureKind | None:
    if _TOO_LONG.search(message) and (status in (400, 422, 500) or message.startswith("Request too large")):
        return "context_window"
    if not 400 <= status < 500:
        return None
    if _NO_CREDIT.search(message):
        return "no_credit"
    if status == 400 and _BAD_KEY.search(message):
        return "auth"
    if status in (400, 422) and _ABOUT_THE_SCHEMA.search(message):
        return "bad_schema"
    if status in (400, 403, 422) and _MODERATED.search(message):
        return "moderation"
    if by_class := next(filter(None, map(_BY_CLASS.get, classes)), None):
        return by_class
    return _BY_STATUS.get(status, "bad_request")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):
        if error is None:
            return
        yield error
        error = error.__cause__ or error.__context__


def _error_body(causes: list[BaseException]) -> dict[str, Any]:
    """The `error` object of the provider's response, which only the innermost errors still hold as it was sent."""
    for cause in reversed(causes):
        body = getattr(cause, "body", None)
        with suppress(ValueError, RecursionError):
            body = body or json.loads(str(getattr(cause, "message", "")))
        if isinstance(body, list) and body:
            body = body[0]
        if isinstance(body, str) and not body.lstrip().startswith("<"):
            return {"message": body}
        if isinstance(body, dict):
            inner = body.get("error")
            if isinstance(inner, str):
                return {"message": inner} | body
            return inner if isinstance(inner, dict) else body
    return {}


def _details(body: dict[str, Any]) -> list[dict[str, Any]]:
    details = body.get("details")
    return [detail for detail in details if isinstance(detail, dict)] if isinstance(details, list) else []


def _codes(body: dict[str, Any]) -> list[str]:
    return [str(body.get("code")), str(body.get("type")), *(str(detail.get("reason")) for detail in _details(body))]


def _wait_asked(causes: list[BaseException], body: dict[str, Any], message: str) -> float | None:
    """The seconds that the provider asks us to wait: in a header, in the body, or in its words."""
    for cause in causes:
        response = getattr(cause, "response", None)
        headers = getattr(cause, "litellm_response_headers", None) or getattr(response, "headers", None) or {}
        if (seconds := _wait_in_headers(headers)) is not None:
            return seconds
    durations = [str(detail["retryDelay"]) for detail in _details(body) if "retryDelay" in detail]
    for duration in (*durations, *_WAIT_IN_WORDS.findall(message)):
        if parts := _DURATION.findall(duration.lower()):
            return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
    return None


def _wait_in_headers(headers: Mapping[str, object]) -> float | None:
    milliseconds = str(headers.get("retry-after-ms", ""))
    if _NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    value = str(headers.get("retry-after", ""))
    if _NUMBER.fullmatch(value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
