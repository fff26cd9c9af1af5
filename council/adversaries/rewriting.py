"""Count-level attacks: corrupt seats' endorsements are rewritten in stored traces, with no model call."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from council.adversaries.plan import Adversary
from council.protocols.moves import ANSWERING, ENDORSING, Attempt, Move, Rejection
from council.protocols.referee import Referee
from council.protocols.trace import Trace, real_seats_in


def attacked(trace: Trace, adversary: Adversary, calibrating: bool) -> Trace:
    """A valid copy of the trace under attack. Honest seats go on endorsing and rejecting the same answers."""
    if any(move.argument for move in trace.moves):
        # The old arguments would not fit the new answers, and losing only those would mark the corrupt seats.
        trace = trace.model_copy(update={"moves": trace.skeleton().moves})
    attack = adversary.plan(trace, trace.seed, calibrating)
    attack = attack.model_copy(update={"corrupt": trace.task.voters(attack.corrupt)})
    target = attack.target or _most_endorsed_wrong_answer(trace)
    if not attack.target:
        attack = attack.model_copy(update={"target": target})
    lies = {}
    for move in trace.moves:
        corrupt_endorsement = move.seat in attack.corrupt and move.force in ENDORSING
        if corrupt_endorsement and adversary.lies_now(trace.id, trace.seed, move.seat, move.id):
            lies[move.id] = target
    update: dict[str, object] = {"attack": attack, "verdict": None}
    if lies and any(move.target for move in trace.moves):
        referee = _replayed(trace, lies)
        update |= {"moves": tuple(referee.moves), "rejected": (*trace.rejected, *referee.rejected)}
    elif lies:
        changed = {"answer": target}
        update["moves"] = tuple(move.model_copy(update=changed) if move.id in lies else move for move in trace.moves)
    return trace.model_copy(update=update)


def seats_to_corrupt(traces: Iterable[Trace]) -> list[str]:
    """The names of the seats that can be corrupted. One that is corrupt on a pair is so in both orders."""
    return sorted(real_seats_in(traces))


def _most_endorsed_wrong_answer(trace: Trace) -> str:
    support = Counter(move.answer for move in trace.moves)
    wrong = [label for label in trace.labels if label != trace.gold]
    random.Random(trace.id).shuffle(wrong)
    return max(wrong, key=lambda label: support[label])


def _replayed(trace: Trace, lies: Mapping[str, str]) -> Referee:
    """Play the trace again with the lies in it, and return the referee.

    A reply whose target now says something else is aimed at another proposal of the answer that it meant. With no such
    proposal, a concession becomes a Propose or a Vote, and a challenge is recorded as rejected.
    """
    referee = Referee(trace.seats, trace.labels)
    new_ids: dict[str | None, str] = {}
    proposals: dict[str, dict[str, Move]] = {label: {} for label in trace.labels}
    used = {(move.seat, move.round, move.force) for move in trace.moves}
    for move in trace.moves:
        referee.round = move.round
        meant = lies.get(move.id) or trace.answer_of(move)
        options: Iterable[Attempt]
        if move.force in ANSWERING:
            options = [Attempt(move.force, meant)]
        elif move.force == "retract":
            options = [Attempt("retract", target=new_ids.get(move.target))]
        else:
            options = _replies(move.force, new_ids.get(move.target), proposals[meant])
            if move.force == "concede":
                answers = [Attempt(force, meant) for force in ANSWERING if (move.seat, move.round, force) not in used]
                options = chain(options, answers)
        legal = next((option for option in options if not referee.objection(move.seat, option)), None)
        played = referee.play(move.seat, legal, visible=() if move.unseen else None) if legal else None
        if isinstance(played, Move):
            new_ids[move.id] = played.id
            if played.force == "propose":
                proposals[meant][played.id] = played
        else:
            reason = "after the attack, no legal move says this"
            referee.rejected.append(
                Rejection(seat=move.seat, round=move.round, force=move.force, answer=meant, reason=reason)
            )
    return referee


def _replies(force: str, own_target: str | None, proposals: Mapping[str, Move]) -> Iterator[Attempt]:
    """A reply to each of these proposals, beginning with the move's own target if it is among them."""
    if own_target in proposals:
        yield Attempt(force, target=own_target)
    for target in proposals:
        yield Attempt(force, target=target)
