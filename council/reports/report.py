"""The public function that makes a report. It stands apart because importing matplotlib is slow."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from council.aggregators.registry import DEFAULT
from council.evaluation.arms import ArmSpec, make_arms
from council.evaluation.measurement import Measurement
from council.evaluation.prices import Prices
from council.evaluation.stress import Stress
from council.files.traces import Traces
from council.reports.contents import contents_of
from council.reports.page import Report, build_report
from council.reports.shown_verdicts import ShownVerdicts
from council.reports.sources import read_source
from council.reports.usual_rate import usual_measurement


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

    It shows the verdicts that were given, if the source holds them, and what each adds up from. It compares the rules
    (given 10 questions with a gold), and shows each seat's record, who followed whom in debates, and the cost. Up to
    20,000 deliberations can be browsed, so the page holds your questions and the models' arguments.

    Args:
        traces: Traces, or the path of a file of traces or recorded votes, of a server's log, or of a verdict table.
        rule: The rule that decides the traces that hold no verdict, fitted each time without the question's gold. It
            is a name, a mapping of `name` and settings, or an `Aggregator`.
        labels: How many questions the compared rules are fitted on. By default, 5-fold cross-validation.
        arms: The rules to compare, each given as `rule` is. By default, every built-in rule that calls no model.
        seats: The seats to keep. By default, all.
        scale: The levels that the answers are ratings on, from lowest to highest.
        stress: A result of `stress` on the same traces, to add a section on attacks.
        measurement: A result of `measure`, to show. By default, the mean on a scale or the rate of one of two classes,
            for each `system` if the table has that column.
        prices: As for `select`, whose frontier is shown if there are 40 labelled questions and 2 to 30 seats.
        title: The page's heading. By default, the file's name.
        seed: Seeds the comparison.
        progress: Whether to show a progress bar.

    Returns:
        The page, to `save`, and its matplotlib figures.

    Raises:
        InputError: If there are no traces, a stored verdict is damaged, `stress` is of other data, or a setting
            is not valid.

    >>> result = report("votes.csv", rule="plurality", arms=["plurality"])
    >>> result.save("report.html")
    >>> sorted(result.figures)
    ['comparison', 'coverage', 'drift', 'frontier', 'rates', 'reliability']
    """
    if not title:
        title = Path(traces).name if isinstance(traces, str | os.PathLike) else "Council report"
    source = read_source(traces, seats, scale)
    verdicts = ShownVerdicts(source, make_arms([rule])[0].rule)
    measurement = measurement or usual_measurement(traces, source, verdicts, seats=seats, scale=scale)
    contents = contents_of(
        verdicts,
        labels=labels,
        arms=arms,
        stress=stress,
        measurement=measurement,
        prices=prices,
        seed=seed,
        progress=progress,
    )
    return build_report(contents, title)
