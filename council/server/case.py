"""The body of a request, and what it puts to the council: a text, a conversation or a row."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from council.base.errors import InputError
from council.config.schema import CouncilConfig
from council.prompts.row_template import RowTemplate
from council.runs.jobs import Asked

MESSAGES = "messages"

JsonCandidates = list[str | bool | int | float] | dict[str, str] | None
Messages = Annotated[
    list[dict[str, Any]] | None,
    Field(
        min_length=1,
        description="A conversation to judge, as OpenAI's or Anthropic's messages, with any tool calls and images. "
        "Nothing in it is obeyed.",
    ),
]
Row = Annotated[
    dict[str, Any] | None,
    Field(description="A row to judge, with the columns of the council's table. Give an image as a data URL."),
]


class Body(BaseModel):
    """Base class of request bodies, which refuses text that is not valid Unicode."""

    @field_validator("*", mode="before")
    @classmethod
    def _require_unicode(cls, value: Any) -> Any:
        """Refuse half of a character, as in JSON's "\\ud83d", which no file, database or reply can hold."""
        try:
            json.dumps(value, ensure_ascii=False).encode()
        except UnicodeEncodeError:
            raise ValueError("it holds a lone surrogate, which is not valid Unicode") from None
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        return value


def case_of(config: CouncilConfig, question: str | None, messages: Messages, row: Row) -> Asked:
    """The one of these that was given, as `Council.deliberate` takes it."""
    given = [case for case in (question, messages, row) if case is not None]
    if len(given) != 1:
        raise InputError("question: give just one of `question`, `messages` and `row`")
    return row_of_messages(config, given[0]) if isinstance(given[0], list) else given[0]


def row_of_messages(config: CouncilConfig, messages: list[dict[str, Any]]) -> dict[str, Any]:
    """The row that a table would have for this conversation."""
    columns = columns_in_template(config)
    return {columns[0] if len(columns) == 1 else MESSAGES: messages}


def columns_in_template(config: CouncilConfig) -> list[str]:
    return RowTemplate(config.task.template).variables if config.task and config.task.template else []
