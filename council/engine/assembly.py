"""From a validated council file to a table of players."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from council.adversaries.plan import Adversary
from council.aggregators.llm.base import LLMAggregator, ModelSpec
from council.base.errors import InputError, explain
from council.base.settings import nearest
from council.config.loader import Source
from council.config.schema import CouncilConfig, SeatConfig
from council.engine import judge as judging
from council.engine.game import GameSetup
from council.engine.llm_runner import LLMAggregatorRunner
from council.engine.player import ModelPlayer
from council.files.text import opened
from council.models.cache import ReplyStore
from council.models.client import Client
from council.models.gateway import Gateway
from council.models.local.gateway import LocalGateway
from council.models.scheduler import CallScheduler, LimitBook
from council.prompts.loader import Prompts
from council.protocols.protocol import Protocol
from council.protocols.records import Setup


class Assembly:
    """Makes one client for each model, however many roles it has, so that its limits hold for all of them."""

    def __init__(self, config: CouncilConfig, source: Source) -> None:
        self._config = config
        self._source = source
        self.scheduler = CallScheduler(LimitBook(config.accounts), ReplyStore(config.cache) if config.cache else None)
        self._clients: dict[str, Client] = {}
        with source.blaming("adversary"):
            self._adversary = (
                Adversary(config.adversary, [seat.name for seat in config.seats]) if config.adversary else None
            )

    def client(self, seat: SeatConfig) -> Client:
        key = seat.model_dump_json()
        if key not in self._clients:
            if seat.account is not None and seat.account not in self._config.accounts:
                with self._source.blaming(*self._place(seat), "account"):
                    raise InputError(
                        f"there is no account {seat.account!r}; {nearest(seat.account, self._config.accounts)}"
                    )
            gateway = LocalGateway(seat, self._source.folder) if seat.is_local else Gateway(seat)
            self._clients[key] = Client(gateway, self.scheduler)
        return self._clients[key]

    def clients(self) -> list[Client]:
        return list(self._clients.values())

    def prompts(self, seat: SeatConfig | None = None) -> Prompts:
        with self._source.blaming("prompts"):
            shared = _read(self._config.prompts)
            prompts = Prompts(shared)
        if seat is None or not seat.prompts:
            return prompts
        with self._source.blaming(*self._place(seat), "prompts"):
            return Prompts(shared | _read(seat.prompts))

    def _place(self, seat: SeatConfig) -> tuple[str | int, ...]:
        return ("seats", self._config.seats.index(seat)) if seat in self._config.seats else ("judge",)

    def llm_runner(self, rule: LLMAggregator) -> LLMAggregatorRunner:
        """`model` defaults to the judge, else the first seat; `writer` defaults to `model`."""
        config = self._config

        def resolve(spec: ModelSpec, default: SeatConfig, key: str) -> SeatConfig:
            try:
                seat = default if spec is None else SeatConfig.model_validate(spec)
            except ValidationError as error:
                raise InputError(f"{key}: {explain(error)}") from None
            return default if spec is None else config.seat_like(seat, key)

        model = resolve(
            rule.model, config.seat_like(config.judge, "judge") if config.judge else config.seats[0], "model"
        )
        writer = resolve(rule.writer, model, "writer")
        return LLMAggregatorRunner(
            rule, {"model": self.client(model), "writer": self.client(writer)}, self.prompts(), self._adversary
        )

    def table(self, protocol: Protocol) -> GameSetup:
        config, judge = self._config, None
        if config.judge:
            seat = config.seat_like(config.judge, "judge")
            judge = judging.Judge(self.client(seat), self.prompts(seat))
        players = {seat.name: ModelPlayer(self.client(seat), self.prompts(seat), judge) for seat in config.seats}
        return GameSetup(players, protocol, judge, self._adversary)


def describe(table: GameSetup) -> Setup:
    """The fingerprint of a table. Blocks while checkpoints are found."""
    judge = table.judge
    return Setup(
        seats={name: player.setup() for name, player in table.players.items()},
        protocol=table.protocol.settings(),
        judge=f"{judge.client.seat.model} (prompts {judge.prompts.fingerprint(judging.ROLES)})" if judge else None,
    )


def _read(paths: Mapping[str, Path]) -> dict[str, str]:
    sources = {}
    for role, path in paths.items():
        with opened(path) as file:
            sources[role] = "\n".join(file.read().splitlines())
    return sources
