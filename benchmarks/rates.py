"""Coverage and width of `measure`: python benchmarks/rates.py DATA [DRAWS] [NAME ...]

Each draw hides all but a random few of a file's golds. The truth is the mean of all of them. It needs the `benchmarks`
extra.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_ci

from council import measure
from council.measurement.prediction_powered import wilson
from council.measurement.results import Measurement

LABELS = (50, 100, 300)
# For each name: the file, and the class whose rate is measured, or None for a mean score from 1 to 5.
CASES = {
    "triviaqa": ("systems/triviaqa.csv", "1"),
    "summeval_rare": ("systems/summeval_rare.csv", "1"),
    "realmistake": ("panels/realmistake.csv", "error"),
    # These played no part in choosing the interval.
    "llmbar_pairs": ("pairs/llmbar.csv", "1"),
}
# Slow, and run only by name.
FURTHER = {"mmlu_pro": ("panels/mmlu_pro.csv", "C"), "consistency": ("ratings/summeval_consistency.csv", None)}
Interval = tuple[float, float]


def numbers(column: pd.Series, of: str | None) -> np.ndarray:
    return (column.astype(float) if of is None else column == of).to_numpy(dtype=float)


def peers(golds: np.ndarray, judge: np.ndarray, labelled: np.ndarray, of: str | None) -> Iterator[tuple[str, Interval]]:
    known = golds[labelled]
    margin = 1.96 * known.std(ddof=1) / np.sqrt(len(known))
    yield "labels alone", wilson(known.mean(), len(known)) if of else (known.mean() - margin, known.mean() + margin)
    with warnings.catch_warnings(action="ignore"):
        low, high = ppi_mean_ci(known, judge[labelled], judge[~labelled], alpha=0.05)
    yield "ppi-python", (float(low[0]), float(high[0]))


def by_system(result: Measurement, truths: pd.Series) -> Iterator[tuple[str, Interval, float]]:
    for name, rate in result.groups.items():
        if rate.interval:
            yield "each system", rate.interval, truths[name]
    for gap in result.differences:
        if gap.interval:
            yield "differences", gap.interval, truths[gap.first] - truths[gap.second]


def run(path: Path, of: str | None, labels: int, draws: int) -> str:
    table = pd.read_csv(path, dtype=str, keep_default_na=False)
    golds = numbers(table["gold"], of)
    judges = [numbers(table[name], of) for name in table.columns.difference(["id", "gold", "group", "system"])]
    # The peer is given the best judge with hindsight.
    judge = max(judges, key=lambda votes: abs(np.corrcoef(votes, golds)[0, 1]) if votes.std() else 0)
    by = "system" if "system" in table else None
    found = defaultdict(list)
    others = []
    for draw in range(draws):
        labelled = np.zeros(len(table), dtype=bool)
        labelled[np.random.default_rng([2026, labels, draw]).permutation(len(table))[:labels]] = True
        hidden = table.assign(gold=table["gold"].where(labelled, ""))
        result = measure(hidden, of=of, by=by, scale=None if of else range(1, 6))
        intervals = [("measure", result.interval)] if result.interval else []
        intervals += peers(golds, judge, labelled, of)
        if of:
            intervals.append(("counting", wilson(result.counted, len(table))))
        scored = [(name, interval, golds.mean()) for name, interval in intervals]
        if by:
            scored += by_system(result, pd.Series(golds).groupby(table[by]).mean())
        for name, (low, high), truth in scored:
            found[name].append((low - 1e-9 <= truth <= high + 1e-9, high - low))
        is_withheld = result.interval is None
        others.append((result.worth, abs(result.value - golds.mean()), abs(result.counted - golds.mean()), is_withheld))
    means = {name: np.mean(values, axis=0) for name, values in found.items()}
    worth, error, counting_error, withheld = np.mean(others, axis=0)
    by_width = labels * (means["labels alone"][1] / means["measure"][1]) ** 2
    cells = [f"{name} {covered:.1%} {width:.3f}" for name, (covered, width) in means.items()]
    return (
        f"{'; '.join(cells)}; worth {by_width:.0f} by width, {worth:.0f} as reported; "
        f"off by {error:.3f}, counting by {counting_error:.3f}; withheld {withheld:.1%}"
    )


if __name__ == "__main__":
    draws = int(sys.argv[2]) if len(sys.argv) > 2 else 300
    for case in sys.argv[3:] or CASES:
        file, wanted = (CASES | FURTHER)[case]
        for count in LABELS:
            print(f"{case}, {count} labels: {run(Path(sys.argv[1]) / file, wanted, count, draws)}", flush=True)
