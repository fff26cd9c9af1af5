"""A verdict as a chat completion."""

import json
import time
from collections.abc import Iterator
from typing import Any

from council.calibration.verdict import COMPLETION_PREFIX, Verdict
from council.server.chat_request import MODEL, Form, StreamOptions


def completion(verdict: Verdict, form: Form) -> dict[str, Any]:
    message = {"role": "assistant", "content": None, "refusal": None} | _said(verdict, form)
    ending = "tool_calls" if "tool_calls" in message else "stop"
    tokens = verdict.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
    return {
        "id": COMPLETION_PREFIX + verdict.id,
        "object": "chat.completion",
        "created": int(time.time()),
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": ending}],
        "usage": tokens | {"total_tokens": sum(tokens.values())},
        "council": verdict.model_dump(mode="json", exclude={"trace"}),
    }


def _said(verdict: Verdict, form: Form) -> dict[str, Any]:
    """The message's fields. An abstention is null if allowed, else a refusal, so that no client acts on a guess."""
    if verdict.abstained and not (form.shape and form.shape.is_optional):
        return {"refusal": verdict.warnings[0]}
    if form.shape is None:
        return {"content": verdict.answer}
    text = json.dumps(form.shape.value(verdict))
    if form.tool is None:
        return {"content": text}
    function = {"name": form.tool, "arguments": text}
    return {"tool_calls": [{"index": 0, "id": f"call_{verdict.id}", "type": "function", "function": function}]}


def events(whole: dict[str, Any], options: StreamOptions | None) -> Iterator[str]:
    head = {key: whole[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks = [
        {
            "choices": [{"index": 0, "delta": whole["choices"][0]["message"], "finish_reason": None}],
            "council": whole["council"],
        },
        {"choices": [{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}]},
    ]
    if options and options.include_usage:
        chunks.append({"choices": [], "usage": whole["usage"]})
    for chunk in chunks:
        yield f"data: {json.dumps(head | chunk)}\n\n"
    yield "data: [DONE]\n\n"
