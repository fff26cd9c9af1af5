"""Chat messages as turns: who said, thought, called or was told what.

Each tool call and result is a turn of its own. Whatever a turn holds is quoted under its heading, so none of it can
pass for another.
"""

import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple, TypeGuard

from council.base.cells import structured

MAX_DEPTH = 50
_SPEAKERS = (("role", "content"), ("from", "value"))
# What a provider needs to take a part back, and says nothing to a reader.
_BOOKKEEPING = ("type", "index", "cache_control", "prompt_cache_breakpoint", "signature")
_ENCRYPTED = "(encrypted)"

Message = Mapping[str, Any]


class Turn(NamedTuple):
    """A turn's heading, and what stands under it. `tool` is the tool that it calls, if any."""

    speaker: str
    said: Any
    tool: str | None = None


def turns_of(value: Any) -> list[Turn]:
    """The turns of a list of chat messages. Any other value has none."""
    if not isinstance(value, list | tuple) or not all(isinstance(message, Mapping) for message in value):
        return []
    for speaker, said in _SPEAKERS:
        # OpenAI's Responses API lists calls and their results beside the messages, with a type and no role.
        are_all_turns = all(speaker in message or "type" in message for message in value)
        if are_all_turns and any(speaker in x and (said in x or "tool_calls" in x) for x in value):
            return [turn for message in value for turn in _turns_in(message, speaker, said)]
    return []


def parsed_if_a_conversation(value: Any) -> Any:
    """The messages that a CSV's cell holds as text. Any other text stays as it is, though it looks like JSON."""
    parsed = structured(value)
    return parsed if parsed is not value and turns_of(parsed) else value


def _turns_in(message: Message, speaker: str, said: str) -> Iterator[Turn]:
    if message.get(speaker) is None and message.get("type"):
        yield _turn_of_part("assistant", message)
        return
    role, content = str(message.get(speaker)), message.get(said)
    more = {name: part for name, part in message.items() if name not in (speaker, said) and part}
    if role == "function" or "tool_call_id" in more:
        yield _result(more | {"content": content})
        return
    calls = more.pop("tool_calls") if _are_mappings(more.get("tool_calls")) else []
    if isinstance(more.get("function_call"), Mapping):
        calls = [*calls, more.pop("function_call")]
    turns = list(_turns_of_parts(role, content)) if _are_parts(content) else [Turn(role, content)]
    acts = [Turn(f"{role} refuses", more.pop("refusal"))] if isinstance(more.get("refusal"), str) else []
    acts += [_call(role, call) for call in calls]
    if acts and not content:
        turns = []
    if more and turns and turns[0].speaker == role:
        turns[0] = Turn(role, _beside(said, turns[0].said, more))
    elif more:
        turns.insert(0, Turn(role, more))
    yield from (*turns, *acts)


def _turns_of_parts(role: str, parts: list[Message]) -> Iterator[Turn]:
    for are_texts, run in groupby(parts, _is_text):
        if are_texts:
            yield Turn(role, _content(list(run)))
        else:
            yield from (_turn_of_part(role, part) for part in run)


def _turn_of_part(role: str, part: Message) -> Turn:
    kind = str(part["type"])
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call", "custom_tool_call"):
        return _call(role, part)
    if kind.endswith(("tool_result", "_call_output")):
        return _result(part)
    fields = _told_by(part)
    if kind == "redacted_thinking":
        return Turn(f"{role} thinks", _ENCRYPTED)
    verb = {"thinking": "thinks", "reasoning": "thinks", "refusal": "refuses"}.get(kind)
    if verb is None:
        return Turn(f"{role} ({kind})", fields)
    fields = {name: _content(value) for name, value in fields.items() if name != "id" and value}
    return Turn(f"{role} {verb}", next(iter(fields.values())) if len(fields) == 1 else fields)


def _call(role: str, call: Message) -> Turn:
    fields = _told_by(call)
    for wrapper in ("function", "custom"):
        if isinstance(fields.get(wrapper), Mapping):
            fields |= fields.pop(wrapper)
    name = str(_taken(fields, "name", "function") or "a tool")
    heading = _heading(f"{role} calls", name, _taken(fields, "call_id", "id"))
    fields.pop("id", None)
    arguments = _taken(fields, "arguments", "input", "args")
    if arguments is not None and not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, sort_keys=True, default=str)
    return Turn(heading, _beside("arguments", arguments, fields), name)


def _result(result: Message) -> Turn:
    fields = _told_by(result)
    outcome = "tool error" if fields.pop("is_error", False) else "tool result"
    name = fields.pop("name", None)
    heading = _heading(outcome, name and f"of {name}", _taken(fields, "tool_call_id", "tool_use_id", "call_id"))
    content = _content(_taken(fields, "content", "output"))
    return Turn(heading, _beside("content", content, fields))


def _heading(act: str, tool: Any, call: Any) -> str:
    return " ".join(map(str, filter(None, [act, tool, call and f"({call})"])))


def _taken(fields: dict[str, Any], *names: str) -> Any:
    """Remove and return the field that goes by one of these names."""
    return next((fields.pop(name) for name in names if name in fields), None)


def _beside(name: str, value: Any, more: Mapping[str, Any]) -> Any:
    if not more:
        return value
    return more if value is None or value in ("", []) else {name: value, **more}


def _content(value: Any) -> Any:
    """Parts of text as one text, with any sources that they cite."""
    if not _are_parts(value) or not all(map(_is_text, value)):
        return value
    cited = [source for part in value for name in ("citations", "annotations") for source in _listed(part.get(name))]
    text = "\n".join("" if part.get("text") is None else str(part["text"]) for part in value)
    return _beside("content", text, {"citations": _readable(cited)} if cited else {})


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _told_by(part: Message) -> dict[str, Any]:
    fields = _readable(part).items()
    return {name: x for name, x in fields if name not in _BOOKKEEPING and (name, x) != ("status", "completed")}


def _readable(value: Any, depth: int = 0) -> Any:
    """The value without ciphertext, and without null fields, which Parquet adds to every mapping of a column."""
    if depth > MAX_DEPTH:
        raise ValueError(f"a value is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, Mapping):
        return {
            str(name): _ENCRYPTED if name in ("encrypted_content", "encrypted_index") else _readable(part, depth + 1)
            for name, part in value.items()
            if part is not None
        }
    return [_readable(item, depth + 1) for item in value] if isinstance(value, list | tuple) else value


def _are_mappings(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, Mapping) for item in value)


def _are_parts(value: Any) -> TypeGuard[list[Message]]:
    return _are_mappings(value) and all(part.get("type") or _is_text(part) for part in value)


def _is_text(part: Message) -> bool:
    if part.get("text") is None:
        return part.get("type") == "text" and not _told_by(part)
    return str(part.get("type") or "text").endswith("text")
