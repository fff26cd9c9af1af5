"""Variants of an arm that show which part of a trace, or of a rule, does the work."""

import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from council.aggregators.registry import make_aggregator
from council.base.errors import InputError
from council.base.settings import nearest
from council.protocols.moves import ANSWERING
from council.protocols.trace import Trace
from council.studies.arms import Arm

ABLATIONS = ("rounds", "proposals", "forces", "labels", "temperature", "permuted")
_LABEL_COUNTS = (5, 10, 25, 50, 100, 250, 500, 1000)


def ablations_named(names: Collection[str]) -> Collection[str]:
    for name in names:
        if name not in (*ABLATIONS, "all"):
            raise InputError(f"unknown ablation {name!r}; {nearest(name, ABLATIONS)}")
    return ABLATIONS if "all" in names else names


def ablated(arms: list[Arm], names: Collection[str], rounds: int, labels: int, seed: int) -> Iterator[Arm]:
    views = _views(names, rounds, seed)
    for arm in arms:
        for note, view in views.items():
            yield replace(arm, name=f"{arm.name} [{note}]", view=view)
        if "labels" in names and arm.rule.supervised:
            for count in _LABEL_COUNTS:
                if count < labels:
                    yield replace(arm, name=f"{arm.name} [{count} labels]", labels=count)
    if "temperature" in names:
        yield Arm("bda-shared [temperature alone]", make_aggregator("bda-shared", tau="tune"))


def _views(names: Collection[str], rounds: int, seed: int) -> dict[str, Callable[[Trace], Trace]]:
    """The ablations that change what a rule reads, by the note that they add to its name."""
    views: dict[str, Callable[[Trace], Trace]] = {}
    if "rounds" in names:
        for kept in range(1, rounds):
            note = "round 0" if kept == 1 else f"rounds 0-{kept - 1}"
            views[note] = partial(Trace.up_to, rounds=kept)
    if "proposals" in names:
        views["proposals only"] = _proposals_only
    if "forces" in names:
        views["a reliability for each force"] = _seat_for_each_force
    if "permuted" in names:
        views["labels permuted"] = partial(permuted, seed=seed)
    return views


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
    shuffled = random.Random(f"{seed}/{trace.id}").sample(labels, len(labels))
    new = dict(zip(labels, shuffled, strict=True))
    moves = tuple(move.model_copy(update={"answer": new[move.answer]}) if move.answer else move for move in trace.moves)
    texts = {new[label]: trace.text_of(label) for label in labels}
    candidates = {label: texts[label] for label in labels}
    return trace.model_copy(update={"moves": moves, "gold": new.get(trace.gold or ""), "candidates": candidates})
