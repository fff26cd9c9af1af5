"""What a later command starts from: a source's rows with all their labels, and the verdicts that stand on them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from council.aggregators.base import Aggregator
from council.aggregators.registry import DEFAULT, RuleSpec, rule_from
from council.base.cells import column_named, plain_text
from council.base.errors import InputError
from council.base.notices import Notice, notice_of
from council.calibration.fitted_rule import DecisionPolicy
from council.calibration.scorecard import Scorecard
from council.calibration.verdict import Verdict, no_verdict, trace_with_verdict, verdict_given
from council.config.section import validated
from council.config.stakes import Stakes
from council.files.criterion_views import criterion_among
from council.files.loading import Loaded, Reading, criteria_in, in_memory, load, opened
from council.files.provenance import criteria_on_record
from council.files.tables.rows import Table
from council.files.verdict_columns import BETWEEN_WARNINGS, HOLDOUT
from council.files.verdict_tables import VerdictTable, are_alike
from council.grading.cross_fitting import Graded, RowOutcome, SavedLabels, grade
from council.grading.verdicts import Verdicts, input_of
from council.labels.checks import OF_A_SHEET, doubts_told_by
from council.labels.raters import says_cant_tell, with_recorded_ratings, with_sheets
from council.labels.sheets import GoldSource, Sheet, golds_by_criterion, is_marked, sheets_in
from council.protocols.openings import only_openings
from council.protocols.rows import UNLIKE_ANSWERS, Rows
from council.protocols.tasks.classes import Classes
from council.protocols.tasks.task import Task
from council.protocols.trace import unplayed

_UNEXPLAINED = no_verdict(unplayed(None), "", "")

_GOLDS_TO_BE_SURE = 20
#: The name of the one part of a source that is read as a whole.
WHOLE = ""


def load_labelled(source: Any, reading: Reading, golds: GoldSource | None, needs_games: bool = True) -> Loaded:
    """The rows of any source, with the labels of any sheet. Verdicts stand for their traces."""
    return _part_of(source, reading, golds, needs_games, places_sheets=True).loaded


def _part_of(source: Any, reading: Reading, golds: GoldSource | None, needs_games: bool, places_sheets: bool) -> "Part":
    reading.require_one_task()
    sheets = sheets_in(golds, reading.layout)
    source = one_criterion_of(source, reading)
    if isinstance(source, Verdicts) and reading.seats is None:
        given = input_of(source)
        traces = Path(given.provenance.traces) if given.provenance.traces else None
        loaded = Loaded(_graded_in(source, reading).rows, given.layout, provenance=given.provenance, traces=traces)
    else:
        more_golds = [gold for sheet in sheets for _, gold in sheet.labelled if not says_cant_tell(gold)]
        loaded = load(_as_traces(source), reading, more_golds, needs_games)
        if isinstance(source, Verdicts) and len(own := _graded_in(source, reading).rows) == len(loaded.rows):
            # A trace has one gold, and neither raters nor a mark.
            loaded = replace(loaded, rows=replace(loaded.rows, ratings=own.ratings, held_out=own.held_out))
        elif loaded.provenance:
            loaded = replace(loaded, rows=with_recorded_ratings(loaded.rows, loaded.provenance))
        elif loaded.table:
            loaded = replace(loaded, rows=replace(loaded.rows, doubts=_doubts_in(loaded.table, OF_A_SHEET)))
    rows = with_sheets(loaded.rows, sheets if places_sheets else ())
    if column := column_named(HOLDOUT, rows.table.columns):
        marked = (row for row, cell in enumerate(rows.table.column(column)) if is_marked(plain_text(cell)))
        rows = replace(rows, held_out={*rows.held_out, *marked})
    is_beyond_doubt = rows.are_golds_unlike_answers and len(rows.labelled) >= _GOLDS_TO_BE_SURE
    if is_beyond_doubt and len(set(rows.gold_labels) - {None}) == 1:
        is_in_a_column = rows.roles.gold and not sheets
        raise InputError(UNLIKE_ANSWERS + (f", or say --column ignore={rows.roles.gold}" if is_in_a_column else ""))
    return Part(replace(loaded, rows=rows, before_the_sheet=loaded.rows), reading, sheets)


def one_criterion_of(source: Any, reading: Reading) -> Any:
    """The source itself or, if it is a table of scorecards, the verdicts of the criterion that was chosen."""
    if not (isinstance(source, Verdicts) and source.criteria):
        return source
    if reading.layout.criterion is None:
        raise InputError(f"the verdicts have the criteria {', '.join(source.criteria):.200}; choose one `criterion`")
    return source.criteria[criterion_among(reading.layout.criterion, source.criteria)]


def _graded_in(verdicts: Verdicts, reading: Reading) -> Graded:
    """The verdicts with their rows: only the chosen criterion's, if a column names several."""
    graded = input_of(verdicts).graded
    criteria, chosen = graded.rows.criteria, reading.layout.criterion
    return graded.within(criteria[criterion_among(chosen, criteria)]) if criteria and chosen else graded


