"""Skipping the rounds that are unlikely to change the verdict."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from council.aggregators.auto.by_kind import ModelByKind
from council.aggregators.auto.priors import Constants
from council.aggregators.base import leaders
from council.protocols.openings import challengers
from council.protocols.trace import Trace

FEWEST_GAMES = 10
#: A lead that no posterior reaches.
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
    """The likeliest answer's probability, less the runner-up's."""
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
    models = {}
    for rounds in range(1, length):
        long_enough, their_golds = reaching(rounds)
        models[rounds] = ModelByKind(constants).fit([trace.up_to(rounds) for trace in long_enough], their_golds)
    final = last.posteriors(whole)
    # A game that its challengers conceded is over too, however short.
    conceded = [trace for trace in traces if trace.rounds < length and _was_conceded(trace)]
    final += [models[trace.rounds].posteriors([trace])[0] for trace in conceded]
    ended = list(zip([*whole, *conceded], final, strict=True))
    stages = []
    for rounds, model in models.items():
        went_on = [(trace, leaders(posterior)[0]) for trace, posterior in ended if trace.rounds > rounds]
        early = model.posteriors([trace.up_to(rounds) for trace, _ in went_on])
        leads = np.array([lead(posterior) for posterior in early])
        changed = np.array([leaders(one)[0] != answer for one, (_, answer) in zip(early, went_on, strict=True)])
        safe = (value for value in np.unique(leads) if changed[leads >= value].mean() <= (tolerance or 0))
        stages.append(Stage(model, rounds, float(next(safe, NEVER)) - 1e-9))
    return [*stages, Stage(last)]


def first_to_hear_all(stages: Sequence[Stage], traces: Sequence[Trace]) -> Stage:
    """The first stage by which every seat has spoken. To an earlier one, a seat whose turn is to come seems silent."""
    if len(stages) == 1:
        return stages[0]
    first_rounds = dict(sorted({(move.seat, move.round) for trace in traces for move in trace.moves}, reverse=True))
    return stages[max(first_rounds.values(), default=0)]


def _was_conceded(trace: Trace) -> bool:
    return {move.force for move in challengers(trace).values()} == {"concede"}
