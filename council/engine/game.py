"""One deliberation: the rounds, in each of which the seats move at once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from council.adversaries.plan import Adversary, Role
from council.base.concurrency import together
from council.base.errors import CouncilError
from council.engine.belief import with_commitments
from council.engine.judge import Judge
from council.engine.player import Player
from council.engine.turn import Outcome, Turn, place, seed_of
from council.protocols.moves import ANSWERING, Attempt
from council.protocols.parsing.open_answers import NONE_OF_THESE, MergedAnswers, candidates_from, merge_variants
from council.protocols.protocol import MAX_ROUNDS, Cue, Protocol
from council.protocols.question import Question
from council.protocols.records import Attack, NoAnswerError, Setup
from council.protocols.referee import Referee
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.task import Task
from council.protocols.trace import Trace


@dataclass(frozen=True)
class GameSetup:
    """Who plays, and by which protocol."""

    players: Mapping[str, Player]
    protocol: Protocol
    judge: Judge | None = None
    adversary: Adversary | None = None
    #: Fits of the first prompts keep the games that they were calibrated on, in which every legal move counted.
    first_version: bool = False
    task: Task = field(default_factory=OpenAnswers)
    not_asked: frozenset[str] = frozenset()


def posed(question: Question, task: Task) -> Question:
    """The question with its candidates as the task has them: in a scale's order, or with a pair's tie."""
    return question.model_copy(update={"candidates": task.for_question(question.candidates).candidates})


class Game:
    """Plays one question round by round, and records its trace."""

    def __init__(
        self,
        game_setup: GameSetup,
        question: Question,
        seed: int,
        setup: Setup | None = None,
        calibrating: bool = False,
        attack: Attack | None = None,
    ) -> None:
        """Set up a game. `setup` describes `game_setup` in the trace. `attack` replaces the adversary's plan."""
        self._kind = game_setup.task.trace_kind
        self._criterion = game_setup.task.criterion
        self._players = game_setup.players
        self._protocol = game_setup.protocol
        self._judge = game_setup.judge
        self._adversary = game_setup.adversary
        self._first_version = game_setup.first_version
        self._question = question
        self._run_seed = seed
        self._seed = seed_of(seed, question.id)
        self._setup = setup
        self._shown = Question(
            question=question.question, context=question.context, candidates=question.candidates, images=question.images
        )
        self._referee = Referee(list(self._players), question.labels)
        self._merged: dict[str, str] | None = None
        self._answers: MergedAnswers | None = None
        self._log = Outcome()
        self._gone = set(game_setup.not_asked)
        self._forced: set[str] = set()
        self._attack = attack or (self._adversary.plan(question, seed, calibrating) if self._adversary else None)

    async def play(self, enough: Callable[[Trace], bool] | None = None) -> Trace:
        """Play until the protocol ends the game, or the trace so far is `enough`."""
        while await self.play_round():
            if enough and enough(self.trace()):
                break
        if not self._referee.moves:
            raise NoAnswerError(self._log.failures, self._log.calls)
        gold = self._question.gold
        if gold is not None and self._merged is not None:
            gold = await _match_gold(gold, self._merged, self._shown, self._judge, self._log)
        return self.trace(gold)

    async def play_round(self) -> bool:
        """Play the next round, if any, and say whether the game can go on. It can't if no seat has moved."""
        referee = self._referee
        cues = self._protocol.cues(referee) if referee.moves or not referee.round else ()
        if cues:
            self._check(cues)
            await self._play_turns([cue for cue in cues if cue.seat not in self._gone])
        return bool(cues and referee.moves)

    async def _play_turns(self, cues: Sequence[Cue]) -> None:
        referee = self._referee
        cues = sorted(cues, key=lambda cue: place(self._seed, referee.round, cue.seat))
        temperature = self._protocol.temperature
        turns = [
            Turn.for_cue(cue, referee, self._shown, temperature, self._seed, self._role(cue.seat), self._first_version)
            for cue in cues
        ]
        if self._answers:
            turns = [replace(turn, may_add_an_answer=turn.prompt == "defend") for turn in turns]
        outcomes = await together(
            self._players[cue.seat].take_turn(turn) for cue, turn in zip(cues, turns, strict=True)
        )
        for outcome in outcomes:
            self._log.calls += outcome.calls
            self._log.failures += outcome.failures
        if not referee.candidates:
            await self._gather_candidates(outcomes)
        for cue, turn, outcome in zip(cues, turns, outcomes, strict=True):
            visible = {move.id for move in cue.visible}
            if turn.may_add_an_answer:
                await self._add_candidate(outcome)
                turn = replace(turn, question=self._shown)
            attempts = [self._about_a_candidate(attempt) for attempt in outcome.attempts]
            if outcome.states_a_view:
                attempts = with_commitments(attempts, turn)
            if self._first_version:
                for attempt in attempts:
                    referee.play(cue.seat, attempt, cue.forces, visible)
            else:
                referee.play_turn(cue.seat, attempts, cue.forces, visible)
            if outcome.gone:
                self._gone.add(cue.seat)
            if outcome.forced:
                self._forced.add(cue.seat)
        referee.end_round()

    def _role(self, seat: str) -> Role | None:
        attack = self._attack
        if attack is None or self._adversary is None or seat not in attack.corrupt:
            return None
        if not self._adversary.lies_now(self._seed, seat, self._referee.round):
            return None
        gold = None if attack.blind else self._question.gold
        return Role(self._as_candidate(gold), self._as_candidate(attack.target), attack.corrupt)

    def _about_a_candidate(self, attempt: Attempt) -> Attempt:
        if attempt.answer in self._referee.candidates:
            return attempt
        return replace(attempt, answer=self._as_candidate(attempt.answer))

    def _as_candidate(self, answer: str | None) -> str | None:
        """The candidate that an answer stands for, on a bare question whose candidates are known."""
        return self._answers.candidate_for(answer) if answer and self._answers else answer

    async def _gather_candidates(self, outcomes: Sequence[Outcome]) -> None:
        openings = []
        for outcome in outcomes:
            answers = [attempt.answer for attempt in outcome.attempts if attempt.force in ANSWERING and attempt.answer]
            if answers:
                openings.append(answers[0])
        self._offer(await _merge_answers(openings, self._shown, self._judge, self._log))

    async def _add_candidate(self, outcome: Outcome) -> None:
        """Make a defender's new answer a candidate. With one opening, any change would else be "none of these"."""
        known = self._merged or {}
        answer = next((attempt.answer for attempt in outcome.attempts if attempt.force in ANSWERING), None)
        if not answer or answer == NONE_OF_THESE or self._as_candidate(answer) != NONE_OF_THESE:
            return
        question = self._shown.model_copy(update={"candidates": None})
        groups = await _merge_answers([*known, answer], question, self._judge, self._log)
        if answer in groups:
            same = next((known[other] for other in known if groups.get(other) == groups[answer]), groups[answer])
            self._offer(known | {answer: same})

    def _offer(self, merged: dict[str, str]) -> None:
        candidates = candidates_from(merged)
        if len(candidates) > 1:
            self._merged = merged
            self._answers = MergedAnswers(merged, self._shown.question)
            self._referee.candidates = candidates
            self._shown = self._shown.model_copy(update={"candidates": candidates})

    def unplayed(self) -> Trace:
        """A trace with no moves, for a rule that doesn't read the council."""
        return self.trace(self._question.gold).model_copy(update={"seats": ()})

    def _check(self, cues: Sequence[Cue]) -> None:
        name = self._protocol.name
        seats = [cue.seat for cue in cues]
        if self._referee.round >= MAX_ROUNDS:
            raise CouncilError(f"protocol {name} did not end within {MAX_ROUNDS} rounds")
        if len(set(seats)) < len(seats) or not set(seats) <= set(self._referee.seats):
            raise CouncilError(f"protocol {name} cued {seats}; each must be a seat, and come once a round")

    def trace(self, gold: str | None = None) -> Trace:
        question = self._question
        referee = self._referee
        attack = self._attack
        if attack:
            attack = attack.model_copy(update={"forced": tuple(sorted(self._forced))})
        return Trace(
            id=question.id,
            question=question.question,
            context=question.context,
            candidates=self._shown.candidates,
            gold=gold,
            gold_text=question.gold if self._merged else None,
            group=question.group,
            images=question.images,
            row=question.row,
            kind=self._kind,
            criterion=self._criterion.name if self._criterion else None,
            seed=self._run_seed,
            seats=referee.seats,
            rounds=referee.round,
            moves=tuple(referee.moves),
            rejected=tuple(referee.rejected),
            failures=tuple(self._log.failures),
            calls=tuple(self._log.calls),
            merged=self._merged,
            setup=self._setup,
            attack=attack,
        )


async def _merge_answers(
    answers: Sequence[str], question: Question, judge: Judge | None, log: Outcome
) -> dict[str, str]:
    """Map each opening answer to its candidate. Paraphrases take the name of the one that most seats gave."""
    merged = merge_variants(answers, question.question)
    support = Counter(merged[answer] for answer in answers if merged[answer] != NONE_OF_THESE)
    if judge and len(support) > 1:
        for group in await judge.paraphrases(sorted(support), question, log):
            if not group:
                continue
            name = min(group, key=lambda answer: (-support[answer], len(answer), answer))
            merged = {answer: name if candidate in group else candidate for answer, candidate in merged.items()}
    return dict(sorted(merged.items()))


async def _match_gold(gold: str, merged: dict[str, str], question: Question, judge: Judge | None, log: Outcome) -> str:
    """The candidate that the gold text is. Asked only after the game, so the gold can't shape the candidates."""
    candidate = MergedAnswers(merged, question.question).candidate_for(gold)
    if candidate != NONE_OF_THESE or judge is None:
        return candidate
    answers = candidates_from(merged)[:-1]
    for group in await judge.paraphrases([*answers, gold], question, log):
        if gold in group:
            for answer in group:
                if answer != gold:
                    return answer
    return NONE_OF_THESE
