"""What is asked of a model, and how a call can fail."""

from dataclasses import dataclass
from typing import Any

from council.base.errors import CouncilError
from council.models.policy import POLICIES
from council.prompts.loader import Messages
from council.protocols.records import Call, FailureKind

CHARACTERS_PER_TOKEN = 3.5


@dataclass(frozen=True)
class Request:
    """One call to a model. `choices` asks a local one to score each text instead. `seed` tells samples apart."""

    messages: Messages
    temperature: float | None = None
    schema: dict[str, Any] | None = None
    choices: tuple[str, ...] | None = None
    max_tokens: int | None = None
    seed: int = 0
    round: int = 0
    purpose: str = "move"
    #: Send the temperature to any model that takes it, as when fits of the first prompts were calibrated.
    insists_on_temperature: bool = False

    @property
    def estimated_tokens(self) -> int:
        characters = sum(len(message["content"]) for message in self.messages)
        return int(characters / CHARACTERS_PER_TOKEN) + 1


class CallFailed(CouncilError):
    """A model call failed. Its `kind` decides the `policy` for handling it."""

    def __init__(
        self,
        kind: FailureKind,
        message: str,
        retry_after: float | None = None,
        *,
        code: str | None = None,
        status: int | None = None,
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
        self.policy = POLICIES[kind]
        self.retry_after = retry_after
        #: The provider's own name for it.
        self.code = code
        #: The HTTP status that it came with, if the kind was told from a response.
        self.status = status
        #: What the provider sent, and billed, all the same.
        self.call: Call | None = None
