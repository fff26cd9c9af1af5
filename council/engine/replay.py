"""Using a seat's stored answer again, wherever it would be shown just what it was shown then."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from council.engine.game import GameSetup
from council.engine.pair_game import in_each_order
from council.engine.player import Player
from council.engine.turn import Outcome, Turn, seed_of
from council.protocols.moves import Attempt
from council.protocols.question import Question
from council.protocols.records import SeatSetup, Setup
from council.protocols.referee import Referee
from council.protocols.trace import Trace


def replaying(game: GameSetup, setup: Setup, earlier: Sequence[Trace]) -> GameSetup:
    """The game setup, with players that reuse `earlier` traces of the question, perhaps by other councils."""
    if game.adversary or not earlier:
        return game
    stored: dict[str, list[tuple[Turn, Outcome]]] = {seat: [] for seat in game.players}
    games = (half for trace in earlier for half in (in_each_order(trace) if trace.task.is_paired else [trace]))
    for trace in games:
        theirs = trace.setup
        if theirs and _rules_of(theirs) == _rules_of(setup) and not trace.attack:
            for seat, turn, outcome in _turns_of(trace, game):
                if seat in stored and theirs.seats.get(seat) == setup.seats[seat]:
                    stored[seat].append((turn, outcome))
    return replace(game, players={seat: _Replaying(player, stored[seat]) for seat, player in game.players.items()})


@dataclass(frozen=True)
class _Replaying:
    """A player that reuses a stored outcome when it is shown the same turn."""

    player: Player
    stored: list[tuple[Turn, Outcome]]

    async def take_turn(self, turn: Turn) -> Outcome:
        for earlier, outcome in self.stored:
            if _as_shown(earlier) == _as_shown(turn):
                return outcome
        return await self.player.take_turn(turn)

    def setup(self) -> SeatSetup:
        return self.player.setup()


def with_costs_of(earlier: Sequence[Trace], trace: Trace) -> Trace:
    """A trace that is to replace `earlier` ones, with the turns that it kept of them as they were first paid for."""
    paid = {call.model_copy(update={"cached": True}): call for game in earlier for call in game.calls}
    return trace.model_copy(update={"calls": tuple(paid.get(call, call) for call in trace.calls)}) if paid else trace


def _rules_of(setup: Setup) -> tuple[object, ...]:
    return (setup.protocol, setup.judge, setup.task)


def _as_shown(turn: Turn) -> tuple[object, ...]:
    return (turn.question.content(), turn.round, turn.forces, turn.moves, turn.targets)


def _turns_of(trace: Trace, game: GameSetup) -> Iterator[tuple[str, Turn, Outcome]]:
    """Each turn that yielded moves and no failure, as the seat saw it, found by playing the trace's moves again."""
    protocol = game.protocol
    seed = seed_of(trace.seed, trace.id)
    referee = Referee(trace.seats, trace.labels)
    failed = {(failure.seat, failure.round) for failure in trace.failures}
    for number in range(trace.rounds):
        candidates = None if trace.bare and number == 0 else trace.candidates
        shown = Question(question=trace.question, context=trace.context, candidates=candidates, images=trace.images)
        moves = [move for move in trace.moves if move.round == number]
        for cue in protocol.cues(referee):
            attempts = [Attempt(x.force, x.answer, x.target, x.argument) for x in moves if x.seat == cue.seat]
            calls = [call for call in trace.calls if (call.seat, call.round) == (cue.seat, number)]
            if attempts and calls and (cue.seat, number) not in failed:
                turn = Turn.for_cue(cue, referee, shown, protocol.temperature, seed, first_version=game.first_version)
                yield cue.seat, turn, Outcome(attempts, [call.model_copy(update={"cached": True}) for call in calls])
        for move in moves:
            referee.play(move.seat, Attempt(move.force, move.answer, move.target, move.argument))
        referee.end_round()
