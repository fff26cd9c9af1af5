"""The game of a pair: two games, one in each order, so that a seat's taste for a position cancels out.

The games never see each other: in each, "A" means one thing throughout. Their traces are then joined.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from council.base.concurrency import together
from council.engine.game import Game, GameSetup, posed
from council.prompts.values import as_text, labelled
from council.protocols.images import marker
from council.protocols.moves import Move, Rejection
from council.protocols.question import Question
from council.protocols.records import Call, Failure, NoAnswerError, Setup
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.pair import POSITIONS, SWAPPED, TIE, in_both_orders, is_swapped, seat_of
from council.protocols.trace import RECORDS, Trace

_ORDERS = (False, True)

Record = TypeVar("Record", Move, Rejection, Failure, Call)


def as_shown(pair: Question, swapped: bool) -> Question:
    """The pair as the seats see it. Its items are A and B, since a name such as `chosen` may give the answer away."""
    position_of = _positions(pair, swapped)
    items = [labelled(f"Response {position}", pair.text_of(label)) for label, position in position_of.items()]
    text = "\n\n".join([pair.question, *items[:2]])
    # The images change places with their items, and are numbered as they then come.
    marked = {marker(number): image for number, image in enumerate(pair.images, start=1)}
    order = sorted(marked, key=f"{pair.context}{text}".find)
    markers = dict(zip(order, marked, strict=True))
    return Question(
        question=_replaced(text, markers),
        context=pair.context and _replaced(pair.context, markers),
        images=tuple(marked[old] for old in order),
        candidates=tuple(position_of.values()),
        gold=position_of.get(pair.gold or ""),
    )


def _replaced(text: str, new: Mapping[str, str]) -> str:
    return re.sub("|".join(map(re.escape, new)), lambda old: new[old[0]], text) if new else text


def in_each_order(trace: Trace) -> Iterator[Trace]:
    """The two games of a pair's trace, as they were played."""
    seats = tuple(voter for voter in trace.seats if not is_swapped(voter))
    for swapped in _ORDERS:
        position_of = _positions(trace, swapped)
        records = {
            name: tuple(
                _renamed(x, seat_of, position_of) for x in getattr(trace, name) if is_swapped(x.seat) == swapped
            )
            for name in RECORDS
        }
        yield trace.model_copy(update={**dict(as_shown(trace, swapped)), **records, "seats": seats, "kind": None})


class PairGame:
    """Plays a pair as two games, one in each order, and joins their traces."""

    def __init__(
        self, game_setup: GameSetup, pair: Question, seed: int, setup: Setup | None = None, calibrating: bool = False
    ) -> None:
        self._pair = pair
        self._seats = in_both_orders(game_setup.players)
        self._attack = game_setup.adversary.plan(pair, seed, calibrating) if game_setup.adversary else None
        self._games = []
        # In each order, the seats choose between plain labels.
        one_order = replace(game_setup, task=Classes(criterion=game_setup.task.criterion))
        for swapped in _ORDERS:
            attack = self._attack
            if attack and attack.target:
                attack = attack.model_copy(update={"target": _positions(pair, swapped)[attack.target]})
            self._games.append(Game(one_order, as_shown(pair, swapped), seed, setup, calibrating, attack))

    async def play(self, enough: Callable[[Trace], bool] | None = None) -> Trace:
        """Play both games in step, so that `enough` is asked of both together."""
        while any(await together(game.play_round() for game in self._games)):
            if enough and enough(self._trace(None)):
                break
        trace = self._trace(self._pair.gold)
        if not trace.moves:
            raise NoAnswerError(trace.failures, trace.calls)
        return trace

    def _trace(self, gold: str | None) -> Trace:
        games = [game.trace() for game in self._games]
        records: dict[str, list[Any]] = {name: [] for name in RECORDS}
        for swapped, game in zip(_ORDERS, games, strict=True):
            item_at = _labels_by_position(self._pair, swapped)
            rename: Callable[[str], str] = (lambda name: name + SWAPPED) if swapped else str
            for name in RECORDS:
                records[name] += [_renamed(record, rename, item_at) for record in getattr(game, name)]
        attack = self._attack
        if attack:
            forced = sorted({seat for game in games if game.attack for seat in game.attack.forced})
            voters = {"corrupt": in_both_orders(attack.corrupt), "forced": in_both_orders(forced)}
            attack = attack.model_copy(update=voters)
        in_order = {name: sorted(found, key=lambda record: record.round) for name, found in records.items()}
        played = {"seed": games[0].seed, "setup": games[0].setup, "rounds": max(game.rounds for game in games)}
        fields = {"gold": gold, "kind": "pair", "criterion": games[0].criterion, "seats": self._seats, "attack": attack}
        return Trace.model_validate(dict(self._pair) | in_order | played | fields)


def new_game(
    game_setup: GameSetup, question: Question, seed: int, setup: Setup | None = None, calibrating: bool = False
) -> Game | PairGame:
    if game_setup.task.is_paired:
        return PairGame(game_setup, posed(question, game_setup.task), seed, setup, calibrating)
    return Game(game_setup, question, seed, setup, calibrating)


def _positions(pair: Question, swapped: bool) -> dict[str, str]:
    """What each candidate is called, in the order shown."""
    first, second, *tie = pair.labels
    in_order = (second, first, *tie) if swapped else pair.labels
    return dict(zip(in_order, (*POSITIONS, TIE), strict=False))


def _labels_by_position(pair: Question, swapped: bool) -> dict[str, str]:
    """The candidate that each answer stands for. To prefer one of two identical texts is to prefer neither."""
    first, second, *tie = pair.labels
    if tie and as_text(pair.text_of(first)) == as_text(pair.text_of(second)):
        return dict.fromkeys((*POSITIONS, TIE), tie[0])
    return {position: label for label, position in _positions(pair, swapped).items()}


def _renamed(record: Record, rename: Callable[[str], str], answers: Mapping[str, str]) -> Record:
    """A record with its names and answer mapped. In the swapped game, move ids get the same suffix as seats."""
    update = {name: rename(value) for name in ("seat", "id", "target") if (value := getattr(record, name, None))}
    if answer := getattr(record, "answer", None):
        update["answer"] = answers.get(answer, answer)
    return record.model_copy(update=update)
