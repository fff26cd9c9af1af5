"""A verdict or a scorecard as a chat completion."""

import json
import time
from collections.abc import Iterator
from typing import Any

from council.calibration.scorecard import Scorecard
from council.calibration.verdict import COMPLETION_PREFIX, Verdict, new_verdict_id
from council.server.chat_request import MODEL, Form, StreamOptions
from council.server.service import without_traces
from council.server.shapes import ScorecardShape


def completion(verdict: Verdict, form: Form) -> dict[str, Any]:
    """An abstention is null if that is allowed, and else a refusal, so that no client acts on a guess."""
    if verdict.abstained and not (form.shape and form.shape.is_optional):
        said: dict[str, Any] = {"refusal": verdict.warnings[0]}
    else:
        said = _said(json.dumps(form.shape.value(verdict)) if form.shape else verdict.answer, form.tool, verdict.id)
    return _whole(verdict.id, said, verdict)


def scorecard_completion(card: Scorecard, shape: ScorecardShape, tool: str | None) -> dict[str, Any]:
    """Its id is no verdict's, since feedback is on one criterion."""
    name = new_verdict_id()
    if lacking := shape.lacking(card):
        return _whole(name, {"refusal": f"there is no answer to act on for {', '.join(lacking)}"}, card)
    return _whole(name, _said(json.dumps(shape.value(card)), tool, name), card)


def _whole(name: str, said: dict[str, Any], result: Verdict | Scorecard) -> dict[str, Any]:
    message = {"role": "assistant", "content": None, "refusal": None} | said
    ending = "tool_calls" if "tool_calls" in message else "stop"
    tokens = result.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
    return {
        "id": COMPLETION_PREFIX + name,
        "object": "chat.completion",
        "created": int(time.time()),
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": ending}],
        "usage": tokens | {"total_tokens": sum(tokens.values())},
        "council": without_traces(result),
    }


def _said(text: str, tool: str | None, name: str) -> dict[str, Any]:
    if tool is None:
        return {"content": text}
    function = {"name": tool, "arguments": text}
    return {"tool_calls": [{"index": 0, "id": f"call_{name}", "type": "function", "function": function}]}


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
