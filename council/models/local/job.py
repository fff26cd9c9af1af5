"""One call to a local model, and the clock that its deadline is held to."""

import asyncio
import json
import math
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from council.base.forking import cached_property
from council.models.request import CallFailed

if TYPE_CHECKING:
    from council.models.local.model import Encoded, LocalModel

_SHORTEST_WAIT = 0.05


class Output(NamedTuple):
    """A reply's text, with its token counts."""

    text: str
    prompt_tokens: int
    completion_tokens: int = 0
    cut_off: bool = False


@dataclass(eq=False)
class Job:
    """A request to score `choices`, or without any to write a reply. `seconds` is its deadline."""

    model: "LocalModel"
    messages: list[dict[str, Any]]
    choices: tuple[str, ...] | None
    temperature: float
    max_tokens: int
    seed: int
    seconds: float
    reply: Future[Output] = field(default_factory=Future)
    #: Set once it has failed in company.
    alone: bool = False
    started: float = 0.0
    #: The seconds charged to it, the time at which that was so, and its share of each second since.
    _clock: tuple[float, float, float] = (0.0, 0.0, 0.0)

    @cached_property
    def endings(self) -> list[list[int]]:
        return [self.model.ending(choice) for choice in self.choices or ()]

    @cached_property
    def prompt(self) -> "Encoded":
        room = max(map(len, self.endings), default=min(self.max_tokens, self.model.window // 4))
        return self.model.encoded(self.messages, room)

    @property
    def has_images(self) -> bool:
        return not all(isinstance(message["content"], str) for message in self.messages)

    @property
    def length(self) -> int:
        return int(self.prompt.tokens.shape[1])

    @property
    def limit(self) -> int:
        """The most tokens that may follow the prompt."""
        room = self.max_tokens if self.model.seq2seq else min(self.max_tokens, self.model.window - self.length)
        return max(map(len, self.endings), default=room)

    @property
    def spent(self) -> float:
        charged, since, share = self._clock
        return charged + share * (time.perf_counter() - since)

    def charge(self, share: float) -> None:
        """From now on, count this share of the time against its deadline."""
        self.started = self.started or time.perf_counter()
        self._clock = (self.spent, time.perf_counter(), share)

    def restart(self) -> None:
        self.started = 0.0
        self._clock = (0.0, 0.0, 0.0)

    def finish(self, output: Output) -> None:
        with suppress(InvalidStateError):  # It was cancelled meanwhile.
            self.reply.set_result(output)

    def finish_scoring(self, scores: list[float]) -> None:
        if all(map(math.isfinite, scores)):
            self.finish(Output(json.dumps({"scores": [round(score, 4) for score in scores]}), self.length))
        else:
            self.fail(CallFailed("checkpoint", "the model's scores are not finite"))

    def fail(self, error: Exception) -> None:
        """End the call. No retry will help with a lack of memory, or an architecture that breaks an assumption."""
        failure = error if isinstance(error, CallFailed) else CallFailed("checkpoint", f"the model failed: {error}")
        with suppress(InvalidStateError):
            self.reply.set_exception(failure)

    async def output(self) -> Output:
        """Wait for the reply. If the wait is cancelled or times out, the work stops at its next step."""
        reply = asyncio.wrap_future(self.reply)
        try:
            while not self.reply.done():
                if (left := self.seconds - self.spent) <= 0:
                    raise CallFailed("timeout", f"no complete reply within {self.seconds:g} s (`timeout`)")
                await asyncio.wait([reply], timeout=max(left, _SHORTEST_WAIT))
            return await reply
        finally:
            self.reply.cancel()
            reply.cancel()
