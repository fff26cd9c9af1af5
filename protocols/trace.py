"""The trace: a question together with everything that was said about it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, Self, cast

from pydantic import Field, ValidationError, model_validator

from council.base.errors import InputError, explain
from council.protocols.labels import as_label
from council.protocols.moves import ANSWERING, Move, Rejection
from council.protocols.parsing.open_answers import candidate_for
from council.protocols.question import MAX_TEXT, Question, clean_candidates
from council.protocols.records import Attack, Call, Failure, Setup, Usage

TRACE_FORMAT = 1
_Ballots = tuple[tuple[tuple[str, str | None], ...], ...]


class Trace(Question):
    """The record of one deliberation, which any aggregator can read again without a model call.

    For a bare question, `merged` maps each answer as it was given to the candidate it became, `gold` is a candidate,
    and `gold_text` is the right answer as the user wrote it.
    """

    format: Literal[1] = 1
    question: str = Field("", max_length=MAX_TEXT)
    seed: int = 0
    seats: tuple[str, ...]
    rounds: int = 1
    moves: tuple[Move, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    failures: tuple[Failure, ...] = ()
    calls: tuple[Call, ...] = ()
    merged: dict[str, str] | None = None
    gold_text: str | None = None
    setup: Setup | None = None
    attack: Attack | None = None

    @model_validator(mode="after")
    def _check_moves(self) -> Self:
        if self.candidates is None:
            raise ValueError("a trace needs candidates")
        earlier: dict[str, Move] = {}
        for move in self.moves:
            if move.id in earlier:
                raise ValueError(f"move id {move.id} is used twice")
            if move.seat not in self.seats:
                raise ValueError(f"move {move.id} is by {move.seat!r}, which is not one of the seats")
            if move.round >= self.rounds:
                raise ValueError(f"move {move.id} is in round {move.round}, but `rounds` is {self.rounds}")
            if move.force in ANSWERING:
                if move.answer not in self.candidates:
                    raise ValueError(f"move {move.id} answers {move.answer!r}, which is not a candidate")
            else:
                target = earlier.get(move.target or "")
                if target is None or target.force != "propose" or target.round >= move.round:
                    raise ValueError(f"move {move.id} must target a proposal from an earlier round")
            earlier[move.id] = move
        return self

    @classmethod
    def from_votes(
        cls,
        candidates: Sequence[object] | Mapping[str, str],
        rounds: Sequence[Mapping[str, object]],
        *,
        id: str = "votes",
        gold: object = None,
        group: str | None = None,
    ) -> Self:
        """A trace of recorded votes: one mapping from seat to answer a round, with None for no answer."""
        try:
            options = clean_candidates(candidates)
            key = tuple(options.items() if isinstance(options, dict) else options or ())
            ballots = tuple(
                tuple((seat, None if vote is None else as_label(vote)) for seat, vote in votes.items())
                for votes in rounds
            )
            shared = _voted(cls, key, isinstance(options, dict), ballots)
            gold = None if gold is None else shared.gold_label(gold)
            own = {"id": as_label(id), "gold": gold, "group": None if group is None else as_label(group)}
            return cast(Self, shared.model_copy(update=own))
        except ValidationError as error:
            raise InputError(explain(error)) from None
        except ValueError as error:
            raise InputError(str(error)) from None

    @property
    def bare(self) -> bool:
        """Whether the candidates came from the seats' own answers."""
        return self.merged is not None

    @property
    def usage(self) -> Usage:
        return Usage.of(self.calls)

    def gold_label(self, gold: object) -> str:
        if self.merged is None:
            return super().gold_label(gold)
        return self.find(gold) or candidate_for(as_label(gold), self.merged, self.question)

    def answer_of(self, move: Move) -> str:
        """The answer that a move is about: its own, or its target's."""
        return move.answer or next(other.answer or "" for other in self.moves if other.id == move.target)

    def as_question(self) -> Question:
        """The question as it was asked."""
        asked = self.model_dump(include=set(Question.model_fields))
        return Question.model_validate(asked | ({"candidates": None, "gold": self.gold_text} if self.bare else {}))

    def blinded(self) -> Self:
        """The trace as an aggregator may see it, without the right answer or any sign of who was corrupt."""
        # A corrupt seat's longer prompt, or its private reasoning, would show in its calls.
        signs = {"attack": None, "calls": (), "rejected": ()} if self.attack else {}
        return self.model_copy(update={"gold": None, "gold_text": None, **signs})

    def skeleton(self) -> Self:
        """The typed moves and the gold, without the prose."""
        moves = tuple(move.model_copy(update={"argument": ""}) if move.argument else move for move in self.moves)
        nothing = {"question": "", "context": None, "setup": None, "attack": None}
        return self.model_copy(update=nothing | {"moves": moves, "calls": (), "rejected": (), "failures": ()})

    def up_to(self, rounds: int) -> Self:
        """The trace as it stood after so many rounds."""
        if rounds >= self.rounds:
            return self
        records = ("moves", "rejected", "failures", "calls")
        early = {name: tuple(x for x in getattr(self, name) if x.round < rounds) for name in records}
        return self.model_copy(update=early | {"rounds": rounds})

    def keeping(self, moves: Iterable[Move]) -> Self:
        """The trace with only these moves, less any reply whose target is gone."""
        moves = list(moves)
        ids = {move.id for move in moves}
        return self.model_copy(update={"moves": tuple(move for move in moves if move.target in ids or not move.target)})


@lru_cache(maxsize=16384)
def _voted(kind: type[Trace], options: tuple[Any, ...], positional: bool, rounds: _Ballots) -> Trace:
    """A large file has few distinct patterns of votes. Their traces share their moves, which are frozen."""
    asked = Question(question="", candidates=dict(options) if positional else options)
    moves: list[Move] = []
    for number, votes in enumerate(rounds):
        for seat, vote in votes:
            if vote:
                answer = asked.find(vote)
                if answer is None:
                    raise ValueError(f"{seat} voted {vote!r:.80}, which is not one of {list(asked.labels)!r:.200}")
                moves.append(_proposal(len(moves) + 1, seat, number, answer))
    seats = tuple(dict.fromkeys(seat for votes in rounds for seat, _ in votes))
    return kind(candidates=asked.candidates, seats=seats, rounds=len(rounds), moves=tuple(moves))


@lru_cache(maxsize=16384)
def _proposal(number: int, seat: str, round: int, answer: str) -> Move:
    return Move(id=f"m{number}", seat=seat, round=round, force="propose", answer=answer)
