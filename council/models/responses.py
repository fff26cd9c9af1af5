"""Reading a response with status 200, which may be no reply all the same."""

from collections.abc import Iterable
from typing import Any

from council.protocols.records import FailureKind

# The provider's own finish reasons for a reply that it broke off. litellm reports them all as "stop".
_BROKEN_OFF = ("error", "network_error", "insufficient_system_resource", "abort", "aborted", "malformed_response")
_NO_REASON = "the model declined, and gave no reason"


def restore_refusal(response: Any, output: Iterable[Any]) -> None:
    """Put into a chat response any refusal among the `output` of the Responses API that it was made from."""
    parts = [dict(part) for item in output for part in dict(item).get("content") or ()]
    if refusals := [part.get("refusal") or _NO_REASON for part in parts if part.get("type") == "refusal"]:
        response.choices[0].message.provider_specific_fields = {"refusal": " ".join(refusals)}


def text_of(response: Any) -> str:
    """What the model said, be it a reply or a refusal."""
    if not response.choices:
        return ""
    message = response.choices[0].message
    return str(_refusal(message) or message.content or "")


def cached_tokens(response: Any) -> tuple[int, int]:
    """How many of the prompt's tokens were read from the provider's cache, and how many were written to it."""
    details = getattr(getattr(response, "usage", None), "prompt_tokens_details", None)
    written = getattr(details, "cache_write_tokens", None) or getattr(details, "cache_creation_tokens", None)
    return getattr(details, "cached_tokens", None) or 0, written or 0


def flaw_in(response: Any, model: str) -> tuple[FailureKind, str] | None:
    if not response.choices or getattr(response, "error", None):
        return "bad_response", "the response holds no completion"
    choice = response.choices[0]
    extras = _provider_fields(choice)
    reason = str(extras.get("native_finish_reason") or choice.finish_reason)
    text = text_of(response).strip()
    # litellm reports Claude's stop reason "refusal" as a filter.
    if (
        _refusal(choice.message)
        or reason == "refusal"
        or (choice.finish_reason == "content_filter" and "claude" in model)
    ):
        return "refusal", text or _NO_REASON
    if choice.finish_reason == "content_filter":
        return "moderation", f"the provider's filter stopped the reply ({reason})"
    if extras.get("error") or reason.lower() in _BROKEN_OFF:
        return "bad_response", f"the provider broke off its reply ({reason})"
    if text or getattr(choice.message, "reasoning_content", None) or choice.finish_reason == "length":
        return None
    return "bad_response", "the reply is empty"


def _refusal(message: Any) -> Any:
    return getattr(message, "refusal", None) or _provider_fields(message).get("refusal")


def _provider_fields(part: Any) -> dict[str, Any]:
    return getattr(part, "provider_specific_fields", None) or {}
