"""Debates that were recorded elsewhere, as a list of `turns` or a list of rounds of turns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from council.base.cells import column_key, part_of, structured
from council.base.notices import Notice, notice_of
from council.base.settings import nearest
from council.prompts.values import as_text
from council.protocols.labels import as_label, label_key
from council.protocols.moves import ANSWERING, Attempt, Move
from council.protocols.records import BlankTurn
from council.protocols.referee import FORCES, Referee
from council.protocols.text import encodable
from council.protocols.trace import Trace

MOST_TURNS = 1000
_NAMES = ("seat", "answer", "force", "target", "id", "round")


@dataclass(frozen=True)
class Turn:
    """One turn as it was recorded. `target` is the place among the turns of the proposal that it replies to.

    `answer` is one that the seat puts forward: a reply that only repeats its target's has none.
    """

    seat: str
    force: str
    answer: str | None
    text: str
    id: str | None = None
    round: int = 0
    target: int | None = None


def holds_turns(cell: Any) -> bool:
    """Whether a cell begins with a turn that names its seat. A conversation that is to be judged doesn't."""
    return isinstance(structured(cell), list) and any(part_of(x, "seat") is not None for x, _ in _listed(cell))


def turns_in(cell: Any, missing: Collection[str]) -> list[Turn]:
    """A dialogue's turns, each with its round and its target. `missing` are the answers that stand for none."""
    if not isinstance(structured(cell), list | None):
        raise ValueError(f"`turns` is a list of turns, or of rounds of turns, and not {cell!r:.60}")
    listed = list(_listed(cell))
    if len(listed) > MOST_TURNS:
        raise ValueError(f"a dialogue may have at most {MOST_TURNS:,} turns, not {len(listed):,}")
    dialogue = _Dialogue()
    for number, (written, round_written) in _by_round(listed):
        try:
            dialogue.add(written, round_written, missing)
        except ValueError as error:
            raise ValueError(f"turn {number}: {error}") from None
    return dialogue.turns


def _listed(cell: Any) -> Iterator[tuple[Any, int | None]]:
    """Each turn, with the number of the list that it is in, if they come in rounds."""
    for number, item in enumerate(structured(cell) or ()):
        yield from ((turn, number) for turn in item) if isinstance(item, list) else [(item, None)]


def _by_round(listed: Sequence[tuple[Any, int | None]]) -> Sequence[tuple[int, tuple[Any, float | None]]]:
    """The turns, each after its place in the cell. If all number their own rounds, they are put in that order."""
    try:
        own = [(turn, float(part_of(turn, "round"))) for turn, _ in listed]
    except (TypeError, ValueError, OverflowError):
        return list(enumerate(listed, start=1))
    return [(place + 1, own[place]) for place in sorted(range(len(own)), key=lambda place: own[place][1])]


