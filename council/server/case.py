"""What a request puts to the council: a text, a conversation or a row."""

from typing import Annotated, Any

from pydantic import Field

from council.base.errors import InputError
from council.config.schema import CouncilConfig
from council.prompts.row_template import RowTemplate
from council.runs.jobs import Asked

MESSAGES = "messages"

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
