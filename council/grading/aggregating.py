"""`aggregate`: verdicts from answers that were given earlier."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from council.aggregators.auto.rule import require_by_columns
from council.aggregators.base import Aggregator
from council.aggregators.llm.base import LLMAggregator
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from, settings_in
from council.base.errors import InputError
from council.base.flags import NamedNumbers, named_numbers, one_rule
from council.base.garbage import seldom_collecting
from council.base.notices import Notice
from council.calibration.fitted_rule import DecisionPolicy
from council.config.plugins import Plugins, load_plugins
from council.config.stakes import Stakes
from council.files.fingerprints import game_fingerprint
from council.files.layout import Columns, FileSettings
from council.files.loading import Loaded, Reading, Traces
from council.files.tables.rows import Table
from council.files.text import AnyPath
from council.files.verdict_tables import is_a_verdict_table
from council.files.votes.non_seat_columns import seats_that_know_the_gold
from council.grading.by_columns import reading_for
from council.grading.cross_fitting import grade
from council.grading.output import require_writable
from council.grading.scorecards import scorecards_of
from council.grading.sources import load_criteria, load_labelled, stakes_for, stakes_of_criteria
from council.grading.summary import summarised
from council.grading.verdicts import InputRows, Verdicts, input_of, provenance_under, verdicts_of, write_verdicts
from council.grading.wide_rows import WideRows
from council.labels.sheets import GoldSource


@seldom_collecting(1_000_000)
def aggregate(
    votes: Traces,
    output: AnyPath | None = None,
    *,
    rule: RuleSpec = DEFAULT,
    seats: Collection[str] | None = None,
    candidates: Sequence[object] | None = None,
    scale: Sequence[object] | None = None,
    golds: GoldSource | None = None,
    costs: NamedNumbers | None = None,
    base_rate: NamedNumbers | None = None,
    columns: Columns | None = None,
    plugin: Plugins = None,
    **settings: Unpack[FileSettings],
) -> Verdicts:
    """A verdict for every question of recorded votes or traces. No model is called.

    The rows that have a gold are the labels, and the rule is fitted on them. A labelled row is itself decided by a
    fit on the other labels. With no labels, the verdicts say that they are not calibrated.

    Votes with a column `criterion` get a fit for each criterion. If an id has a line under several, the result has a
    row for each id, whose item is a `Scorecard`.

    Args:
        votes: A table with a column for each seat, or with a row for each vote (task, worker, label): a file, a data
            frame or rows. On a pair, `NAME:swapped` is seat NAME's vote in the other order. Or traces.
        output: Where to save the verdict table, as `Verdicts.save` does.
        rule: A rule as in `--rule`, a mapping with its `name` and settings, or an `Aggregator`.
        seats: The seats to keep. Other columns are then only carried along.
        candidates: The candidates of votes that list none. By default, every answer that a seat gave.
        scale: Instead, the levels that the votes are ratings on, from lowest to highest. Each verdict has a `score`.
        golds: More labels: a sheet from `council sample`, a table with `id` and `gold`, a mapping from id to gold, or
            a list of such files.
        costs: What it costs to miss each true class, if not 1. The verdict is the answer of least expected cost.
        base_rate: Each class's share of the rows, if the labels were drawn with another.
        columns: The table's own names for our fields, as in `{"gold": "label"}`.
        missing: Values that stand for no vote, such as `-1`. An empty cell and NaN always do.
        gold_as: `index` or `from-1`, if a gold is its candidate's place.
        header: The columns' names, for a file that has no header.
        sheet: Which sheet to read, of a workbook that has several.
        criterion: The one criterion to keep, of votes that have several.
        plugin: Python files to run first, whose rules and protocols can then be named.

    Raises:
        InputError: If the table can't be read in just one way, or a setting is not valid.

    >>> verdicts = aggregate("votes.csv", "graded.csv", seats=["a", "b"])
    >>> len(verdicts), sorted(verdicts[0].posterior), verdicts[0].calibrated
    (40, ['c0', 'c1'], True)
    """
    load_plugins(plugin)
    rule = settings_in(one_rule(rule)) if isinstance(rule, str) else rule
    costs, base_rate = named_numbers(costs, "--costs"), named_numbers(base_rate, "--base-rate")
    unfitted_rule = rule_from(rule)
    if isinstance(unfitted_rule, LLMAggregator):
        raise InputError(f"{unfitted_rule.name} calls a model, and `aggregate` calls none; choose another rule")
    reading = reading_for([unfitted_rule], Reading.of(seats, candidates, scale, columns, **settings))
    if output is not None:
        require_writable(Path(output), votes, golds)
    path = None if output is None else Path(output)
    named = rule if isinstance(rule, Mapping) else None
    decided = partial(_decided, votes, unfitted_rule, named, reading.seats)
    source, parts, notices = load_criteria(votes, reading, golds)
    if not parts:
        loaded = load_labelled(source, reading, golds)
        verdicts = decided(loaded, stakes_for(loaded, costs, base_rate, inherit=False), path)
        if path:
            write_verdicts(verdicts, path)
        return verdicts

    stakes = stakes_of_criteria(parts, costs, base_rate, inherit=False)
    criteria = {name: decided(part.loaded, stakes[name], None) for name, part in parts.items()}
    inputs = {name: input_of(verdicts) for name, verdicts in criteria.items()}
    if isinstance(source, Table) and is_a_verdict_table(source):
        given = WideRows.of_a_wide_table(source, inputs, votes)
    else:
        given = WideRows.of_a_long_table(inputs, votes)
    return scorecards_of(criteria, given, notices, path)


def _decided(
    votes: Traces,
    rule: Aggregator,
    named: Mapping[str, Any] | None,
    seats: Collection[str] | None,
    loaded: Loaded,
    stakes: Stakes,
    output: Path | None,
) -> Verdicts:
    """The verdicts on rows that were `loaded` from the votes. Any work that is in the `output` is kept aside."""
    rows = loaded.rows
    require_by_columns(rule, rows.roles.others, rows.table.name)
    policy = DecisionPolicy(rule, rows.task, stakes)
    graded = grade(rows, policy)

    earlier = loaded.provenance
    traces = str(loaded.traces.resolve()) if loaded.traces else None
    kept = list(seats) if seats else earlier.seats if earlier else None
    if loaded.table and loaded.table.remarks:
        kept = list(dict.fromkeys(seat for game in rows.games for seat in game.seats))
    links = (
        earlier.model_dump(include={"shown", "games", "instructions", "template"})
        if earlier and (loaded.table or isinstance(votes, Verdicts))
        else {}
    )
    if traces:
        links["played"] = sorted(set(map(game_fingerprint, rows.games)))
    criterion = earlier.criterion if earlier else None
    provenance = provenance_under(policy, named, rows, seats=kept, traces=traces, criterion=criterion, **links)
    given = InputRows(graded, loaded.layout, provenance, votes)
    notices = seats_that_know_the_gold(rows)
    if earlier and (earlier.costs or earlier.base_rate) and not (stakes.costs or stakes.base_rate):
        message = "the input's verdicts were made under costs or a base rate, and these are not; give those flags again"
        notices.append(Notice(code="stakes_not_used", message=message))
    if output is not None:
        notices += given.keep_aside(output)
    return verdicts_of(given, summarised(graded, notices))
