"""The verdicts of a file, summed up: their answers, their notices, and the fits that gave them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from council.base.notices import Notice
from council.grading.cross_fitting import RowOutcome
from council.reports.shown_verdicts import ShownVerdicts

_MOST_LISTED = 12


@dataclass(frozen=True)
class Counts:
    """Counts of verdicts. `accuracy` and `confidence` are both of the `labelled` ones, so that they compare."""

    verdicts: int
    calibrated: int
    abstained: int
    failed: int
    labelled: int
    accuracy: float | None
    confidence: float | None


class FitRecord(NamedTuple):
    """The verdicts that one fit and rule gave, and when."""

    fit: str | None
    rule: str
    first: datetime
    last: datetime
    counts: Counts


@dataclass(frozen=True)
class VerdictRecords:
    """A summary of a file's verdicts. `answers` and `notices` have the commonest, each with its count."""

    counts: Counts
    answers: list[tuple[str, int]]
    notices: list[tuple[Notice, int]]
    fits: list[FitRecord]


def verdict_records(verdicts: ShownVerdicts) -> VerdictRecords:
    outcomes = verdicts.outcomes
    rows = verdicts.graded.rows
    golds = {row: rows.gold_labels[row] for row in rows.labelled}
    times: Counter[str] = Counter()
    first_of_its_kind: dict[str, Notice] = {}
    for outcome in outcomes:
        # A table's warnings have lost their codes.
        kinds = {notice.message if notice.code == "other" else notice.code: notice for notice in outcome.notices}
        times.update(kinds.keys())
        for kind, notice in kinds.items():
            first_of_its_kind.setdefault(kind, notice)
    by_fit: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for row, verdict in verdicts.stored.items():
        by_fit[verdict.fit, verdict.aggregator].append(row)
    fits = []
    for (fit, rule), given in by_fit.items():
        moments = sorted((verdicts.stored[row].time for row in given), key=datetime.timestamp)
        fits.append(FitRecord(fit, rule, moments[0], moments[-1], _counts((outcomes[x], golds.get(x)) for x in given)))
    return VerdictRecords(
        counts=_counts((outcome, golds.get(row)) for row, outcome in enumerate(outcomes)),
        answers=Counter(outcome.answer for outcome in outcomes if outcome.answer).most_common(_MOST_LISTED),
        notices=[(first_of_its_kind[kind], count) for kind, count in times.most_common(_MOST_LISTED)],
        fits=fits,
    )


def _counts(with_golds: Iterable[tuple[RowOutcome, str | None]]) -> Counts:
    everything = list(with_golds)
    decided = [(outcome, gold) for outcome, gold in everything if outcome.answer]
    labelled = [(outcome, gold) for outcome, gold in decided if gold is not None]
    claimed = [outcome.posterior[outcome.answer] for outcome, _ in labelled if outcome.answer in outcome.posterior]
    return Counts(
        verdicts=len(decided),
        calibrated=sum(outcome.calibrated for outcome, _ in decided),
        abstained=sum(outcome.abstained for outcome, _ in decided),
        failed=len(everything) - len(decided),
        labelled=len(labelled),
        accuracy=fmean(outcome.answer == gold for outcome, gold in labelled) if labelled else None,
        confidence=fmean(claimed) if claimed else None,
    )
