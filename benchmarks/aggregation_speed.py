"""Speed and memory of the BDA rules, on simulated votes: python benchmarks/aggregation_speed.py"""

import gc
import time
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from crowdkit.aggregation import DawidSkene

from council import Trace, compare, make_aggregator

RULES = ("bda-shared", "bda-per-agent", "bda-confusion")
ACCURACIES = (0.8, 0.7, 0.65, 0.6, 0.4)


def simulated_votes(count: int, size: int = 4) -> list[Trace]:
    rng, labels = np.random.default_rng(0), list("ABCDEFGHIJ"[:size])
    gold = rng.integers(size, size=(count, 1))
    wrong = (gold + rng.integers(1, size, (count, len(ACCURACIES)))) % size
    said = np.where(rng.random(wrong.shape) < ACCURACIES, gold, wrong)
    return [
        Trace.from_votes(
            labels, [{f"s{s}": labels[vote] for s, vote in enumerate(votes)}], id=str(n), gold=labels[gold[n, 0]]
        )
        for n, votes in enumerate(said)
    ]


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        gc.collect()
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fit_and_predict(name: str, traces: list[Trace]) -> None:
    make_aggregator(name).fit(traces, [trace.gold or "" for trace in traces]).posteriors(traces)


def main() -> None:
    for size in (2, 4):
        traces = simulated_votes(100_000, size)
        table = pd.DataFrame(
            [(t.id, m.seat, m.answer) for t in traces for m in t.moves], columns=["task", "worker", "label"]
        )
        reference = seconds(partial(DawidSkene().fit_predict_proba, table), 1)
        print(f"100,000 questions, 5 seats, {size} candidates: crowd-kit's DawidSkene takes {reference:.1f} s")
        for name in RULES:
            large, small = partial(fit_and_predict, name, traces), partial(fit_and_predict, name, traces[:10_000])
            print(
                f"  {name:14} {reference / seconds(large):5.1f} times faster; ten times the questions take "
                f"{seconds(large) / seconds(small):.1f} times the time "
                f"and {peak_bytes(large) / peak_bytes(small):.1f} times the memory"
            )
    traces = simulated_votes(4500)
    for labels in (25, None):
        print(f"compare, 4,500 questions, labels={labels}: {seconds(partial(compare, traces, labels=labels), 1):.1f} s")


if __name__ == "__main__":
    main()
