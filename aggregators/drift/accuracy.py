"""With labels: whether verdicts are right as often as they claim, and whether each seat is as right as it was."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from council.aggregators.drift.alarm import Alarm
from council.aggregators.drift.evidence import (
    NARROW_SLACK,
    SLACK,
    WINDOW,
    Trial,
    change_in,
    excess_of_failures,
    rates_differ,
    threshold,
)
from council.aggregators.drift.fairness import Sample
from council.aggregators.drift.records import Example

# A seat has changed if its accuracy crossed chance, and moved by this much.
_TURNED_BY = 0.3
_ODDS_TO_NAME = 20


def overconfidence_alarm(
    labels: Sequence[Example], sample: Sample, calibration: Sequence[Example], tested_from: int, false_alarm: float
) -> Alarm | None:
    """An alarm if verdicts are wrong more often than they claim, allowing for how the labels were chosen.

    Among labels that seem picked by their outcome, every verdict passed over counts as right. Those sorted by class
    are held only to the council's record on that class.
    """
    on_class = _class_records(calibration) if sample.sorted else {}
    tested = []
    trials = []
    previous = None
    for place in sorted(range(len(labels)), key=lambda place: labels[place].seen.serial):
        label = labels[place]
        passed_over = 0 if previous is None else max(label.seen.serial - previous - 1, 0)
        previous = label.seen.serial
        if not label.seen.calibrated or label.seen.time < tested_from:
            continue
        claimed = label.seen.confidence or 0
        if place in sample.sorted:
            claimed = min(claimed, on_class.get(label.gold_class, 0))
        tested.append(label)
        if place in sample.picked:
            trials.append(Trial(1 - claimed + NARROW_SLACK, not label.right, passed_over))
        else:
            trials.append(Trial(1 - claimed + SLACK, not label.right))
    change = excess_of_failures(trials)
    if change is None or change.log_evidence < threshold("overconfidence", false_alarm):
        return None
    since = tested[change.start :]
    right = sum(bool(label.right) for label in since)
    confidence = fmean(label.seen.confidence or 0 for label in since)
    return Alarm(
        kind="overconfidence",
        cause="questions",
        since=since[0].seen.time,
        message=f"verdicts are wrong too often: {right} of {len(since)} were right, at {confidence:.0%} confidence",
        evidence={"log_evidence": change.log_evidence, "labels": len(since), "right": right, "confidence": confidence},
    )


def accuracy_alarm(
    examples: Sequence[Example], tested_from: int, reference: Sequence[Example], false_alarm: float
) -> Alarm | None:
    """An alarm if a seat's accuracy has crossed chance.

    `examples` are fair labels in the order asked. `reference` is what the fit began with.
    """
    examples = examples[-2 * WINDOW :]
    seats = sorted(examples[-1].seen.said) if examples else []
    if not seats:
        return None
    earliest = next((row for row, x in enumerate(examples) if x.seen.time >= tested_from), len(examples))
    codes = {None: -1, False: 0, True: 1}
    change = change_in(np.array([[codes[_hit(x, seat)] for seat in seats] for x in examples]), 2, earliest)
    if change is None or change.log_evidence < threshold("accuracy", false_alarm):
        return None
    before = examples[: change.start]
    after = examples[change.start :]
    turned = [seat for seat in seats if _crossed(seat, before, after) and _crossed(seat, reference or before, after)]
    if not turned:
        return None
    alarm = Alarm(kind="accuracy", since=after[0].seen.time, message="", evidence={"log_evidence": change.log_evidence})
    return _naming(alarm, turned, before, after)


def with_turned_seats(alarm: Alarm, before: Sequence[Example], after: Sequence[Example]) -> Alarm | None:
    """The alarm with the further seats that the labels now show to have changed, if there are any."""
    others = [seat for seat in after[-1].seen.said if seat not in alarm.seats] if after else []
    turned = [seat for seat in others if rates_differ(hits(before, seat), hits(after, seat), _ODDS_TO_NAME)]
    if alarm.cause == "questions":
        # Harder questions lower every seat's accuracy too, but not below that of guessing.
        turned = [seat for seat in turned if _crossed(seat, before, after)]
    return _naming(alarm, [*alarm.seats, *turned], before, after) if turned else None


def hits(examples: Sequence[Example], seat: str) -> list[bool]:
    """Whether the seat was right, on each question that it answered."""
    return [hit for example in examples if (hit := _hit(example, seat)) is not None]


def _hit(example: Example, seat: str) -> bool | None:
    answer = example.seen.fair_answer(seat)
    return None if answer is None else answer == example.trace.gold


def _crossed(seat: str, before: Sequence[Example], after: Sequence[Example]) -> bool:
    if not (hits(before, seat) and hits(after, seat)):
        return False
    low, high = sorted([fmean(hits(before, seat)), fmean(hits(after, seat))])
    guessing = fmean(1 / example.seen.size for example in after)
    return high - low >= _TURNED_BY and low <= guessing / 2


def _naming(alarm: Alarm, turned: Sequence[str], before: Sequence[Example], after: Sequence[Example]) -> Alarm:
    def share(examples: Sequence[Example], seat: str) -> str:
        return f"{hits(examples, seat).count(True)} of {len(hits(examples, seat))}"

    seats = tuple(sorted(turned))
    changes = (f"{seat} (right {share(before, seat)} before, {share(after, seat)} since)" for seat in seats)
    update = {"kind": "accuracy", "cause": "turned", "seats": seats, "message": f"changed: {', '.join(changes)}"}
    return alarm.model_copy(update=update)


def _class_records(calibration: Sequence[Example]) -> dict[str, float]:
    """How often the verdict was right on each class, less a standard error."""
    outcomes: dict[str, list[bool]] = {}
    for example in calibration:
        outcomes.setdefault(example.gold_class, []).append(bool(example.right))
    return {name: max(fmean(found) - 0.5 / math.sqrt(len(found)), 0) for name, found in outcomes.items()}
