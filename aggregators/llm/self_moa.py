"""Self-MoA (Li et al. 2026): several samples of one model, then a synthesiser."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from council.aggregators.llm.base import Completer, LLMAggregator, LLMDecision, ModelSpec, ask_for_answer
from council.aggregators.llm.moa import synthesise
from council.base.concurrency import together
from council.base.settings import checked
from council.protocols.trace import Trace


class SelfMixtureOfAgents(LLMAggregator):
    """Self-MoA: one model answers several times, and a synthesiser reads those samples and gives the answer.

    It doesn't read the council, learns nothing from labels, and gives no probability. The samples are in the
    verdict's `details`.

    Source: Li et al. (2026).

    Args:
        model: The synthesiser, as a seat's name, a model string or a seat's mapping. By default the council's judge,
            or else its first seat.
        writer: The model that is sampled, named in the same way. By default `model`.
        samples: How many samples to draw, from 1 to 100. Default 6.
        temperature: The temperature at which they are drawn. Default 0.7.

    Example:
        >>> from council import Council
        >>> council = Council.from_yaml("council.yaml", aggregator={"name": "self-moa", "samples": 3})
        >>> verdict = council.deliberate("Is ice lighter than water?", ["yes", "no"])
        >>> verdict.answer, [call.purpose for call in verdict.trace.calls]
        ('yes', ['sample', 'sample', 'sample', 'synthesise'])
    """

    name = "self-moa"
    rounds_read = 0

    @checked
    def __init__(
        self,
        *,
        model: ModelSpec = None,
        writer: ModelSpec = None,
        samples: Annotated[int, Field(ge=1, le=100)] = 6,
        temperature: Annotated[float, Field(ge=0, le=2)] = 0.7,
    ) -> None:
        self.model = model
        self.writer = writer
        self._samples = samples
        self._temperature = temperature

    async def decide(self, trace: Trace, complete: Completer) -> LLMDecision:
        drawn = await together(
            ask_for_answer(trace, complete, "writer", "sample", str(number), self._temperature)
            for number in range(self._samples)
        )
        samples = [{"answer": answer, "argument": argument} for answer, argument in filter(None, drawn)]
        decision = await synthesise(trace, samples, complete)
        return replace(decision, details=decision.details | {"samples": samples})
