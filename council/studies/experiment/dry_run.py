"""What an experiment has still to pay, found by playing it with stored replies and, past those, made-up ones."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from council.config.schema import SeatConfig
from council.engine.factory import GameFactory
from council.engine.judge import Judge
from council.engine.player import ModelPlayer
from council.engine.turn import Outcome, Turn
from council.models.client import Client
from council.models.gateway import Gateway
from council.models.loop import wait_for
from council.models.request import CHARACTERS_PER_TOKEN, CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.records import Call, NoAnswerError
from council.protocols.trace import Trace
from council.runs.estimate import SAMPLE, Estimate, estimate_from, made_up_moves
from council.runs.jobs import Job
from council.runs.playing import PlaySettings
from council.runs.quotes import ASSUMED_REPLY_TOKENS, PromptCaches, PromptSize, Quote, Quoter
from council.runs.resume import Key
from council.studies.experiment.folder import Folder, decision_key
from council.studies.experiment.grid import Condition, Grid
from council.studies.experiment.playing import needs_deciding

_ASSUMES = (
    f"replies as long as a seat's stored ones, or else of {ASSUMED_REPLY_TOKENS} tokens, and that prompt caches hit. "
    "A call that conditions share counts once, and none counts that is paid for"
)
# For the calls whose answer is no candidate: an argument is given, and it is of middling strength.
_ANSWERS = {"argue": "yes", "weigh": "50"}

_Step = Callable[[], Coroutine[Any, Any, None]]


class _Bill:
    """The calls that the folder has no reply to, by their keys."""

    def __init__(self, folder: Folder, retry_failed: bool) -> None:
        self.calls: dict[str, Call] = {}
        #: For each of those, in order, who would be sent how long a prompt, and whether it is only scored.
        self.prompts: list[tuple[Gateway, PromptSize, bool]] = []
        self.caches = PromptCaches()
        #: By seat and model, the tokens of the replies in the folder's games.
        self.replies: dict[tuple[str, str], list[int]] = defaultdict(list)
        #: What a rule's model is taken to answer in the game at hand.
        self.answer = ""
        self._store = folder.store if folder.store.path.exists() else None
        self._retry_failed = retry_failed

    def paid(self, key: str) -> Call | None:
        if self._store is None or (self._retry_failed and self._store.is_unusable(key)):
            return None
        return self._store.get(key)

    def quotes(self, start: int) -> Iterator[tuple[str, Quote]]:
        """The seat and the quote of each call from this one on."""
        means = {seat: fmean(tokens) for seat, tokens in self.replies.items()}
        for gateway, size, is_scored in self.prompts[start:]:
            quoter = Quoter(gateway, reply=means.get((gateway.seat.name, gateway.seat.model)))
            yield gateway.seat.name, quoter.of_a_call(size, 0 if is_scored else None)

    def needs_deciding(self, rule: str, trace: Trace) -> bool:
        return self._store is None or needs_deciding(self._store, decision_key(rule, trace), self._retry_failed)


class _KeylessGateway(Gateway):
    """A gateway that only prices and words its calls, and so needs no key."""

    async def prepare(self) -> None:
        pass


class _StandIn(Client):
    """A client that puts a call on the bill in place of making it."""

    def __init__(self, client: Client, bill: _Bill) -> None:
        super().__init__(
            client.gateway if client.seat.is_local else _KeylessGateway(client.seat), client._own_scheduler
        )
        self._bill = bill

    def is_paid(self, request: Request) -> bool:
        return self._bill.paid(self._key(request)) is not None

    async def complete(self, request: Request) -> Call:
        key = self._key(request)
        if call := self._bill.calls.get(key) or self._bill.paid(key):
            return await self._replayed(call, key)
        tokens = 0 if request.choices else min(ASSUMED_REPLY_TOKENS, self.seat.max_tokens or ASSUMED_REPLY_TOKENS)
        dice = random.Random(key)
        reply: dict[str, Any]
        if request.choices:
            reply = {"scores": [dice.random() for _ in request.choices]}
        else:
            # The key is in the text, so that only equal calls lead to equal later turns.
            argument = key.ljust(int(tokens * CHARACTERS_PER_TOKEN), "x")
            reply = {"argument": argument, "answer": _ANSWERS.get(request.purpose, self._bill.answer)}
        call = Call(seat=self.seat.name, model=self.seat.model, round=request.round, reply=json.dumps(reply))
        self._bill.calls[key] = call
        self._bill.prompts.append((self.gateway, self._bill.caches.size_of(self.seat, request), bool(request.choices)))
        return call

    async def forget(self, request: Request) -> None:
        pass


class _StandInPlayer(ModelPlayer):
    """A player that makes up its moves, unless its reply is paid for or is only scores."""

    client: _StandIn

    async def take_turn(self, turn: Turn) -> Outcome:
        if self.client.seat.is_local:
            with suppress(CallFailed):  # The run itself will report it.
                await self.client.gateway.prepare()
        request = self.request_for(turn)
        if request.choices or self.client.is_paid(request):
            return await super().take_turn(turn)
        call = await self.client.complete(request)
        attempts = made_up_moves(turn)
        share = len(call.reply) // max(len(attempts), 1)
        return Outcome([replace(attempt, argument=call.reply[:share]) for attempt in attempts], [call])


class _DryFactory(GameFactory):
    """A factory whose every model is a stand-in."""

    def __init__(self, bill: _Bill, *arguments: Any) -> None:
        self._bill = bill
        super().__init__(*arguments)

    def _client(self, seat: SeatConfig) -> Client:
        return _StandIn(super()._client(seat), self._bill)

    def _player(self, client: Client, prompts: Prompts, judge: Judge | None) -> ModelPlayer:
        return _StandInPlayer(client, prompts, judge)


def estimate_experiment(path: Path, folder: Folder, budget: float | None, retry_failed: bool) -> Estimate:
    """Plays a random sample of each set's unfinished games under every condition, and scales up."""
    bill = _Bill(folder, retry_failed)
    grid = Grid(path, partial(_DryFactory, bill))
    grid.require_prices(budget)
    seats: dict[str, Quote] = {}
    games = 0
    for name in grid.questions:
        steps = defaultdict(list)
        for condition in (x for x in grid.conditions if x.questions == name):
            for key, is_a_game, step in _steps(condition, folder, bill, retry_failed):
                steps[key].append(step)
                games += is_a_game
        sample = random.Random(0).sample(sorted(steps), min(len(steps), SAMPLE))
        before = len(bill.calls)
        for step in (step for key in sample for step in steps[key]):
            wait_for(step())
        for seat, quote in bill.quotes(before):
            seats[seat] = seats.get(seat, 0) + quote * len(steps) / len(sample)
    return estimate_from(dict(sorted(seats.items())), 0, questions=games, assumes=_ASSUMES, notices=grid.notices)


