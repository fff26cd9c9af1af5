"""`aggregate`: verdicts from answers that were given earlier."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from council.aggregators.llm.base import LLMAggregator
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from
from council.base.errors import InputError
from council.base.notices import Notice
from council.calibration.verdict import Verdict, new_verdict_id
from council.config.section import validated
from council.config.stakes import Stakes
from council.files.layout import Columns, FileSettings, Layout
from council.files.recorded import RecordedSource, read_recorded
from council.files.text import AnyPath
from council.files.votes.pairs import order_effects
from council.grading.outcome import RowResult, no_verdict, summarised
from council.grading.output import keep_aside, require_writable
from council.grading.recorded_rulings import rule_on
from council.grading.verdicts import InputRows, Verdicts
from council.labels.sheets import GoldSource, Sheet
from council.protocols.scales import checked_scale

_NO_VOTES = "no seat answered"


def aggregate(
    votes: RecordedSource,
    output: AnyPath | None = None,
    *,
    rule: RuleSpec = DEFAULT,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    scale: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    costs: Mapping[Any, float] | None = None,
    base_rate: Mapping[Any, float] | None = None,
    columns: Columns | None = None,
    **settings: Unpack[FileSettings],
) -> Verdicts:
    """A verdict for every question of recorded votes or traces. No model is called.

    The rows that have a gold are the labels, and the rule is fitted on them. A labelled row is itself decided by a
    fit on the other labels. With no labels, the verdicts say that they are not calibrated.

    Args:
        votes: A table with a column for each seat, or with a row for each vote (task, worker, label): a file, a data
            frame or rows. On a pair, `NAME:swapped` is seat NAME's vote in the other order. Or traces.
        output: Where to save the verdict table, as `Verdicts.save` does.
        rule: A rule's name, a mapping with its `name` and settings, or an `Aggregator`.
        seats: The seats to keep. Other columns are then only carried along.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        scale: Instead, the levels that the votes are ratings on, from lowest to highest. Each verdict has a `score`.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, or a mapping from id to gold.
        costs: What it costs to miss each true class, if not 1. The verdict is the answer of least expected cost.
        base_rate: Each class's share of the rows, if the labels were drawn with another.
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
    unfitted_rule = rule_from(rule)
    if isinstance(unfitted_rule, LLMAggregator):
        raise InputError(f"{unfitted_rule.name} calls a model, and `aggregate` calls none; choose another rule")
    levels = checked_scale(scale)
    stakes = validated(Stakes, {"costs": costs, "base_rate": base_rate})
    layout = Layout(columns, **settings)
    if output is not None:
        require_writable(Path(output), votes, golds)
    sheet = None if golds is None else Sheet(golds, layout)
    recorded = read_recorded(votes, layout, seats, candidates, levels)
    recorded, given, rulings, ruling_of, notices = rule_on(recorded, sheet, unfitted_rule, stakes)
    table = recorded.table
    run_id = new_verdict_id()

    def verdict_at(row: int) -> Verdict:
        ruling = rulings[ruling_of[row]]
        if ruling is None:
            return no_verdict(f"{run_id}-{row}", recorded.trace(row), unfitted_rule.name, _NO_VOTES)
        return ruling.verdict(f"{run_id}-{row}", recorded.trace(row))

    failed = RowResult("", {}, False, False, "", [Notice(code="no_answer", message=_NO_VOTES)])
    outcomes = [failed if ruling is None else RowResult.of(ruling) for ruling in rulings]
    written = {row: gold for row, (gold, _) in given.items()}
    rows = InputRows(table.columns, table, recorded.gold_column, written, votes)
    if output is not None:
        notices += keep_aside(Path(output), rows)
    labels: list[str | None] = [None] * len(table)
    for row in recorded.labelled_rows():
        labels[row] = recorded.golds[row]
    bias = order_effects(recorded.patterns, recorded.pattern_of).position_bias()
    summary = summarised(outcomes.__getitem__, ruling_of, labels, notices, position_bias=bias)
    verdicts = Verdicts(rows, outcomes, ruling_of, verdict_at, summary)
    if output is not None:
        verdicts.save(output)
    return verdicts
