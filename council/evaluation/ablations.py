"""Variants of an arm that show which part of a trace, or of a rule, does the work."""

import random
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from council.aggregators.registry import make_aggregator
from council.base.errors import InputError
from council.base.settings import nearest
from council.evaluation.arms import Arm
from council.protocols.moves import ANSWERING
from council.protocols.trace import Trace

ABLATIONS = ("rounds", "proposals", "forces", "labels", "temperature", "permuted")
_LABEL_COUNTS = (5, 10, 25, 50, 100, 250, 500, 1000)


def ablated(arms: list[Arm], names: Collection[str], rounds: int, labels: int, seed: int) -> Iterator[Arm]:
    for name in names:
        if name not in (*ABLATIONS, "all"):
            raise InputError(f"unknown ablation {name!r}; {nearest(name, ABLATIONS)}")
    names = ABLATIONS if "all" in names else names
    for arm in arms:
        views = {}
        for kept in range(1, rounds) if "rounds" in names else ():
            views["round 0" if kept == 1 else f"rounds 0-{kept - 1}"] = partial(Trace.up_to, rounds=kept)
        if "proposals" in names:
            views["proposals only"] = partial(_proposals_only)
        if "forces" in names:
            views["a reliability for each force"] = partial(_seat_for_each_force)
        if "permuted" in names:
            views["labels permuted"] = partial(permuted, seed=seed)
        yield from (replace(arm, name=f"{arm.name} [{note}]", view=view, variant=True) for note, view in views.items())
        for count in _LABEL_COUNTS if "labels" in names and arm.rule.supervised else ():
            if count < labels:
                yield replace(arm, name=f"{arm.name} [{count} labels]", labels=count, variant=True)
    if "temperature" in names:
        yield Arm("bda-shared [temperature alone]", make_aggregator("bda-shared", tau="tune"), variant=True)


def _proposals_only(trace: Trace) -> Trace:
    return trace.keeping(move for move in trace.moves if move.force in ANSWERING)


def _seat_for_each_force(trace: Trace) -> Trace:
    moves = tuple(
        move.model_copy(update={"seat": f"{move.seat}:{move.force}"}) for move in trace.moves if move.force != "retract"
    )
    return trace.model_copy(update={"moves": moves, "seats": tuple(sorted({move.seat for move in moves}))})


def permuted(trace: Trace, seed: int) -> Trace:
    """The same deliberation with its labels shuffled, so that they mean nothing from one question to the next."""
    if trace.bare:
        return trace
    labels = trace.labels
    new = dict(zip(labels, random.Random(f"{seed}/{trace.id}").sample(labels, len(labels)), strict=True))
    moves = tuple(move.model_copy(update={"answer": new[move.answer]}) if move.answer else move for move in trace.moves)
    texts = {new[label]: trace.text_of(label) for label in labels}
    candidates = {label: texts[label] for label in labels}
    return trace.model_copy(update={"moves": moves, "gold": new.get(trace.gold or ""), "candidates": candidates})
