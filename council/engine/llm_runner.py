"""Runs a rule that calls a model, through the same clients, limits and accounts as the seats."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from council.adversaries.plan import Adversary, Role
from council.aggregators.llm.base import Helper, LLMAggregator, LLMDecision
from council.engine.turn import Outcome, briefing, complete_fitting, seed_of, shortened
from council.models.client import Client, require_sight
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.trace import Trace


@dataclass(frozen=True)
class LLMAggregatorRunner:
    """Runs a rule that calls a model, with its clients and prompts."""

    rule: LLMAggregator
    clients: Mapping[Helper, Client]
    prompts: Prompts
    adversary: Adversary | None = None

    async def decide(self, trace: Trace) -> tuple[LLMDecision, Outcome]:
        """The rule's decision, and the calls and failures that it took."""
        if trace.images:
            await asyncio.to_thread(require_sight, self.clients.values(), trace.images)
        completer = _Completer(self, trace)
        decision = await self.rule.decide(trace.blinded(), completer)
        return decision, completer.log

    def writers_role(self, trace: Trace) -> Role | None:
        """The writer's orders under a role-matched attack, or None. The model that judges stays clean."""
        if not (self.adversary and self.adversary.config.role_matched):
            return None
        attack = self.adversary.plan(trace, trace.seed, calibrating=False)
        if not attack.active:
            return None
        gold = None if attack.blind else trace.gold
        return Role(gold, attack.target)


class _Completer:
    """Makes a rule's model calls for one trace, and logs them."""

    def __init__(self, runner: LLMAggregatorRunner, trace: Trace) -> None:
        self.log = Outcome()
        self._runner = runner
        self._trace = trace
        self._asked: list[tuple[Client, Request, str]] = []
        self._role = runner.writers_role(trace)

    async def __call__(
        self, helper: Helper, role: str, sample: str, schema: dict[str, Any], temperature: float, **values: Any
    ) -> tuple[str, bool] | None:
        trace = self._trace
        client = self._runner.clients[helper]
        moves = values.get("moves", [])
        seed = seed_of(trace.seed, trace.id, role, sample)
        # Only the council's own candidates are ever listed. A rule that weighs plays no debate, so has a schema spare.
        if role != "weigh":
            schema = self._runner.prompts.schemas.answer(schema["properties"]["answer"].get("enum", ()))

        def request_for(length: int) -> Request:
            variables = values | {"moves": shortened(moves, length)}
            prompts = self._runner.prompts
            private = briefing(prompts, trace, self._role) if self._role and helper == "writer" else None
            messages, shared = prompts.for_a_writer(role, trace, variables, private, is_a_seat=False)
            return Request(
                messages,
                temperature,
                schema,
                seed=seed,
                round=trace.rounds,
                purpose=role,
                images=trace.images,
                shared=shared,
            )

        try:
            request, call = await complete_fitting(client, moves, request_for)
        except CallFailed as failure:
            self.log.record(client, trace.rounds, failure, f"for {self._runner.rule.name}")
            return None
        self.log.calls.append(call)
        self._asked.append((client, request, call.reply))
        return call.reply, call.cut_off

    async def unreadable(self, helper: Helper, reply: str) -> None:
        for client, request, given in list(self._asked):
            if given == reply:
                await client.forget(request)
        message = f"for {self._runner.rule.name}: nothing could be read in {reply!r:.120}"
        self.log.fail(self._runner.clients[helper], self._trace.rounds, "unparsed", message)
