"""What a run would cost, found by rendering its real prompts and calling no model."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean, pvariance
from typing import NamedTuple

import numpy as np
from pydantic import Field

from council.aggregators.escalation import Escalator
from council.base.notices import Notice, WithNotices, of_criteria
from council.calibration.missing_turns import all_were_asked
from council.display.result import Record, Result
from council.engine.belief import moves_for
from council.engine.game import GameSetup, posed
from council.engine.pair_game import as_shown, new_game
from council.engine.player import ModelPlayer
from council.engine.turn import Outcome, Turn
from council.files.questions.reading import QuestionTable
from council.models.request import CHARACTERS_PER_TOKEN, IMAGE_TOKENS, CallFailed, question_tokens
from council.protocols.images import marker
from council.protocols.moves import Attempt
from council.protocols.protocol import Cue
from council.protocols.question import Question
from council.protocols.records import Call, SeatSetup, Usage
from council.protocols.referee import Referee
from council.protocols.trace import Trace
from council.runs.experience import Experience
from council.runs.forecast import Forecast, margin
from council.runs.jobs import Job
from council.runs.quotes import (
    ASSUMED_REPLY_TOKENS,
    COST,
    HIGH,
    LOW,
    PromptCaches,
    PromptSize,
    Quote,
    Quoter,
    known,
    usage_in,
)

SAMPLE = 100
# Fewer earlier games than this say too little of how much games differ.
_FEWEST_GAMES = 5


class Estimate(Result, WithNotices):
    """What a run would take, and what it would show the seats.

    Attributes:
        questions: The games that are left to play.
        total: Their calls, tokens and dollars, at the middle of the range. `seats` has the same for each seat.
        low: The least that the bill is likely to be, and `high` the most. None if a price is unknown.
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
    low: float | None = None
    high: float | None = None
    assumes: str = ""
    prompt: list[dict[str, str]] = Field(default_factory=list, repr=False)
    left_out: list[str] = Field(default_factory=list)
    golds: int | None = None

    def _records(self) -> Iterator[Record]:
        return ({"seat": name, **dict(usage)} for name, usage in self.seats.items())


def estimate_of_criteria(criteria: Mapping[str, Estimate], notices: Sequence[Notice]) -> Estimate:
    """The sum of the criteria's estimates, with the first one's prompt."""
    each = criteria.values()
    first = next((own for own in each if own.questions), next(iter(each)))
    low, high = np.sum(np.array([(own.low, own.high) for own in each], dtype=float), axis=0)
    return Estimate(
        questions=sum(own.questions for own in each),
        total=sum((own.total for own in each), Usage()),
        seats={seat: sum((own.seats[seat] for own in each), Usage()) for seat in first.seats},
        low=known(low),
        high=known(high),
        assumes=first.assumes,
        prompt=first.prompt,
        left_out=[name for name in first.left_out if name != "gold"],
        golds=sum(own.golds or 0 for own in each),
        notices=[*notices, *of_criteria({name: own.notices for name, own in criteria.items()})],
    )


class DryRun(NamedTuple):
    """The `jobs` that are left to play, and the `table` that they come from, if they do.

    If it `escalates`, the jobs with no gold ask the seats one at a time, by the `escalator` if that is planned yet.
    `earlier` gives the stored games of a job that is to be retried.
    """

    jobs: Iterable[Job]
    table: QuestionTable | None
    notices: Sequence[Notice]
    experience: Experience
    openings_only: bool = False
    escalates: bool = False
    escalator: Escalator | None = None
    golds: int | None = None
    earlier: Callable[[Job], Sequence[Trace]] = lambda job: ()


def made_up_moves(turn: Turn) -> list[Attempt]:
    if turn.prompt == "challenge":
        return [Attempt("challenge", target=turn.standing)]
    return moves_for(random.Random(turn.seed).choice(turn.question.labels or ("this", "that")), turn)


