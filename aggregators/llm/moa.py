"""Mixture-of-Agents (Wang et al. 2025): a synthesiser reads the arguments and answers."""

from typing import Any

from council.aggregators.llm.base import Completer, LLMAggregator, LLMDecision, ModelSpec, ask_for_answer
from council.base.settings import checked
from council.protocols.trace import Trace


class MixtureOfAgents(LLMAggregator):
    """Mixture-of-Agents: one more model, the synthesiser, reads every move with its argument and gives the answer.

    The council's rounds stand for the proposer layers. It costs one more call a question, learns nothing from labels,
    and gives no probability. The synthesiser's argument is in the verdict's `details`.

    Source: Wang et al. (2025).

    Args:
        model: The synthesiser, as a seat's name, a model string or a seat's mapping. By default the council's judge,
            or else its first seat.

    Example:
        >>> from council import Council
        >>> council = Council.from_yaml("council.yaml", aggregator={"name": "moa", "model": "b"})
        >>> verdict = council.deliberate("Is ice lighter than water?", ["yes", "no"])
        >>> verdict.answer, verdict.confidence
        ('yes', None)
        >>> [call.purpose for call in verdict.trace.calls]
        ['move', 'move', 'synthesise']
    """

    name = "moa"

    @checked
    def __init__(self, *, model: ModelSpec = None) -> None:
        self.model = model

    async def decide(self, trace: Trace, complete: Completer) -> LLMDecision:
        speakers = dict.fromkeys(move.seat for move in trace.moves)
        alias = {seat: f"Member {number}" for number, seat in enumerate(speakers, start=1)}
        moves = [
            {
                "round": move.round,
                "by": alias[move.seat],
                "force": move.force,
                "answer": trace.answer_of(move),
                "argument": move.argument,
            }
            for move in trace.moves
            if self.rounds_read is None or move.round < self.rounds_read or move.opens
        ]
        return await synthesise(trace, moves, complete)


class MixtureOfAgentsLite(MixtureOfAgents):
    """Mixture-of-Agents with two layers: the seats' opening proposals, then a synthesiser that reads them and answers.

    Later rounds are not read. It learns nothing from labels, and gives no probability.

    Source: Wang et al. (2025). Taking round 0 for the proposer layer is ours.

    Args:
        model: The synthesiser, as a seat's name, a model string or a seat's mapping. By default the council's judge,
            or else its first seat.

    Example:
        >>> from council import Council
        >>> council = Council.from_yaml("council.yaml", aggregator="moa-lite", protocol={"rounds": 3})
        >>> verdict = council.deliberate("Is ice lighter than water?", ["yes", "no"])
        >>> verdict.answer, verdict.trace.rounds
        ('yes', 1)
    """

    name = "moa-lite"
    rounds_read = 1


async def synthesise(trace: Trace, moves: list[dict[str, Any]], complete: Completer) -> LLMDecision:
    if not moves:
        return LLMDecision(None)
    found = await ask_for_answer(trace, complete, "model", "synthesise", sample="", temperature=0, moves=moves)
    if found is None:
        return LLMDecision(None)
    answer, argument = found
    return LLMDecision(answer, details={"argument": argument})
