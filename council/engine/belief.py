"""The moves that follow from a seat's believing an answer."""

from dataclasses import replace

from council.engine.turn import Turn
from council.protocols.moves import Attempt
from council.protocols.parsing.open_answers import NONE_OF_THESE


def moves_for(answer: str, turn: Turn) -> list[Attempt]:
    """The moves of a seat that can't argue: its commitments, and a challenge to each rival's latest proposal."""
    about = _answers(turn)
    rivals = {about[target]: target for target in turn.targets["challenge"] if about[target] != answer}
    return commitments(answer, turn) + [Attempt("challenge", target=target) for target in rivals.values()]


def with_commitments(attempts: list[Attempt], turn: Turn) -> list[Attempt]:
    """A seat's answer and challenges, with the moves that its answer commits it to."""
    # Two seats whose answers are each "none of these" need not agree.
    if not attempts or attempts[0].answer not in set(turn.question.labels) - {NONE_OF_THESE}:
        return attempts
    first, *others = attempts
    challenged = {attempt.target for attempt in others}
    agreeable = [target for target in turn.targets["concede"] if target not in challenged]
    implied = commitments(first.answer or "", replace(turn, targets=turn.targets | {"concede": agreeable}))
    return [replace(attempt, argument=first.argument) for attempt in implied[:1]] + implied[1:] + others


def commitments(answer: str, turn: Turn) -> list[Attempt]:
    """The moves that an answer commits a seat to.

    It concedes if another proposed that answer and it had not itself; otherwise it proposes. It retracts its own
    proposals of other answers.
    """
    about = _answers(turn)
    own = [move["answer"] for move in turn.moves if move["by"] == turn.alias and move["force"] == "propose"]
    agreeable = [target for target in turn.targets["concede"] if about[target] == answer]
    already_proposed = bool(own) and own[-1] == answer
    may_answer = turn.answering_force in turn.forces
    attempts = []
    if agreeable and not (already_proposed and may_answer):
        attempts.append(Attempt("concede", target=agreeable[-1]))
    elif may_answer:
        attempts.append(Attempt(turn.answering_force, answer))
    return attempts + [
        Attempt("retract", target=target) for target in turn.targets["retract"] if about[target] != answer
    ]


def _answers(turn: Turn) -> dict[str, str]:
    return {move["id"]: move["answer"] for move in turn.moves}
