"""A chat completion request as a question, and a verdict as a chat completion."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from council.base.errors import InputError
from council.calibration.verdict import Verdict
from council.protocols.labels import as_label
from council.server.body import Body

MODEL = "council"
JsonCandidates = list[str | bool | int | float] | dict[str, str] | None


class Part(BaseModel):
    type: str
    text: str = ""


class ChatMessage(BaseModel):
    role: str
    content: str | list[Part] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if any(part.type != "text" for part in self.content):
            raise InputError("messages: a council reads only text")
        return "\n".join(part.text for part in self.content)


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(Body):
    """Other fields, such as `temperature`, are ignored: only the council's file says how its seats are called."""

    model: str = MODEL
    messages: list[ChatMessage] = Field(min_length=1)
    candidates: JsonCandidates = None
    response_format: dict[str, Any] | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: int | None = Field(1, ge=1, le=1)
    tools: list[Any] | None = Field(None, max_length=0)

    def question_and_context(self) -> tuple[str, str | None]:
        *earlier, last = self.messages
        if last.role != "user":
            raise InputError("messages: the last message must be the user's question")
        context = "\n\n".join(f"{message.role}: {message.text}" for message in earlier)
        return last.text, context or None


@dataclass(frozen=True)
class Form:
    """How the client wants the answer: as text, as a JSON value, or in the field `key` of a JSON object."""

    as_json: bool = False
    key: str | None = None
    choices: dict[str, Any] | None = None
    with_confidence: bool = False

    @classmethod
    def of(cls, response_format: dict[str, Any] | None) -> "Form":
        response_format = response_format or {}
        kind = response_format.get("type", "text")
        if kind == "text":
            return cls()
        if kind == "json_object":
            return cls(as_json=True, key="answer")
        try:
            schema = response_format["json_schema"]["schema"]
            if "properties" not in schema:
                return cls(as_json=True, choices=_choices(schema, schema))
            fields = dict(schema["properties"])
            with_confidence = len(fields) > 1 and fields.get("confidence", {}).get("type") == "number"
            if with_confidence:
                del fields["confidence"]
            (key,) = [name for name in fields if len(fields) == 1 or name in schema.get("required", ())]
            return cls(as_json=True, key=key, choices=_choices(fields[key], schema), with_confidence=with_confidence)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise InputError(
                "response_format: give a schema that is an enum, a boolean or a string, "
                "or an object with one such field and perhaps a number named `confidence`"
            ) from None

    def content(self, verdict: Verdict) -> str:
        if not self.as_json:
            return verdict.answer
        value = self.choices[verdict.answer] if self.choices else verdict.answer
        if self.key is None:
            return json.dumps(value)
        fields: dict[str, Any] = {self.key: value}
        if self.with_confidence:
            fields["confidence"] = verdict.confidence
        return json.dumps(fields)


def _choices(field: dict[str, Any], root: dict[str, Any]) -> dict[str, Any] | None:
    """Each candidate's label, and the typed value that it stands for."""
    if "$ref" in field:
        _, section, name = field["$ref"].split("/")
        field = root[section][name]
    if "enum" not in field and field["type"] == "string":
        return None
    values = [True, False] if field.get("type") == "boolean" else field["enum"]
    return {as_label(value): value for value in values}


def completion(verdict: Verdict, form: Form) -> dict[str, Any]:
    """An abstention is a refusal, so that a client that ignores the extra field doesn't act on a guess."""
    refusal = verdict.warnings[0] if verdict.abstained else None
    message = {"role": "assistant", "content": None if refusal else form.content(verdict), "refusal": refusal}
    tokens = verdict.usage.model_dump(include={"prompt_tokens", "completion_tokens"})
    return {
        "id": f"chatcmpl-{verdict.id}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
        "usage": tokens | {"total_tokens": sum(tokens.values())},
        "council": verdict.model_dump(mode="json", exclude={"trace"}),
    }


def events(whole: dict[str, Any], options: StreamOptions | None) -> Iterator[str]:
    head = {key: whole[key] for key in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    chunks = [
        {
            "choices": [{"index": 0, "delta": whole["choices"][0]["message"], "finish_reason": None}],
            "council": whole["council"],
        },
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    if options and options.include_usage:
        chunks.append({"choices": [], "usage": whole["usage"]})
    for chunk in chunks:
        yield f"data: {json.dumps(head | chunk)}\n\n"
    yield "data: [DONE]\n\n"
