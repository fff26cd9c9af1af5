"""Which labels can be taken for a fair sample. People send feedback sorted by class, or only on mistakes.

Either shows as a run that chance would hardly give: of one class in the order given, or of one outcome among verdicts
of which others were passed over. Such labels are held back, and those of one class wait for the other classes.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from council.aggregators.drift.records import Example

# A run of one outcome is cut where its chance falls below this.
_UNLIKELY_OUTCOMES = 0.05
# However the other labels fell, mistakes and confirmations are taken to come at no more than these rates.
_MOST_MISTAKES = 0.7
_MOST_CONFIRMATIONS = 0.98
#: So many verdicts in a row, all labelled, can't have been picked by their outcome.
IN_A_ROW = 20
# The chance that fair labels hold a run of one class that is taken for sorting.
_UNLIKELY_CLASSES = 0.02
# Sorted labels may exceed their class's share in calibration, which is itself uncertain, by this factor.
_LEEWAY = 1.25
_MOST_CLASSES = 30


class Sample(NamedTuple):
    """The labels sorted by whether they are a fair sample, as positions among them."""

    #: Those that seem picked by whether the verdict was right.
    picked: set[int]
    #: Those that came in a run of one class.
    sorted: set[int]
    #: Those to learn from, in the order given.
    fair: list[int]


def screen(labels: Sequence[Example], calibration: Sequence[Example]) -> Sample:
    """Find the labels that are a fair sample. `labels` are in the order given; `calibration` shows the class mix."""
    picked = _picked_by_outcome(labels)
    classes = [label.gold_class for label in labels]
    shares = _class_shares(classes, calibration)
    in_runs = _sorted_by_class(classes, shares) if len(shares) <= _MOST_CLASSES else set()
    kept = [place for place in range(len(labels)) if place not in picked]
    if not in_runs:
        return Sample(picked, in_runs, kept)

    counts = Counter(classes[place] for place in kept)
    common = [name for name, share in shares.items() if share >= 0.5 / len(shares)]
    # The size of the largest sample that has about calibration's mix.
    size = min((counts[name] + 1) / shares[name] for name in common)
    room = Counter({name: int(_LEEWAY * size * share) for name, share in shares.items()})
    room.subtract(classes[place] for place in kept if place not in in_runs)
    fair = []
    for place in kept:
        if place not in in_runs:
            fair.append(place)
        elif room[classes[place]] > 0:
            room[classes[place]] -= 1
            fair.append(place)
    return Sample(picked, in_runs, fair)


def stretches(labels: Sequence[Example]) -> list[int]:
    """For each label, how many verdicts in a row around its own have one."""
    serials = sorted({label.seen.serial for label in labels})
    length: dict[int, int] = {}
    for _, group in groupby(enumerate(serials), key=lambda pair: pair[1] - pair[0]):
        stretch = [serial for _, serial in group]
        length |= dict.fromkeys(stretch, len(stretch))
    return [length[label.seen.serial] for label in labels]


def _picked_by_outcome(labels: Sequence[Example]) -> set[int]:
    outcomes = [label.right for label in labels]
    totals = Counter(outcomes)
    stretch = stretches(labels)
    picked = set()
    as_asked = sorted(range(len(labels)), key=lambda place: labels[place].seen.serial)
    for right, group in groupby(as_asked, key=outcomes.__getitem__):
        run = list(group)
        none_passed_over = labels[run[-1]].seen.serial - labels[run[0]].seen.serial < len(run)
        if right is None or none_passed_over:
            continue
        confidence = fmean(labels[place].seen.confidence or 0 for place in run)
        elsewhere = (totals[right] - len(run)) / (totals[True] + totals[False] - len(run) + 1)
        if right:
            chance = min(max(confidence, elsewhere), _MOST_CONFIRMATIONS)
        else:
            chance = min(max(1 - confidence, elsewhere), _MOST_MISTAKES)
        for earlier, place in enumerate(run):
            if chance**earlier < _UNLIKELY_OUTCOMES and stretch[place] < IN_A_ROW:
                picked.add(place)
    return picked


def _class_shares(classes: Sequence[str], calibration: Sequence[Example]) -> dict[str, float]:
    """Each class's share in calibration, by Laplace's rule, over the classes that were ever the answer."""
    counts = Counter(example.gold_class for example in calibration)
    names = {*counts, *classes}
    return {name: (counts[name] + 1) / (counts.total() + len(names)) for name in names}


def _sorted_by_class(classes: Sequence[str], shares: dict[str, float]) -> set[int]:
    found = set()
    for name, group in groupby(range(len(classes)), key=classes.__getitem__):
        run = list(group)
        if len(classes) * shares[name] ** len(run) < _UNLIKELY_CLASSES:
            found.update(run)
    return found
