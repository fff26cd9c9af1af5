"""What a later command starts from: a source's rows with all their labels, and the verdicts that stand on them."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from
from council.base.errors import InputError
from council.base.notices import Notice
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.verdict import Verdict, no_verdict, trace_with_verdict, verdict_given
from council.config.section import validated
from council.config.stakes import Stakes
from council.files.loading import Loaded, Reading, in_memory, load
from council.files.verdict_columns import BETWEEN_WARNINGS
from council.files.verdict_tables import VerdictTable, are_alike
from council.grading.cross_fitting import Graded, RowOutcome, SavedLabels, grade
from council.grading.verdicts import Verdicts, input_of
from council.labels.sheets import GoldSource, sheets_in, with_sheets
from council.protocols.openings import only_openings
from council.protocols.rows import UNLIKE_ANSWERS, Rows
from council.protocols.trace import unplayed

_UNEXPLAINED = no_verdict(unplayed(None), "", "")

_GOLDS_TO_BE_SURE = 20


def load_labelled(source: Any, reading: Reading, golds: GoldSource | None, needs_games: bool = True) -> Loaded:
    """The rows of any source, with the labels of any sheet. Verdicts stand for their traces."""
    sheets = sheets_in(golds, reading.layout)
    if isinstance(source, Verdicts) and reading.seats is None:
        given = input_of(source)
        traces = Path(given.provenance.traces) if given.provenance.traces else None
        loaded = Loaded(given.graded.rows, given.layout, provenance=given.provenance, traces=traces)
    else:
        source = in_memory(source)
        if isinstance(source, list):
            source = [trace_with_verdict(item) if isinstance(item, Verdict) else item for item in source]
        loaded = load(source, reading, [gold for sheet in sheets for _, gold in sheet.labelled], needs_games)
    rows = with_sheets(loaded.rows, sheets)
    is_beyond_doubt = rows.are_golds_unlike_answers and len(rows.labelled) >= _GOLDS_TO_BE_SURE
    if is_beyond_doubt and len(set(rows.gold_labels) - {None}) == 1:
        is_in_a_column = rows.roles.gold and not sheets
        raise InputError(UNLIKE_ANSWERS + (f", or say --column ignore={rows.roles.gold}" if is_in_a_column else ""))
    return replace(loaded, rows=rows, before_the_sheet=loaded.rows)


def stakes_for(loaded: Loaded, costs: object = None, base_rate: object = None, inherit: bool = True) -> Stakes:
    """The stakes that were given or, to `inherit` them, those that the source's verdicts were made under.

    Raises:
        InputError: If they name no candidate of the rows.
    """
    if inherit and loaded.provenance:
        costs = costs or loaded.provenance.costs
        base_rate = base_rate or loaded.provenance.base_rate
    stakes = validated(Stakes, {"costs": costs, "base_rate": base_rate})
    rows = loaded.rows
    if stakes.costs or stakes.base_rate:
        label_sets = [rows.task.labels] if rows.task.candidates else dict.fromkeys(x.labels for x in rows.games)
        stakes.require_among(list(dict.fromkeys(chain.from_iterable(label_sets))))
    return stakes


class StandingVerdicts(NamedTuple):
    """The verdicts that stand on a source's rows. `redone` counts those that it didn't hold, and are worked out now."""

    graded: Graded
    redone: int


def standing_verdicts(
    source: Any, loaded: Loaded, reading: Reading, rule: Aggregator, saved: SavedLabels | None = None
) -> StandingVerdicts:
    """The verdicts that were given on the rows. Failing those, the rule's: by the `saved` labels, or by the rows'."""
    rows = loaded.rows
    if isinstance(source, Verdicts) and reading.seats is None:
        return StandingVerdicts(replace(input_of(source).graded, rows=rows), 0)
    if loaded.table and reading.seats is None:
        return StandingVerdicts(_as_written(rows, loaded.table), 0)
    stored = {} if loaded.table else {x: verdict_given(game) for x, game in enumerate(rows.games) if game.verdict}
    if len(stored) == len(rows):
        return StandingVerdicts(Graded(rows, list(filter(None, stored.values())), range(len(rows))), 0)

    labels = replace(rows, given_golds=[None] * len(rows)) if saved else rows
    policy = DecisionPolicy(rule, rows.task, stakes_for(loaded))
    if saved and saved.fit.openings_only:
        policy = replace(policy, view=only_openings)
    graded = replace(grade(labels, policy, saved), rows=rows)
    # The seats that were named may be those that the table was made with.
    if (table := loaded.table) and all(
        are_alike(table.verdicts[number].posterior, graded.outcome(row).posterior)
        for row, number in enumerate(table.verdict_of)
    ):
        return StandingVerdicts(_as_written(rows, table), 0)
    if stored:
        outcomes = [stored.get(row) or graded.outcome(row) for row in range(len(rows))]
        graded = Graded(rows, outcomes, range(len(rows)), graded.notices)
    return StandingVerdicts(graded, len(rows) - len(stored))


def rule_of(loaded: Loaded, otherwise: RuleSpec = DEFAULT) -> Aggregator:
    """The rule that the source's verdicts were made by, if that is known and installed."""
    if loaded.provenance and loaded.provenance.rule:
        with suppress(InputError):
            return rule_from(loaded.provenance.rule)
    return rule_from(otherwise)


def _as_written(rows: Rows, table: VerdictTable) -> Graded:
    """A verdict table's own verdicts. They name no rule, and nothing explains them."""
    outcomes: list[RowOutcome] = []
    for cells in table.verdicts:
        warnings = list(filter(None, cells.warnings.split(BETWEEN_WARNINGS)))
        written = cells._asdict() | {
            "confidence": cells.posterior.get(cells.answer),
            "warnings": warnings,
            "notices": [Notice(code="other", message=text) for text in warnings],
        }
        outcomes.append(_UNEXPLAINED.model_copy(update=written))
    return Graded(rows, outcomes, table.verdict_of)
