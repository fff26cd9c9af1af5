"""Whether a table's labels can stand for its other rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from council.aggregators.drift.evidence import rates_differ
from council.base.notices import Notice, notice_of
from council.calibration.coverage import FEWEST_LABELS
from council.protocols.openings import openings, sides_with_others
from council.protocols.trace import Trace

# Labels are called unlike the other rows only on strong evidence of a large difference.
_ODDS_OF_A_DIFFERENCE = 1000
_LARGE_DIFFERENCE = 0.2
_ODDS_OF_A_CHANGE = 20


def in_one_block(labelled: Sequence[int], answered: Sequence[int]) -> list[Notice]:
    if not FEWEST_LABELS <= len(labelled) <= len(answered) / 2 or labelled[-1] - labelled[0] >= len(labelled):
        return []
    message = (
        "the labels are all in one block of rows; if the table is sorted, label rows from `council sample` instead"
    )
    return [notice_of("labels_in_a_block", message, first=labelled[0] + 1, last=labelled[-1] + 1)]


def changed_seat(own: Sequence[Trace], earlier: Sequence[Trace]) -> str | None:
    """A seat whose accuracy differs between the earlier labels and the table's few, which they would outvote."""
    now, then = (_by_seat(traces, _is_right) for traces in (own, earlier))
    changed = (
        seat for seat in sorted(now.keys() & then.keys()) if rates_differ(now[seat], then[seat], _ODDS_OF_A_CHANGE)
    )
    return next(changed, None)


def unlike_the_rest(labels: Iterable[Trace], others: Iterable[Trace]) -> list[Notice]:
    """A notice if a seat sides with the rest far more or less off the labels: it turned, or the labels were picked."""
    on_labels, on_others = (_by_seat(traces, _sides_with_others) for traces in (labels, others))
    for seat in sorted(on_labels.keys() & on_others.keys()):
        here, there = (sum(hits[seat]) / len(hits[seat]) for hits in (on_labels, on_others))
        odds = _ODDS_OF_A_DIFFERENCE * len(on_labels)
        if abs(here - there) >= _LARGE_DIFFERENCE and rates_differ(on_labels[seat], on_others[seat], odds):
            message = (
                f"seat {seat} sides with the others on {here:.0%} of the labelled rows and {there:.0%} of the rest, "
                "so it has changed, or the labels don't stand for the rest; label a random sample of them"
            )
            return [notice_of("labels_unlike_rows", message, seat=seat, on_labels=here, on_others=there)]
    return []


def _by_seat(traces: Iterable[Trace], test: Callable[[Trace], dict[str, bool]]) -> dict[str, list[bool]]:
    hits = defaultdict(list)
    for trace in traces:
        if trace.was_asked_in_turn:
            continue
        for seat, hit in test(trace).items():
            hits[seat].append(hit)
    return hits


def _is_right(trace: Trace) -> dict[str, bool]:
    return {seat: answer == trace.gold for seat, answer in openings(trace).items()}


def _sides_with_others(trace: Trace) -> dict[str, bool]:
    return sides_with_others(openings(trace))
