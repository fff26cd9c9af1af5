"""`aggregate`: verdicts from answers that were given earlier."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from council.aggregators.auto.drift.history import MOST_EXAMPLES
from council.aggregators.base import Aggregator
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.plugin import adopt
from council.aggregators.registry import DEFAULT, make_aggregator
from council.base.errors import InputError, blamed
from council.base.notices import Notice
from council.calibration.cross_fitting import CrossFit
from council.calibration.in_force import Ruling
from council.calibration.verdict import Verdict, new_verdict_id
from council.files.layout import Columns, FileSettings, Layout
from council.files.recorded import RecordedSource, open_recorded
from council.files.sheets import Given, GoldSource, Sheet, golds_overruled
from council.files.text import AnyPath
from council.files.votes.classes import require_no_placeholder
from council.files.votes.reading import VoteTable
from council.files.votes.recorded import Recorded
from council.files.votes.strangers import seats_that_know_the_gold
from council.grading.outcome import RowResult, no_verdict, summarised
from council.grading.output import keep_aside, require_writable
from council.grading.verdicts import InputRows, Verdicts

# A rule's arrays have a cell for each seat and candidate of each trace in a batch.
_CELLS_AT_ONCE = 2_000_000
_NO_VOTES = "no seat answered"


def aggregate(
    votes: RecordedSource,
    output: AnyPath | None = None,
    *,
    rule: str | Mapping[str, Any] | Aggregator = DEFAULT,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    columns: Columns | None = None,
    **settings: Unpack[FileSettings],
) -> Verdicts:
    """A verdict for every question of recorded votes or traces. No model is called.

    The rows that have a gold are the labels, and the rule is fitted on them. A labelled row is itself decided by a
    fit on the other labels. With no labels, the verdicts say that they are not calibrated.

    Args:
        votes: A table with a column for each seat, or with a row for each vote (task, worker, label): a file, a data
            frame or rows. Or traces, or a file of them.
        output: Where to save the verdict table, as `Verdicts.save` does.
        rule: A rule's name, a mapping with its `name` and settings, or an `Aggregator`.
        seats: The seats to keep. Other columns are then only carried along.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, or a mapping from id to gold.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        missing: Values that stand for no vote, such as `-1`. An empty cell and NaN always do.
        gold_as: `index` or `from-1`, if a gold is its candidate's place.
        header: The columns' names, for a file that has no header.
        sheet: Which sheet to read, of a workbook that has several.

    Raises:
        InputError: If the table can't be read in just one way, or a setting is not valid.

    >>> verdicts = aggregate("votes.csv", "graded.csv", seats=["a", "b"])
    >>> len(verdicts), sorted(verdicts[0].posterior), verdicts[0].calibrated
    (40, ['c0', 'c1'], True)
    """
    blank = _rule(rule)
    layout = Layout(columns, **settings)
    if output is not None:
        require_writable(Path(output), votes, golds)
    recorded = open_recorded(votes, layout, seats)
    if isinstance(recorded, VoteTable):
        recorded = recorded.read(candidates, seats)
        recorded.distinct_rows()
    table = recorded.table
    notices = list(recorded.notices)
    given: dict[int, Given] = {}
    if golds is not None:
        given, unused = Sheet(golds, layout).golds_for(table, table.columns, recorded.gold_column)
        recorded, overruled = _with_golds(recorded, given)
        notices += unused + overruled
    require_no_placeholder(recorded)
    labelled = recorded.labelled_rows()
    notices += seats_that_know_the_gold([recorded.trace(row) for row in labelled[:MOST_EXAMPLES]])

    answered = recorded.answered_rows()
    fit = CrossFit(blank, recorded.trace, recorded.fold_keys(), answered, labelled)
    notices += fit.table_notices
    rulings, ruling_of = _rulings(fit, recorded)
    run_id = new_verdict_id()

    def verdict_at(row: int) -> Verdict:
        ruling = rulings[ruling_of[row]]
        if ruling is None:
            return no_verdict(f"{run_id}-{row}", recorded.trace(row), blank.name, _NO_VOTES)
        return ruling.verdict(f"{run_id}-{row}", recorded.trace(row))

    failed = RowResult("", {}, False, False, "", [Notice(code="no_answer", message=_NO_VOTES)])
    outcomes = [failed if ruling is None else RowResult.of(ruling) for ruling in rulings]
    written = {row: gold for row, (gold, _) in given.items()}
    rows = InputRows(table.columns, table, recorded.gold_column, written, votes)
    if output is not None:
        notices += keep_aside(Path(output), rows)
    labels: list[str | None] = [None] * len(table)
    for row in labelled:
        labels[row] = recorded.golds[row]
    summary = summarised(outcomes.__getitem__, ruling_of, labels, notices)
    verdicts = Verdicts(rows, outcomes, ruling_of, verdict_at, summary)
    if output is not None:
        verdicts.save(output)
    return verdicts


def _rule(given: str | Mapping[str, Any] | Aggregator) -> Aggregator:
    if isinstance(given, str):
        rule = make_aggregator(given)
    elif isinstance(given, Mapping):
        settings = dict(given)
        rule = make_aggregator(settings.pop("name", DEFAULT), **settings)
    else:
        rule = adopt(given)
    if isinstance(rule, LLMAggregator):
        raise InputError(f"{rule.name} calls a model, and `aggregate` calls none; choose another rule")
    return rule


def _with_golds(recorded: Recorded, given: Mapping[int, Given]) -> tuple[Recorded, list[Notice]]:
    golds = list(recorded.golds)
    texts = {name: list(values) for name, values in recorded.texts.items()}
    overruled = []
    for row, (gold, place) in given.items():
        if "gold_text" in texts:
            texts["gold_text"][row] = gold
        with blamed(place):
            golds[row] = recorded.patterns[recorded.pattern_of[row]].gold_label(gold)
        if recorded.golds[row] not in (None, golds[row]):
            overruled.append(place)
    return replace(recorded, golds=golds, texts=texts), golds_overruled(overruled)


def _rulings(fit: CrossFit, recorded: Recorded) -> tuple[list[Ruling | None], list[int]]:
    """A ruling for each pattern of votes in each fold, and each row's place among them. With no votes, it is None."""
    numbers: dict[tuple[int, int], int] = {}
    cases = zip(fit.fold_of_row, recorded.pattern_of, strict=True)
    ruling_of = [numbers.setdefault(case, len(numbers)) for case in cases]
    patterns_in = defaultdict(list)
    for fold, pattern in numbers:
        if recorded.patterns[pattern].moves:
            patterns_in[fold].append(pattern)
    seats = len({seat for roster in {trace.seats for trace in recorded.patterns} for seat in roster})
    size = max(1, _CELLS_AT_ONCE // (max(seats, 1) * max(len(trace.labels) for trace in recorded.patterns)))
    rulings: list[Ruling | None] = [None] * len(numbers)
    for fold, patterns in patterns_in.items():
        for start in range(0, len(patterns), size):
            batch = patterns[start : start + size]
            for pattern, ruling in zip(batch, fit.rulings([recorded.patterns[x] for x in batch], fold), strict=True):
                rulings[numbers[fold, pattern]] = ruling
    return rulings, ruling_of
