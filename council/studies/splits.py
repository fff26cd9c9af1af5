"""Which questions are for fitting and which for testing. A cluster is never on both sides."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from council.aggregators._core.labelled import FOLDS, group_numbers, stratified_folds
from council.aggregators._core.tally import Ints
from council.base.errors import InputError
from council.protocols.trace import Trace

MAX_DRAWS = 1000


class TooFewLabels(InputError):
    """The labels are too few for a study."""


class Split(NamedTuple):
    """The rows to fit on and to test on.

    `train` is in random order, so its start is a smaller fair sample. Folds of one partition share a `draw`.
    """

    train: Ints
    test: Ints
    draw: int


def label_draws(traces: Sequence[Trace], labels: int, draws: int, seed: int) -> list[Split]:
    """Random splits, each with `labels` rows to fit on from as many groups as can be spared. No gold is read."""
    if labels < 1 or not 1 <= draws <= MAX_DRAWS or seed < 0:
        raise InputError(f"`labels` must be at least 1, `draws` 1 to {MAX_DRAWS}, and `seed` not negative")
    groups = group_numbers(traces)
    count = int(groups.max()) + 1
    splits = []
    for draw in range(draws):
        rng = np.random.default_rng([seed, draw])
        order = rng.permutation(count)
        sizes = np.bincount(groups)[order].cumsum()
        fewest_needed = int(np.searchsorted(sizes, labels)) + 1
        can_spare = min(labels, count // 2)
        taken = max(fewest_needed, can_spare)
        if taken >= count:
            raise TooFewLabels(
                f"{labels} labels leave nothing to test on: there are {len(traces)} rows in {count} clusters"
            )
        spent = np.isin(groups, order[:taken])
        rows = rng.permutation(np.flatnonzero(spent))
        train = _round_robin(rows, groups)[:labels]
        splits.append(Split(train, np.flatnonzero(~spent), draw))
    return splits


def _round_robin(rows: Ints, groups: Ints) -> Ints:
    """The rows reordered so that every group gives its first before any gives its second."""
    seen: Counter[int] = Counter()
    turns = []
    for group in groups[rows]:
        turns.append(seen[group])
        seen[group] += 1
    return rows[np.argsort(turns, kind="stable")]


def outer_folds(traces: Sequence[Trace], seed: int) -> list[Split]:
    if group_numbers(traces).max() + 1 < FOLDS:
        raise TooFewLabels(f"{FOLDS}-fold cross-validation needs at least {FOLDS} clusters of labelled questions")
    return folds_of(traces, seed)


def folds_of(traces: Sequence[Trace], seed: int) -> list[Split]:
    """Up to five folds, stratified by gold."""
    _, strata = np.unique([trace.gold or "" for trace in traces], return_inverse=True)
    fold = stratified_folds(strata, group_numbers(traces), FOLDS, seed)
    rng = np.random.default_rng(seed)
    splits = []
    for number in np.unique(fold):
        train = rng.permutation(np.flatnonzero(fold != number))
        splits.append(Split(train, np.flatnonzero(fold == number), draw=0))
    return splits


def recorded_window(traces: Sequence[Trace]) -> Split | None:
    """The split that a sleeper or a policy shift was played against, if the traces hold both of its sides."""
    phase = np.array([trace.attack.phase if trace.attack else None for trace in traces], dtype=object)
    groups = group_numbers(traces)
    train = np.flatnonzero(phase == "calibration")
    test = np.flatnonzero((phase == "deployment") & ~np.isin(groups, groups[train]))
    return Split(train, test, 0) if len(train) and len(test) else None
