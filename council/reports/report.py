"""The public function that makes a report."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from council.aggregators.registry import DEFAULT, RuleSpec
from council.base.errors import InputError
from council.base.flags import NamedNumbers, either, named_numbers, one_rule
from council.base.garbage import seldom_collecting
from council.calibration.verdict import Verdict
from council.config.plugins import Plugins, load_plugins
from council.files.documents import read_document
from council.files.layout import Columns, FileSettings
from council.files.loading import Reading, Traces, in_memory
from council.files.text import AnyPath
from council.grading.verdicts import Verdicts
from council.labels.sheets import GoldSource
from council.measurement.judged import Grouping
from council.measurement.measure import MeasureSettings
from council.measurement.quantity import several
from council.reports.contents import contents_of
from council.reports.page import Report, build_report
from council.reports.results import results_of
from council.studies.arms import arm_specs
from council.studies.prices import GivenPrices, Prices, prices_in
from council.studies.stress import Stress


@seldom_collecting(1_000_000)
def report(
    traces: Traces | Iterable[Verdict],
    output: AnyPath | None = None,
    *,
    rule: RuleSpec = DEFAULT,
    labels: int | None = None,
    arms: Iterable[RuleSpec] | None = None,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    scale: Sequence[object] | None = None,
    stress: Stress | AnyPath | None = None,
    of: object = None,
    excluding: object = None,
    by: str | Sequence[str] | None = None,
    golds: GoldSource | None = None,
    prices: Prices | None = None,
    title: str | None = None,
    seed: int = 0,
    progress: bool = False,
    columns: Columns | None = None,
    price: GivenPrices | None = None,
    plugin: Plugins = None,
    weights: NamedNumbers | None = None,
    against: Traces | Verdicts | None = None,
    lower_is_better: bool = False,
    systems: str | Sequence[str] | None = None,
    **settings: Unpack[FileSettings],
) -> Report:
    """Make one HTML page about stored verdicts, votes or traces, which works offline. No model is called.

    It opens with what the data supports: the rate or the scorecard, who leads, what has changed, and how far to trust
    the judges. Its figures are those of `measure`, `rank`, `agreement`, `compare` and `select`. Up to 20,000 rows can
    be browsed, so the page holds what was judged, images included, and the models' arguments.

    Args:
        traces: Traces or verdicts; or a file of traces or recorded votes, a server's log, or a verdict table.
        output: Where to save the page, as its `save` does.
        rule: The rule that decides the traces that hold no verdict, fitted each time without the question's gold. It
            is a name, a mapping of `name` and settings, or an `Aggregator`.
        labels: How many questions the compared rules are fitted on. By default, 5-fold cross-validation.
        arms: The rules to compare, each given as `rule` is. By default `auto`, `rule`, a vote and the best seat.
        seats: The seats to keep. By default, all.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        scale: The levels that the answers are ratings on, from lowest to highest.
        stress: A result of `stress` on the same traces, or a file of its JSON, to add a section on attacks.
        of: The verdict whose rate is shown, as for `measure`. By default, one of two classes, or the mean on a scale.
        excluding: The verdicts for rows to which that rate doesn't apply.
        by: The columns whose groups' rates are compared. By default, `system` if the table has it.
        golds: More labels, as for `measure`.
        prices: As for `select`, whose frontier is shown if there are 40 labelled questions and 2 to 30 seats.
        title: The page's heading. By default, the file's name.
        seed: Seeds the comparison.
        progress: Whether to show a progress bar.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        price: The flag's name for `prices`.
        plugin: Python files to run first, whose rules and protocols can then be named.
        weights: For any criterion, its part in the total, as for `measure`.
        against: An old run, as for `measure`, to show the change from it and the rows that got worse.
        lower_is_better: Whether a rise is what is worse, so that the lowest figure leads.
        systems: The two columns that name each battle's systems, for a leaderboard. By default `system_a` and
            `system_b`, if the table has them.
        settings: `header`, `sheet`, `gold_as`, `missing` and `criterion`, as for `aggregate`.

    Returns:
        The page, to `save`, and its matplotlib figures.

    Raises:
        InputError: If there are no traces, a stored verdict is damaged, `stress` is of other data, or a setting
            is not valid.

    >>> result = report("votes.csv", rule="plurality", arms=["plurality"])
    >>> result.save("report.html")
    >>> list(result.to_frame())
    ['id', 'gold', 'answer', 'confidence', 'calibrated']
    >>> sorted(result.figures)
    ['comparison', 'coverage', 'drift', 'frontier', 'rates', 'reliability']
    """
    load_plugins(plugin)
    for given in (traces, against):
        if output and isinstance(given, str | os.PathLike) and Path(output).resolve() == Path(given).resolve():
            raise InputError(f"the report would overwrite {given}")
    if isinstance(stress, str | os.PathLike):
        stress = read_document(Path(stress), Stress.model_validate)
    rule = one_rule(rule) if isinstance(rule, str) else rule
    if not title:
        title = Path(traces).name if isinstance(traces, str | os.PathLike) else "Council report"
    source = in_memory(traces) if not isinstance(traces, Verdicts) else traces
    reading = Reading.of(seats, candidates, scale, columns, **settings)
    weights = named_numbers(weights, "--weights", "NAME") or {}
    # A bare verdict of 0 or False would pass for one that wasn't given.
    of = of if isinstance(of, Mapping) else several(of)
    asked = MeasureSettings(of, several(excluding), Grouping.of(by, reading), weights, None, lower_is_better)
    results = results_of(source, reading, golds, rule, asked, against, systems)
    prices = prices_in(either("price", price, prices))
    contents = contents_of(results, labels, arm_specs(arms), stress, prices, seed, progress)
    page = build_report(contents, title, Path(traces).parent if isinstance(traces, str | os.PathLike) else None)
    if output:
        page.save(output)
    return page
