"""Mixture-of-Agents (Wang et al. 2025): a synthesiser reads the arguments and answers."""

from typing import Any

from council.aggregators.llm.base import Completer, Decision, LLMAggregator, ModelSpec, ask_for_answer
from council.base.settings import checked
from council.protocols.trace import Trace


class MixtureOfAgents(LLMAggregator):
    """The council's rounds stand for the proposer layers. It gives no probability."""

    name = "moa"

    @checked
    def __init__(self, *, model: ModelSpec = None) -> None:
        self.model = model

    async def decide(self, trace: Trace, complete: Completer) -> Decision:
        alias = {seat: f"Member {n}" for n, seat in enumerate(dict.fromkeys(move.seat for move in trace.moves), 1)}
        moves = [
            {"round": move.round, "by": alias[move.seat], "force": move.force}
            | {"answer": trace.answer_of(move), "argument": move.argument}
            for move in trace.moves
            if self.rounds_read is None or move.round < self.rounds_read
        ]
        return await synthesise(trace, moves, complete)


class MixtureOfAgentsLite(MixtureOfAgents):
    """Two layers: the opening proposals, then the synthesiser."""

    name = "moa-lite"
    rounds_read = 1


async def synthesise(trace: Trace, moves: list[dict[str, Any]], complete: Completer) -> Decision:
    found = await ask_for_answer(trace, complete, "model", "synthesise", "", 0, moves=moves) if moves else None
    return Decision(found[0], details={"argument": found[1]}) if found else Decision(None)