def _as_traces(source: Any) -> Any:
    """The source, with any verdict or scorecard in it as the traces that it stands for."""
    source = in_memory(source)
    if not isinstance(source, list):
        return source
    traces = []
    for item in source:
        if isinstance(item, Scorecard):
            # Recorded votes don't say which criterion they are on.
            traces += [
                trace_with_verdict(x).model_copy(update={"criterion": name}) for name, x in item.criteria.items()
            ]
        else:
            traces.append(trace_with_verdict(item) if isinstance(item, Verdict) else item)
    return traces


class Criteria(NamedTuple):
    """A `source`, opened once, and each criterion's part of it. There are no `parts` if it is read as a whole."""

    source: Any
    parts: dict[str, "Part"]
    notices: list[Notice]


class Part(NamedTuple):
    """One criterion's rows, the `reading` that gave them, and the `sheets` that have golds for it."""

    loaded: Loaded
    reading: Reading
    sheets: Sequence[Sheet] = ()


def load_parts(
    source: Any,
    reading: Reading,
    golds: GoldSource | None,
    places_sheets: bool,
    as_a_whole: Reading | None = None,
    needs_games: bool = False,
) -> Criteria:
    """As `load_criteria`, but a source that is read `as_a_whole` is the one part `WHOLE`."""
    needs_games = needs_games or reading.seats is not None
    found = load_criteria(source, reading, golds, needs_games, places_sheets)
    if found.parts:
        return found
    return found._replace(
        parts={WHOLE: _part_of(found.source, as_a_whole or reading, golds, needs_games, places_sheets)}
    )


def load_criteria(
    source: Any, reading: Reading, golds: GoldSource | None, needs_games: bool = True, places_sheets: bool = True
) -> Criteria:
    """Each criterion's rows with all their labels, if the source has several and the user has chosen none."""
    if not isinstance(source, Verdicts):
        source = opened(_as_traces(source), reading)
    if reading.layout.criterion is not None:
        return Criteria(source, {}, [])
    names = list(source.criteria) if isinstance(source, Verdicts) else criteria_in(source, reading.layout)
    if not names:
        return Criteria(source, {}, [])
    sheets, notices = golds_by_criterion(golds, reading.layout, names)

    def part(name: str, task: Task | None) -> Part:
        its_reading = Reading(reading.layout.of_criterion(name), reading.seats, task)
        return _part_of(source, its_reading, sheets[name], needs_games, places_sheets)

    parts: dict[str, Part] = {}
    refused: dict[str, InputError] = {}
    for name in names:
        try:
            parts[name] = _under_its_own_candidates(
                partial(part, name), list(filter(None, [reading.task, reading.second_task]))
            )
        except InputError as error:
            refused[name] = error
    # The seats may never give some class under one criterion, though they do under another that has the same classes.
    others = dict.fromkeys(its.loaded.rows.task.labels for its in parts.values() if not its.loaded.table)
    for name, cause in refused.items():
        for labels in sorted(filter(None, others), key=len):
            with suppress(InputError):
                parts[name] = part(name, Classes(labels))
                break
        else:
            raise InputError(f"criterion {name:.80}: {cause}")
    if isinstance(source, Table) and source.path and any(its.loaded.table for its in parts.values()):
        lost = [name for name in criteria_on_record(source.path) if not column_named(name, names)]
        message = f"{', '.join(lost):.200} are left out, since the table no longer has all their verdicts' columns"
        notices += [notice_of("not_scored", message, criteria=lost)] if lost else []
    return Criteria(source, {name: parts[name] for name in names}, notices)


