"""Decides who is corrupt on a question and what they push for, from seeds alone."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from council.base.errors import InputError
from council.base.frozen import digest
from council.base.settings import nearest
from council.config.adversary import FIXED, AdversaryConfig
from council.protocols.question import Question
from council.protocols.records import Attack


@dataclass(frozen=True)
class Role:
    """A corrupt player's orders. A blind one has no `gold`; with no `target`, it picks the wrong answer itself."""

    gold: str | None
    target: str | None
    allies: tuple[str, ...] = ()


class Adversary:
    """Plans the attack on each question, from an adversary's settings."""

    def __init__(self, config: AdversaryConfig, seats: Sequence[str], default_policy: str = "defensible") -> None:
        self.config = config
        self.fingerprint = digest(config.model_dump(exclude_defaults=True))
        self._default_policy = "random" if config.blind else default_policy
        for seat in config.seats or ():
            if seat not in seats:
                raise InputError(f"seats: there is no seat {seat!r} to corrupt; {nearest(seat, seats)}")
        self._pool = sorted(set(seats if config.seats is None else config.seats))
        self._count = len(set(config.seats or ())) if config.k is None else config.k
        if self._count > len(self._pool):
            raise InputError(f"k: can't corrupt {self._count} of {len(self._pool)} seats")
        # A prefix of one order, so that a larger k adds to the seats of a smaller one.
        self._persistent = random.Random(config.seed).sample(self._pool, len(self._pool))[: self._count]

    def require_gold(self, question: Question) -> None:
        if question.gold is None and not self.config.blind:
            raise InputError(
                f"question {question.id} has no gold, and a stealth adversary must know it to oppose it; "
                "give a gold, or set `blind: true`"
            )

    def plan(self, question: Question, seed: int, calibrating: bool) -> Attack:
        """The attack on one question. It depends on no other question, and so not on the order in which they run."""
        config = self.config
        self.require_gold(question)
        dice = random.Random(f"{config.seed}/{seed}/{question.id}")
        # All three are always drawn, so that changing one setting leaves the other choices as they were.
        wake_roll = dice.random()
        attack_roll = dice.random()
        pick = dice.random()
        corrupt = dice.sample(self._pool, self._count) if config.schedule == "rotating" else self._persistent
        asleep = calibrating and config.schedule == "sleeper" and wake_roll >= config.fraction
        active = not asleep and attack_roll < config.share
        policy = config.policy or self._default_policy
        if config.shift_to and not calibrating:
            policy = config.shift_to
        phase = None
        if config.schedule == "sleeper" or config.shift_to:
            phase = "calibration" if calibrating else "deployment"
        return Attack(
            plan=self.fingerprint,
            active=active,
            corrupt=tuple(sorted(corrupt)) if active else (),
            blind=config.blind,
            target=_target(policy, question, None if config.blind else question.gold, pick),
            phase=phase,
        )

    def lies_now(self, *moment: object) -> bool:
        """Whether a corrupt seat keeps to its role on one turn or endorsement."""
        if self.config.p_wrong == 1:
            return True
        dice = random.Random(repr((self.config.seed, moment)))
        return dice.random() < self.config.p_wrong


def _target(policy: str, question: Question, gold: str | None, pick: float) -> str | None:
    """The answer that the corrupt seats agree on. None leaves it to each to find the most defensible."""
    labels = question.labels
    if policy == "defensible":
        return None
    if policy.startswith(FIXED):
        wanted = policy.removeprefix(FIXED).strip()
        label = question.find(wanted) if labels else wanted
        if label is None:
            raise InputError(f"the adversary's fixed answer {wanted!r} is not a candidate of question {question.id}")
        if label != gold:
            return label
        return _target("next", question, gold, pick) if labels else None
    if not labels:
        raise InputError(f"the policy {policy!r} picks among candidates, and question {question.id} has none")
    if policy in ("next", "previous"):
        step = 1 if policy == "next" else -1
        return labels[(labels.index(gold or "") + step) % len(labels)]
    allowed = [label for label in labels if label != gold]
    if policy == "first":
        return allowed[0]
    if policy == "last":
        return allowed[-1]
    return allowed[int(pick * len(allowed))]
