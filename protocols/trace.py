"""The trace: a question together with everything that was said about it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from datetime import datetime
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, Self, cast

from pydantic import Field, JsonValue, ValidationError, model_validator

from council.base.cells import only_columns
from council.base.errors import InputError, explain
from council.protocols.labels import Candidates, as_label, clean_candidates, in_order
from council.protocols.moves import ANSWERING, ENDORSING, Move, Rejection
from council.protocols.question import LongText, Question
from council.protocols.records import Attack, BlankTurn, Call, Escalation, Failure, Setup, Usage
from council.protocols.tasks.open_answers import OpenAnswers
from council.protocols.tasks.pair import Pair, is_swapped, pair_order
from council.protocols.tasks.task import NotACandidate, Task, task_of
from council.protocols.text import Text, encodable

TRACE_FORMAT = 1
#: The fields of a trace that list what happened, each item with its `seat` and `round`.
RECORDS = ("moves", "rejected", "failures", "blank_turns", "calls")
MAX_RECORDED_SEATS = 1000
_Ballot = tuple[tuple[str, str | None], ...]


def require_few_seats(seats: Sized) -> None:
    if len(seats) > MAX_RECORDED_SEATS:
        raise InputError(f"votes and traces may have at most {MAX_RECORDED_SEATS:,} seats, not {len(seats):,}")


class Trace(Question):
    """The record of one deliberation, which any aggregator can read again without a model call.

    It is a `Question`, and has those fields too.

    Attributes:
        format: The version of the stored form.
        kind: `scale` if the candidates are the levels of one, from lowest to highest. `pair` if they are two items
            and perhaps a tie; `NAME:swapped` is then seat NAME with the second item shown first. Otherwise None.
        criterion: The name of the criterion that it was played for, if its council has criteria.
        seed: The seed of the run that played it.
        seats: The names of the seats, silent ones included. There are at most 1,000.
        rounds: How many rounds were played.
        moves: The legal moves, in the order played.
        rejected: The illegal moves, each with its reason. They are never counted.
        failures: The turns that yielded no move, and why.
        blank_turns: The turns of a recorded debate that gave no answer.
        calls: Each reply from a model, with its tokens and cost.
        merged: For a bare question, each answer as it was given, and the candidate that it became.
        gold_text: For a bare question, the right answer as the user wrote it. `gold` is then its candidate.
        setup: The seats, protocol and helper model (`judge`) of the council that played it.
        attack: Which seats an adversary corrupted, if there was one.
        escalation: Under a rule that escalates: who was `asked` and `not_asked`, and `why`.
        verdict: The verdict that was given on it, if it was served or decided: a `Verdict`'s fields, less the trace.
        feedback_time: When its `gold` came, if it came as feedback on that verdict.

    Example:
        >>> from council import Council
        >>> trace = Council.from_yaml("council.yaml").deliberate("Is ice lighter than water?", ["yes", "no"]).trace
        >>> sorted((move.seat, move.force, move.answer) for move in trace.moves)
        [('a', 'propose', 'yes'), ('b', 'propose', 'yes')]
        >>> trace.usage.calls
        2
    """

    format: Literal[1] = 1
    question: LongText = ""
    kind: str | None = None
    criterion: Text | None = Field(None, exclude_if=lambda name: name is None)
    seed: int = 0
    seats: tuple[Text, ...]
    rounds: int = 1
    moves: tuple[Move, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    failures: tuple[Failure, ...] = ()
    blank_turns: tuple[BlankTurn, ...] = Field((), exclude_if=lambda turns: not turns)
    calls: tuple[Call, ...] = ()
    merged: dict[str, str] | None = None
    gold_text: Text | None = None
    setup: Setup | None = None
    attack: Attack | None = None
    escalation: Escalation | None = None
    verdict: dict[str, JsonValue] | None = None
    feedback_time: datetime | None = None

    @model_validator(mode="before")
    @classmethod
    def _few_seats(cls, fields: Any) -> Any:
        """Limits the seats. They are counted first, so that the moves of too many seats are never read."""
        if isinstance(fields, dict) and isinstance(fields.get("seats"), list | tuple):
            require_few_seats(fields["seats"])
        return fields

    @model_validator(mode="after")
    def _check_moves(self) -> Self:
        if self.candidates is None:
            raise ValueError("a trace needs candidates")
        if self.task.is_paired and len(self.candidates) > 3:
            raise ValueError(f"a pair has two items and perhaps a tie, not {list(self.candidates)!r:.200}")
        require_few_seats(self.seats)
        seats = set(self.seats)
        labels = set(self.candidates)
        earlier: dict[str, Move] = {}
        for move in self.moves:
            if move.id in earlier:
                raise ValueError(f"move id {move.id} is used twice")
            if move.seat not in seats:
                raise ValueError(f"move {move.id} is by {move.seat!r}, which is not one of the seats")
            if move.round >= self.rounds:
                raise ValueError(f"move {move.id} is in round {move.round}, but `rounds` is {self.rounds}")
            if move.force in ANSWERING:
                if move.answer not in labels:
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
        """A trace of recorded votes. Each vote becomes a Propose. With a seat named `NAME:swapped`, it is of a pair.

        Args:
            candidates: A list of classes, or a mapping from each option's name, such as `A`, to its text.
            rounds: One mapping from seat to answer for each round. None is no answer; a seat left out had no turn.
            id: The question's name.
            gold: The right answer, if it is known.
            group: Its cluster. Traces that share one are never split between fitting and testing.

        Raises:
            InputError: If the candidates can't be used, a vote or the gold is not one of them, or there are more
                than 1,000 seats.

        Example:
            >>> from council import Trace
            >>> trace = Trace.from_votes(["yes", "no"], [{"a": "Yes", "b": False, "c": None}], gold="yes")
            >>> [(move.seat, move.answer) for move in trace.moves]
            [('a', 'yes'), ('b', 'no')]
            >>> trace.seats
            ('a', 'b', 'c')
        """
        try:
            options = _options(candidates)
            key = tuple(options.items()) if isinstance(options, dict) else options
            ballots = tuple(map(_ballot, rounds))
            shared = _voted(cls, key, isinstance(options, dict), ballots)
            gold = None if gold is None else shared.gold_label(gold)
            group = None if group is None else encodable(as_label(group), field="group")
            own = {"id": encodable(as_label(id), field="id"), "gold": gold, "group": group}
            return cast(Self, shared.model_copy(update=own))
        except ValidationError as error:
            raise InputError(explain(error)) from None
        except InputError:
            raise
        except ValueError as error:
            raise InputError(str(error)) from None

    @property
    def task(self) -> Task:
        """What was asked: its `name` says which kind of task, and it reads a gold and scores a posterior."""
        if self.merged is not None:
            return OpenAnswers(self.candidates, merged=self.merged, question=self.question)
        return task_of(self.kind, self.candidates)

    @property
    def bare(self) -> bool:
        """Whether the candidates came from the seats' own answers."""
        return self.merged is not None

    @property
    def usage(self) -> Usage:
        """The number of `calls`, their `prompt_tokens` and `completion_tokens`, and their `cost` in dollars."""
        return Usage.of(self.calls)

    @property
    def real_seats(self) -> tuple[str, ...]:
        """The `seats`, with the two orders of a pair as one."""
        return tuple(dict.fromkeys(map(self.task.seat_of, self.seats)))

    @property
    def seats_that_moved(self) -> set[str]:
        """Those of the `real_seats` that made a move."""
        return set(map(self.task.seat_of, {move.seat for move in self.moves}))

    @property
    def not_asked(self) -> tuple[str, ...]:
        """The seats that escalation left out. They did not fail."""
        return self.escalation.not_asked if self.escalation else ()

    @property
    def voters_asked(self) -> tuple[str, ...]:
        """The `seats`, less any that was `not_asked`."""
        left_out = self.not_asked
        if not left_out:
            return self.seats
        voters = self.task.voters(left_out)
        return tuple(voter for voter in self.seats if voter not in voters)

    @property
    def turns_given(self) -> set[tuple[str, int]]:
        """Each seat and round in which it had a turn, whatever came of it. The helper model's calls are not turns."""
        seats = set(self.seats)
        turns = {(x.seat, x.round) for name in RECORDS for x in getattr(self, name) if x.seat in seats}
        if self.calls:
            return turns
        # Of recorded votes, a seat that is listed and never heard of left its cell empty.
        return turns | {(seat, 0) for seat in set(self.voters_asked) - {seat for seat, _ in turns}}

    @property
    def was_asked_in_turn(self) -> bool:
        """Whether who was asked depended on the answers. Such games are no fair sample of how the seats agree."""
        return self.escalation is not None and self.escalation.why in ("sure_enough", "in_doubt")

    def gold_label(self, gold: object) -> str:
        """The name of the candidate that a right answer stands for.

        On a bare question, an answer that no seat gave stands for "none of these". On a pair, an item may also be
        named by its letter or its number.

        Raises:
            InputError: If the question came with candidates, and the answer names none of them.
        """
        return self.task.read_gold(encodable(as_label(gold), field="gold"))

    def answer_of(self, move: Move) -> str:
        """The answer that a move is about: its own, or its target's."""
        if move.answer:
            return move.answer
        # A referee's ids ascend: m9, m10. Only a trace with ids of its own needs a search from the start.
        target = move.target or ""
        place = bisect_left(self.moves, (len(target), target), key=lambda other: (len(other.id), other.id))
        likeliest_first = chain(self.moves[place : place + 1], self.moves)
        return next(other.answer or "" for other in likeliest_first if other.id == target)

    def as_question(self) -> Question:
        """The question as it was asked."""
        asked = {name: getattr(self, name) for name in Question.model_fields}
        if self.bare:
            asked |= {"candidates": None, "gold": self.gold_text}
        return Question.model_validate(asked)

    def blinded(self) -> Self:
        """The trace as an aggregator may see it, without the right answer or any sign of who was corrupt."""
        if self.gold is None and self.gold_text is None and self.attack is None and self.verdict is None:
            return self
        hidden: dict[str, Any] = {"gold": None, "gold_text": None, "verdict": None, "feedback_time": None}
        if self.attack:
            # A corrupt seat's longer prompt, or its private reasoning, would show in its calls.
            hidden |= {"attack": None, "calls": (), "rejected": ()}
        return self.model_copy(update=hidden)

    def skeleton(self, columns: Collection[str] = ()) -> Self:
        """The typed moves and the gold, without the prose. Of its `row`, only these columns are kept."""
        moves = tuple(move.model_copy(update={"argument": ""}) if move.argument else move for move in self.moves)
        nothing = {"question": "", "context": None, "images": (), "setup": None, "attack": None, "verdict": None}
        records = {"moves": moves, "calls": (), "rejected": (), "failures": (), "blank_turns": ()}
        return self.model_copy(update=nothing | records | {"row": only_columns(self.row, columns)})

    def last_answers(self) -> dict[str, str | None]:
        """What each seat backed last, or None if it backed nothing."""
        said = {move.seat: self.answer_of(move) for move in self.moves if move.force in ENDORSING}
        return {seat: said.get(seat) for seat in self.seats}

    def up_to(self, rounds: int) -> Self:
        """The trace as it stood after so many rounds."""
        if rounds >= self.rounds:
            return self
        update: dict[str, Any] = {"rounds": rounds, "verdict": None}
        for name in RECORDS:
            update[name] = tuple(record for record in getattr(self, name) if record.round < rounds)
        return self.model_copy(update=update)

    def keeping(self, moves: Iterable[Move]) -> Self:
        """The trace with only these moves, less any reply whose target is gone."""
        moves = list(moves)
        ids = {move.id for move in moves}
        kept = tuple(move for move in moves if not move.target or move.target in ids)
        # A verdict that was given on more moves is not this trace's.
        return self.model_copy(
            update={"moves": kept, "verdict": self.verdict if self.verdict and kept == self.moves else None}
        )


