"""Checks on `auto` beyond the grid: python benchmarks/auto_validation.py DATA [held-out|labels|seats|moves|speed]"""

import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from grid import cells, draws_of, grid_files, measure

from council import Simulator, compare, make_aggregator, read_traces
from council.aggregators.auto.priors import Constants
from council.aggregators.auto.rule import Auto
from council.studies.arms import Arm, Predictor, make_arms
from council.studies.splits import Split

PAPER_ARMS = ["stacking", "bda-per-agent", "bda-confusion"]


def held_out(data: Path) -> None:
    """Choose the constants without one data set, and score that one, on other draws than the grid's."""
    choices = [
        replace(Constants(), honest=honest, spread=spread, liar=liar)
        for honest, spread, liar in product((0.5, 0.8, 1.2), (0.5, 1.0), (-2.0, -3.5))
    ]
    arms = [Arm("auto", type("Variant", (Auto,), {"constants": choice})()) for choice in choices]
    arms += make_arms(["bda-per-agent"])
    briers: dict[str, list[list[float]]] = {}
    for (name, _), draws in cells(grid_files(data), draws=4, seed=1):
        source = "mmlu debates" if (data / "debates" / f"{name}.jsonl").exists() else name
        briers.setdefault(source, []).append([measure(arm, draws)[1] for arm in arms])
    scored = []
    for source, rows in briers.items():
        others = np.mean([row for other, rest in briers.items() if other != source for row in rest], axis=0)
        best = int(others[:-1].argmin())
        scored += [(row[best], row[choices.index(Constants())], row[-1]) for row in rows]
        print(f"without {source}: {choices[best]}")
    chosen, shipped, paper = np.mean(scored, axis=0)
    print(f"Brier as a share of bda-per-agent's: {chosen / paper:.3f} held out, {shipped / paper:.3f} as shipped")


def labels(data: Path) -> None:
    paths = [path for path in grid_files(data) if path.stem in ("medqa", "mmlu_pro")]
    arm, pool = Arm("auto", Auto()), [draws for _, draws in cells(paths, labels=1000, draws=3)]
    for count in (0, 5, 10, 25, 50, 100, 300, 1000):
        scores = [
            Predictor(arm, train + test).score(Split(np.arange(count), len(train) + np.arange(len(test)), 0))
            for draws in pool
            for train, test in draws
        ]
        print(
            f"{count:5} labels: Brier {np.mean([s.brier.mean() for s in scores]):.3f}, "
            f"ECE {np.mean([s.ece() for s in scores]):.3f}"
        )


def seats(data: Path) -> None:
    """Whole panels, and the debates that are not in the grid."""
    for path in [*sorted(data.glob("panels/*.csv")), *sorted(data.glob("debates/truthfulqa*"))]:
        draws = draws_of(read_traces(path), 25, 10, 0)
        print(
            f"{path.stem:32}", *(f"{arm.name} {measure(arm, draws)[1]:.3f}" for arm in make_arms(["auto", *PAPER_ARMS]))
        )


def moves(data: Path) -> None:
    """On simulated games, in which being right is persuasive or is not."""
    for insight, count in product((0.0, 0.5), (25, 200)):
        traces = Simulator([0.6] * 3, candidates=4, persuadable=0.1, insight=insight).traces(1000)
        result = compare(traces, labels=count, draws=5, arms=["auto"], ablations=["rounds", "proposals"])
        names = ("auto", "auto [proposals only]", "auto [round 0]")
        print(f"insight {insight}, {count} labels:", *(f"{name} {result[name].brier:.3f};" for name in names))


def speed(data: Path) -> None:
    for size, candidates, count in [(3, 4, 25), (12, 4, 1000), (25, 100, 200)]:
        traces = Simulator([0.7] * size, candidates=candidates, rounds=2).traces(count)
        seconds = []
        for name in ("auto", "bda-per-agent"):
            rule, started = make_aggregator(name), time.perf_counter()
            rule.fit(traces, [trace.gold for trace in traces])
            seconds.append(time.perf_counter() - started)
        print(
            f"{size} seats, {candidates} candidates, {count} labels: {seconds[0]:.2f} s, "
            f"{seconds[0] / seconds[1]:.1f} times per-agent's"
        )


if __name__ == "__main__":
    for part in (held_out, labels, seats, moves, speed):
        if part.__name__.replace("_", "-") in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
