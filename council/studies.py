"""The public functions that study stored traces."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Literal

from council.aggregators.model_rule import Decision, ModelRule
from council.api import Council
from council.evaluation.arms import ArmSpec
from council.evaluation.comparison import run_comparison
from council.evaluation.results import Comparison
from council.files.text import AnyPath
from council.files.traces import read_traces, with_seats
from council.protocols.records import NoAnswerError, Usage
from council.protocols.trace import Trace
from council.runs.pool import for_each
from council.runs.progress import progress_bar
from council.seats.loop import wait_for

Traces = AnyPath | Iterable[Trace]


def compare(
    traces: Traces,
    *,
    labels: int | None = None,
    arms: Iterable[ArmSpec] | None = None,
    seats: Collection[str] | None = None,
    draws: int = 10,
    seed: int = 0,
    baseline: str | None = None,
    cluster: Literal["group", "seed"] = "group",
    isotonic: bool = False,
    ablations: Collection[str] = (),
    council: Council | None = None,
    progress: bool = False,
) -> Comparison:
    """Score decision rules side by side on the same traces.

    With `labels`, each of `draws` draws fits on that many questions and tests on the rest; without, the split is
    5-fold. `arms` defaults to every rule that calls no model. `council` lends its models to those that do.
    """
    return run_comparison(
        _loaded(traces, seats),
        labels=labels,
        arms=arms,
        draws=draws,
        seed=seed,
        baseline=baseline,
        cluster=cluster,
        isotonic=isotonic,
        ablations=ablations,
        consult=partial(_consult, council, progress) if council else None,
        progress=progress,
    )[0]


def _loaded(traces: Traces, seats: Collection[str] | None) -> list[Trace]:
    return read_traces(traces, seats=seats) if isinstance(traces, str | os.PathLike) else with_seats(traces, seats)


def _consult(
    council: Council, progress: bool, rule: ModelRule, traces: Sequence[Trace]
) -> list[tuple[Decision, Usage]]:
    consultant, found = council._assembly.consultant(rule), {}
    with progress_bar(rule.name, len(traces), progress) as advance:

        async def handle(row: int) -> None:
            decision, log = await consultant.decide(traces[row])
            if any(failure.kind in ("auth", "not_found", "checkpoint") for failure in log.failures):
                raise NoAnswerError(log.failures[:1])
            found[row] = (decision, Usage.of(log.calls))
            advance("")

        wait_for(for_each(range(len(traces)), handle, council._width))
    return [found[row] for row in range(len(traces))]
