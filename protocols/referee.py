"""The rules of the game, after Prakken (2005), extended to many parties."""

from collections.abc import Collection, Sequence
from typing import Literal, cast, get_args

from council.protocols.moves import ANSWERING, Attempt, Force, Move, Rejection

FORCES: tuple[Force, ...] = get_args(Force)


class Referee:
    """Holds one dialogue: which moves are legal now, who is committed to what, and which proposals stand.

    A seat may propose once and vote once a round. It may reply to a proposal from an earlier round, once a round: by
    challenging or conceding another seat's, or by retracting its own. It may not challenge what it has conceded.
    A turn may not contradict itself.

    Args:
        seats: The names of the seats.
        candidates: The answers that they may give.

    Attributes:
        round: The round being played, counted from 0.
        moves: The legal moves so far, in the order played.
        rejected: The illegal ones, each with the `reason`.

    Example:
        >>> from council.protocols import Attempt, Referee
        >>> referee = Referee(["a", "b"], ["yes", "no"])
        >>> referee.play("a", Attempt("propose", "yes")).id
        'm1'
        >>> referee.end_round()
        >>> referee.play("a", Attempt("challenge", target="m1")).reason
        'a seat may not challenge its own proposal'
        >>> referee.play("b", Attempt("challenge", target="m1")).id
        'm2'
        >>> referee.status("m1")
        'out'
    """

    def __init__(self, seats: Sequence[str], candidates: Sequence[str]) -> None:
        self.seats = tuple(seats)
        self.candidates = tuple(candidates)
        self.round = 0
        self.moves: list[Move] = []
        self.rejected: list[Rejection] = []
        self._played: dict[str, Move] = {}
        self._proposals: dict[str, Move] = {}
        self._by_seat: dict[str, list[Move]] = {}
        #: The seat, round and force of each answer.
        self._answered: set[tuple[str, int, str]] = set()
        #: proposal -> seat -> its replies
        self._replies: dict[str, dict[str, list[Move]]] = {}

    def objection(self, seat: str, attempt: Attempt) -> str | None:
        """The rule that this move would break, or None if it is legal."""
        if attempt.force not in FORCES:
            return f"{attempt.force!r} is not a move of this game"
        if attempt.force in ANSWERING:
            if attempt.answer not in self.candidates:
                return "the answer is not a candidate"
            if (seat, self.round, attempt.force) in self._answered:
                return f"a seat may {attempt.force} only once a round"
            return None
        target = self._proposals.get(attempt.target or "")
        if target is None or target.round >= self.round:
            return "the target must be a proposal from an earlier round"
        if attempt.force == "retract" and target.seat != seat:
            return "a seat may retract only its own proposal"
        if attempt.force != "retract" and target.seat == seat:
            return f"a seat may not {attempt.force} its own proposal"
        replies = self._replies[target.id].get(seat, [])
        if any(move.round == self.round for move in replies):
            return "a seat may reply to one target only once a round"
        if attempt.force == "challenge" and any(move.force == "concede" for move in replies):
            return "a seat may not challenge what it has conceded"
        if attempt.force == "retract" and replies:
            return "the proposal is already retracted"
        return None

    def legal_targets(self, seat: str, force: Force) -> list[Move]:
        """The proposals at which this seat may now aim a Challenge, Concede or Retract."""
        return [move for move in self._proposals.values() if not self.objection(seat, Attempt(force, target=move.id))]

    def play(
        self,
        seat: str,
        attempt: Attempt,
        forces: Collection[Force] = FORCES,
        visible: Collection[str] | None = None,
    ) -> Move | Rejection:
        """Judge an attempt, and record it.

        Args:
            seat: The seat that moves.
            attempt: What it tries.
            forces: The forces that the protocol allows in this turn.
            visible: The ids of the moves that the seat was shown, which alone it may reply to. None allows all.
                If it was shown none, and this answer is its first move, the answer is its opening in any round.

        Returns:
            The `Move` if it is legal, and otherwise a record of the attempt with the `reason` why it is not.
        """
        if reason := self._objection_in_turn(seat, attempt, forces, visible):
            return self._reject(seat, attempt, reason)
        answering = attempt.force in ANSWERING
        is_late_first_answer = answering and self.round > 0 and seat not in self._by_seat
        unseen = is_late_first_answer and visible is not None and self._played.keys().isdisjoint(visible)
        move = Move(
            id=f"m{len(self.moves) + 1}",
            seat=seat,
            round=self.round,
            force=cast(Force, attempt.force),
            answer=attempt.answer if answering else None,
            target=None if answering else attempt.target,
            argument=attempt.argument,
            unseen=True if unseen else None,
        )
        self._record(move)
        return move

    def play_turn(
        self,
        seat: str,
        attempts: Sequence[Attempt],
        forces: Collection[Force] = FORCES,
        visible: Collection[str] | None = None,
    ) -> list[Move | Rejection]:
        """Judge all that a seat tries in one turn, and record it. The arguments are those of `play`.

        A turn contradicts itself if its legal moves endorse two answers, endorse an answer and retract it, or concede
        and challenge one proposal. Nothing shows which move the seat meant, so all of them are rejected.

        A challenge counts against its target's answer. One that is aimed at another argument for the answer that the
        turn endorses is rejected alone.

        Example:
            >>> from council.protocols import Attempt, Referee
            >>> referee = Referee(["a", "b"], ["yes", "no"])
            >>> opening = referee.play("a", Attempt("propose", "yes"))
            >>> referee.end_round()
            >>> referee.play_turn("b", [Attempt("concede", target="m1"), Attempt("propose", "no")])[0].reason
            "the turn contradicts itself: it endorses both 'yes' and 'no'"
        """
        legal = [attempt for attempt in attempts if not self._objection_in_turn(seat, attempt, forces, visible)]
        endorsed = self._answers_of(legal, "propose", "vote", "concede")
        if contradiction := self._contradiction(legal, endorsed):
            reason = f"the turn contradicts itself: {contradiction}"
            return [self._reject(seat, attempt, reason) for attempt in attempts]
        judged: list[Move | Rejection] = []
        for attempt in attempts:
            if endorsed and attempt in legal and self._answers_of([attempt], "challenge") == endorsed:
                judged.append(self._reject(seat, attempt, "a seat may not challenge the answer that it endorses"))
            else:
                judged.append(self.play(seat, attempt, forces, visible))
        return judged

    def _answers_of(self, attempts: Sequence[Attempt], *forces: Force) -> list[str | None]:
        """The different answers that the legal attempts of these forces are about."""
        chosen = (attempt for attempt in attempts if attempt.force in forces)
        answers = (x.answer if x.force in ANSWERING else self._proposals[x.target or ""].answer for x in chosen)
        return list(dict.fromkeys(answers))

    def _contradiction(self, attempts: Sequence[Attempt], endorsed: list[str | None]) -> str | None:
        if len(endorsed) > 1:
            return f"it endorses both {endorsed[0]!r:.60} and {endorsed[1]!r:.60}"
        if endorsed and endorsed[0] in self._answers_of(attempts, "retract"):
            return f"it endorses {endorsed[0]!r:.60} and retracts it"
        conceded = {attempt.target for attempt in attempts if attempt.force == "concede"}
        for attempt in attempts:
            if attempt.force == "challenge" and attempt.target in conceded:
                return f"it concedes {attempt.target} and challenges it"
        return None

    def _objection_in_turn(
        self, seat: str, attempt: Attempt, forces: Collection[Force], visible: Collection[str] | None
    ) -> str | None:
        if reason := self.objection(seat, attempt):
            return reason
        if attempt.force not in forces:
            return f"the protocol allows no {attempt.force} in this round"
        if attempt.force not in ANSWERING and visible is not None and attempt.target not in visible:
            return "the target was not shown to this seat"
        return None

    def _reject(self, seat: str, attempt: Attempt, reason: str) -> Rejection:
        answering = attempt.force in ANSWERING
        rejection = Rejection(
            seat=seat,
            round=self.round,
            force=attempt.force,
            answer=attempt.answer if answering else None,
            target=None if answering else attempt.target,
            reason=reason,
        )
        self.rejected.append(rejection)
        return rejection

    def _record(self, move: Move) -> None:
        self.moves.append(move)
        self._played[move.id] = move
        self._by_seat.setdefault(move.seat, []).append(move)
        if move.target:
            self._replies[move.target].setdefault(move.seat, []).append(move)
        else:
            self._answered.add((move.seat, move.round, move.force))
        if move.force == "propose":
            self._proposals[move.id] = move
            self._replies[move.id] = {}

    def answer_of(self, move: Move) -> str:
        """The answer that a move is about: its own, or its target's."""
        return move.answer or self._proposals[move.target or ""].answer or ""

    def end_round(self) -> None:
        """Go on to the next round, in which this round's proposals can be replied to."""
        self.round += 1

    def commitments(self, seat: str) -> list[Move]:
        """The proposals that a seat has made or conceded, and not retracted, oldest first."""
        held: dict[str, Move] = {}
        for move in self._by_seat.get(seat, []):
            if move.force in ("propose", "concede", "retract"):
                proposal = self._proposals[move.target or move.id]
                held.pop(proposal.id, None)
                if move.force != "retract":
                    held[proposal.id] = proposal
        return list(held.values())

    def status(self, proposal: str) -> Literal["in", "out"]:
        """Whether the proposal with this id stands.

        It is `in` unless it is retracted, or challenged by a seat that has not since conceded it.
        """
        last_forces = {replies[-1].force for replies in self._replies.get(proposal, {}).values()}
        return "out" if {"challenge", "retract"} & last_forces else "in"
