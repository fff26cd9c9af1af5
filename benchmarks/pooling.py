"""Each system's pooled figure on recorded votes: python -m benchmarks.pooling DATA [DRAWS [FILE...]]

Each draw keeps 200 of a file's golds, at random. The truth is the mean of all of a system's golds in that file, so
the few rows that have none are left out. The last table is a simulation: on a share of one system's answers, every
judge's recorded vote is changed to a pass. It is skipped if files are named, as in criteria/hanna.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from council import measure
from council.measurement.results import Rate

LABELS = 200
RATE: dict[str, Any] = {"of": "1"}
SCORE: dict[str, Any] = {"scale": [1, 2, 3, 4, 5]}
FILES = {
    "systems/summeval_rare": RATE,
    "criteria/summeval": SCORE,
    "systems/triviaqa": RATE,
    "criteria/mentalalign": SCORE,
    "criteria/hanna": SCORE,
}


def with_few_golds(votes: pd.DataFrame, labels: int, seed: int) -> pd.DataFrame:
    return votes.assign(gold=votes["gold"].sample(labels, random_state=seed))


def record(rate: Rate, truth: float, name: object) -> dict[str, Any]:
    assert rate.pooled is not None
    found = {"name": name, "counted": rate.counted - truth, "flagged": rate.pooled.is_contradicted}
    for kind, figure in (("own", rate), ("pooled", rate.pooled)):
        found[kind] = figure.value - truth
        if figure.interval:
            low, high = figure.interval
            found |= {f"{kind} width": high - low, f"{kind} held": float(low - 1e-9 <= truth <= high + 1e-9)}
    return found


def a_draw(votes: pd.DataFrame, asked: dict[str, Any], labels: int, seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    result = measure(with_few_golds(votes, labels, seed), by="system", **asked)
    golds = votes.assign(gold=votes["gold"].astype(float))
    if result.criteria:
        cells = golds.pivot_table("gold", "system", "criterion")
        totals = cells.mean(axis=1)
        for name, own in result.criteria.items():
            for system, rate in own.groups.items():
                yield ", a criterion", record(rate, cells.at[system, name], (system, name))
    else:
        totals = golds.groupby("system")["gold"].mean()
    for system, rate in result.groups.items():
        yield ", the total" if result.criteria else "", record(rate, totals[system], system)


def summary(records: list[dict[str, Any]]) -> dict[str, float]:
    found = pd.DataFrame(records)
    own, counted, pooled = (np.sqrt((found[kind] ** 2).mean()) for kind in ("own", "counted", "pooled"))
    both = found.dropna(subset=["own width", "pooled width"])
    return {
        "error": pooled,
        "/ own": pooled / own,
        "/ counting": pooled / counted,
        "width / own": both["pooled width"].mean() / both["own width"].mean(),
        "given": found["pooled held"].notna().mean(),
        "held": found["pooled held"].mean(),
        "worst": found.groupby("name")["pooled held"].mean().min(),
        "flagged": found["flagged"].mean(),
    }


def on_the_files(data: Path, draws: int, names: Iterable[str]) -> pd.DataFrame:
    records = defaultdict(list)
    for name in names:
        votes = pd.read_csv(data / f"{name}.csv", dtype=str).dropna(subset="gold")
        designs = {name: LABELS}
        if "criterion" in votes:
            designs[f"{name}, {LABELS} for each"] = LABELS * votes["criterion"].nunique()
        for title, labels in designs.items():
            for seed in range(draws if labels == LABELS else max(draws // 3, 1)):
                for part, found in a_draw(votes, FILES[name], labels, seed):
                    records[title + part].append(found)
    return pd.DataFrame({name: summary(found) for name, found in records.items()}).T


def with_a_gaming_system(data: Path, draws: int) -> pd.DataFrame:
    votes = pd.read_csv(data / "systems/triviaqa.csv", dtype=str)
    truth = votes["gold"].astype(float).groupby(votes["system"]).mean()
    gamer = truth.idxmin()
    judges = votes.columns.difference(["id", "gold", "group", "system"])
    lines = {}
    for share, labels in ((0, 200), (0.25, 200), (0.5, 200), (1, 200), (0.25, 600), (0.5, 600)):
        its_own, others = [], []
        for seed in range(draws):
            gamed = votes.copy()
            is_gamed = np.random.default_rng([seed, 1]).random(len(votes)) < share
            gamed.loc[is_gamed & (votes["system"] == gamer), judges] = "1"
            for system, rate in measure(with_few_golds(gamed, labels, seed), by="system", **RATE).groups.items():
                (its_own if system == gamer else others).append(record(rate, truth[system], system))
        means = pd.DataFrame(its_own)[["counted", "pooled", "own", "flagged", "pooled held", "own held"]].mean()
        of_others = pd.DataFrame(others)[["pooled held", "flagged"]].mean().add_prefix("others ")
        lines[f"{share:.0%} gamed, {labels} labels"] = pd.concat([means, of_others])
    return pd.DataFrame(lines).T


def main(data: Path, draws: int, names: list[str]) -> None:
    print(on_the_files(data, draws, names or FILES).round(3).to_string(), flush=True)
    if names:
        return
    print("The gaming system's mean errors, how often it is flagged, and how often intervals held:")
    print(with_a_gaming_system(data, draws).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 60, sys.argv[3:])
