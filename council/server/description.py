"""What /docs says of the API: examples that this council answers, and the errors that it really gives."""

from typing import Any

from fastapi import FastAPI

from council.config.schema import CouncilConfig
from council.server.chat_request import MODEL
from council.server.errors import Error

#: What the example of feedback names. A real verdict's id would have a made-up gold taught to the council.
EXAMPLE_ID = "example"
_MEANINGS = {
    400: "The request can't be served, or every seat refused it; the message says why",
    401: "The bearer token is missing or wrong",
    403: "A server with no token was asked from another host or site",
    404: "No such model or verdict",
    408: "The body came too slowly",
    413: "The body is too large",
    429: "The queue is full, or the spending cap is reached",
    502: "No seat answered",
    503: "The server is shutting down",
}


def errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error, "description": _MEANINGS[status]} for status in statuses}


def describe(app: FastAPI, config: CouncilConfig) -> None:
    """Edit FastAPI's cached OpenAPI description, to add examples and drop the 422s. Call once the routes exist."""
    question = "Is aspirin an NSAID?"
    candidates: dict[str, Any] = {} if config.labels or config.criteria else {"candidates": ["yes", "no"]}
    if config.pair and not config.criteria:
        candidates = {"candidates": ["Yes, it is.", "No, it is an opioid."]}
    examples = {
        "/v1/deliberate": {"question": question} | candidates,
        "/v1/grade": {"question": question},
        "/v1/feedback": {"id": EXAMPLE_ID, "gold": next(iter(config.labels or ["yes"]))},
        "/v1/chat/completions": {"model": MODEL, "messages": [{"role": "user", "content": question}]} | candidates,
    }
    description = app.openapi()
    for path, example in examples.items():
        description["paths"][path]["post"]["requestBody"]["content"]["application/json"]["example"] = example
    # FastAPI lists its own answer to a bad request, which ours replaces.
    for operations in description["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
    for name in ("HTTPValidationError", "ValidationError"):
        description["components"]["schemas"].pop(name, None)
