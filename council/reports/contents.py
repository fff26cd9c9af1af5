"""Everything that a report says, before it is drawn."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from council.aggregators.registry import DEFAULT, RuleSpec
from council.base.errors import InputError
from council.base.notices import Notice, notice_of, of_criteria, prefixed
from council.grading.sources import WHOLE, stakes_for
from council.protocols.rows import joined
from council.reports.attacks import check_stress
from council.reports.debate_records import DebateRecords, debate_records
from council.reports.failures import Failures, failures_in
from council.reports.results import Results
from council.reports.seat_habits import PairJudge, ScaleUse, pair_judges, scale_use
from council.reports.seat_records import SeatRecord, seat_records
from council.reports.shown_verdicts import ShownRow, ShownVerdicts
from council.reports.verdict_records import VerdictRecords, verdict_records
from council.studies.advice import YARDSTICKS
from council.studies.arms import FREE_ARMS
from council.studies.compare import run_comparison
from council.studies.metrics import Scores
from council.studies.prices import Prices
from council.studies.results import Comparison
from council.studies.select import Selection, selected
from council.studies.splits import TooFewLabels
from council.studies.stress import Stress
from council.studies.subjects import Subject, Subjects, subjects_apart, subjects_in

MOST_ROWS = 20_000
#: Of all the criteria together.
MOST_VERDICTS = 100_000
_FEWEST_TO_COMPARE = 10
_MOST_SEATS_TO_SELECT = 30


@dataclass(frozen=True)
class Workings:
    """How the council worked on one criterion. `browsed` are the rows on the page, by their place in the table."""

    verdicts: ShownVerdicts
    browsed: dict[int, ShownRow]
    given: VerdictRecords
    seats: list[SeatRecord]
    debates: DebateRecords | None
    scale: ScaleUse | None
    pair_judges: list[PairJudge]

    @classmethod
    def of(cls, verdicts: ShownVerdicts, rows: Iterable[int]) -> "Workings":
        browsed = {row: verdicts.at(row) for row in rows}
        return cls(
            verdicts=verdicts,
            browsed=browsed,
            given=verdict_records(verdicts),
            seats=seat_records(verdicts, browsed),
            debates=debate_records(list(browsed.values())),
            scale=scale_use(verdicts.traces),
            pair_judges=pair_judges(verdicts.traces),
        )


@dataclass(frozen=True)
class Contents:
    """A report's data, on so many `rows`. `scores` are of the rules that give a probability.

    `notices` are about the source, and `study_notices` about comparing rules on it.
    """

    results: Results
    rows: int
    parts: dict[str, Workings]
    failures: Failures
    comparison: Comparison | None
    scores: dict[str, Scores]
    selection: Selection | None
    stress: Stress | None
    notices: list[Notice]
    study_notices: list[Notice]


def contents_of(
    results: Results,
    labels: int | None,
    arms: Iterable[RuleSpec] | None,
    stress: Stress | None,
    prices: Prices | None,
    seed: int,
    progress: bool,
) -> Contents:
    parts = results.parts
    places = joined({name: own.graded.rows.keys for name, own in parts.items()})
    count = max(map(len, places.values()), default=0)
    notices = [*results.notices, *of_criteria({name: own.notices for name, own in parts.items()})]
    browsed = _browsed(results, places, count)
    if len(browsed) < count:
        end = "latest" if _is_served(parts.values()) else "first"
        message = (
            f"only {len(browsed):,} rows can be browsed, and give the seats' weights and the debates: "
            f"those that failed or that the page names, and the {end} of the rest"
        )
        notices.append(notice_of("report_truncated", message, rows=len(browsed)))
    subjects = _subjects(parts)
    comparison, scores, study_notices = _compared(subjects, parts, labels, arms, prices, seed, progress)
    if stress:
        study_notices += _checked(stress, parts)
    selection = None
    if subjects and len(subjects.seats) <= _MOST_SEATS_TO_SELECT:
        with suppress(InputError):  # There are too few questions or seats to choose by.
            selection = selected(subjects, prices, None, seed, by_name=True)
    workings = {
        name: Workings.of(own, (row for place in browsed if (row := places[name][place]) is not None))
        for name, own in parts.items()
    }
    study_notices = [notice for notice in dict.fromkeys(study_notices) if notice not in notices]
    failures = failures_in(parts, places)
    return Contents(results, count, workings, failures, comparison, scores, selection, stress, notices, study_notices)


def _is_served(parts: Iterable[ShownVerdicts]) -> bool:
    return any(own.is_served for own in parts)


def _browsed(results: Results, places: Mapping[str, list[int | None]], count: int) -> Collection[int]:
    """The table's rows that the page holds. Of a server's log, it is the latest that matter."""
    room = min(MOST_ROWS, MOST_VERDICTS // max(len(places), 1))
    if count <= room:
        return range(count)
    change = results.measurement.change if results.measurement else None
    agreements = [results.agreement, *results.agreement.criteria.values()] if results.agreement else []
    named = {x.id for own in agreements for x in own.mistakes} | {x.id for x in (change.worse if change else ())}

    def rank(place: int) -> tuple[bool, bool]:
        rows = [(own, row) for name, own in results.parts.items() if (row := places[name][place]) is not None]
        is_named = any(own.graded.rows.ids[row] in named for own, row in rows)
        return not is_named, all(own.outcomes[row].answer for own, row in rows)

    order = range(count)[:: -1 if _is_served(results.parts.values()) else 1]
    return sorted(sorted(order, key=rank)[:room])


def _subjects(parts: Mapping[str, ShownVerdicts]) -> Subjects | None:
    """What rules and seats can be compared on: the parts that have their games."""
    subjects = {
        name: Subject(own.graded.rows, stakes_for(own.loaded), name or None)
        for name, own in parts.items()
        if own.graded.rows.games
    }
    if not subjects:
        return None
    return subjects_in(subjects[WHOLE]) if WHOLE in subjects else subjects_apart(subjects, [])


def _compared(
    subjects: Subjects | None,
    parts: Mapping[str, ShownVerdicts],
    labels: int | None,
    arms: Iterable[RuleSpec] | None,
    prices: Prices | None,
    seed: int,
    progress: bool,
) -> tuple[Comparison | None, dict[str, Scores], list[Notice]]:
    if subjects is None:
        return None, {}, []
    tables = (own.graded.rows for own in parts.values())
    questions = max(len({rows.clusters[row] for row in rows.labelled}) for rows in tables)
    if questions < _FEWEST_TO_COMPARE:
        message = f"comparing rules takes {_FEWEST_TO_COMPARE} questions with a gold answer, and there are {questions}"
        return None, {}, [notice_of("too_few_to_compare", message, questions=questions, needed=_FEWEST_TO_COMPARE)]
    # The other rules would take most of a report's time.
    usual = {DEFAULT, "plurality", *YARDSTICKS, *(own.rule.name for own in parts.values())}
    arms = [name for name in FREE_ARMS if name in usual] if arms is None else arms
    try:
        comparison, bootstrap = run_comparison(
            {"": subjects}, labels=labels, arms=arms, seed=seed, prices=prices, progress=progress
        )
    except TooFewLabels as error:
        if labels is not None:
            raise
        return None, {}, [Notice(code="too_few_to_compare", message=str(error))]
    scores = {arm.arm: bootstrap.pooled[arm.arm] for arm in comparison.arms if arm.brier is not None}
    return comparison, scores, list(comparison.notices)


def _checked(stress: Stress, parts: Mapping[str, ShownVerdicts]) -> list[Notice]:
    if WHOLE not in parts or not parts[WHOLE].graded.rows.games:
        raise InputError("a stress test is of the votes on one criterion; if there are several, say --criterion")
    rows = parts[WHOLE].graded.rows
    pooled = [prefixed(x, "under attack, ") for x in stress.notices if x.code == "one_fit_for_criteria"]
    return [*check_stress(stress, list(map(rows.trace, rows.labelled))), *pooled]
