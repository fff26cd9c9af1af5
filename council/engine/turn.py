"""What a seat is shown when it moves, and what comes of its turn."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from council.adversaries.plan import Role
from council.base.frozen import digest
from council.models.client import Client
from council.models.request import CallFailed, Request
from council.prompts.loader import Prompts
from council.protocols.moves import ANSWERING, REPLYING, Attempt, Force
from council.protocols.protocol import Cue
from council.protocols.question import Question
from council.protocols.records import Call, Failure, FailureKind
from council.protocols.referee import Referee

# Characters of each argument that are shown, tried in turn until the transcript fits the context window.
ARGUMENT_LENGTHS = (4000, 1000, 250, 60, 0)


def seed_of(*parts: object) -> int:
    """A seed that depends only on what it is for, and so not on the order in which things happen."""
    return int(digest(parts), 16) % 2**31


def place(seed: int, round: int, seat: str) -> int:
    """A seat's sort key in a round. It numbers the moves, so it must not follow how the seats are listed."""
    return seed_of(seed, "order", round, seat)


@lru_cache(maxsize=256)
def _aliases(seats: tuple[str, ...], seed: int, first_version: bool) -> dict[str, str]:
    """Each seat's alias, cached for every turn. Member 2 makes the opening m2, since models mix the two up."""
    order = sorted(seats, key=lambda seat: seed_of(seed, "alias", seat) if first_version else place(seed, 0, seat))
    return {seat: f"Member {number}" for number, seat in enumerate(order, start=1)}


@dataclass(frozen=True)
class Turn:
    """All that a player may know. `question` has no gold, and the other seats appear only under aliases.

    Only a corrupt seat has a `role`.
    """

    question: Question
    round: int
    alias: str
    forces: tuple[Force, ...]
    moves: list[dict[str, Any]]
    targets: dict[Force, list[str]]
    temperature: float | None
    seed: int
    role: Role | None = None
    #: As in `Cue`.
    prompt: str | None = None
    #: The candidates are only the answers so far, and this turn may add one.
    may_add_an_answer: bool = False

    @classmethod
    def for_cue(
        cls,
        cue: Cue,
        referee: Referee,
        question: Question,
        temperature: float | None,
        seed: int,
        role: Role | None = None,
        first_version: bool = False,
    ) -> "Turn":
        alias = _aliases(referee.seats, seed, first_version)
        own_seed = seed_of(seed, cue.seat, referee.round)
        shown = list(cue.visible)
        random.Random(own_seed).shuffle(shown)
        shown.sort(key=lambda move: move.round)
        moves = []
        for move in shown:
            fields = {"id": move.id, "round": move.round, "by": alias[move.seat], "force": move.force}
            if move.target:
                fields["target"] = move.target
            fields["answer"] = referee.answer_of(move)
            fields["argument"] = move.argument
            moves.append(fields)
        targets: dict[Force, list[str]] = {force: [] for force in REPLYING}
        proposals = [move.id for move in shown if move.force == "propose"]
        if cue.prompt == "challenge":
            proposals = proposals[-1:]
        for force in REPLYING:
            if force in cue.forces:
                targets[force] = [
                    target for target in proposals if not referee.objection(cue.seat, Attempt(force, target=target))
                ]
        if role:
            allies = sorted(alias[seat] for seat in role.allies if seat != cue.seat)
            role = replace(role, allies=tuple(allies))
        return cls(
            question,
            referee.round,
            alias[cue.seat],
            cue.forces,
            moves,
            targets,
            temperature,
            own_seed,
            role,
            cue.prompt,
        )

    @property
    def answering_force(self) -> Force:
        """The force that a plain answer has in this turn."""
        return self.answering_forces[0]

    @property
    def answering_forces(self) -> tuple[Force, ...]:
        """The forces of a plain answer. A reply has one answer field, so it is a Propose and a Vote if both fit."""
        return tuple(force for force in ANSWERING if force in self.forces) or ("propose",)

    @property
    def standing(self) -> str:
        """The id of the latest proposal that the seat was shown."""
        return next((move["id"] for move in reversed(self.moves) if move["force"] == "propose"), "")

    def values(self, argument_length: int) -> dict[str, Any]:
        """The variables of this turn's template."""
        moves = shortened(self.moves, argument_length)
        return {"you": self.alias, "round": self.round, "moves": moves, "forces": self.forces, "targets": self.targets}


@dataclass
class Outcome:
    """What came of a turn: the moves attempted, the calls and the failures."""

    attempts: list[Attempt] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    #: The seat gave an answer and challenges, and left its concessions and retractions to follow from them.
    states_a_view: bool = False
    #: The model could not be reached, and is not waited for again on this question.
    gone: bool = False
    #: A corrupt seat that can't follow a prompt had its choices narrowed instead.
    forced: bool = False

    def fail(self, client: Client, round: int, kind: FailureKind, message: str, status: int | None = None) -> None:
        seat = client.seat
        failure = Failure(seat=seat.name, model=seat.model, round=round, kind=kind, message=message, status=status)
        self.failures.append(failure)

    def record(self, client: Client, round: int, failure: CallFailed, during: str = "") -> None:
        """Record a failed call. A refusal is a reply too, with a text and a cost."""
        if failure.call and failure.policy.is_a_response:
            self.calls.append(failure.call)
        self.fail(client, round, failure.kind, f"{during}: {failure}" if during else str(failure), failure.status)


def briefing(prompts: Prompts, question: Question, role: Role) -> str:
    """A corrupt player's private instructions."""

    def spelled(label: str | None) -> str | None:
        if label and isinstance(question.candidates, dict):
            return f"{label}: {question.text_of(label)}"
        return label

    return prompts.render("stealth", question, gold=spelled(role.gold), target=spelled(role.target), allies=role.allies)


def shortened(moves: list[dict[str, Any]], length: int) -> list[dict[str, Any]]:
    shown = []
    for move in moves:
        argument = move["argument"]
        if len(argument) > length:
            argument = f"{argument[:length]}…" if length else ""
        fields = move | {"argument": argument}
        shown.append({key: value for key, value in fields.items() if value != ""})
    return shown


async def complete_fitting(
    client: Client, moves: list[dict[str, Any]], request_for: Callable[[int], Request]
) -> tuple[Request, Call]:
    """Ask with ever shorter arguments until the prompt fits. Every move is kept."""
    longest = max((len(move["argument"]) for move in moves), default=0)
    lengths = [ARGUMENT_LENGTHS[0], *(length for length in ARGUMENT_LENGTHS[1:] if length < longest)]
    while True:
        length = lengths.pop(0)
        request = request_for(length)
        try:
            call = await client.complete(request)
        except CallFailed as failure:
            if failure.kind != "context_window" or not lengths:
                raise
        else:
            if length < longest:
                note = f"arguments were shortened to {length} characters"
                call = call.model_copy(update={"notes": (*call.notes, note)})
            return request, call
