"""A council's working parts, put together from its settings. `Council` is the public face of this."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from council.aggregators.auto.drift import Alarm
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.plugin import adopt
from council.aggregators.registry import make_aggregator
from council.base.errors import InputError
from council.calibration.calibrated import Decider
from council.calibration.fitting import Recipe
from council.calibration.llm_verdict import llm_verdict
from council.calibration.verdict import Verdict
from council.config.loader import Source
from council.config.protocols import make_protocol
from council.engine.assembly import Assembly, describe
from council.engine.game import Game
from council.files.fits import Fit, beside_fit, read_fit, write_fit
from council.models.request import CallFailed
from council.protocols.protocol import Protocol
from council.protocols.question import Question
from council.protocols.records import Setup
from council.protocols.trace import Trace
from council.runs.calibration import labelled_traces, shortcomings
from council.runs.cluster import ray_executor
from council.runs.runner import Job, Play, Runner, local_executor


class Panel:
    """Its coroutines run on the shared event loop."""

    def __init__(self, source: Source) -> None:
        self._source = source
        objects = {
            key: value
            for key, value in source.settings.items()
            if key in ("protocol", "aggregator") and not isinstance(value, str | int | float | list | Mapping)
        }
        config = replace(source, settings={k: v for k, v in source.settings.items() if k not in objects}).validate()
        self.config, self.assembly = config, Assembly(config, source)
        with source.blaming("protocol"):
            protocol = objects.get("protocol") or make_protocol(config.protocol.name, **config.protocol.settings)
            if not isinstance(protocol, Protocol):
                raise InputError("a protocol is a name, or an instance of a subclass of council.protocols.Protocol")
        with source.blaming("aggregator"):
            named = config.aggregator
            rule = adopt(objects.get("aggregator") or make_aggregator(named.name, **named.settings))
            self._runner = self.assembly.llm_runner(rule) if isinstance(rule, LLMAggregator) else None
        with source.blaming("max_error"):
            if config.max_error and self._runner:
                raise InputError(f"`max_error` needs a rule that is fitted on labels, and {rule.name} is not")
        self._recipe = Recipe(rule, None if rule is objects.get("aggregator") else named.settings)
        self.table = self.assembly.table(protocol)
        self.plan = self.table.adversary.fingerprint if self.table.adversary else None
        self.fit_path = config.calibration or (source.path and source.path.absolute().with_suffix(".fit.json"))
        #: Questions to have under way, so that the widest seat always has a call waiting.
        self.width = 2 * max(seat.concurrency for seat in config.seats)
        self._setup: Setup | None = None
        self._decider: Decider | None = None
        self._describing, self._loading = asyncio.Lock(), asyncio.Lock()

    async def setup(self) -> Setup:
        async with self._describing:
            self._setup = self._setup or await asyncio.to_thread(describe, self.table)
            return self._setup

    async def decider(self) -> Decider:
        async with self._loading:
            if self._decider is None:
                self._decider = await self._decider_for(
                    read_fit(self.fit_path) if self.fit_path and self.fit_path.exists() else None
                )
            return self._decider

    async def warm_up(self) -> list[str]:
        """Load everything now that the first question would wait for. Returns what is wrong."""
        problems = [] if self._runner else [f"not calibrated: {doubt}" for doubt in (await self.decider()).doubts()]
        for client in self.assembly.clients():
            try:
                await client.gateway.prepare()
            except CallFailed as failure:
                problems.append(f"seat {client.seat.name}: {failure}")
        return problems

    async def play(self, job: Job) -> Trace:
        return await Game(self.table, job.question, job.seed, await self.setup(), job.calibrating).play()

    async def deliberate(self, question: Question) -> Verdict:
        game = Game(self.table, question, self.config.seed, await self.setup())
        if self._runner:
            rounds = self._runner.rule.rounds_read
            # A bare question needs the opening round for its candidates.
            trace = (
                game.unplayed()
                if rounds == 0 and question.candidates
                else await game.play(lambda _: rounds is not None)
            )
            decision, log = await self._runner.decide(trace)
            return llm_verdict(self._runner.rule, trace, decision, log.calls, log.failures)
        decider = await self.decider()
        if decider.fit is None and decider.rule.needs_fit:
            raise InputError(f"{decider.rule.name} can't decide until the council is calibrated")
        return await asyncio.to_thread(decider.verdict, await game.play(decider.has_heard_enough))

    async def feedback(self, verdict: str, gold: object) -> list[Alarm]:
        return await asyncio.to_thread((await self.decider()).feedback, verdict, gold)

    async def runner(self, budget: float | None, progress: bool, ray: str | bool = False) -> Runner:
        if budget is not None:
            await asyncio.to_thread(self._require_prices, budget)
        if ray:
            build = partial(_worker_play, self._source)
            return Runner(ray_executor(None if ray is True else ray, build, self.config, self.width), progress)
        return Runner(local_executor(self.play, self.assembly.scheduler, self.width), progress)

    async def calibrate(self, questions: list[Question], fresh: bool, budget: float | None, progress: bool) -> Fit:
        if self._runner:
            raise InputError(f"{self._runner.rule.name} learns nothing from labels, so there is nothing to calibrate")
        setup, path = await self.setup(), self.fit_path
        jobs = [Job(question, self.config.seed, calibrating=True) for question in questions]
        runner, kept = await self.runner(budget, progress), path and beside_fit(path, "traces.jsonl")
        drifted, feedback = False, list[Trace]()
        with suppress(InputError):  # A fit that can't be read is about to be replaced.
            drifted, feedback = await asyncio.to_thread((await self.decider()).legacy, setup)
        # After an alarm, the kept traces are of seats that no longer behave like that.
        traces = await labelled_traces(jobs, runner, setup, self.plan, kept, fresh or drifted, budget)
        fit = await asyncio.to_thread(
            self._recipe.calibrate, traces + feedback, setup, shortcomings(traces, len(questions))
        )
        if path:
            write_fit(path, fit)
        async with self._loading:
            self._decider = await self._decider_for(fit)
        return fit

    async def _decider_for(self, fit: Fit | None) -> Decider:
        memory = beside_fit(self.fit_path, "memory.sqlite") if self.fit_path else None
        return await asyncio.to_thread(Decider, self._recipe, fit, await self.setup(), self.config.max_error, memory)

    def _require_prices(self, budget: float) -> None:
        if not budget >= 0:
            raise InputError("a budget is a number of dollars, 0 or more")
        for client in self.assembly.clients():
            if client.gateway.price(1, 1) is None:
                raise InputError(
                    f"a budget needs prices, and {client.seat.model} has none; give seat {client.seat.name} a `price`"
                )


def _worker_play(source: Source) -> Play:
    return Panel(source).play
