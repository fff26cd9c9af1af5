"""From a table to verdicts: python benchmarks/tables.py speed | memory | calibration DATA | example

`speed` and `memory` use simulated seats, `calibration` recorded ones, and `example` real local models.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
import psutil
from crowdkit.aggregation import DawidSkene
from simulated_provider import running

from council import Council, aggregate

ROWS = 200_000
ACCURACIES = (0.8, 0.7, 0.65, 0.6, 0.4)
SEATS = [f"s{number}" for number in range(len(ACCURACIES))]
SHARE_MISSING = 0.02
TURNS = 3
EXAMPLE = Path(__file__).parent.parent / "examples" / "grade_rag"


def simulated_votes(questions: int, classes: int, labels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """A wide table whose first `labels` rows have a gold, and every row's true answer."""
    rng = np.random.default_rng(0)
    names = np.array(list("ABCDEFGHIJ"[:classes]), dtype=object)
    truth = rng.integers(classes, size=(questions, 1))
    wrong = (truth + rng.integers(1, classes, (questions, len(SEATS)))) % classes
    said = names[np.where(rng.random(wrong.shape) < ACCURACIES, truth, wrong)]
    said[rng.random(said.shape) < SHARE_MISSING] = None
    table = pd.DataFrame(said, columns=SEATS)
    table.insert(0, "id", [f"q{number}" for number in range(questions)])
    table.insert(1, "gold", np.where(np.arange(questions) < labels, names[truth[:, 0]], None))
    return table, names[truth[:, 0]]


def as_long(wide: pd.DataFrame) -> pd.DataFrame:
    long = wide.melt(["id", "gold"], var_name="worker", value_name="label").dropna(subset="label")
    return long.rename(columns={"id": "task"})


def with_crowd_kit(source: Path, output: Path) -> None:
    table = pd.read_csv(source)
    long = table if "worker" in table else as_long(table)
    posterior = DawidSkene().fit_predict_proba(long[["task", "worker", "label"]])
    verdicts = posterior.add_prefix("p_").assign(verdict=posterior.idxmax(axis=1), confidence=posterior.max(axis=1))
    if "worker" in table:
        verdicts.to_csv(output)
    else:
        table.join(verdicts, on="id").to_csv(output, index=False)


def seconds(work: Callable[[Path, Path], object], source: Path, output: Path) -> float:
    output.unlink(missing_ok=True)
    started = time.perf_counter()
    work(source, output)
    return time.perf_counter() - started


def accuracy(output: Path, truth: np.ndarray) -> float:
    table = pd.read_csv(output)
    rows = table.iloc[:, 0].str.removeprefix("q").astype(int)
    return float((table["verdict"] == truth[rows]).mean())


def speed(folder: Path) -> None:
    """The two take turns, with their libraries imported. crowd-kit has its default settings, and uses no labels."""
    source, ours, theirs = (folder / name for name in ("votes.csv", "ours.csv", "theirs.csv"))
    for shape, questions in (("wide", ROWS), ("long", ROWS // len(SEATS))):
        for classes, labels in ((2, 100), (4, 100), (4, questions)):
            table, truth = simulated_votes(questions, classes, labels)
            (table if shape == "wide" else as_long(table)).to_csv(source, index=False)
            times = [(seconds(aggregate, source, ours), seconds(with_crowd_kit, source, theirs)) for _ in range(TURNS)]
            print(
                f"{shape}, {questions:,} questions, {classes} classes, {labels:,} labels: "
                f"{median(b / a for a, b in times):.1f} times as fast ({min(a for a, _ in times):.1f} s against "
                f"{min(b for _, b in times):.1f} s); right on {accuracy(ours, truth):.1%} against "
                f"{accuracy(theirs, truth):.1%}",
                flush=True,
            )


def peak_memory(*arguments: object) -> int:
    """Of one `council` command, in bytes."""
    command = [sys.executable, "-m", "council", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak


def memory(folder: Path) -> None:
    """Rows of 2 kB, of which 100 have a gold. The second run finds every game played."""
    with running() as url:
        council = {
            "seats": [{"model": "openai/quick", "api_base": url}],
            "task": {"instructions": "Say yes if the passage supports the claim.", "template": "{{passage}} {{claim}}"},
            "candidates": ["yes", "no"],
            "protocol": {"rounds": 1},
        }
        (folder / "c.yaml").write_text(json.dumps(council))
        peaks = []
        for rows in (2_000, 20_000):
            with open(folder / "t.csv", "w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["id", "passage", "claim", "gold"])
                for row in range(rows):
                    gold = ("yes", "no")[row % 2] if row < 100 else None
                    writer.writerow([row, f"Fact {row} is so. " * 120, f"Claim {row}.", gold])
            paths = (folder / "c.yaml", folder / "t.csv", "-o", folder / f"{rows}.csv")
            peaks.append([peak_memory("decide", *paths) for _ in range(2)])
    for name, small, large in zip(("playing", "deciding again"), *peaks, strict=True):
        print(f"memory, {name}: {large / small:.2f} times as much at 20,000 rows as the {small // 2**20} MB at 2,000")


def calibration(data: Path, labels: int = 30, draws: int = 20) -> None:
    """All but a random few of each panel's golds are hidden, and the other rows' verdicts are scored on them."""
    for path in sorted(data.glob("panels/*.csv")):
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
        scores = []
        for draw in range(draws):
            hidden = table.index.isin(table.sample(len(table) - labels, random_state=draw).index)
            verdicts = aggregate(table.assign(gold=table["gold"].mask(hidden)))
            rest = verdicts.to_frame()[hidden]
            right = rest["verdict"] == table["gold"][hidden]
            scores.append(
                (right.mean(), rest["confidence"].mean(), verdicts.summary.accuracy, rest["calibrated"].mean())
            )
        right, sure, foretold, calibrated = map(fmean, zip(*scores, strict=True))
        print(
            f"{path.stem}: right on {right:.1%} at a confidence of {sure:.1%}; the summary said {foretold:.1%}; "
            f"{calibrated:.1%} marked calibrated"
        )


def example(folder: Path) -> None:
    """Scored on the rows that are not in the labelled sheet."""
    council = Council.from_yaml(EXAMPLE / "council.yaml")
    key = pd.read_csv(EXAMPLE / "answer_key.csv")
    rest = ~key["id"].isin(pd.read_csv(EXAMPLE / "labelled.csv")["id"])
    for golds in (None, EXAMPLE / "labelled.csv"):
        table = council.decide(EXAMPLE / "answers.csv", folder / "graded.csv", golds=golds).to_frame()[rest]
        right = table["verdict"] == key["gold"][rest]
        print(f"labels: {bool(golds)}; right on {right.sum()} of {len(right)}, at {table['confidence'].mean():.0%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        part = {"speed": speed, "memory": memory, "calibration": calibration, "example": example}[sys.argv[1]]
        part(Path(sys.argv[2] if len(sys.argv) > 2 else scratch))
