"""Several raters' golds for one row, and what they come to."""

from collections import Counter
from collections.abc import Iterable

from council.protocols.tasks.task import Task


def consensus(golds: Iterable[str], task: Task) -> list[str]:
    """The commonest of these golds or, on a scale, their median. There are several if the raters are split."""
    golds = sorted(golds)
    if task.is_ordered and set(golds) <= set(task.labels):
        golds.sort(key=task.labels.index)
        return list(dict.fromkeys([golds[(len(golds) - 1) // 2], golds[len(golds) // 2]]))
    counts = Counter(golds)
    return [gold for gold, count in counts.items() if count == max(counts.values())]