@dataclass(frozen=True)
class _StandIn:
    """A player that makes up its moves, with an argument of so many `characters`, and notes its `prompts` by round."""

    player: ModelPlayer
    caches: PromptCaches
    characters: float
    prompts: dict[int, list[PromptSize]] = field(default_factory=lambda: defaultdict(list))

    async def take_turn(self, turn: Turn) -> Outcome:
        seat = self.player.client.seat
        self.prompts[turn.round].append(self.caches.size_of(seat, self.player.request_for(turn)))
        attempts = made_up_moves(turn)
        argument = "x" * int(self.characters / max(len(attempts), 1))
        call = Call(seat=seat.name, model=seat.model)
        return Outcome([replace(attempt, argument=argument) for attempt in attempts], [call])

    def setup(self) -> SeatSetup:
        return self.player.setup()

    def quoter(self, past: Experience, questions: Sequence[Question]) -> Quoter:
        """Its prices, with our count of tokens scaled to the model's own on the earlier questions."""
        client = self.player.client
        opening = past.openings.get(client.seat.name)
        size = question_tokens(questions)
        ratio = None
        if opening and opening.prompt_tokens and past.question_tokens and size and self.prompts.get(0):
            as_we_count = fmean(tokens for tokens, _, _ in self.prompts[0]) - size + past.question_tokens
            ratio = opening.prompt_tokens / opening.calls / max(as_we_count, past.question_tokens)
        return Quoter(client.gateway, ratio, past.reply_tokens(client.seat.name))


def _argument_length(player: ModelPlayer, past: Experience) -> float:
    """The characters that a seat's turn adds to later prompts. Hidden reasoning adds none."""
    seat = player.client.seat.name
    turns = [(game, x) for game in past.games for x in game.moves if x.opens and game.task.seat_of(x.seat) == seat]
    if lengths := [len(move.argument) for game, move in turns if game.calls]:
        return fmean(lengths)
    tokens = Quoter(player.client.gateway, reply=past.reply_tokens(seat)).reply_tokens
    return min(tokens, ASSUMED_REPLY_TOKENS) * CHARACTERS_PER_TOKEN


async def estimate(game: GameSetup, planned: DryRun, caches: PromptCaches | None = None) -> Estimate:
    """Rehearses a random sample of the jobs with stand-ins, and scales up. Criteria share their `caches`."""
    first = planned.table.question_in(planned.table.table.first) if planned.table else None
    dice = random.Random(0)
    sample: list[Job] = []
    count = unlabelled = retries = 0
    retried: Counter[tuple[str, int]] = Counter()
    for count, job in enumerate(planned.jobs, start=1):
        first = first or job.question
        if stored := next((trace for trace in planned.earlier(job) if trace.moves), None):
            retries += 1
            retried.update(_turns_to_retry(stored))
        else:
            unlabelled += job.question.gold is None
        if count <= SAMPLE:
            sample.append(job)
        elif (place := dice.randrange(count)) < SAMPLE:
            sample[place] = job
    caches = caches or PromptCaches()
    players = {
        name: _StandIn(player, caches, _argument_length(player, planned.experience))
        for name, player in game.players.items()
        if isinstance(player, ModelPlayer)
    }
    stand_ins = replace(game, players=players, judge=None)
    for job in sample:
        await new_game(stand_ins, job.question, job.seed).play(all_were_asked if planned.openings_only else None)
    if first and game.task.is_paired:
        first = as_shown(posed(first, game.task), swapped=False)
    cues = game.protocol.cues(Referee(list(players), first.labels)) if first else []
    openers = [players[cue.seat].player for cue in cues]
    if len(openers) < len(players) and planned.escalates:
        escalator = planned.escalator and replace(planned.escalator, audit=1)
        planned = planned._replace(escalates=escalator is not None, escalator=escalator)
    questions = [job.question for job in sample]
    in_turn = unlabelled if planned.escalates else 0
    quote, spread = _quote(players, planned, questions, count - retries, in_turn, retried)
    return estimate_from(
        dict(zip(players, quote, strict=True)),
        spread,
        questions=count,
        assumes=_assumes(game, planned, questions, in_turn),
        prompt=await _opening_prompt(openers, first) if first and openers else [],
        left_out=planned.table.left_out if planned.table else [],
        golds=planned.golds,
        notices=list(planned.notices),
    )


def estimate_from(quotes: Mapping[str, Quote], spread: float, **fields: object) -> Estimate:
    """The estimate of each seat's quote, whose range is widened by `spread` dollars each way."""
    seats = {seat: usage_in(quote) for seat, quote in quotes.items()}
    low, high = (sum(quote[end] for quote in quotes.values()) for end in (LOW, HIGH))
    figures = {"total": sum(seats.values(), Usage()), "low": known(low - spread), "high": known(high + spread)}
    return Estimate.model_validate({"seats": seats, **figures, **fields})


