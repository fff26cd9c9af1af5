"""What went wrong in a run: the rows and requests that got no verdict, and each seat's failures by their cause."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from council.files.tables.json_rows import is_a_failed_request
from council.models.policy import POLICIES
from council.protocols.records import FailureKind
from council.protocols.tasks.pair import seat_of
from council.reports.shown_verdicts import ShownVerdicts


class SeatFailure(NamedTuple):
    """On how many `rows` a seat failed for one `cause`, with the first `message` that it gave."""

    seat: str
    cause: str
    rows: int
    message: str


class Failures(NamedTuple):
    """Counts of the table's rows: those that lack a verdict, an `uncalibrated` one, or that `lost_a_seat`.

    `causes` are those of the missing verdicts that no seat's failure on record explains.
    `requests` are those in a server's log that got no verdict, by their error.
    """

    no_verdict: int
    uncalibrated: int
    lost_a_seat: int
    seats: list[SeatFailure]
    causes: Counter[str]
    requests: Counter[str]


def failures_in(parts: Mapping[str, ShownVerdicts], places: Mapping[str, Sequence[int | None]]) -> Failures:
    """What went wrong in all the parts. `places` has each part's own number for each row of the table."""
    no_verdict, uncalibrated, lost_a_seat = set(), set(), set()
    rows_of: dict[tuple[str, FailureKind], set[int]] = defaultdict(set)
    messages: dict[tuple[str, FailureKind], str] = {}
    causes: Counter[str] = Counter()
    for name, own in parts.items():
        for place, row in enumerate(places[name]):
            if row is None:
                continue
            outcome, failures = own.outcomes[row], own.traces[row].failures
            if not outcome.answer:
                no_verdict.add(place)
                causes.update(notice.message for notice in outcome.notices if not failures)
            elif not outcome.calibrated:
                uncalibrated.add(place)
            if outcome.answer and failures:
                lost_a_seat.add(place)
            for failure in failures:
                key = (seat_of(failure.seat), failure.kind)
                rows_of[key].add(place)
                messages.setdefault(key, failure.message)
    seats = [
        SeatFailure(seat, POLICIES[kind].cause, len(rows), messages[seat, kind])
        for (seat, kind), rows in sorted(rows_of.items(), key=lambda item: -len(item[1]))
    ]
    logs = {own.loaded.traces for own in parts.values() if own.loaded.traces and not own.loaded.provenance}
    requests = Counter(error for log in logs for error in _errors_in(log))
    return Failures(len(no_verdict), len(uncalibrated), len(lost_a_seat), seats, causes, requests)


def _errors_in(log: Path) -> Iterator[str]:
    with open(log, "rb") as file:
        for line in file:
            with suppress(ValueError):  # The last line may be cut short.
                if b"failed_request_time" in line and is_a_failed_request(record := json.loads(line)):
                    yield str(record.get("error", ""))
