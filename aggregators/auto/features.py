"""The features of a trace that `auto` puts weights on."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from council.aggregators._core.tally import Floats, Tally

_MOST_CLASSES = 30


def seat_signals(tally: Tally) -> dict[str, Floats]:
    """Each seat's features, as [pattern, seat, candidate]. Later moves are shares, so repeating gains nothing."""
    return {
        "opening": tally.opening,
        "later": tally.later / np.maximum(tally.later.sum(axis=2, keepdims=True), 1),
        "challenged": tally.challenged / np.maximum(tally.challenged.sum(axis=2, keepdims=True), 1),
    }


def council_signals(tally: Tally) -> dict[str, Floats]:
    """Features of how the opening answers fell together, each as [pattern, candidate]."""
    votes = tally.opening.sum(axis=1)
    bare = np.array([options.kind.is_open for options in tally.options])[tally.options_of]
    signals = {
        "lone": (votes == 1) & (votes.max(axis=1, keepdims=True) > 1),
        "unanimous": (votes > 1) & (votes == votes.sum(axis=1, keepdims=True)),
        "none_of_these": bare[:, None] & (np.arange(votes.shape[1]) == tally.sizes[:, None] - 1),
    }
    return {name: signal.astype(np.float64) for name, signal in signals.items()}


def recurring_classes(tally: Tally) -> list[str]:
    """The labels that most questions offer. Only for these can a bias or a confusion weight be learned."""
    offered: Counter[str] = Counter()
    for options, times in zip(tally.options, np.bincount(tally.options_of[tally.pattern_of]), strict=True):
        if not options.kind.is_open:
            offered.update(dict.fromkeys(options.classes, times))
    return offered_by_most(offered, len(tally.pattern_of))


def offered_by_most(offered: Counter[str], questions: int) -> list[str]:
    """The classes that over half of the questions offer, sorted; none if they are too many to learn."""
    classes = sorted(name for name, times in offered.items() if 2 * times > questions)
    return classes if len(classes) <= _MOST_CLASSES else []


def class_signals(tally: Tally, classes: Sequence[str]) -> Floats:
    """One-hot encoding of each candidate's class, as [pattern, candidate, class]."""
    table = np.zeros((len(tally.options), tally.shape[2], len(classes)))
    for rows, options in zip(table, tally.options, strict=True):
        if options.kind.is_open:
            continue
        for row, name in zip(rows, options.classes, strict=False):
            row[:] = [name == known for known in classes]
    return table[tally.options_of]
