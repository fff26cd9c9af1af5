"""Tries each seat on one easy question."""

from collections.abc import Iterator

from rich.console import RenderableType

from council.base.concurrency import together
from council.base.frozen import Frozen
from council.base.notices import WithNotices
from council.base.terminal import plain, unwrapped
from council.display.result import Record, Result
from council.engine.game import GameSetup
from council.engine.player import ModelPlayer, Player
from council.engine.turn import Turn
from council.models.client import Client
from council.models.request import CallFailed
from council.protocols.protocol import Cue
from council.protocols.question import Question
from council.protocols.records import Usage
from council.protocols.referee import Referee

_PROBE = Question(question="Which is larger, an elephant or a mouse?", candidates=("an elephant", "a mouse"))


class SeatCheck(Frozen):
    """Whether one seat works. `detail` says how it went, or what is wrong."""

    seat: str
    model: str
    ok: bool
    detail: str


class Check(Result, WithNotices):
    """Whether a council's seats work, and whether its fit holds. `notices` says why not, and which models end."""

    __view__ = "council.engine.check:check_view"

    seats: list[SeatCheck]
    calibrated: bool

    @property
    def ok(self) -> bool:
        """Whether every seat works."""
        return all(seat.ok for seat in self.seats)

    def _failure(self) -> str | None:
        failed = [seat.seat for seat in self.seats if not seat.ok]
        return f"{len(failed)} of {len(self.seats)} seats failed: {', '.join(failed)}" if failed else None

    def _records(self) -> Iterator[Record]:
        return map(dict, self.seats)

    def _warnings(self) -> list[str]:
        """Those that the view doesn't give as the reasons why it is not calibrated."""
        return [notice.message for notice in self.notices if self.calibrated or notice.code == "model_ending"]


def check_view(check: Check) -> RenderableType:
    lines = [f"{'ok' if x.ok else 'FAILED':6} {plain(f'{x.seat} ({x.model}): {x.detail}')}" for x in check.seats]
    gaps = "; ".join(notice.message for notice in check.notices if notice.code != "model_ending")
    lines.append("The fit matches this council." if check.calibrated else plain(f"not calibrated: {gaps}"))
    if not check.calibrated:
        lines.append("To grade a table, that is no matter: `decide` learns from the table's own labels.")
    return unwrapped("\n".join(lines))


async def check_seats(game: GameSetup) -> list[SeatCheck]:
    players = dict(game.players)
    if game.judge and game.judge.client.seat.name not in players:
        players["judge"] = ModelPlayer(game.judge.client, game.judge.prompts, None)
    return await together(_check(name, player, game.protocol.temperature) for name, player in players.items())


async def prepare_seat(client: Client) -> SeatCheck:
    """Load all that a first call would wait for, and make none."""
    seat = client.seat
    try:
        await client.gateway.prepare()
    except CallFailed as failure:
        return SeatCheck(seat=seat.name, model=seat.model, ok=False, detail=f"{failure.kind}: {failure}")
    return SeatCheck(seat=seat.name, model=seat.model, ok=True, detail="ready; not called")


async def _check(name: str, player: Player, temperature: float | None) -> SeatCheck:
    outcome = await player.take_turn(Turn.for_cue(Cue(name), Referee([name], _PROBE.labels), _PROBE, temperature, 0))
    if outcome.failures:
        failure = outcome.failures[0]
        return SeatCheck(seat=name, model=failure.model, ok=False, detail=f"{failure.kind}: {failure.message}")
    details = [f"answered in {sum(call.latency for call in outcome.calls):.1f} s"]
    details += dict.fromkeys(note for call in outcome.calls for note in call.notes)
    if len(outcome.calls) > 1:
        details.append("its first reply could not be read")
    if Usage.of(outcome.calls).cost is None:
        details.append("no known price (set `price`)")
    return SeatCheck(seat=name, model=outcome.calls[0].model, ok=True, detail="; ".join(details))
