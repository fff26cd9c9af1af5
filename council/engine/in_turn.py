"""A game whose seats open one after another, still unseen by each other, until enough has been heard."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from council.aggregators.escalation import Escalator, stopped_after
from council.engine.game import GameSetup
from council.engine.pair_game import new_game
from council.engine.player import Player
from council.engine.turn import Outcome, Turn
from council.protocols.question import Question
from council.protocols.records import Escalation, NoAnswerError, SeatSetup, Setup
from council.protocols.referee import Referee
from council.protocols.trace import Trace


@dataclass(frozen=True)
class _OpensOnce:
    """A player that is asked for its opening once, and repeats it when the round is played again."""

    player: Player
    openings: dict[str, Outcome] = field(default_factory=dict)

    async def take_turn(self, turn: Turn) -> Outcome:
        if turn.round:
            return await self.player.take_turn(turn)
        # A pair has an opening in each order.
        shown = turn.question.content()
        if shown not in self.openings:
            self.openings[shown] = await self.player.take_turn(turn)
        return self.openings[shown]

    def setup(self) -> SeatSetup:
        return self.player.setup()


async def play_in_turn(
    game_setup: GameSetup,
    question: Question,
    seed: int,
    setup: Setup,
    escalator: Escalator,
    enough: Callable[[Trace], bool] | None,
) -> Trace:
    """Play a game with escalation.

    The first round is played again with one more seat each time, and no seat is asked twice. So a game that goes on to
    the debate is the very one that asking all at once would have been.
    """
    order = escalator.in_order(list(game_setup.players))
    why = escalator.why_everyone(question, seed) or (None if _all_open_at_once(game_setup, question) else "protocol")
    if why:
        trace = await new_game(game_setup, question, seed, setup).play(enough)
        return trace.model_copy(update={"escalation": Escalation(why=why, asked=tuple(game_setup.players))})
    game_setup = replace(game_setup, players={seat: _OpensOnce(player) for seat, player in game_setup.players.items()})
    for count in range(1, len(order)):
        with suppress(NoAnswerError):
            game = new_game(replace(game_setup, not_asked=frozenset(order[count:])), question, seed, setup)
            trace = await game.play(lambda _: True)
            trace = trace.model_copy(update={"escalation": stopped_after(order, count)})
            # The rule may have to fit a model for these seats first.
            if await asyncio.to_thread(escalator.is_enough, trace.blinded()):
                return trace
    trace = await new_game(game_setup, question, seed, setup).play(enough)
    return trace.model_copy(update={"escalation": stopped_after(order, len(order))})


def _all_open_at_once(game_setup: GameSetup, question: Question) -> bool:
    cues = game_setup.protocol.cues(Referee(list(game_setup.players), question.labels))
    return {cue.seat for cue in cues} == set(game_setup.players)