class _Dialogue:
    """Puts turns into rounds and finds their targets, in the order in which they were spoken."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._round_written: object = None
        #: Whether the seats have shown that they hear each other within a written round.
        self._speak_in_turn = False

    def add(self, written: Any, listed_round: float | None, missing: Collection[str]) -> None:
        if not isinstance(written, Mapping):
            raise ValueError(f"a turn is a mapping with a `seat`, and not {written!r:.60}")
        seat, answer, force, target, name, own_round = (_field(written, name) for name in _NAMES)
        if seat is None:
            raise ValueError(f"it has no `seat`, only {', '.join(map(str, written)):.200}")
        force = label_key(force or "propose")
        if force not in FORCES:
            raise ValueError(f"there is no force {force!r:.60}; {nearest(force, FORCES)}")
        text = part_of(written, "text")
        text = "" if text is None else encodable(as_text(text), field="text")
        turn = Turn(seat, force, None if answer and label_key(answer) in missing else answer, text, name)

        round_written = own_round if listed_round is None else listed_round
        last_round = self.turns[-1].round if self.turns else -1
        begins_a_round = not self.turns or round_written != self._round_written
        self._round_written = round_written
        this_round = [] if begins_a_round else [x for x in self.turns if x.round == last_round]
        if force not in ANSWERING:
            is_at_once = round_written is not None and not self._speak_in_turn
            turn = self._aimed(turn, target, len(self.turns) - len(this_round) if is_at_once else len(self.turns))
        if this_round and self._must_follow(turn, this_round, is_flat=round_written is None):
            begins_a_round = self._speak_in_turn = True
        self.turns.append(replace(turn, round=last_round + begins_a_round))

    def _must_follow(self, turn: Turn, others: Sequence[Turn], is_flat: bool) -> bool:
        """Whether a turn can't have been made at once with these. In a flat list, only seats' answers can."""
        if is_flat and any(x.force not in ANSWERING for x in (turn, *others)):
            return True
        if turn.target is not None and self.turns[turn.target].round == others[0].round:
            return True
        own = [x for x in others if label_key(x.seat) == label_key(turn.seat)]
        return any(is_flat or (x.answer and turn.answer) for x in own)

    def _aimed(self, turn: Turn, target: str | None, heard: int) -> Turn:
        """A reply with its target. By default that is among the first turns, which it has surely `heard`."""
        latest_first = [*reversed(range(heard)), *reversed(range(heard, len(self.turns)))]
        proposals = {place: x for place in latest_first if (x := self.turns[place]).answer and x.force != "vote"}
        if target is None:
            own = label_key(turn.seat)
            fitting = [p for p, x in proposals.items() if (label_key(x.seat) == own) == (turn.force == "retract")]
            if turn.force != "challenge":
                fitting = [p for p in fitting if _are_one(proposals[p].answer, turn.answer)] or fitting
        else:
            named = [p for p in latest_first if _are_one(self.turns[p].id, target)]
            named = named or [p for p in latest_first if _are_one(self.turns[p].seat, target)]
            if not named:
                raise ValueError(f"its target {target!r:.60} is not the `seat` or the `id` of an earlier turn")
            fitting = [place for place in named if place in proposals]
        if not fitting:
            return turn
        repeats_it = _are_one(proposals[fitting[0]].answer, turn.answer)
        return replace(turn, target=fitting[0], answer=None if repeats_it else turn.answer)


def _field(turn: Mapping[str, Any], name: str) -> str | None:
    value = part_of(turn, name)
    if isinstance(value, list | Mapping):
        raise ValueError(f"its `{name}` must be one value, and is {value!r:.60}")
    return None if value is None else encodable(as_label(value), field=name)


def _are_one(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and label_key(one) == label_key(other)


def as_a_dialogue(answers: Trace, turns: Sequence[Turn], seats: Sequence[str | None]) -> Trace:
    """The trace of a dialogue, from one that has each turn's answer, as a candidate, in a round of its own.

    `seats` has the name of each turn's seat, or None if it is left out. A reply to such a seat goes with it.
    """
    answer_at = {move.round: move.answer for move in answers.moves}
    referee = Referee(answers.seats, answers.labels)
    proposal_at: dict[int | None, str] = {}
    blanks = []
    for place, (turn, seat) in enumerate(zip(turns, seats, strict=True)):
        if seat is None:
            continue
        referee.round = turn.round
        attempts = []
        if turn.force not in ANSWERING and (turn.target is None or seats[turn.target]):
            attempts.append(Attempt(turn.force, target=proposal_at.get(turn.target)))
        if place in answer_at:
            attempts.append(Attempt("vote" if turn.force == "vote" else "propose", answer_at[place]))
        elif turn.force in ANSWERING:
            blanks.append(BlankTurn(seat=seat, round=turn.round, text=turn.text))
        text = turn.text
        for attempt in attempts:
            played = referee.play(seat, replace(attempt, argument=text))
            if isinstance(played, Move):
                text = ""
                proposal_at |= {place: played.id} if played.force == "propose" else {}
    records = {"moves": tuple(referee.moves), "rejected": tuple(referee.rejected), "blank_turns": tuple(blanks)}
    return answers.model_copy(update=records | {"rounds": turns[-1].round + 1 if turns else 1})


def about_dialogues(cells: Sequence[Any], games: Sequence[Trace]) -> Iterator[Notice]:
    """What the dialogues held that doesn't count."""
    keys = dict.fromkeys(str(key) for cell in cells for turn, _ in _listed(cell) for key in turn)
    if unread := [key for key in keys if column_key(key) not in (*_NAMES, "text")]:
        message = f"the turns have {', '.join(unread):.200}, which is not read; we read {', '.join(_NAMES)} and text"
        yield notice_of("turns_not_counted", message, fields=unread)
    if blank := sum(len(game.blank_turns) for game in games):
        yield notice_of("turns_not_counted", f"{blank:,} turns have no `answer`, and count for nothing", turns=blank)
    if illegal := [rejection for game in games for rejection in game.rejected]:
        message = f"{len(illegal):,} moves break a rule of the game, and don't count; the first: {illegal[0].reason}"
        yield notice_of("illegal_move", message, moves=len(illegal))
