"""What a run would cost, found by rendering its real prompts and calling no model."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace

from council.base.frozen import Frozen
from council.engine.belief import moves_for
from council.engine.game import Game, GameSetup
from council.engine.player import ModelPlayer
from council.engine.turn import ARGUMENT_LENGTHS, Outcome, Turn
from council.engine.writing import request_for
from council.models.request import CHARACTERS_PER_TOKEN
from council.protocols.records import Call, SeatSetup, Usage
from council.runs.jobs import Job

ASSUMED_REPLY_TOKENS = 150
_SAMPLE = 100


class Estimate(Frozen):
    """What so many `questions` would take, in `total` and for each of the `seats`, under what it `assumes`."""

    questions: int
    total: Usage
    seats: dict[str, Usage]
    assumes: str = f"replies of {ASSUMED_REPLY_TOKENS} tokens, and no hidden reasoning, repair, judge or cache"


@dataclass(frozen=True)
class _StandIn:
    player: ModelPlayer

    async def take_turn(self, turn: Turn) -> Outcome:
        client = self.player.client
        prompt = request_for(self.player.prompts, turn, ARGUMENT_LENGTHS[0]).estimated_tokens
        reply = min(ASSUMED_REPLY_TOKENS, client.seat.max_tokens or ASSUMED_REPLY_TOKENS)
        attempts = moves_for(random.Random(turn.seed).choice(turn.question.labels or ("this", "that")), turn)
        argument = "x" * int(reply * CHARACTERS_PER_TOKEN / max(len(attempts), 1))
        tokens = {"prompt_tokens": prompt, "completion_tokens": reply, "cost": client.gateway.price(prompt, reply)}
        call = Call.model_validate({"seat": client.seat.name, "model": client.seat.model, **tokens})
        return Outcome([replace(attempt, argument=argument) for attempt in attempts], [call])

    def setup(self) -> SeatSetup:
        return self.player.setup()


async def estimate(game: GameSetup, jobs: Iterable[Job]) -> Estimate:
    """Plays a random sample of the questions with stand-ins, and scales up."""
    dice = random.Random(0)
    sample: list[Job] = []
    count = 0
    for count, job in enumerate(jobs, start=1):
        if count <= _SAMPLE:
            sample.append(job)
        elif (place := dice.randrange(count)) < _SAMPLE:
            sample[place] = job
    players = {name: _StandIn(player) for name, player in game.players.items() if isinstance(player, ModelPlayer)}
    rehearsal = replace(game, players=players, judge=None)
    calls = [call for job in sample for call in (await Game(rehearsal, job.question, job.seed).play()).calls]
    scale = count / max(len(sample), 1)
    seats = {}
    for seat in players:
        usage = Usage.of(call for call in calls if call.seat == seat)
        counts = {name: round(value * scale) for name, value in usage.model_dump(exclude={"cost"}).items()}
        seats[seat] = Usage.model_validate(counts | {"cost": usage.cost and usage.cost * scale})
    return Estimate(questions=count, total=sum(seats.values(), Usage()), seats=seats)
