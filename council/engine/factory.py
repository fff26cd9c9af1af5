"""From a council's settings to the players of its games."""

import asyncio
import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from council.adversaries.plan import Adversary
from council.aggregators.escalation import Escalator
from council.aggregators.llm.base import LLMAggregator, ModelSpec
from council.base.errors import InputError, blamed
from council.base.frozen import digest
from council.base.settings import nearest
from council.config.loader import Source
from council.config.schema import CouncilConfig, SeatConfig, TaskConfig, declared_task
from council.config.section import validated
from council.engine import judge as judging
from council.engine.game import Game, GameSetup, posed
from council.engine.in_turn import play_in_turn
from council.engine.llm_runner import LLMAggregatorRunner
from council.engine.pair_game import PairGame, new_game
from council.engine.player import ModelPlayer
from council.engine.replay import replaying
from council.files.text import opened
from council.models.cache import ReplyStore
from council.models.catalogue import USUAL_TOKENS
from council.models.client import Client, require_sight
from council.models.gateway import Gateway
from council.models.local.gateway import LocalGateway
from council.models.optional_cache import OptionalCache
from council.models.scheduler import CallScheduler, LimitBook
from council.prompts.loader import Prompts, newest_version
from council.protocols.images import Image
from council.protocols.protocol import Protocol
from council.protocols.question import Question
from council.protocols.records import Setup, Usage
from council.protocols.text import encodable
from council.protocols.trace import Trace


