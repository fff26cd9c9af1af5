"""A chat completion request, as a question, the caller's instructions and the form of the reply."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from council.base.errors import InputError, blamed
from council.config.schema import CouncilConfig
from council.files.questions.attachments import Attachments
from council.prompts.conversations import turns_of
from council.prompts.values import as_text, labelled
from council.protocols.labels import match_label
from council.protocols.question import Question
from council.protocols.tasks.pair import TIE
from council.runs.jobs import Asked
from council.server.case import MESSAGES, Body, JsonCandidates, columns_in_template, row_of_messages
from council.server.shapes import SERVED, Schema, ScorecardShape, Shape, scorecard_shape_of, shape_of

MODEL = "council"
# promptfoo's rubric graders send no schema, and describe their shape in the system message instead.
_PROMPTFOO = "{reason: string, pass: boolean, score: number}"
_PROMPTFOO_SCHEMA = {
    "properties": {"reason": {"type": "string"}, "pass": {"type": "boolean"}, "score": {"type": "number"}}
}
# What instructor and pydantic-ai write for a class with no docstring. It says nothing of the task.
_FILLER_DESCRIPTION = re.compile("Correctly extracted `.*` with all the required|The final response which ends")


class Part(BaseModel):
    model_config = ConfigDict(extra="allow")
    type: str
    text: str | None = None


class ChatMessage(BaseModel):
    model_config = ConfigDict(extra="allow")
    role: str
    content: str | list[Part] | None = None

    @property
    def as_sent(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True) | ({} if self.content else {"content": self.content})

    @property
    def instructions(self) -> str:
        if not isinstance(self.content, list):
            return self.content or ""
        if other := next((part.type for part in self.content if part.type != "text"), None):
            raise InputError(f"messages: instructions may hold only text, and not a part of the type {other!r:.60}")
        return "\n".join(part.text or "" for part in self.content)

    @property
    def instructs(self) -> bool:
        return self.role in ("system", "developer")


class StreamOptions(BaseModel):
    include_usage: bool = False


class Function(BaseModel):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    type: str = "function"
    function: Function | None = None


@dataclass(frozen=True)
class Form:
    """The form of a reply: plain text with no `shape`; else JSON, as the content or in a call to the `tool`."""

    shape: Shape | None = None
    tool: str | None = None
    description: str | None = None


class ChatRequest(Body):
    """Other fields, such as `temperature`, are ignored: only the council's file says how its seats are called."""

    model: str = MODEL
    messages: list[ChatMessage] = Field(min_length=1)
    candidates: JsonCandidates = None
    response_format: dict[str, Any] | None = None
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: int | None = Field(1, ge=1, le=1)
    criterion: str | None = Field(None, description="The one to judge on. The model `council:NAME` does the same.")
    transcript: bool | None = Field(
        None, description="Whether all the messages are to be judged, and none obeyed. By default, they show it."
    )

    def settled(self, config: CouncilConfig) -> Self:
        """The request with `transcript` decided, as the other methods need it."""
        is_a_transcript = self._looks_like_a_transcript(config) if self.transcript is None else self.transcript
        if is_a_transcript and self.tools and self.tool_choice in (None, "auto"):
            raise InputError(
                "tools: these may be the graded agent's own; leave them out, or if the council is to answer through "
                "one, force it with `tool_choice`"
            )
        return self.model_copy(update={"transcript": is_a_transcript})

    def case(self, config: CouncilConfig) -> Asked:
        """A transcript as a row. Otherwise the last message as the question, and the earlier ones as its context."""
        if self.transcript:
            return row_of_messages(config, [message.as_sent for message in self.messages])
        attachments = Attachments()
        with blamed("messages"):
            turns = turns_of(attachments.marked([x.as_sent for x in self.messages if not x.instructs]))
            if not turns or turns[-1].speaker != "user":
                raise InputError("the last message must be the user's question")
            *earlier, (_, said, _) = turns
            question = said if isinstance(said, str) else as_text(said) if said else ""
            context = "\n\n".join(labelled(turn.speaker, turn.said) for turn in earlier)
            return Question(**attachments.numbered({"question": question, "context": context or None}))

    def form(self, config: CouncilConfig) -> Form:
        if function := self._function():
            shape = shape_of(function.parameters, config, f"tools: {function.name:.60}")
            return Form(shape, function.name, function.description)
        if (schema := self._schema()) is not None:
            shape = shape_of(schema, config, "response_format")
            return Form(shape, description=str(schema.get("description") or ""))
        if _PROMPTFOO in self._system_message():
            return Form(shape_of(_PROMPTFOO_SCHEMA, config, "messages"))
        return Form(Shape("answer") if (self.response_format or {}).get("type") == "json_object" else None)

    def scorecard_form(self, config: CouncilConfig) -> tuple[ScorecardShape, str | None]:
        """The shape of a scorecard, and any tool to call with it."""
        if function := self._function():
            return scorecard_shape_of(function.parameters or {}, config, f"tools: {function.name:.60}"), function.name
        return scorecard_shape_of(self._schema(), config, "response_format"), None

    def candidates_for(self, form: Form, config: CouncilConfig) -> JsonCandidates:
        """The question's candidates: a schema's labels, with texts from the request or else from the council."""
        choices = form.shape.choices if form.shape else None
        if not choices:
            return self.candidates
        if config.pair:
            return self._pair_for(choices, config)
        texts = self.candidates or config.candidates
        if isinstance(texts, dict):
            described = {choice: texts[label] for choice in choices if (label := match_label(choice, texts))}
            if len(described) == len(choices):
                return described
        return list(choices)

    def instructions(self, form: Form, config: CouncilConfig) -> str | None:
        """The system message, or else the council's own; and then the descriptions. None if that adds nothing."""
        own = (config.task.instructions if config.task else None) or ""
        system = self._system_message()
        descriptions = [form.description or "", *(form.shape.descriptions if form.shape else ())]
        descriptions = [text.strip() for text in descriptions if text.strip() and not _FILLER_DESCRIPTION.match(text)]
        keeps_its_own = _is_part_of(system, own)
        base = own if keeps_its_own else system
        added = [text for text in dict.fromkeys(descriptions) if not _is_part_of(text, base)]
        if keeps_its_own and not added:
            return None
        return "\n\n".join(filter(None, [base, *added]))

    def _pair_for(self, choices: Mapping[str, Any], config: CouncilConfig) -> JsonCandidates:
        items = [choice for choice in choices if choice != TIE]
        is_a_boolean = any(isinstance(value, bool) for value in choices.values())
        if len(items) != 2 or is_a_boolean or (config.ties and TIE not in choices):
            wanted = "two items and `tie`" if config.ties else "two items"
            raise InputError(f"this council judges pairs, so the answer must be an enum of {wanted}")
        if isinstance(self.candidates, list) and len(self.candidates) == 2:
            return dict(zip(items, map(str, self.candidates), strict=True))
        if isinstance(self.candidates, dict) and self.candidates.keys() == set(items):
            return self.candidates
        raise InputError(
            "this council shows a pair in both orders, so it needs the two texts apart from the message; "
            f"give them in the extra field `candidates`, for {items[0]!r:.60} and {items[1]!r:.60}"
        )

    def _system_message(self) -> str:
        obeyed = [] if self.transcript else [message for message in self.messages if message.instructs]
        return "\n\n".join(message.instructions.strip() for message in obeyed).strip()

    def _looks_like_a_transcript(self, config: CouncilConfig) -> bool:
        """Whether the messages are a conversation to judge, and not one that the caller is having with the council."""
        with blamed("messages"):
            turns = turns_of([message.as_sent for message in self.messages if not message.instructs])
        if called := {turn.tool for turn in turns if turn.tool}:
            # A grader's earlier questions to the council were answered through the tool that it forces.
            forced = self._function() if self.tool_choice not in (None, "auto") else None
            return forced is None or called != {forced.name}
        speakers = [turn.speaker for turn in turns]
        judges_conversations = bool(config.criteria) or MESSAGES in columns_in_template(config)
        return bool(turns) and (speakers[-1] != "user" or (judges_conversations and set(speakers) != {"user"}))

    def _schema(self) -> Schema | None:
        wanted = self.response_format or {}
        if wanted.get("type", "text") in ("text", "json_object"):
            return None
        named = wanted.get("json_schema")
        schema = named.get("schema") if isinstance(named, dict) else None
        if not isinstance(schema, dict):
            raise InputError(f"response_format: this is no JSON schema that can be served; {SERVED}")
        return schema

    def _function(self) -> Function | None:
        """The function to call, if any. A council always answers, so a lone tool is called even unforced."""
        if not self.tools or self.tool_choice == "none":
            return None
        functions = [tool.function for tool in self.tools if tool.function]
        if isinstance(self.tool_choice, Tool) and self.tool_choice.function:
            functions = [function for function in functions if function.name == self.tool_choice.function.name]
        if len(functions) != 1:
            raise InputError(f"tools: give one function, or name one of them in `tool_choice`; in it, {SERVED}")
        return functions[0]


def _is_part_of(text: str, whole: str) -> bool:
    return set(_paragraphs(text)) <= set(_paragraphs(whole))


def _paragraphs(text: str) -> Iterator[str]:
    """The text's paragraphs, normalised so that line breaks and indentation don't matter."""
    lines = "\n".join(line.strip() for line in text.splitlines())
    return filter(None, (" ".join(paragraph.split()) for paragraph in lines.split("\n\n")))
