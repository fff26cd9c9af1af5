"""What `measure`, `rank` and `agreement` give on a report's source, from one reading of it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from council.aggregators.registry import RuleSpec
from council.base.cells import column_named
from council.base.errors import InputError
from council.base.notices import Notice
from council.files.loading import Reading, opened
from council.files.tables.rows import Table
from council.grading.sources import WHOLE, Criteria, Part
from council.grading.unseen import as_unseen
from council.grading.verdicts import Verdicts, input_of
from council.labels.design import MAX_GROUPS
from council.labels.sheets import GoldSource
from council.measurement.agreement import CriterionVerdicts, agreement_of
from council.measurement.agreement_results import Agreement
from council.measurement.battles import Votes, is_tabular, read_battles
from council.measurement.judged import Grouping, JudgedPart, judged_runs
from council.measurement.leaderboard import Leaderboard, leaderboard_of
from council.measurement.measure import MeasureSettings, measurement_of
from council.measurement.results import Measurement
from council.protocols.labels import match_label
from council.reports.shown_verdicts import ShownVerdicts

_GOOD = ("pass", "correct")
# These may as well stand for a fault that was found.
_POSITIVE = ("yes", "true", "1")
_SIDES = ("system_a", "system_b")


@dataclass(frozen=True)
class Results:
    """The figures on what was judged. `parts` are the criteria's verdicts, or those of the `WHOLE` source.

    Unless it `has_a_direction`, nothing says whether a higher rate is better or worse.
    """

    parts: dict[str, ShownVerdicts]
    asked: MeasureSettings
    has_a_direction: bool
    measurement: Measurement | None
    leaderboard: Leaderboard | None
    agreement: Agreement | None
    notices: list[Notice]


def results_of(
    source: Any,
    reading: Reading,
    golds: GoldSource | None,
    rule: RuleSpec,
    asked: MeasureSettings,
    against: Any,
    systems: str | Sequence[str] | None,
) -> Results:
    wants_a_rate = bool(asked.of or asked.excluding or asked.grouping.by or asked.weights or asked.lower_is_better)
    wants_a_rate |= against is not None
    if systems and wants_a_rate:
        raise InputError("--systems makes a leaderboard, which takes no --of, --by, --against or other flag of a rate")
    battles = read_battles(source, systems, reading, golds) if systems else None
    if not (battles or wants_a_rate):
        battles = _usual_battles(source, reading, golds)
    if battles:
        # People's votes may be all that there is.
        judged_ones = {WHOLE: Part(battles.loaded, replace(reading, task=None))} if battles.seats else {}
        new, old = Criteria(source, judged_ones, []), None
    else:
        new = _with_any_games(source, reading, golds, asked.grouping, places_sheets=against is None)
        asked = asked._replace(grouping=_usual_grouping(new, asked.grouping, reading))
        old = None if against is None else asked.grouping.load(against, reading, golds, places_sheets=False)
    judged, notices = judged_runs(new, old, asked.grouping.within, rule)
    parts = {name: ShownVerdicts(new.source, own, rule) for name, own in judged.items()}
    judged = {name: own._replace(graded=parts[name].graded) for name, own in judged.items()}

    usual = [] if asked.of else _usual_verdicts(judged, asked.grouping)
    has_a_direction = all(match_label(label, _GOOD) for label in usual)
    # A change is better or worse, so there the user must say what counts, as for `measure`.
    if usual and (has_a_direction or (against is None and not asked.lower_is_better)):
        asked = asked._replace(of=usual)
    measurement = None
    if wants_a_rate:
        measurement = measurement_of(judged, asked, notices)
    elif not battles and (asked.of or any(map(_has_a_score, judged.values()))):
        try:
            measurement = measurement_of(judged, asked, notices)
        except InputError as error:  # The rows are still worth showing, not least if they all failed.
            notices = [*notices, Notice(code="not_scored", message=f"there is no figure: {error}")]
    cases = {
        name: CriterionVerdicts(*as_unseen(new.source, own.loaded, own.graded, own.rule)) for name, own in parts.items()
    }
    agreement = agreement_of(cases, asked.grouping) if cases else None
    board = leaderboard_of(battles) if battles else None
    return Results(parts, asked, has_a_direction, measurement, board, agreement, notices)


def _usual_battles(source: Any, reading: Reading, golds: GoldSource | None) -> Votes | None:
    """The battles of a table that has the usual columns of systems, and can be read as battles."""
    columns = []
    if isinstance(source, Verdicts) and not source.criteria:
        columns = input_of(source).graded.rows.table.columns
    elif is_tabular(source) and isinstance(table := opened(source, reading), Table):
        columns = list(table.first.cells)
    if all(column_named(side, columns) for side in _SIDES):
        with suppress(InputError):
            return read_battles(source, _SIDES, reading, golds)
    return None


def _with_any_games(
    source: Any, reading: Reading, golds: GoldSource | None, grouping: Grouping, places_sheets: bool
) -> Criteria:
    try:
        return grouping.load(source, reading, golds, places_sheets, needs_games=True)
    except InputError:  # Any other cause than missing games is raised again.
        return grouping.load(source, reading, golds, places_sheets)


def _usual_grouping(new: Criteria, given: Grouping, reading: Reading) -> Grouping:
    """The columns that were given, or else that of the systems. A scorecard has every criterion as it is."""
    if by := given.by if WHOLE in new.parts else given.within:
        return Grouping.of(by, reading)
    rows = next(iter(new.parts.values())).loaded.rows
    has_systems = rows.systems and len(set(rows.systems)) <= MAX_GROUPS
    return Grouping.of(rows.roles.systems[0] if has_systems else None, reading)


def _has_a_score(own: JudgedPart) -> bool:
    task = own.graded.rows.task
    return bool(own.criterion and own.criterion.of) or (bool(task.labels) and task.values() is not None)


def _usual_verdicts(judged: Mapping[str, JudgedPart], grouping: Grouping) -> list[str]:
    """The verdicts whose rate is most likely wanted: one of two classes, a pair's first item, or a system's passes."""
    if any(own.criterion and own.criterion.of for own in judged.values()):
        return []
    wanted = []
    for own in judged.values():
        task = own.graded.rows.task
        label_sets = {tuple(outcome.posterior) for outcome in own.graded.outcomes if outcome.posterior}
        labels = task.labels or (next(iter(label_sets)) if len(label_sets) == 1 and task.is_paired else ())
        if _has_a_score(own) or not (labels and label_sets):
            continue
        favourable = [label for word in (*_GOOD, *_POSITIVE) if (label := match_label(word, labels))]
        if len(labels) == 2 or task.is_paired or (favourable and grouping.by and not favourable[0].isdecimal()):
            wanted.append([*favourable, labels[0]][0])
    return list(dict.fromkeys(wanted))
