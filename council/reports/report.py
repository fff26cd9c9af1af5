"""The public function that makes a report. It stands apart because importing matplotlib is slow."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from council.aggregators.registry import DEFAULT
from council.base.errors import InputError
from council.base.notices import Notice
from council.evaluation.arms import ArmSpec, make_arms
from council.evaluation.comparison import run_comparison
from council.evaluation.stress import Stress
from council.files.traces import Traces, loaded
from council.reports.page import Report, build_report

_FEWEST_TO_COMPARE = 10


def report(
    traces: Traces,
    *,
    rule: ArmSpec = DEFAULT,
    labels: int | None = None,
    arms: Iterable[ArmSpec] | None = None,
    seats: Collection[str] | None = None,
    stress: Stress | None = None,
    title: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Report:
    """A report to `save` as HTML, with its matplotlib `figures`.

    `rule` decides the deliberations that can be browsed. `labels` and `arms` are those of `compare`, and `stress` is a
    result of `stress`.
    """
    title = title or (Path(traces).name if isinstance(traces, str | os.PathLike) else "Council report")
    traces = loaded(traces, seats)
    if not traces:
        raise InputError("there are no traces to report on")
    questions = len({trace.group or row for row, trace in enumerate(traces) if trace.gold is not None})
    compared = None
    notices = []
    if questions >= _FEWEST_TO_COMPARE:
        compared = run_comparison(traces, labels=labels, arms=arms, seed=seed, progress=progress)
    else:
        message = f"comparing rules takes {_FEWEST_TO_COMPARE} questions with a gold answer, and there are {questions}"
        notices.append(Notice(code="too_few_to_compare", message=message))
    return build_report(traces, make_arms([rule])[0].rule, title, compared, stress, notices)
