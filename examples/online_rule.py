"""A rule of your own that learns online and stops early: python online_rule.py council.yaml labelled.jsonl

The first 25 questions calibrate it. The others are asked one by one, and their answers come back as feedback.
To use it by name, write `aggregator: RunningRecord` in the council file, and give commands --plugin online_rule.py.
"""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Self

from council import Aggregator, Council, Trace, read_questions


class RunningRecord(Aggregator):
    """Each seat's opening answer weighs the log-odds of its record so far."""

    def fit(self, traces: Sequence[Trace], golds: Sequence[str]) -> Self:
        self.right: Counter[str] = Counter()
        self.wrong: Counter[str] = Counter()
        self.learn_from_feedback(traces, golds)
        return self

    def learn_from_feedback(self, traces: Sequence[Trace], golds: Sequence[str]) -> None:
        for trace, gold in zip(traces, golds, strict=True):
            for move in trace.up_to(1).moves:
                record = self.right if move.answer == gold else self.wrong
                record[move.seat] += 1

    def has_heard_enough(self, trace: Trace) -> bool:
        return True  # It reads only the opening round, so the later ones would be wasted.

    def posteriors(self, traces: Sequence[Trace]) -> list[dict[str, float]]:
        return [self.posterior(trace) for trace in traces]

    def posterior(self, trace: Trace) -> dict[str, float]:
        odds = dict.fromkeys(trace.labels, 1.0)
        for move in trace.up_to(1).moves:
            rivals = len(trace.labels) - 1
            odds[trace.answer_of(move)] *= rivals * (self.right[move.seat] + 1) / (self.wrong[move.seat] + 1)
        return {label: value / math.fsum(odds.values()) for label, value in odds.items()}


if __name__ == "__main__":
    council = Council.from_yaml(sys.argv[1], aggregator=RunningRecord())
    questions = list(read_questions(sys.argv[2]))
    council.calibrate(questions[:25])
    for question in questions[25:]:
        verdict = council.deliberate(question)
        print(f"{verdict.answer} at {verdict.confidence:.4f}; the answer was {question.gold}")
        for alarm in council.feedback(verdict, question.gold):
            print(f"drift alarm: {alarm}")
