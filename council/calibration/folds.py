"""Which of a table's labels may decide which of its rows."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from council.aggregators.auto.drift.history import MOST_EXAMPLES

#: The fold of a row whose group has no label, so that every label may decide it.
UNLABELLED = -1
_FEW_GROUPS = 50

T = TypeVar("T")


class Folds:
    """Rows that share one of the `groups` are in one fold. The split owes nothing to what the golds say."""

    def __init__(self, groups: Sequence[str], labelled: Sequence[int]) -> None:
        # In an order that is as good as random, and stays when rows are added or sorted.
        self._labelled = sorted(labelled, key=_scrambler(groups))
        in_order = dict.fromkeys(groups[row] for row in self._labelled)
        count = _fold_count(len(in_order))
        fold_of_group = {group: place % count for place, group in enumerate(in_order)}
        self.of_row = [fold_of_group.get(group, UNLABELLED) for group in groups]

    def labels_for(self, fold: int) -> list[int]:
        """The labelled rows that the fit for this fold may see."""
        return list(islice((row for row in self._labelled if self.of_row[row] != fold), MOST_EXAMPLES))


def batches_by_fold(cases: Iterable[tuple[int, T]], size: int) -> Iterator[tuple[int, list[T]]]:
    """Each case is a fold and an item. A batch is of one fold, so that one fit decides it."""
    items_in = defaultdict(list)
    for fold, item in cases:
        items_in[fold].append(item)
    for fold, items in items_in.items():
        for start in range(0, len(items), size):
            yield fold, items[start : start + size]


def _fold_count(groups: int) -> int:
    """Of few labels, a fit should miss few. Of very many, half are already as much as one fit uses."""
    if groups < _FEW_GROUPS:
        return 10
    return 5 if groups < 2 * MOST_EXAMPLES else 2


def _scrambler(groups: Sequence[str]) -> Callable[[int], int]:
    return lambda row: zlib.crc32(groups[row].encode())
