"""The service as MCP tools."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from council import __version__
from council.base.errors import CouncilError
from council.base.terminal import stdout_reserved
from council.server.case import JsonCandidates, Messages, Row, case_of
from council.server.service import Service, without_traces

_ABOUT = (
    "Several language models debate a question, and their moves are weighed by their record. A verdict's confidence "
    "is a probability only if `calibrated` is true. If `abstained` is true, a person should decide."
)

# Plain `str`, since the SDK would parse a text that looks like JSON into any other type.
_Text = Annotated[str, Field(description="The question, or the case to judge. Or else give `messages` or a `row`.")]
_Context = Annotated[str, Field(description="Background that the models should read.")]


def mcp_server(service: Service) -> MCPServer:
    server = MCPServer("council", instructions=_ABOUT, version=__version__, log_level="WARNING", lifespan=_serving)
    config = service.council.config
    usual = f"its own: {', '.join(config.labels):.500}" if config.labels else "the models' own answers"
    if config.criteria:
        usual = "the criterion's own"
    elif config.pair:
        usual = "nothing: it must be given the two texts to choose between"
    about_candidates = f"The possible answers. Without them, the council takes {usual}."

    criteria = f"One of {', '.join(config.criteria):.2000}; with none, all." if config.criteria else "Not used here."

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    async def deliberate(
        question: _Text = "",
        candidates: Annotated[JsonCandidates, Field(description=about_candidates)] = None,
        context: _Context = "",
        messages: Messages = None,
        row: Row = None,
        criterion: Annotated[str, Field(description=f"The criterion to judge on. {criteria}")] = "",
    ) -> dict[str, Any]:
        """Ask the council. Returns its answer, confidence, reason, warnings, and an id for feedback. It costs calls."""
        with _as_tool_errors():
            if service.wants_a_scorecard(criterion or None, candidates):
                return await grade(question, context, messages, row)
            case = case_of(config, question or None, messages, row)
            return without_traces(await service.deliberate(case, candidates, context or None, None, criterion or None))

    async def grade(
        question: _Text = "", context: _Context = "", messages: Messages = None, row: Row = None
    ) -> dict[str, Any]:
        """Judge one case on every criterion. Returns each one's verdict, and the score from 0 to 1. It costs calls."""
        with _as_tool_errors():
            case = case_of(config, question or None, messages, row)
            return without_traces(await service.grade(case, context or None, instructions=None))

    if config.criteria:
        server.add_tool(grade, annotations=ToolAnnotations(destructive_hint=False))

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
    async def feedback(
        id: Annotated[str, Field(description="The id of a verdict.")],
        gold: Annotated[str | bool | int | float, Field(description="The right answer, as a person confirmed it.")],
    ) -> dict[str, Any]:
        """Give the right answer to a past verdict. The council learns from it, so never send a guess."""
        with _as_tool_errors():
            alarms = await service.feedback(id, gold)
        return {"alarms": [alarm.model_dump(mode="json") for alarm in alarms]}

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def status() -> dict[str, Any]:
        """Whether the council is calibrated: its fit, each seat's weight, and any alarm. It calls no model."""
        with _as_tool_errors():
            found = await asyncio.to_thread(service.council.status)
        return found.model_dump(mode="json")

    return server


@asynccontextmanager
async def _serving(_: MCPServer) -> AsyncIterator[None]:
    """The SDK has taken the wire by now. Whatever `print` left in the buffer of stdout would reach it at exit."""
    with stdout_reserved():
        yield


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    """Raise our errors as `ToolError`, since the SDK hides the message of any other kind."""
    try:
        yield
    except CouncilError as error:
        raise ToolError(str(error)) from None