def _steps(condition: Condition, folder: Folder, bill: _Bill, retry_failed: bool) -> Iterator[tuple[Key, bool, _Step]]:
    """What is left of a condition: each game's key, whether it has yet to be played, and the way to rehearse it."""
    rules = {arm: folder.rule_fingerprint(condition, arm) for arm in condition.runners}

    async def rehearse(job: Job, calibrating: bool, trace: Trace | None) -> None:
        try:
            trace = trace or await PlaySettings(folder.prompt_version, 0.0, calibrating).on(condition.factory)(job)
        except NoAnswerError:
            return
        bill.answer = trace.labels[0]
        for arm in undecided(trace, calibrating):
            await condition.runners[arm].decide(trace)

    def undecided(trace: Trace, calibrating: bool) -> list[str]:
        return [arm for arm, rule in rules.items() if not calibrating and bill.needs_deciding(rule, trace)]

    for calibrating in condition.phases:
        played = folder.games(condition, calibrating)
        for call in (call for game in played.values() for call in game.calls if call.prompt_tokens):
            bill.replies[call.seat, call.model].append(call.completion_tokens)
        for job in condition.jobs:
            trace = played.get(key := (job.question.id, job.seed))
            if trace and retry_failed and trace.failures:
                trace = None
            if trace is None or undecided(trace, calibrating):
                yield key, trace is None, partial(rehearse, job, calibrating, trace)
