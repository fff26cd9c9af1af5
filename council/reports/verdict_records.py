"""The verdicts of a file, counted: by their answer, by their notices, and by the fit that gave them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from council.calibration.verdict import Verdict
from council.reports.shown_verdicts import ShownVerdicts

_MOST_LISTED = 12


class NoticeRecord(NamedTuple):
    """On how many `rows` one kind of notice stands. Unless they all `are_alike`, the `message` is only the first."""

    message: str
    rows: int
    are_alike: bool


class FitRecord(NamedTuple):
    """The `verdicts` that one saved fit and rule gave, and when."""

    fit: str | None
    rule: str
    first: datetime
    last: datetime
    verdicts: int
    calibrated: int


@dataclass(frozen=True)
class VerdictRecords:
    """Counts of a file's verdicts. `answers` and `notices` have the commonest."""

    answers: list[tuple[str, int]]
    notices: list[NoticeRecord]
    fits: list[FitRecord]


def verdict_records(verdicts: ShownVerdicts) -> VerdictRecords:
    decided = [outcome for outcome in verdicts.outcomes if outcome.answer]
    messages: dict[tuple[str, str], list[str]] = defaultdict(list)
    for outcome in decided:
        # A table's warnings have lost their codes. Seats' failures are counted from the games.
        kinds = {
            (x.code, x.message if x.code == "other" else str(x.data.get("seat"))): x.message
            for x in outcome.notices
            if x.code != "seat_failed"
        }
        for kind, message in kinds.items():
            messages[kind].append(message)
    commonest = sorted(messages.values(), key=len, reverse=True)[:_MOST_LISTED]
    by_fit: dict[tuple[str | None, str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts.stored.values():
        by_fit[verdict.fit, verdict.aggregator].append(verdict)
    fits = []
    for (fit, rule), given in by_fit.items():
        moments = sorted((verdict.time for verdict in given), key=datetime.timestamp)
        fits.append(FitRecord(fit, rule, moments[0], moments[-1], len(given), sum(x.calibrated for x in given)))
    return VerdictRecords(
        answers=Counter(outcome.answer for outcome in decided).most_common(_MOST_LISTED),
        notices=[NoticeRecord(own[0], len(own), len(set(own)) == 1) for own in commonest],
        fits=fits,
    )
