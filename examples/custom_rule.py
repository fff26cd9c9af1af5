"""A decision rule of your own, set against the built-in ones: python custom_rule.py votes.csv

Or by name: council compare votes.csv --plugin custom_rule.py --arms AccuracyWeighted,plurality
"""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Self

from council import Aggregator, Trace, compare


class AccuracyWeighted(Aggregator):
    """Each proposal counts as often as its seat was right in calibration."""

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        pairs = zip(traces, golds, strict=True)
        self.right = Counter(move.seat for trace, gold in pairs for move in trace.moves if move.answer == gold)
        return self

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        scores = [{x: 1 + sum(self.right[m.seat] for m in t.moves if m.answer == x) for x in t.labels} for t in traces]
        return [{label: score / sum(row.values()) for label, score in row.items()} for row in scores]


if __name__ == "__main__":
    print(compare(sys.argv[1], labels=25, arms=[AccuracyWeighted(), "plurality", "bda-per-agent"]).recommendation)
