"""Self-MoA (Li et al. 2026): several samples of one model, then a synthesiser."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from council.aggregators.llm.base import Completer, Decision, LLMAggregator, ModelSpec, ask_for_answer
from council.aggregators.llm.moa import synthesise
from council.base.concurrency import together
from council.base.settings import checked
from council.protocols.trace import Trace


class SelfMixtureOfAgents(LLMAggregator):
    """`writer` is sampled, and `model` synthesises. It doesn't read the council, and gives no probability."""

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

    async def decide(self, trace: Trace, complete: Completer) -> Decision:
        drawn = await together(
            ask_for_answer(trace, complete, "writer", "sample", str(number), self._temperature)
            for number in range(self._samples)
        )
        samples = [{"answer": answer, "argument": argument} for answer, argument in filter(None, drawn)]
        decision = await synthesise(trace, samples, complete)
        return replace(decision, details=decision.details | {"samples": samples})