def _quote(
    players: Mapping[str, _StandIn],
    planned: DryRun,
    sample: Sequence[Question],
    count: int,
    in_turn: float,
    retried: Counter[tuple[str, int]],
) -> tuple[Quote, float]:
    """Each seat's quote for `count` games, some played `in_turn`, and for the `retried` turns; and chance's margin."""
    past = planned.experience
    prompts = {(seat, round): sizes for seat, player in players.items() for round, sizes in player.prompts.items()}
    forecast = Forecast({seat: player.quoter(past, sample) for seat, player in players.items()}, prompts, len(sample))
    whole = forecast.as_rehearsed()
    again = sum((times * forecast.of_turns([(*turn, None)]) for turn, times in retried.items()), np.zeros_like(whole))
    if not count:
        return again, 0.0
    quote, variance, games = np.zeros_like(whole), 0.0, len(sample)
    rest, escalator = count - in_turn, planned.escalator
    if in_turn and _goes_by_games_in_turn(planned):
        audit = escalator.audit if escalator else 0
        quote, variance = forecast.from_games(past.in_turn, in_turn * (1 - audit), 0, None, False)
        escalator = escalator and replace(escalator, audit=1)
        in_turn *= audit
    if len(past.games) >= _FEWEST_GAMES:
        more, of_more = forecast.from_games(past.games, rest, in_turn, escalator, not planned.openings_only)
        quote, variance, games = quote + more, variance + of_more, len(past.games)
        if in_turn and not escalator:
            quote += in_turn * forecast.escalated_somehow(np.mean([forecast.like(x) for x in past.games], axis=0))
    else:
        quote += rest * whole + in_turn * forecast.escalated_somehow(whole)
    # The sample's prompts may be longer or shorter than the rest.
    sizes = [tokens for tokens, _, _ in next(iter(prompts.values()))]
    variance += quote[:, COST].sum() ** 2 * pvariance(sizes) / fmean(sizes) ** 2 * max(1 / len(sample) - 1 / count, 0)
    return quote + again, margin(variance, games)


def _turns_to_retry(game: Trace) -> set[tuple[str, int]]:
    """The turns that failed, and all later ones, whose seats would be shown something new."""
    failed = {(failure.seat, failure.round) for failure in game.failures}
    first = min((round for _, round in failed), default=game.rounds)
    return failed | {(voter, round) for voter in game.voters_asked for round in range(first + 1, game.rounds)}


def _goes_by_games_in_turn(planned: DryRun) -> bool:
    """Whether real games under escalation outnumber those on which it could be replayed."""
    return len(planned.experience.in_turn) > max(len(planned.experience.games), _FEWEST_GAMES)


def _assumes(game: GameSetup, planned: DryRun, sample: Sequence[Question], in_turn: int) -> str:
    past = planned.experience
    has_games = len(past.games) >= _FEWEST_GAMES
    unheard = [seat for seat in game.players if past.reply_tokens(seat) is None]
    parts = [f"games like {len(past.games):,} earlier ones"] if has_games else []
    if in_turn and _goes_by_games_in_turn(planned):
        parts.append(f"escalation as it went on {len(past.in_turn):,} others")
    elif in_turn and has_games and planned.escalator:
        parts.append("escalation as it would have gone on them")
    elif in_turn:
        parts.append("that escalation, which has no plan yet, saves half of what it could")
    if "challenge" in game.protocol.prompt_roles and not has_games:
        parts.append("that no challenger concedes")
    if any(question.images for question in sample):
        parts.append(f"{IMAGE_TOKENS:,} tokens an image")
    if unheard:
        whose = "" if len(unheard) == len(game.players) else f" from {', '.join(unheard)}"
        parts.append(f"replies of {ASSUMED_REPLY_TOKENS} tokens{whose}, with no hidden reasoning")
    elif not has_games:
        parts.append("replies as long as the earlier ones")
    return "; ".join([*parts, "that prompt caches hit", "and no helper model (`judge`) or reply cache"])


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