class GameFactory:
    """Builds a council's games. Each model has one client, so that its limits hold across all its roles."""

    def __init__(self, config: CouncilConfig, source: Source, protocol: Protocol, sharing: Self | None = None) -> None:
        """`sharing` is another criterion's factory, whose clients and limits this one is to use."""
        self._config = config
        self.task = declared_task(config)
        self._source = source
        with source.blaming("protocol"):
            self._protocol = protocol.for_seats([seat.name for seat in config.seats])
        # An object can't say whether its default was written out.
        is_written = "temperature" in config.protocol.settings and source.settings.get("protocol") is not protocol
        is_chosen = is_written or protocol.temperature != Protocol.temperature
        self._chosen_temperature = protocol.temperature if is_chosen else None
        self.scheduler: CallScheduler = sharing.scheduler if sharing else _scheduler_for(config)
        #: Questions to have under way, so that the widest seat always has a call waiting.
        self.width = 2 * max(seat.concurrency for seat in config.seats)
        self._clients: dict[str, Client] = sharing._clients if sharing else {}
        #: Those of the rules that call a model.
        self._helpers: set[Client] = set()
        self._games: dict[int, GameSetup] = {}
        self._setups: dict[int, Setup] = {}
        self._adversary = None
        if config.adversary:
            with source.blaming("adversary"):
                self._adversary = Adversary(config.adversary, [seat.name for seat in config.seats])
        #: A fingerprint of the adversary, if there is one.
        self.plan = self._adversary.fingerprint if self._adversary else None
        self.game_setup(newest_version())  # So that a bad template or account is found on loading.

    def under(self, instructions: str | None) -> Self:
        """A factory with the same clients, whose seats are given these instructions in place of the task's."""
        if not (instructions and instructions.strip()):
            return self
        own = self._config.task
        instructions = encodable(instructions, field="instructions")
        task = validated(TaskConfig, {"instructions": instructions, "template": own.template if own else None})
        if own and task.instructions == own.instructions:
            return self
        other = copy.copy(self)
        other._config = self._config.model_copy(update={"task": task})
        other.task = declared_task(other._config)
        other._games = {}
        other._setups = {}
        return other

    def clients(self) -> list[Client]:
        return list(self._clients.values())

    def game_setup(self, prompt_version: int) -> GameSetup:
        if prompt_version not in self._games:
            config = self._config
            judge = None
            if config.judge:
                seat = config.seat_like(config.judge, "judge")
                judge = judging.Judge(self._client(seat), self._prompts(seat, prompt_version))
            players = {
                seat.name: self._player(self._client(seat), self._prompts(seat, prompt_version), judge)
                for seat in config.seats
            }
            self._games[prompt_version] = GameSetup(
                players,
                self._protocol,
                judge,
                self._adversary,
                first_version=prompt_version == 1,
                task=self.task,
            )
        return self._games[prompt_version]

    def describe(self, prompt_version: int) -> Setup:
        """The council's fingerprint. The first call blocks while checkpoints are found."""
        if prompt_version not in self._setups:
            game = self.game_setup(prompt_version)
            judge = None
            if game.judge:
                judge = f"{game.judge.client.seat.model} (prompts {game.judge.prompts.fingerprint(judging.ROLES)})"
            seats = {name: player.setup() for name, player in game.players.items()}
            task = self._task_fingerprint(game)
            self._setups[prompt_version] = Setup(seats=seats, protocol=game.protocol.settings(), judge=judge, task=task)
        return self._setups[prompt_version]

    async def game(self, question: Question, seed: int, prompt_version: int) -> Game | PairGame:
        """A new game, yet to be played."""
        question = await self._posed(question)
        return new_game(self.game_setup(prompt_version), question, seed, await self._described(prompt_version))

    async def play(
        self,
        question: Question,
        seed: int,
        prompt_version: int,
        enough: Callable[[Trace], bool] | None,
        escalator: Escalator | None,
        earlier: Sequence[Trace] = (),
        calibrating: bool = False,
    ) -> Trace:
        """Play one question to a trace. With an `escalator`, the seats are asked one at a time.

        A seat is not asked again what it answered in one of the `earlier` traces.
        """
        question = await self._posed(question)
        setup = await self._described(prompt_version)
        game = replaying(self.game_setup(prompt_version), setup, earlier)
        if escalator:
            return await play_in_turn(game, question, seed, setup, escalator, enough)
        return await new_game(game, question, seed, setup, calibrating).play(enough)

    def prices(self, openings: Mapping[str, Usage]) -> dict[str, float]:
        """Dollars for each seat's opening, at the size that it had in `openings`, or else at the usual one."""
        prices = {}
        for seat in self._config.seats:
            seen = openings.get(seat.name, Usage(cost=None))
            tokens = (seen.prompt_tokens, seen.completion_tokens) if seen.prompt_tokens else USUAL_TOKENS
            price = self._client(seat).gateway.price(*tokens)
            if (price := seen.cost if price is None else price) is not None:
                prices[seat.name] = price
        return prices

    def llm_runner(self, rule: LLMAggregator) -> LLMAggregatorRunner:
        """A runner for a rule. `model` defaults to the `judge`, else the first seat; `writer` to `model`."""
        config = self._config

        def resolve(spec: ModelSpec, default: SeatConfig, key: str) -> SeatConfig:
            with blamed(key):
                return default if spec is None else config.seat_like(SeatConfig.model_validate(spec), key)

        usual = config.seat_like(config.judge, "judge") if config.judge else config.seats[0]
        model = resolve(rule.model, usual, "model")
        writer = resolve(rule.writer, model, "writer")
        prompts = self._prompts(None, newest_version())
        runner = LLMAggregatorRunner(
            rule, {"model": self._client(model), "writer": self._client(writer)}, prompts, self._adversary
        )
        self._helpers.update(runner.clients.values())
        return runner

    def require_sight(self, images: Iterable[Image]) -> None:
        """Refuse images that a seat, or the model of a rule, can't be shown. The `judge` is shown none. May block.

        Raises:
            InputError: Naming the seat, and what to do about it.
        """
        helpers = sorted(self._helpers, key=lambda client: client.seat.name)
        require_sight([*map(self._client, self._config.seats), *helpers], images)

    def require_prices(self, budget: float) -> None:
        if not budget >= 0:
            raise InputError("a budget is a number of dollars, 0 or more")
        for client in self.clients():
            if client.gateway.price(1, 1) is None and not client.gateway.reports_cost:
                raise InputError(
                    f"a budget needs prices, and {client.seat.model} has none; give seat {client.seat.name} a `price`"
                )

    def _task_fingerprint(self, game: GameSetup) -> str | None:
        """A fingerprint of the task, without a pair's columns: the seats see no names, and both orders."""
        config = self._config
        criterion = self.task.criterion
        if not config.task and self.task.is_implicit and not criterion:
            return None
        worded = [player.prompts.task for player in game.players.values() if isinstance(player, ModelPlayer)]
        # How a criterion is scored and weighed is no part of it, since the seats are not told.
        asked = [criterion.name, criterion.instructions, self.task.candidates] if criterion else None
        return digest([sorted(set(filter(None, worded))), self.task.template, *filter(None, [config.scale, asked])])

    async def _posed(self, question: Question) -> Question:
        if question.images:
            await asyncio.to_thread(self.require_sight, question.images)
        return posed(question, self.task)

    async def _described(self, prompt_version: int) -> Setup:
        return self._setups.get(prompt_version) or await asyncio.to_thread(self.describe, prompt_version)

    def _player(self, client: Client, prompts: Prompts, judge: judging.Judge | None) -> ModelPlayer:
        return ModelPlayer(client, prompts, judge)

    def _client(self, seat: SeatConfig) -> Client:
        key = seat.model_dump_json()
        if key not in self._clients:
            if seat.account is not None and seat.account not in self._config.accounts:
                with self._source.blaming(*self._place(seat), "account"):
                    raise InputError(
                        f"there is no account {seat.account!r}; {nearest(seat.account, self._config.accounts)}"
                    )
            gateway = (
                LocalGateway(seat, self._source.folder) if seat.is_local else Gateway(seat, self._chosen_temperature)
            )
            if seat.service_tier:
                with self._source.blaming(*self._place(seat), "service_tier"):
                    gateway.require_its_tier()
            self._clients[key] = Client(gateway, self.scheduler)
        return self._clients[key]

    def _prompts(self, seat: SeatConfig | None, version: int) -> Prompts:
        config = self._config
        seats = len(config.seats)
        with self._source.blaming("prompts"):
            shared = _read(config.prompts)
            prompts = Prompts(shared, version, self.task, seats, self._protocol.prompt_roles)
        if seat is None or not seat.prompts:
            return prompts
        with self._source.blaming(*self._place(seat), "prompts"):
            return Prompts(shared | _read(seat.prompts), version, self.task, seats, self._protocol.prompt_roles)

    def _place(self, seat: SeatConfig) -> tuple[str | int, ...]:
        return ("seats", self._config.seats.index(seat)) if seat in self._config.seats else ("judge",)


def _scheduler_for(config: CouncilConfig) -> CallScheduler:
    cache = OptionalCache(ReplyStore(config.cache)) if config.cache else None
    return CallScheduler(LimitBook(config.accounts), cache)


def _read(paths: Mapping[str, Path]) -> dict[str, str]:
    sources = {}
    for role, path in paths.items():
        with opened(path) as file:
            sources[role] = "\n".join(file.read().splitlines())
    return sources
