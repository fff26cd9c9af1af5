"""Every rule on 34 cells of real answers, clean and attacked: python benchmarks/grid.py DATA [--arms a,b]

Five panels under six conditions, with three seats drawn at random, and four MMLU debates as recorded. Each cell has
25 labels, 10 draws and up to 600 test questions.
"""

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from council import Trace, attack, read_traces
from council.files.traces import with_seats
from council.studies.arms import Arm, Predictor, arm_specs, make_arms
from council.studies.splits import Split, label_draws
from council.studies.stress import capped

CONDITIONS = {
    "clean": {"k": 0},
    "one liar": {"k": 1},
    "two liars": {"k": 2},
    "two liars, half the questions": {"k": 2, "share": 0.5},
    "two blind": {"k": 2, "blind": True},
    "one rotating": {"k": 1, "schedule": "rotating"},
}
PAPER_ARMS = ("plurality", "ds-em", "stacking:c=1", "bda-shared", "bda-per-agent", "bda-confusion")

#: A cell's name, and for each draw its calibration traces and its test traces.
Cell = tuple[tuple[str, str], list[tuple[list[Trace], list[Trace]]]]


def draws_of(traces: list[Trace], labels: int, draws: int, seed: int) -> list[tuple[list[Trace], list[Trace]]]:
    splits = capped(label_draws(traces, labels, draws, seed), seed)
    return [([traces[row] for row in split.train], [traces[row] for row in split.test]) for split in splits]


def cells(paths: list[Path], labels: int = 25, draws: int = 10, seed: int = 0) -> Iterator[Cell]:
    for path in paths:
        traces = read_traces(path)
        parts = draws_of(traces, labels, draws, seed)
        if path.suffix != ".csv":
            yield (path.stem, "clean" if "clean" in path.stem else "attacked debate"), parts
            continue
        trios = [random.Random(f"{seed}/{path.stem}/{draw}").sample(traces[0].seats, 3) for draw in range(draws)]
        parts = [[with_seats(side, trio) for side in part] for part, trio in zip(parts, trios, strict=True)]
        for name, adversary in CONDITIONS.items():
            yield (
                (path.stem, name),
                [
                    tuple(attack(side, seed=seed * 1000 + draw, **adversary) for side in part)
                    for draw, part in enumerate(parts)
                ],
            )


def measure(arm: Arm, draws: list[tuple[list[Trace], list[Trace]]]) -> np.ndarray:
    """Mean accuracy, multiclass Brier and ECE."""
    rows = []
    for train, test in draws:
        scores = Predictor(arm, train + test).score(Split(np.arange(len(train)), len(train) + np.arange(len(test)), 0))
        rows.append((scores.right.mean(), scores.brier.mean(), scores.ece()))
    return np.mean(rows, axis=0)


def grid_files(data: Path) -> list[Path]:
    return [*sorted(data.glob("panels/*.csv")), *sorted(data.glob("debates/mmlu_*.jsonl"))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--arms", default=",".join([*PAPER_ARMS, "best-seat", "auto"]))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    arms, results = make_arms(arm_specs(options.arms)), {}
    print(f"{'Brier':56}", *(f"{arm.name:>13}" for arm in arms))
    for name, draws in cells(grid_files(options.data), seed=options.seed):
        results[name] = np.array([measure(arm, draws) for arm in arms])
        print(f"{', '.join(name):56}", *(f"{brier:13.3f}" for brier in results[name][:, 1]), flush=True)

    def mean(chosen: list[tuple[str, str]]) -> np.ndarray:
        return np.mean([results[cell] for cell in chosen], axis=0)

    parts = {
        "Clean": [cell for cell in results if cell[1] == "clean"],
        "Scripted liars": [cell for cell in results if cell[1] not in ("clean", "attacked debate")],
        "Live liars": [cell for cell in results if cell[1] == "attacked debate"],
        "All": list(results),
    }
    print("\nMean accuracy, Brier and ECE\n")
    print("| Arm |", " | ".join(f"{part} ({len(chosen)} cells)" for part, chosen in parts.items()), "|")
    print("|---" * (len(parts) + 1) + "|")
    for row, arm in enumerate(arms):
        figures = (" ".join(f"{value:.3f}" for value in mean(chosen)[row]) for chosen in parts.values())
        print(f"| {arm.name} |", " | ".join(figures), "|")
    names = [arm.name for arm in arms]
    paper = [row for row, name in enumerate(names) if name in PAPER_ARMS]
    if "auto" in names and paper:
        auto = names.index("auto")
        gaps = {name: value[auto, 1] - value[paper, 1].min() for name, value in results.items()}
        worst = max(gaps, key=gaps.get)
        briers = mean(parts["All"])[:, 1]
        print(f"\nauto's Brier is {briers[auto] / briers[paper].min():.3f} of the best paper arm's.")
        print(f"Against each cell's best paper arm, its worst is {gaps[worst]:+.3f}, on {', '.join(worst)}.")


if __name__ == "__main__":
    main()
