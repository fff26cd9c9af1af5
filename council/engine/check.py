"""Tries each seat on one easy question."""

from dataclasses import dataclass

from council.base.concurrency import together
from council.engine.game import GameSetup
from council.engine.player import ModelPlayer, Player
from council.engine.turn import Turn
from council.protocols.protocol import Cue
from council.protocols.question import Question
from council.protocols.records import Usage
from council.protocols.referee import Referee

_PROBE = Question(question="Which is larger, an elephant or a mouse?", candidates=("an elephant", "a mouse"))


@dataclass(frozen=True)
class SeatCheck:
    seat: str
    model: str
    ok: bool
    detail: str


async def check_seats(table: GameSetup) -> list[SeatCheck]:
    players = dict(table.players)
    if table.judge and table.judge.client.seat.name not in players:
        players["judge"] = ModelPlayer(table.judge.client, table.judge.prompts, None)
    return await together(_check(name, player, table.protocol.temperature) for name, player in players.items())


async def _check(name: str, player: Player, temperature: float | None) -> SeatCheck:
    outcome = await player.take_turn(Turn.for_cue(Cue(name), Referee([name], _PROBE.labels), _PROBE, temperature, 0))
    if outcome.failures:
        failure = outcome.failures[0]
        return SeatCheck(name, failure.model, False, f"{failure.kind}: {failure.message}")
    details = [f"answered in {sum(call.latency for call in outcome.calls):.1f} s"]
    details += dict.fromkeys(note for call in outcome.calls for note in call.notes)
    details += ["its first reply could not be read"] * (len(outcome.calls) > 1)
    details += ["no known price (set `price`)"] * (Usage.of(outcome.calls).cost is None)
    return SeatCheck(name, outcome.calls[0].model, True, "; ".join(details))