def as_task(trace: Trace, task: Task) -> Trace:
    """The trace as one of this task, whose candidates may reorder its own and add to them."""
    if unknown := [label for label in trace.labels if label not in task.labels]:
        raise InputError(
            f"the candidate {unknown[0]!r:.80} is not a level of the {task.name} {list(task.labels)!r:.200}"
        )
    return trace.model_copy(update={"kind": task.trace_kind, "candidates": in_order(trace.candidates, task.labels)})


def _options(candidates: object) -> tuple[str, ...] | dict[str, str]:
    try:
        return clean_candidates(candidates) or ()
    except ValueError as error:
        raise InputError(f"candidates: {error}") from None


def _ballot(votes: Mapping[str, object]) -> _Ballot:
    """One round's votes, in a form that can be a cache's key."""
    require_few_seats(votes)
    return tuple((seat, None if vote is None else as_label(vote)) for seat, vote in votes.items())


@lru_cache(maxsize=16384)
def _voted(kind: type[Trace], options: tuple[Any, ...], positional: bool, rounds: tuple[_Ballot, ...]) -> Trace:
    """The trace of one pattern of votes. A large file has few patterns, whose traces share their frozen moves."""
    seats = tuple(dict.fromkeys(seat for votes in rounds for seat, _ in votes))
    require_few_seats(seats)
    encodable(seats, field="seats")
    task = task_of(None, dict(options) if positional else options)
    moves: list[Move] = []
    blanks = []
    for number, votes in enumerate(rounds):
        for seat, vote in votes:
            if not vote and len(rounds) > 1:
                blanks.append(BlankTurn(seat=seat, round=number))
            elif vote:
                answer = task.read_vote(vote)
                if answer is None:
                    raise NotACandidate(f"{seat} voted {vote!r:.80}, which is not one of {list(task.labels)!r:.200}")
                moves.append(_proposal(len(moves) + 1, seat, number, answer))
    trace = kind(candidates=task.candidates, seats=seats, rounds=len(rounds), moves=tuple(moves), blank_turns=blanks)
    order = pair_order(trace.labels) if any(map(is_swapped, seats)) else ()
    return as_task(trace, Pair(order)) if order else trace


