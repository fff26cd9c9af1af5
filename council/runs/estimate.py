"""What a run would cost, found by rendering its real prompts and calling no model."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from pydantic import Field

from council.base.notices import Notice, WithNotices, of_criteria
from council.calibration.missing_turns import all_were_asked
from council.display.result import Record, Result
from council.engine.belief import moves_for
from council.engine.game import GameSetup, posed
from council.engine.pair_game import as_shown, new_game
from council.engine.player import ModelPlayer
from council.engine.turn import Outcome, Turn
from council.files.questions.reading import QuestionTable
from council.models.catalogue import USUAL_TOKENS
from council.models.request import CHARACTERS_PER_TOKEN, IMAGE_TOKENS, CallFailed
from council.protocols.images import marker
from council.protocols.moves import Attempt
from council.protocols.protocol import Cue
from council.protocols.question import Question
from council.protocols.records import Call, SeatSetup, Usage
from council.protocols.referee import Referee
from council.runs.jobs import Job

_, ASSUMED_REPLY_TOKENS = USUAL_TOKENS
_ASSUMES = f"replies of {ASSUMED_REPLY_TOKENS} tokens, and no hidden reasoning, repair, judge or cache"
SAMPLE = 100


class Estimate(Result, WithNotices):
    """What a run would take, and what it would show the seats.

    Attributes:
        questions: The games that are left to play.
        total: Their calls, tokens and dollars. `seats` has the same for each seat.
        assumes: What the figures take for granted.
        prompt: One seat's whole opening prompt for the first question, as messages with a `role` and a `content`.
            A line stands for each image.
        left_out: The table's columns that the seats see nothing of.
        golds: How many golds `decide` or `calibrate` has read.
        notices: What was assumed of the table's columns. `warnings` is their text.
    """

    __view__ = "council.runs.run_view:estimate_view"

    questions: int
    total: Usage
    seats: dict[str, Usage]
    assumes: str = _ASSUMES
    prompt: list[dict[str, str]] = Field(default_factory=list, repr=False)
    left_out: list[str] = Field(default_factory=list)
    golds: int | None = None

    def _records(self) -> Iterator[Record]:
        return ({"seat": name, **dict(usage)} for name, usage in self.seats.items())


def estimate_of_criteria(criteria: Mapping[str, Estimate], notices: Sequence[Notice]) -> Estimate:
    """The sum of the criteria's estimates, with the first one's prompt."""
    each = criteria.values()
    first = next(iter(each))
    return Estimate(
        questions=sum(own.questions for own in each),
        total=sum((own.total for own in each), Usage()),
        seats={seat: sum((own.seats[seat] for own in each), Usage()) for seat in first.seats},
        assumes=first.assumes,
        prompt=first.prompt,
        left_out=[name for name in first.left_out if name != "gold"],
        golds=sum(own.golds or 0 for own in each),
        notices=[*notices, *of_criteria({name: own.notices for name, own in criteria.items()})],
    )


class DryRun(NamedTuple):
    """The `jobs` that are left to play, and the `table` that they come from, if they do."""

    jobs: Iterable[Job]
    table: QuestionTable | None
    notices: Sequence[Notice]
    openings_only: bool = False
    escalates: bool = False
    golds: int | None = None


def made_up_moves(turn: Turn) -> list[Attempt]:
    if turn.prompt == "challenge":
        return [Attempt("challenge", target=turn.standing)]
    return moves_for(random.Random(turn.seed).choice(turn.question.labels or ("this", "that")), turn)


@dataclass(frozen=True)
class _StandIn:
    """A player that makes up its moves and estimates their cost, without calling its model."""

    player: ModelPlayer

    async def take_turn(self, turn: Turn) -> Outcome:
        client = self.player.client
        prompt = self.player.request_for(turn).estimated_tokens
        reply = min(ASSUMED_REPLY_TOKENS, client.seat.max_tokens or ASSUMED_REPLY_TOKENS)
        attempts = made_up_moves(turn)
        argument = "x" * int(reply * CHARACTERS_PER_TOKEN / max(len(attempts), 1))
        tokens = {"prompt_tokens": prompt, "completion_tokens": reply, "cost": client.gateway.price(prompt, reply)}
        call = Call.model_validate({"seat": client.seat.name, "model": client.seat.model, **tokens})
        return Outcome([replace(attempt, argument=argument) for attempt in attempts], [call])

    def setup(self) -> SeatSetup:
        return self.player.setup()


async def estimate(game: GameSetup, planned: DryRun) -> Estimate:
    """Plays a random sample of the jobs with stand-ins, and scales up."""
    first = planned.table.question_in(planned.table.table.first) if planned.table else None
    dice = random.Random(0)
    sample: list[Job] = []
    count = 0
    for count, job in enumerate(planned.jobs, start=1):
        first = first or job.question
        if count <= SAMPLE:
            sample.append(job)
        elif (place := dice.randrange(count)) < SAMPLE:
            sample[place] = job
    players = {name: _StandIn(player) for name, player in game.players.items() if isinstance(player, ModelPlayer)}
    stand_ins = replace(game, players=players, judge=None)
    calls: list[Call] = []
    for job in sample:
        trace = await new_game(stand_ins, job.question, job.seed).play(
            all_were_asked if planned.openings_only else None
        )
        calls += trace.calls
    scale = count / max(len(sample), 1)
    seats = {seat: scaled((x for x in calls if game.task.seat_of(x.seat) == seat), scale) for seat in players}
    if first and game.task.is_paired:
        first = as_shown(posed(first, game.task), swapped=False)
    assumes = _ASSUMES
    if any(job.question.images for job in sample):
        assumes = f"{IMAGE_TOKENS:,} tokens an image, {assumes}"
    if "challenge" in game.protocol.prompt_roles:
        assumes = f"that no challenger concedes, {assumes}"
    cues = game.protocol.cues(Referee(list(players), first.labels)) if first else []
    openers = [players[cue.seat].player for cue in cues]
    return Estimate(
        questions=count,
        total=sum(seats.values(), Usage()),
        seats=seats,
        assumes=f"{assumes}; and that escalation saves nothing" if planned.escalates else assumes,
        prompt=await _opening_prompt(openers, first) if first and openers else [],
        left_out=planned.table.left_out if planned.table else [],
        golds=planned.golds,
        notices=list(planned.notices),
    )


def scaled(calls: Iterable[Call], scale: float) -> Usage:
    """The usage of `scale` times as many calls."""
    usage = Usage.of(calls)
    counts = {name: round(value * scale) for name, value in usage.model_dump(exclude={"cost"}).items()}
    return Usage.model_validate(counts | {"cost": usage.cost and usage.cost * scale})


async def _opening_prompt(players: Sequence[ModelPlayer], question: Question) -> list[dict[str, str]]:
    """One seat's opening prompt, a hosted one's if any. A local model is loaded, as its size decides the prompt."""
    player = min(players, key=lambda player: player.client.seat.is_local)
    if player.client.seat.is_local:
        with suppress(CallFailed):  # The run itself will report it.
            await player.client.gateway.prepare()
    referee = Referee([other.client.seat.name for other in players], question.labels)
    turn = Turn.for_cue(Cue(player.client.seat.name), referee, question, temperature=None, seed=0)
    request = player.request_for(turn)
    messages = list(request.messages)
    first = messages[request.question_at]
    images = (f"{marker(number)} <the image {x.fingerprint}>\n" for number, x in enumerate(request.images, start=1))
    messages[request.question_at] = first | {"content": "".join(images) + first["content"]}
    return messages
