"""Rubrics on recorded votes: python -m benchmarks.criteria DATA [DRAWS]

Each draw keeps the golds of 40 random rows, on all their criteria. The truth is the file's own: the golds that were
hidden for a verdict, and the mean of all the golds for a figure. DRAWS of 0 gives only the ratio of times.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from council import aggregate, measure

NAMES = ("mentalalign", "summeval", "hanna")
SCALE = [1, 2, 3, 4, 5]
LABELLED_ROWS = 40


def with_few_golds(votes: pd.DataFrame, seed: int) -> pd.DataFrame:
    chosen = np.random.default_rng(seed).choice(votes["id"].unique(), LABELLED_ROWS, replace=False)
    return votes.assign(gold=votes["gold"].where(votes["id"].isin(chosen)))


def score_a_draw(votes: pd.DataFrame, seed: int, path: Path, found: dict[str, list[float]]) -> None:
    shown = with_few_golds(votes, seed)
    shown.to_csv(path, index=False)
    cards = aggregate(path, scale=SCALE)
    table = cards.to_frame().set_index("id")
    for criterion, hidden in votes[shown["gold"].isna() & votes["gold"].notna()].groupby("criterion"):
        rows = table.loc[hidden["id"]]
        right = rows[f"{criterion}_verdict"].to_numpy() == hidden["gold"].to_numpy()
        found["gap"].append(abs(rows[f"{criterion}_confidence"].mean() - right.mean()))

    golds = votes.assign(gold=votes["gold"].astype(float))
    cells = golds.pivot_table("gold", "system", "criterion")
    overall = golds.groupby("criterion")["gold"].mean()
    totals = cells.mean(axis=1)
    result = measure(cards, by="system")
    figures = {
        "criteria": [(own, overall[name]) for name, own in result.criteria.items()],
        "total": [(result, overall.mean())],
        "cells": [(x, cells.at[key, name]) for name, own in result.criteria.items() for key, x in own.groups.items()],
        "systems' totals": [(rate, totals[system]) for system, rate in result.groups.items()],
        "differences": [(gap, totals[gap.first] - totals[gap.second]) for gap in result.differences],
    }
    for kind, pairs in figures.items():
        for figure, truth in pairs:
            found[f"{kind} given"].append(figure.interval is not None)
            if figure.interval:
                found[f"{kind} held"].append(figure.interval[0] - 1e-9 <= truth <= figure.interval[1] + 1e-9)
                found[f"{kind} width"].append(figure.interval[1] - figure.interval[0])


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def time_against_apart(votes: pd.DataFrame, folder: Path) -> float:
    """The time of `aggregate` from a file to a file, over the sum of its times on a file for each criterion."""
    votes.to_csv(folder / "all.csv", index=False)
    parts = []
    for criterion, part in votes.groupby("criterion"):
        parts.append(folder / f"{criterion}.csv")
        part.drop(columns="criterion").to_csv(parts[-1], index=False)
    together = least_seconds(lambda: aggregate(folder / "all.csv", folder / "all.out.csv", scale=SCALE))
    apart = least_seconds(lambda: [aggregate(x, x.with_suffix(".out.csv"), scale=SCALE) for x in parts])
    return together / apart


def main(data: Path, draws: int) -> None:
    recordings = {name: pd.read_csv(data / "criteria" / f"{name}.csv", dtype=str) for name in NAMES}
    with TemporaryDirectory() as folder:
        for golds, votes in (("40", with_few_golds(recordings[NAMES[0]], 0)), ("all", recordings[NAMES[0]])):
            ratio = time_against_apart(votes, Path(folder))
            print(f"{NAMES[0]}, {golds} rows labelled: aggregate takes {ratio:.2f} times its criteria apart")
        for name, votes in recordings.items() if draws else ():
            found: dict[str, list[float]] = defaultdict(list)
            for seed in range(draws):
                score_a_draw(votes, seed, Path(folder) / "votes.csv", found)
            print(f"{name}: " + ", ".join(f"{figure} {np.mean(values):.3f}" for figure, values in found.items()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 50)