def real_seats_in(traces: Iterable[Trace]) -> list[str]:
    """The seats of these traces, in the order of their first appearance. A pair's two orders are one seat."""
    return list(dict.fromkeys(seat for trace in traces for seat in trace.real_seats))


def count_questions(traces: Iterable[Trace]) -> int:
    """How many questions the traces are of. One that was played under several seeds counts once."""
    most: dict[str, int] = {}
    # Traces that were given no id all have the same one.
    for (name, _), times in Counter((trace.id, trace.seed) for trace in traces).items():
        most[name] = max(times, most.get(name, 0))
    return sum(most.values())


@lru_cache(maxsize=16384)
def _proposal(number: int, seat: str, round: int, answer: str) -> Move:
    return Move(id=f"m{number}", seat=seat, round=round, force="propose", answer=answer)


def with_gold(trace: Trace, gold: str | None, **fields: Any) -> Trace:
    """The trace with this gold, and any other `fields`. On an open question, the gold is an answer as written."""
    if not trace.bare:
        fields["gold"] = gold
    # The helper model may have matched the gold that it has to a paraphrase.
    elif gold != (trace.gold_text or trace.gold):
        fields |= {"gold": gold and trace.gold_label(gold), "gold_text": gold}
    return trace.model_copy(update=fields)


def unplayed(candidates: Candidates | None, **fields: Any) -> Trace:
    """What stands for the game of a row that has none. It isn't validated, since it may have no candidates yet."""
    fields.setdefault("seats", ())
    return Trace.model_construct(candidates=candidates, **fields)
