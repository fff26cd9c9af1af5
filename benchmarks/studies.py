"""How long studies take, beside `aggregate`: python benchmarks/studies.py DATA [CHECKOUT ...]

Each figure is the CPU time of a whole command, the least of three turns. Any other checkouts are timed as well.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from simulated_provider import running

HERE = Path(__file__).parent.parent
LABELS = 200
ROWS = 20_000
TURNS = 3
ACCURACIES = {"a": 0.85, "b": 0.75, "c": 0.7}


def seconds(checkout: Path, folder: Path, command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    arguments = [sys.executable, "-m", "council", *command.split()]
    subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def write_triviaqa(data: Path, folder: Path) -> None:
    table = pd.read_csv(data / "systems" / "triviaqa.csv", dtype=str, keep_default_na=False)
    is_labelled = table.index.isin(table.sample(LABELS, random_state=0).index)
    table.assign(gold=table["gold"].where(is_labelled, "")).to_csv(folder / "triviaqa.csv", index=False)


def write_a_decided_table(checkout: Path, folder: Path) -> None:
    """A table with simulated games beside it, which are copies of one that was played; and the same as votes."""
    dice = np.random.default_rng(0)
    truth = dice.random(ROWS) < 0.5
    table = pd.DataFrame({"id": [f"r{row}" for row in range(ROWS)]})
    table["question"] = [f"Claim {row}: " + "the passage says that this is so. " * 12 + "Is it?" for row in range(ROWS)]
    table["gold"] = np.where(dice.permutation(ROWS) < LABELS, np.where(truth, "yes", "no"), "")
    votes = {seat: np.where(truth == (dice.random(ROWS) < x), "yes", "no") for seat, x in ACCURACIES.items()}
    table.assign(**votes).to_csv(folder / "votes.csv", index=False)
    table.to_csv(folder / "table.csv", index=False)
    table[:1].to_csv(folder / "one.csv", index=False)
    with running() as url:
        seats = [{"name": seat, "model": "openai/quick", "api_base": url} for seat in ACCURACIES]
        council = {"seats": seats, "candidates": ["yes", "no"], "protocol": {"rounds": 1}}
        (folder / "council.yaml").write_text(json.dumps(council))
        seconds(checkout, folder, "decide council.yaml one.csv -o first.csv")
    game = json.loads((folder / "first.traces.jsonl").read_text())
    with open(folder / "graded.traces.jsonl", "w") as file:
        for row, (name, question) in enumerate(zip(table["id"], table["question"], strict=True)):
            moves = [move | {"answer": votes[move["seat"]][row]} for move in game["moves"]]
            print(json.dumps(game | {"id": name, "question": question, "moves": moves}), file=file)


def main(data: Path, checkouts: list[Path]) -> None:
    jobs = {
        "aggregate triviaqa.csv -o out.csv": ["report triviaqa.csv", "select triviaqa.csv"],
        "aggregate votes.csv -o out.csv": ["decide council.yaml table.csv -o graded.csv"],
    }
    for checkout in checkouts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_triviaqa(data, folder)
            write_a_decided_table(checkout, folder)
            for yardstick, commands in jobs.items():
                turns = [[seconds(checkout, folder, x) for x in (yardstick, *commands)] for _ in range(TURNS)]
                base, *times = np.min(turns, axis=0)
                for command, time in zip(commands, times, strict=True):
                    name = command.split()[0]
                    print(f"{checkout.name}: {name} {time:.1f} s, {time / base:.1f} times aggregate's {base:.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [HERE, *map(Path, sys.argv[2:])])
