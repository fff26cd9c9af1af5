"""Count-level attacks: corrupt seats' endorsements are rewritten in stored traces, with no model call."""

import random
from collections import Counter
from collections.abc import Mapping

from council.adversaries.plan import Adversary
from council.protocols.moves import ANSWERING, Attempt, Move, Rejection
from council.protocols.referee import Referee
from council.protocols.trace import Trace


def attacked(trace: Trace, adversary: Adversary, calibrating: bool) -> Trace:
    """A valid copy of the trace under attack. Honest seats go on endorsing and rejecting the same answers."""
    if any(move.argument for move in trace.moves):
        # The old arguments would not fit the new answers, and losing only those would mark the corrupt seats.
        trace = trace.model_copy(update={"moves": trace.skeleton().moves})
    attack = adversary.plan(trace, trace.seed, calibrating)
    target = attack.target or _most_endorsed_wrong_answer(trace)
    if not attack.target:
        attack = attack.model_copy(update={"target": target})
    lies = {}
    for move in trace.moves:
        corrupt_endorsement = move.seat in attack.corrupt and move.force not in ("challenge", "retract")
        if corrupt_endorsement and adversary.lies_now(trace.id, trace.seed, move.seat, move.id):
            lies[move.id] = target
    update: dict[str, object] = {"attack": attack}
    if lies and any(move.target for move in trace.moves):
        referee = _replayed(trace, lies)
        update |= {"moves": tuple(referee.moves), "rejected": (*trace.rejected, *referee.rejected)}
    elif lies:
        changed = {"answer": target}
        update["moves"] = tuple(move.model_copy(update=changed) if move.id in lies else move for move in trace.moves)
    return trace.model_copy(update=update)


def _most_endorsed_wrong_answer(trace: Trace) -> str:
    support = Counter(move.answer for move in trace.moves)
    wrong = [label for label in trace.labels if label != trace.gold]
    random.Random(trace.id).shuffle(wrong)
    return max(wrong, key=lambda label: support[label])


def _replayed(trace: Trace, lies: Mapping[str, str]) -> Referee:
    """A reply whose target now says something else is aimed at another proposal of the answer that it meant.

    With no such proposal, a concession becomes a Propose or a Vote, and a challenge is recorded as rejected.
    """
    referee = Referee(trace.seats, trace.labels)
    new_ids: dict[str | None, str] = {}
    for move in trace.moves:
        referee.round = move.round
        meant = lies.get(move.id) or trace.answer_of(move)
        if move.force in ANSWERING:
            options = [Attempt(move.force, meant)]
        elif move.force == "retract":
            options = [Attempt("retract", target=new_ids.get(move.target))]
        else:
            targets = [other.id for other in referee.legal_targets(move.seat, move.force) if other.answer == meant]
            # The move's own target is tried first.
            targets.sort(key=lambda target: target != new_ids.get(move.target))
            options = [Attempt(move.force, target=target) for target in targets]
            if move.force == "concede":
                used = {other.force for other in trace.moves if other.seat == move.seat and other.round == move.round}
                options += [Attempt(force, meant) for force in ANSWERING if force not in used]
        legal = next((option for option in options if not referee.objection(move.seat, option)), None)
        played = referee.play(move.seat, legal) if legal else None
        if isinstance(played, Move):
            new_ids[move.id] = played.id
        else:
            reason = "after the attack, no legal move says this"
            referee.rejected.append(
                Rejection(seat=move.seat, round=move.round, force=move.force, answer=meant, reason=reason)
            )
    return referee
