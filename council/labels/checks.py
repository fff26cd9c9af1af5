"""Whether a table's labels can stand for its other rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import pairwise
from statistics import fmean

from council.aggregators.drift.evidence import rates_differ
from council.base.notices import Notice, notice_of
from council.calibration.coverage import FEWEST_LABELS
from council.calibration.verdict import NOT_CALIBRATED
from council.protocols.openings import openings, sides_with_others
from council.protocols.rows import Rows
from council.protocols.trace import Trace

# Labels are called unlike the other rows only on strong evidence of a large difference.
_ODDS_OF_A_DIFFERENCE = 1000
_LARGE_DIFFERENCE = 0.2
_ODDS_OF_A_CHANGE = 20
_GOLDS_CHECKED = 500
_GOOD_AGREEMENT = 0.4
_STANDARD_ERRORS = 2.5

#: The codes of doubts that can't be worked out again once a sheet's golds are in the table.
OF_A_SHEET = ("golds_unlike_votes", "labels_outdated")
#: How the message of each doubt ends. In a verdict table's own cells, nothing else is left of it,
#: so these words are part of the stored format.
ADVICE = {
    "golds_unlike_votes": "label a new sheet or, if they are right, put them in the input's own column `gold`",
    "labels_outdated": "label those again, or use a new sheet in the place of the old, and decide the input again",
    "labels_unlike_rows": "label a random sample of them",
}


def doubts_told_by(warnings: Iterable[str], codes: Collection[str]) -> list[Notice]:
    """The doubts with these codes, as the warnings of verdicts tell of them."""
    messages = dict.fromkeys(text.removeprefix(NOT_CALIBRATED) for text in warnings)
    return [Notice(code=code, message=text) for text in messages for code in codes if text.endswith(ADVICE[code])]


def in_one_block(labelled: Sequence[int], answered: Sequence[int]) -> list[Notice]:
    if not FEWEST_LABELS <= len(labelled) <= len(answered) / 2 or labelled[-1] - labelled[0] >= len(labelled):
        return []
    message = (
        "the labels are all in one block of rows; if the table is sorted, label rows from `council sample` instead"
    )
    return [notice_of("labels_in_a_block", message, first=labelled[0] + 1, last=labelled[-1] + 1)]


def unlike_the_votes(rows: Rows) -> list[Notice]:
    """A notice if golds that were placed by id bear little on votes that agree well. They may be of other answers.

    Seats that agree through being right agree with the truth still more. Both are measured by Cohen's kappa.
    """
    if not (rows.are_golds_by_id and rows.games and rows.task.candidates):
        return []
    some = rows.in_fixed_order(row for row in rows.labelled if row in rows.sheet_golds)[:_GOLDS_CHECKED]
    votes = [list(openings(rows.game(row)).values()) for row in some]
    pairs = [pair for said in votes for pair in pairwise(said)]
    with_golds = [(vote, rows.gold_labels[row]) for row, said in zip(some, votes, strict=True) for vote in said]
    if len(pairs) < FEWEST_LABELS:
        return []
    mutual, with_the_golds = _kappa(pairs), abs(_kappa(with_golds))
    margin = max(mutual / 2, _STANDARD_ERRORS * math.sqrt(max(mutual, 0) / len(some)))
    if mutual < _GOOD_AGREEMENT or mutual - with_the_golds < margin:
        return []
    message = (
        "the seats agree with one another, but hardly with the golds that were matched by id, so those may be of other "
        f"answers; {ADVICE['golds_unlike_votes']}"
    )
    return [notice_of("golds_unlike_votes", message, among_seats=mutual, with_golds=with_the_golds)]


def _kappa(pairs: Sequence[tuple[str | None, str | None]]) -> float:
    first, second = (Counter(side) for side in zip(*pairs, strict=True))
    by_chance = sum(first[label] * second[label] for label in first) / len(pairs) ** 2
    agreed = sum(one == other for one, other in pairs) / len(pairs)
    return (agreed - by_chance) / (1 - by_chance) if by_chance < 1 else 0.0


def moved_mix(on_the_labels: Sequence[str], on_the_table: Sequence[str]) -> list[Notice]:
    """A notice if a verdict is far more common in a table than it was on the saved fit's labels."""
    now, then = Counter(on_the_table), Counter(on_the_labels)
    for answer in sorted(now) if then else ():
        here, there = now[answer] / now.total(), then[answer] / then.total()
        if here - there < _LARGE_DIFFERENCE:
            continue
        before, after = ([given == answer for given in answers] for answers in (on_the_labels, on_the_table))
        if rates_differ(before, after, _ODDS_OF_A_CHANGE):
            message = (
                f"{here:.0%} of the verdicts are {answer!r:.60}, against {there:.0%} of the saved fit's labels, so the "
                "rows or the seats have changed and the confidence may be wrong; label a sample of this table"
            )
            return [notice_of("mix_moved", message, answer=answer, share=here, on_labels=there)]
    return []


def changed_seat(own: Sequence[Trace], earlier: Sequence[Trace]) -> str | None:
    """A seat whose accuracy differs between the earlier labels and the table's few, which they would outvote."""
    now, then = (_by_seat(traces, _is_right) for traces in (own, earlier))
    changed = (
        seat for seat in sorted(now.keys() & then.keys()) if rates_differ(now[seat], then[seat], _ODDS_OF_A_CHANGE)
    )
    return next(changed, None)


def unlike_the_rest(labels: Iterable[Trace], others: Iterable[Trace]) -> list[Notice]:
    """A notice if a seat sides with the rest far more or less off the labels: it changed, or they were picked."""
    on_labels, on_others = (_by_seat(traces, _sides_with_others) for traces in (labels, others))
    for seat in sorted(on_labels.keys() & on_others.keys()):
        here, there = (sum(hits[seat]) / len(hits[seat]) for hits in (on_labels, on_others))
        odds = _ODDS_OF_A_DIFFERENCE * len(on_labels)
        if abs(here - there) >= _LARGE_DIFFERENCE and rates_differ(on_labels[seat], on_others[seat], odds):
            message = (
                f"seat {seat} sides with the others on {here:.0%} of the labelled rows and {there:.0%} of the rest, "
                f"so it has changed, or the labels don't stand for the rest; {ADVICE['labels_unlike_rows']}"
            )
            return [notice_of("labels_unlike_rows", message, seat=seat, on_labels=here, on_others=there)]
    return []


def picked_by_answer(labels: Iterable[Trace], others: Iterable[Trace]) -> list[Notice]:
    """A notice if most seats give an answer far more often on the labels than on the rest.

    It reads the votes, since a fit on labels of one class blurs the very difference that would give them away.
    """
    on_labels, on_others = (list(map(_majority, traces)) for traces in (labels, others))
    for answer in sorted(set(filter(None, on_labels))) if on_others else ():
        hits = [[given == answer for given in answers] for answers in (on_labels, on_others)]
        here, there = map(fmean, hits)
        if here - there >= _LARGE_DIFFERENCE and rates_differ(hits[0], hits[1], _ODDS_OF_A_DIFFERENCE):
            message = (
                f"most seats say {answer!r:.60} on {here:.0%} of the labelled rows and {there:.0%} of the rest, "
                "so no interval would hold; label rows from `council sample`"
            )
            return [notice_of("labels_not_random", message, answer=answer, on_labels=here, on_others=there)]
    return []


def _majority(trace: Trace) -> str | None:
    backers = Counter(openings(trace).values())
    return next((answer for answer, count in backers.items() if 2 * count > backers.total()), None)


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
