"""The rules of the game, after Prakken (2005), extended to many parties."""

from collections.abc import Collection, Sequence
from typing import Literal, cast, get_args

from council.protocols.moves import ANSWERING, Attempt, Force, Move, Rejection

FORCES: tuple[Force, ...] = get_args(Force)


class Referee:
    """Holds one dialogue: which moves are legal now, who is committed to what, and which proposals stand."""

    def __init__(self, seats: Sequence[str], candidates: Sequence[str]) -> None:
        self.seats = tuple(seats)
        self.candidates = tuple(candidates)
        self.round = 0
        self.moves: list[Move] = []
        self.rejected: list[Rejection] = []
        self._proposals: dict[str, Move] = {}

    def objection(self, seat: str, attempt: Attempt) -> str | None:
        """The rule that this move would break, or None if it is legal."""
        if attempt.force not in FORCES:
            return f"{attempt.force!r} is not a move of this game"
        own = [move for move in self.moves if move.seat == seat]
        if attempt.force in ANSWERING:
            if attempt.answer not in self.candidates:
                return "the answer is not a candidate"
            if any(move.round == self.round and move.force == attempt.force for move in own):
                return f"a seat may {attempt.force} only once a round"
            return None
        target = self._proposals.get(attempt.target or "")
        if target is None or target.round >= self.round:
            return "the target must be a proposal from an earlier round"
        if attempt.force == "retract" and target.seat != seat:
            return "a seat may retract only its own proposal"
        if attempt.force != "retract" and target.seat == seat:
            return f"a seat may not {attempt.force} its own proposal"
        replies = [move for move in own if move.target == target.id]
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
        """Record the move, or its rejection. `forces` and `visible` (move ids) narrow what is allowed this turn."""
        reason = self.objection(seat, attempt)
        answering = attempt.force in ANSWERING
        if not reason and attempt.force not in forces:
            reason = f"the protocol allows no {attempt.force} in this round"
        if not reason and not answering and visible is not None and attempt.target not in visible:
            reason = "the target was not shown to this seat"
        answer, target = (attempt.answer, None) if answering else (None, attempt.target)
        if reason:
            self.rejected.append(
                Rejection(seat=seat, round=self.round, force=attempt.force, answer=answer, target=target, reason=reason)
            )
            return self.rejected[-1]
        move = Move(
            id=f"m{len(self.moves) + 1}",
            seat=seat,
            round=self.round,
            force=cast(Force, attempt.force),
            answer=answer,
            target=target,
            argument=attempt.argument,
        )
        self.moves.append(move)
        if move.force == "propose":
            self._proposals[move.id] = move
        return move

    def end_round(self) -> None:
        self.round += 1

    def commitments(self, seat: str) -> list[Move]:
        """The proposals that a seat has made or conceded, and not retracted, oldest first."""
        held: dict[str, Move] = {}
        for move in self.moves:
            if move.seat == seat and move.force in ("propose", "concede", "retract"):
                proposal = self._proposals[move.target or move.id]
                held.pop(proposal.id, None)
                if move.force != "retract":
                    held[proposal.id] = proposal
        return list(held.values())

    def status(self, proposal: str) -> Literal["in", "out"]:
        """A proposal is in unless it is retracted, or challenged by a seat that has not since conceded it."""
        last_reply = {move.seat: move.force for move in self.moves if move.target == proposal}
        return "out" if {"challenge", "retract"} & set(last_reply.values()) else "in"
