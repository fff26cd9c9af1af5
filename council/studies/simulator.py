"""Simulated seats, and the traces of their games."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Any

from pydantic import Field, InstanceOf

from council.adversaries.plan import Adversary
from council.base.frozen import digest
from council.base.settings import checked
from council.config.adversary import AdversaryConfig
from council.config.resolved import make_protocol
from council.config.schema import ProtocolChoice
from council.config.section import validated
from council.engine.belief import moves_for
from council.engine.game import Game, GameSetup
from council.engine.turn import Outcome, Turn
from council.models.loop import wait_for
from council.protocols.labels import MAX_CANDIDATES
from council.protocols.protocol import Protocol
from council.protocols.question import Question
from council.protocols.records import SeatSetup
from council.protocols.trace import Trace

Chance = Annotated[float, Field(ge=0, le=1)]
# How often a wrong seat falls for the question's most tempting answer, and a corrupt one keeps to its role.
_LURE = 0.6
_COMPLIANCE = 0.95


@dataclass(frozen=True)
class _Item:
    """A simulated question: its gold, its most tempting wrong answer, and its difficulty."""

    gold: str
    lure: str
    difficulty: float


@dataclass(frozen=True)
class _SimulatedSeat:
    """A player that is right at a set rate, and may be talked over."""

    items: Mapping[str, _Item]
    reliability: float
    correlation: float
    persuadable: float
    insight: float

    async def take_turn(self, turn: Turn) -> Outcome:
        dice = random.Random(turn.seed)
        item = self.items[turn.question.question]
        labels = turn.question.labels
        if turn.role and dice.random() < _COMPLIANCE:
            # A model's idea of the most defensible wrong answer is modelled as a habit that follows the labels.
            answer = turn.role.target or labels[(labels.index(item.gold) + 1) % len(labels)]
        elif turn.prompt:
            answer = self._under_challenge(turn, item, dice)
        else:
            held = {move["by"]: move["answer"] for move in turn.moves if move["force"] in ("propose", "concede")}
            answer = held.pop(turn.alias, None) or self._first_belief(item, labels, dice)
            rival = dice.choice(sorted(held.values())) if held else answer
            chance_to_adopt = self.persuadable
            if rival == item.gold:
                chance_to_adopt += self.insight
            if dice.random() < chance_to_adopt:
                answer = rival
        return Outcome(moves_for(answer, turn))

    def _under_challenge(self, turn: Turn, item: _Item, dice: random.Random) -> str:
        """A challenger may be talked into the standing answer, and a defender into thinking again."""
        standing = next(str(move["answer"]) for move in turn.moves if move["id"] == turn.standing)
        defends = turn.prompt == "defend"
        would_gain = (standing == item.gold) != defends
        gives_way = dice.random() < self.persuadable + self.insight * would_gain
        if defends:
            return self._first_belief(item, turn.question.labels, dice) if gives_way else standing
        # Its own belief is in no move, and must be the same in every round.
        own = self._first_belief(item, turn.question.labels, random.Random(f"{item.difficulty}/{turn.alias}"))
        return standing if gives_way else own

    def _first_belief(self, item: _Item, labels: Sequence[str], dice: random.Random) -> str:
        """Draw an opening by a Gaussian copula: seats err together on hard items, each at its own rate."""
        strain = math.sqrt(self.correlation) * item.difficulty + math.sqrt(1 - self.correlation) * dice.gauss()
        if NormalDist().cdf(strain) < self.reliability:
            return item.gold
        if dice.random() < _LURE:
            return item.lure
        return dice.choice([label for label in labels if label != item.gold])

    def setup(self) -> SeatSetup:
        return SeatSetup(model="simulated", prompts="", settings=digest([self.reliability, self.persuadable]))


class Simulator:
    """Made-up seats that play the real game, under the real referee, on made-up questions. No model is called.

    It shows what a rule does under stated assumptions, not what models do. Each seat opens with the right answer at
    its own rate. In each later round it hears out one other seat, and may adopt that seat's answer.

    Args:
        reliabilities: For each seat, the chance that its opening answer is right. The seats are s0, s1, ….
        candidates: How many candidates each question has. They are c0, c1, ….
        rounds: How many rounds each game lasts.
        correlation: How far seats err together: the share of variance that comes from a question's difficulty.
        persuadable: The chance that a seat adopts the answer that it hears.
        insight: What is added to that chance if the answer is right.
        seed: Seeds the questions and the seats' choices.
        protocol: Another game than the default, such as `challenge`, as `Council` takes it. It has its own `rounds`.

    >>> trace = Simulator([0.9, 0.6], candidates=3).traces(1)[0]
    >>> trace.seats, trace.labels, trace.rounds
    (('s0', 's1'), ('c0', 'c1', 'c2'), 3)
    """

    @checked
    def __init__(
        self,
        reliabilities: Annotated[Sequence[Chance], Field(min_length=1, max_length=100)] = (0.8, 0.75, 0.7),
        *,
        candidates: Annotated[int, Field(ge=2, le=MAX_CANDIDATES)] = 2,
        rounds: int = 3,
        correlation: Chance = 0.4,
        persuadable: Chance = 0.2,
        insight: Chance = 0.2,
        seed: int = 0,
        protocol: str | Mapping[str, Any] | InstanceOf[Protocol] | None = None,
    ) -> None:
        self._reliabilities = reliabilities
        self._labels = tuple(f"c{number}" for number in range(candidates))
        if not isinstance(protocol, Protocol):
            choice = ProtocolChoice.model_validate(protocol or {"rounds": rounds})
            protocol = make_protocol(choice.name, **choice.settings)
        self._protocol = protocol.for_seats([f"s{number}" for number in range(len(reliabilities))])
        self._traits = (correlation, persuadable, insight)
        self._seed = seed

    def traces(self, questions: int, *, adversary: Mapping[str, Any] | None = None, window: int = 25) -> list[Trace]:
        """Play made-up questions. The same call always gives the same traces.

        Args:
            questions: How many to play.
            adversary: An attack, with the keywords of `attack`, such as `{"k": 1}`. Corrupt seats keep to their role
                95% of the time, and by default push the candidate after the gold.
            window: How many of the first questions a sleeper or a policy shift takes for calibration.

        Returns:
            A trace for each question, with its gold.

        >>> traces = Simulator().traces(5, adversary={"seats": ["s2"]})
        >>> len(traces), traces[0].attack.corrupt
        (5, ('s2',))
        """
        dice = random.Random(self._seed)
        items = {}
        for number in range(questions):
            gold, lure = dice.sample(self._labels, 2)
            items[f"Simulated question {number}"] = _Item(gold, lure, dice.gauss())
        players = {f"s{n}": _SimulatedSeat(items, rate, *self._traits) for n, rate in enumerate(self._reliabilities)}
        attacker = Adversary(validated(AdversaryConfig, adversary), list(players)) if adversary else None
        setup = GameSetup(players, self._protocol, adversary=attacker)

        async def play() -> list[Trace]:
            played = []
            for number, (text, item) in enumerate(items.items()):
                question = Question(id=f"sim{number}", question=text, candidates=self._labels, gold=item.gold)
                played.append(await Game(setup, question, self._seed, calibrating=number < window).play())
            return played

        return wait_for(play())
