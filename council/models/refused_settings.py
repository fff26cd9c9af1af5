"""Learns which optional parts of a request a seat's server refuses."""

import re
import time
from collections import Counter
from collections.abc import Set

from council.models.failures import SCHEMA_NOT_MET
from council.models.request import CallFailed, Request

SCHEMA = "the schema in response_format"
#: `json_object`, which is sent in place of a schema that is refused. DeepSeek takes nothing else.
JSON_MODE = "JSON mode"
SYSTEM_ROLE = "a system message"
CACHE_MARKS = "the marks for its prompt cache"
#: Refused by OpenAI's reasoning models, which take the same limit as `max_completion_tokens`.
OLD_TOKEN_LIMIT = "max_tokens"
#: Seconds after which a schema that was refused is tried again, in case only that request was at fault.
SCHEMA_REST = 600.0
_REFUSALS_OF_ONE_SCHEMA = 3
# How providers name what they refuse, as in "System role not supported" or "Invalid json_schema".
_NAMED_AS = {
    CACHE_MARKS: "cache.?control|cache.?point|prompt.cach",
    "temperature": "temperature",
    SCHEMA: "response_format|json.schema",
    JSON_MODE: "response_format|json.object",
    SYSTEM_ROLE: "system (role|message|prompt)|developer instruction|roles must alternate",
    OLD_TOKEN_LIMIT: "max_completion_tokens",
    "reasoning_effort": r"reasoning.effort|support thinking",
}
# Some servers refuse a setting with a 500, which is otherwise no fault of the request.
_UNSUPPORTED = re.compile(r"support|invalid|unknown|unexpected|not (?:allowed|enabled)|must ", re.IGNORECASE)


class RefusedSettings:
    """The settings that a server refuses. One that has ever worked is left out only of the refused request."""

    def __init__(self) -> None:
        self._refused: set[str] = set()
        self._worked: set[str] = set()
        self._schema_refusals: Counter[str] = Counter()
        self._schema_retried_at = 0.0

    def to_leave_out(self, request: Request) -> frozenset[str]:
        if time.monotonic() >= self._schema_retried_at:
            self._schema_refusals.clear()
        form = _form(request)
        if SCHEMA not in self._worked:
            leaves_out_schema = bool(self._schema_refusals)
        else:  # A server may take a plain schema, and refuse a nested one.
            leaves_out_schema = form not in self._worked and self._schema_refusals[form] >= _REFUSALS_OF_ONE_SCHEMA
        return frozenset(self._refused - self._worked) | ({SCHEMA} if leaves_out_schema else set())

    def suspect(self, failure: CallFailed, sent: Set[str]) -> str | None:
        """The setting to try without. Providers word their refusal of a schema in too many ways to match."""
        if failure.kind not in ("bad_request", "bad_schema", "server"):
            return None
        if failure.kind == "server" and not _UNSUPPORTED.search(str(failure)):
            return None
        for name, words in _NAMED_AS.items():
            if name in sent and re.search(words, str(failure), re.IGNORECASE):
                return name
        return next((name for name in (SCHEMA, JSON_MODE) if name in sent and failure.kind != "server"), None)

    def learn(self, request: Request, sent: Set[str], refused: dict[str, CallFailed]) -> None:
        """Record that a call succeeded with what was `sent`, after these were `refused`."""
        self._worked |= sent - {JSON_MODE} if SCHEMA in sent else sent
        if SCHEMA in sent:
            self._worked.add(_form(request))
        self._refused |= refused.keys() - {SCHEMA}
        if SCHEMA in refused and refused[SCHEMA].code != SCHEMA_NOT_MET:
            self._schema_refusals[_form(request)] += 1
            self._schema_retried_at = time.monotonic() + SCHEMA_REST


def _form(request: Request) -> str:
    return f"a schema of {list((request.schema or {}).get('properties', ()))}"
