"""Everything that a report says, before it is drawn."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from council.aggregators.registry import DEFAULT, RuleSpec
from council.base.errors import InputError
from council.base.notices import Notice, notice_of, prefixed
from council.config.stakes import Stakes
from council.measurement.results import Measurement
from council.protocols.trace import real_seats_in
from council.reports.attacks import check_stress
from council.reports.debate_records import DebateRecords, debate_records
from council.reports.seat_habits import PairJudge, ScaleUse, pair_judges, scale_use
from council.reports.seat_records import SeatRecord, seat_records
from council.reports.shown_verdicts import Shown, ShownVerdicts
from council.reports.verdict_records import VerdictRecords, verdict_records
from council.studies.advice import YARDSTICKS
from council.studies.arms import FREE_ARMS
from council.studies.compare import run_comparison
from council.studies.metrics import Scores
from council.studies.prices import Prices
from council.studies.results import Comparison
from council.studies.select import Selection, selected
from council.studies.stress import Stress
from council.studies.subjects import Subject, subjects_in

MOST_DELIBERATIONS = 20_000
_FEWEST_TO_COMPARE = 10
_MOST_SEATS_TO_SELECT = 30


@dataclass(frozen=True)
class Contents:
    """A report's data. `browsed` are the deliberations on the page; `scores` are of rules that give a probability."""

    verdicts: ShownVerdicts
    browsed: list[Shown]
    given: VerdictRecords
    seats: list[SeatRecord]
    debates: DebateRecords | None
    comparison: Comparison | None
    scores: dict[str, Scores]
    selection: Selection | None
    stress: Stress | None
    measurement: Measurement | None
    scale: ScaleUse | None
    pair_judges: list[PairJudge]
    notices: list[Notice]


def _usual_arms(verdicts: ShownVerdicts) -> list[RuleSpec]:
    """The default rule, that of the verdicts, and what they must beat. The other rules take most of a report's time."""
    return [name for name in FREE_ARMS if name in (DEFAULT, verdicts.rule.name, "plurality", *YARDSTICKS)]


def contents_of(
    verdicts: ShownVerdicts,
    *,
    stakes: Stakes,
    labels: int | None,
    arms: Iterable[RuleSpec] | None,
    stress: Stress | None,
    measurement: Measurement | None,
    prices: Prices | None,
    seed: int,
    progress: bool,
) -> Contents:
    traces = verdicts.traces
    table = verdicts.graded.rows
    notices = list(verdicts.notices)
    if stress:
        notices += check_stress(stress, list(map(table.trace, table.labelled)))
        notices += [prefixed(x, "under attack, ") for x in stress.notices if x.code == "one_fit_for_criteria"]
    rows = range(len(traces))
    # Of a server's log, it is the latest that matter.
    end = "last" if verdicts.is_served else "first"
    rows = rows[-MOST_DELIBERATIONS:] if verdicts.is_served else rows[:MOST_DELIBERATIONS]
    if len(rows) < len(traces):
        message = f"only the {end} {len(rows):,} deliberations can be browsed, and give the weights and debates"
        notices.append(notice_of("report_truncated", message, rows=len(rows)))
    questions = len({table.clusters[row] for row in table.labelled})
    subjects = subjects_in(Subject(table, stakes))
    comparison = None
    scores = {}
    if questions >= _FEWEST_TO_COMPARE:
        comparison, bootstrap = run_comparison(
            {"": subjects},
            labels=labels,
            arms=_usual_arms(verdicts) if arms is None else arms,
            seed=seed,
            prices=prices,
            progress=progress,
        )
        scores = {arm.arm: bootstrap.pooled[arm.arm] for arm in comparison.arms if arm.brier is not None}
        notices += [notice for notice in comparison.notices if notice not in notices]
    else:
        message = f"comparing rules takes {_FEWEST_TO_COMPARE} questions with a gold answer, and there are {questions}"
        notices.append(notice_of("too_few_to_compare", message, questions=questions, needed=_FEWEST_TO_COMPARE))
    selection = None
    if len(real_seats_in(traces)) <= _MOST_SEATS_TO_SELECT:
        with suppress(InputError):  # There are too few questions or seats to choose by.
            selection = selected(subjects, prices, None, seed, by_name=False)
    browsed = {row: verdicts.at(row) for row in rows}
    return Contents(
        verdicts=verdicts,
        browsed=list(browsed.values()),
        given=verdict_records(verdicts),
        seats=seat_records(traces, {row: shown.verdict for row, shown in browsed.items()}),
        debates=debate_records(list(browsed.values())),
        comparison=comparison,
        scores=scores,
        selection=selection,
        stress=stress,
        measurement=measurement,
        scale=scale_use(traces),
        pair_judges=pair_judges(traces),
        notices=notices,
    )
