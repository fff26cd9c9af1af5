"""A seat in a game: its model, its prompts, and the way it moves."""

from contextlib import suppress
from typing import Protocol

from council.base.frozen import digest
from council.engine import scoring, writing
from council.engine.judge import Judge
from council.engine.turn import ARGUMENT_LENGTHS, Outcome, Turn
from council.models.client import Client
from council.models.local.gateway import LocalGateway
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.records import SeatSetup


class Player(Protocol):
    """Anything that can take a seat's turns."""

    async def take_turn(self, turn: Turn) -> Outcome: ...

    def setup(self) -> SeatSetup:
        """What decides how this seat behaves. May block."""


class ModelPlayer:
    """A player whose moves a model writes or scores."""

    def __init__(self, client: Client, prompts: Prompts, judge: Judge | None) -> None:
        self.client = client
        self.prompts = prompts
        self._judge = judge

    async def take_turn(self, turn: Turn) -> Outcome:
        outcome = Outcome()
        try:
            await self.client.gateway.prepare()
            if self._scores:
                await scoring.score_moves(self.client, self.prompts, turn, outcome)
            else:
                await writing.write_moves(self.client, self.prompts, self._judge, turn, outcome)
        except CallFailed as failure:
            outcome.record(self.client, turn.round, failure)
            outcome.gone = True
        return outcome

    def request_for(self, turn: Turn) -> Request:
        """What the model is sent first in this turn."""
        request_for = scoring.request_for if self._scores else writing.request_for
        return request_for(self.prompts, turn, ARGUMENT_LENGTHS[0])

    @property
    def _scores(self) -> bool:
        return isinstance(self.client.gateway, LocalGateway) and self.client.gateway.scores

    def setup(self) -> SeatSetup:
        seat = self.client.seat
        gateway = self.client.gateway
        weights = None
        if isinstance(gateway, LocalGateway):
            with suppress(CallFailed):  # The seat's first turn will report it.
                weights = gateway.checkpoint().weights
        settings = {"temperature", "reasoning_effort", "extra_body", "mode"}
        roles = writing.ROLES + scoring.ROLES if seat.is_local else writing.ROLES
        chosen = seat.model_dump(include=settings, exclude_defaults=True)
        if seat.declines_temperature and not self.prompts.is_first_version:
            chosen["temperature"] = None
        return SeatSetup(
            model=seat.model,
            prompts=self.prompts.fingerprint(roles),
            settings=digest(chosen),
            weights=weights,
        )