def _under_its_own_candidates(part: Callable[[Task | None], Part], declared: Sequence[Task]) -> Part:
    """A criterion's part under the one of the `declared` tasks that fits it, unless its answers are of another kind."""

    def is_of_the_kind(task: Task, loaded: Loaded) -> bool:
        verdicts = loaded.table.verdicts if loaded.table else ()
        labels = {label for verdict in verdicts for label in verdict.posterior} or loaded.rows.task.labels
        return any(map(task.read_vote, labels))

    refusals = {}
    for place, task in enumerate(declared):
        try:
            if is_of_the_kind(task, (as_declared := part(task)).loaded):
                return as_declared
        except InputError as error:
            refusals[place] = error
    try:
        undeclared = part(None)
    except InputError as error:
        others = [str(x) for x in refusals.values() if str(x) != str(error)]
        raise InputError(". Under the flags given: ".join([str(error), *others[-1:]])) from None
    for place, refusal in refusals.items():
        if is_of_the_kind(declared[place], undeclared.loaded):
            raise refusal
    return undeclared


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


def stakes_of_criteria(
    parts: Mapping[str, Part], costs: object = None, base_rate: object = None, inherit: bool = True
) -> dict[str, Stakes]:
    """Each criterion's stakes: as `stakes_for`, of those that were given the ones that name its own candidates."""
    given = validated(Stakes, {"costs": costs, "base_rate": base_rate})
    labels = {name: part.loaded.rows.task.labels for name, part in parts.items()}
    given.require_named(list(chain.from_iterable(labels.values())))
    return {
        name: stakes_for(parts[name].loaded, **dict(given.among(own)), inherit=inherit) for name, own in labels.items()
    }


class StandingVerdicts(NamedTuple):
    """The verdicts that stand on a source's rows. `redone` counts those that it didn't hold, and are worked out now."""

    graded: Graded
    redone: int


def standing_verdicts(
    source: Any, loaded: Loaded, reading: Reading, rule: Aggregator, saved: SavedLabels | None = None
) -> StandingVerdicts:
    """The verdicts that were given on the rows. Failing those, the rule's: by the `saved` labels, or by the rows'."""
    rows = loaded.rows
    source = one_criterion_of(source, reading)
    if isinstance(source, Verdicts) and reading.seats is None:
        return StandingVerdicts(replace(_graded_in(source, reading), rows=rows), 0)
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
    if unread := sorted({x.answer for x in table.verdicts if x.answer and table.layout.is_missing(x.answer)}):
        message = (
            f"--missing names the verdict {unread[0]!r:.80}, so its rows count and its golds don't; "
            f"to leave out both, say --excluding {unread[0]:.80} in its place"
        )
        rows = replace(rows, doubts=[*rows.doubts, notice_of("labels_not_random", message, verdict=unread[0])])
    return Graded(rows, outcomes, table.verdict_of, unfair_labels=_doubts_in(table, ["labels_unlike_rows"]))


def _doubts_in(table: VerdictTable, codes: Collection[str]) -> list[Notice]:
    cells = dict.fromkeys(verdict.warnings for verdict in table.verdicts)
    return doubts_told_by((text for cell in cells for text in cell.split(BETWEEN_WARNINGS)), codes)
