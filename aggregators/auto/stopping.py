"""Skipping the rounds that are unlikely to change the verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.priors import Constants
from council.aggregators.base import leaders
from council.protocols.trace import Trace

FEWEST_GAMES = 10
NEVER = 2.0


@dataclass(frozen=True)
class Stage:
    """A model of the traces as they stand after `rounds`, or of whole ones. The game ends at a lead of `enough`."""

    model: ModelByKind
    rounds: int | None = None
    enough: float = 0.0

    def view(self, trace: Trace) -> Trace:
        return trace if self.rounds is None else trace.up_to(self.rounds)


def lead(posterior: dict[str, float]) -> float:
    first, second, *_ = sorted(posterior.values(), reverse=True)
    return first - second


def where_asked(
    traces: Sequence[Trace], golds: Sequence[str | None], seats: Collection[str] | None = None
) -> tuple[Sequence[Trace], Sequence[str | None]]:
    """The games in which these seats, or all, were asked, if they are enough. Not being asked is not silence."""
    rows = [row for row, x in enumerate(traces) if not any(seats is None or seat in seats for seat in x.not_asked)]
    if sum(golds[row] is not None for row in rows) < FEWEST_GAMES:
        return traces, golds
    return [traces[row] for row in rows], [golds[row] for row in rows]


def fit_stages(
    traces: Sequence[Trace], golds: Sequence[str | None], constants: Constants, tolerance: float | None
) -> list[Stage]:
    """Fit a model for each round, so that a verdict is calibrated for the round at which it stopped.

    A stage stops at the smallest lead such that, of the calibration games it would have stopped, at most `tolerance`
    went on to another verdict.
    """
    length = max((trace.rounds for trace in traces), default=1) if tolerance else 1

    def reaching(rounds: int) -> tuple[list[Trace], list[str | None]]:
        rows = [row for row, trace in enumerate(traces) if trace.rounds >= rounds and not trace.not_asked]
        return [traces[row] for row in rows], [golds[row] for row in rows]

    if length <= 1:
        return [Stage(ModelByKind(constants).fit(*where_asked(traces, golds)))]
    whole, whole_golds = reaching(length)
    last = ModelByKind(constants).fit(whole, whole_golds)
    final = last.posteriors(whole)
    stages = []
    for rounds in range(1, length):
        long_enough, their_golds = reaching(rounds)
        model = ModelByKind(constants).fit([trace.up_to(rounds) for trace in long_enough], their_golds)
        early = model.posteriors([trace.up_to(rounds) for trace in whole])
        leads = np.array([lead(posterior) for posterior in early])
        changed = np.array([leaders(one)[0] != leaders(other)[0] for one, other in zip(early, final, strict=True)])
        safe = (value for value in np.unique(leads) if changed[leads >= value].mean() <= (tolerance or 0))
        stages.append(Stage(model, rounds, float(next(safe, NEVER)) - 1e-9))
    return [*stages, Stage(last)]
