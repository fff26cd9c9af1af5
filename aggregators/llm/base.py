"""Rules that call a model, and the small interface through which they do."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from council.aggregators.base import Aggregator
from council.base.errors import InputError
from council.protocols.parsing.replies import read_moves
from council.protocols.parsing.schemas import answer_schema
from council.protocols.question import Question
from council.protocols.trace import Trace

#: A seat's name, a model string, or a seat's mapping. The council resolves it.
ModelSpec = str | dict[str, Any] | None
Helper = Literal["model", "writer"]


class Completer(Protocol):
    """The interface through which a rule calls its models."""

    async def __call__(
        self, helper: Helper, role: str, sample: str, schema: dict[str, Any], temperature: float, **values: Any
    ) -> tuple[str, bool] | None:
        """Fill in the template `role` and ask. Returns the reply and whether it was cut off, or None on a failure.

        `sample` tells apart calls that are otherwise the same.
        """

    async def unreadable(self, helper: Helper, reply: str) -> None:
        """Record that a reply could not be used."""


@dataclass(frozen=True)
class LLMDecision:
    """A rule's decision. `answer` is None if the model gave none; `posterior` is empty if it has no probability."""

    answer: str | None
    posterior: dict[str, float] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


class LLMAggregator(Aggregator):
    """A rule that calls a model. `model` judges or synthesises; `writer` writes for it in place of the council."""

    calibrates = False
    supervised = False
    #: How many of the council's rounds it reads; None for all.
    rounds_read: int | None = None
    model: ModelSpec = None
    writer: ModelSpec = None

    @abstractmethod
    async def decide(self, trace: Trace, complete: Completer) -> LLMDecision: ...

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        raise InputError(f"{self.name} calls a model: make it a council's aggregator, or pass a council to `compare`")


async def ask_for_answer(
    question: Question, complete: Completer, helper: Helper, role: str, sample: str, temperature: float, **values: Any
) -> tuple[str, str] | None:
    """Ask a model for a candidate and the argument for it. None if it gives none."""
    reply = await complete(helper, role, sample, answer_schema(question.labels), temperature, **values)
    if reply is None:
        return None
    text, cut_off = reply
    for attempt in read_moves(text, question, truncated=cut_off) or []:
        if attempt.answer is not None and attempt.answer in question.labels:
            return attempt.answer, attempt.argument
    await complete.unreadable(helper, text)
    return None
