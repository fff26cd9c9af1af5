"""What is asked of a model, and how a call can fail."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from council.base.errors import CouncilError
from council.base.frozen import digest
from council.models.policy import POLICIES
from council.prompts.loader import Messages
from council.protocols.images import Image
from council.protocols.question import Question
from council.protocols.records import Call, FailureKind

CHARACTERS_PER_TOKEN = 3.5
#: What an image is taken to count for. It depends on the model, and on the image's size.
IMAGE_TOKENS = 1000
# On the low side, as for JSON or Chinese: to take a prefix for too short costs money, and for too long only a wait.
_BYTES_PER_TOKEN = 3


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
    #: They are shown at the start of the user's first message.
    images: tuple[Image, ...] = ()
    #: How many characters of that message the row's other criteria begin with too. None without criteria.
    shared: int | None = None

    @property
    def question_at(self) -> int:
        """The place of the user's first message."""
        return int(self.messages[0]["role"] == "system")

    @property
    def prefix(self) -> str:
        """A fingerprint of all that a provider reads up to the end of the shared text."""
        return digest([self.schema, self._shared_texts(), [image.fingerprint for image in self.images]])

    @property
    def shared_tokens(self) -> int:
        if self.shared is None:
            return 0
        size = sum(len(text.encode(errors="replace")) for text in self._shared_texts())
        return size // _BYTES_PER_TOKEN + IMAGE_TOKENS * len(self.images)

    @property
    def estimated_tokens(self) -> int:
        characters = sum(len(message["content"]) for message in self.messages)
        return int(characters / CHARACTERS_PER_TOKEN) + 1 + IMAGE_TOKENS * len(self.images)

    def cut_to_its_prefix(self) -> "Request":
        """The system message, and the row if criteria share it."""
        *system, first = self.messages[: self.question_at + 1]
        messages = [*system, first | {"content": first["content"][: self.shared or 0]}]
        return replace(self, messages=messages, images=self.images if self.shared else ())

    def _shared_texts(self) -> list[str]:
        *system, first = (message["content"] for message in self.messages[: self.question_at + 1])
        return [*system, first[: self.shared]]


def question_tokens(questions: Sequence[Question]) -> float | None:
    """The mean of what these questions add to a prompt, counted as a request is. None if they have no text."""
    if not any(question.question for question in questions):
        return None
    texts = (text for x in questions for text in (x.question, x.context or "", *map(x.text_of, x.labels)))
    images = sum(len(question.images) for question in questions)
    return (sum(len(text or "") for text in texts) / CHARACTERS_PER_TOKEN + IMAGE_TOKENS * images) / len(questions)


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
