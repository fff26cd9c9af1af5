"""The public function that makes a report. It stands apart because importing matplotlib is slow."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from council.aggregators.registry import DEFAULT
from council.base.errors import InputError
from council.base.notices import Notice
from council.evaluation.arms import ArmSpec, make_arms
from council.evaluation.comparison import run_comparison
from council.evaluation.measurement import Measurement
from council.evaluation.prices import Prices
from council.evaluation.selecting import selected
from council.evaluation.stress import Stress
from council.files.traces import Traces, loaded
from council.reports.page import Report, build_report
from council.reports.sources import games_of, usual_measurement

_FEWEST_TO_COMPARE = 10
_MOST_SEATS_TO_SELECT = 30


def report(
    traces: Traces,
    *,
    rule: ArmSpec = DEFAULT,
    labels: int | None = None,
    arms: Iterable[ArmSpec] | None = None,
    seats: Collection[str] | None = None,
    scale: Sequence[object] | None = None,
    stress: Stress | None = None,
    measurement: Measurement | None = None,
    prices: Prices | None = None,
    title: str | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Report:
    """Make one HTML page about stored traces, which works offline. No model is called.

    It compares the rules (given 10 questions with a gold), and shows their calibration, each seat's record and the
    cost. The first 20,000 deliberations can be browsed, so the page holds your questions and the models' arguments.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes, or of a table from `decide`.
        rule: The rule that decides the browsed deliberations, fitted each time without the question's own gold. It
            is a name, a mapping of `name` and settings, or an `Aggregator`.
        labels: How many questions the compared rules are fitted on. By default, 5-fold cross-validation.
        arms: The rules to compare, each given as `rule` is. By default, every built-in rule that calls no model.
        seats: The seats to keep. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        stress: A result of `stress`, to add a section on attacks.
        measurement: A result of `measure`, to show. By default, the mean on a scale or the rate of one of two classes,
            for each `system` if the table has that column.
        prices: As for `select`, whose frontier is shown if there are 40 labelled questions and 2 to 30 seats.
        title: The page's heading. By default, the file's name.
        seed: Seeds the comparison.
        progress: Whether to show a progress bar.

    Returns:
        The page, to `save`, and its matplotlib figures.

    Raises:
        InputError: If there are no traces, or a setting is not valid.

    >>> result = report("votes.csv", rule="plurality", arms=["plurality"])
    >>> result.save("report.html")
    >>> sorted(result.figures)
    ['comparison', 'coverage', 'drift', 'frontier', 'rates', 'reliability']
    """
    if not title:
        title = Path(traces).name if isinstance(traces, str | os.PathLike) else "Council report"
    source = traces
    traces = loaded(games_of(source), seats, scale)
    if not traces:
        raise InputError("there are no traces to report on")
    measurement = measurement or usual_measurement(source, traces, seats=seats, scale=scale)
    questions = len({trace.group or row for row, trace in enumerate(traces) if trace.gold is not None})
    compared = None
    notices = []
    if questions >= _FEWEST_TO_COMPARE:
        compared = run_comparison(traces, labels=labels, arms=arms, seed=seed, prices=prices, progress=progress)
    else:
        message = f"comparing rules takes {_FEWEST_TO_COMPARE} questions with a gold answer, and there are {questions}"
        notices.append(Notice(code="too_few_to_compare", message=message))
    selection = None
    if len({seat for trace in traces for seat in trace.real_seats}) <= _MOST_SEATS_TO_SELECT:
        with suppress(InputError):  # There are too few questions or seats to choose by.
            selection = selected(traces, prices, None, seed, by_name=False)
    return build_report(traces, make_arms([rule])[0].rule, title, compared, stress, measurement, selection, notices)
