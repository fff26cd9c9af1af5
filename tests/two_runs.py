"""Two runs of one evaluation, judged by simulated seats."""

import csv
import random
from pathlib import Path

SEATS = ["a", "b", "c"]


def judged(number, answer, truth, noise="", **more):
    """A row of votes by seats that are right nine times in ten. Its answer ends with the truth, for `label` to read."""
    dice = random.Random(f"{answer}/{noise}")
    wrong = "fail" if truth == "pass" else "pass"
    votes = {seat: truth if dice.random() < 0.9 else wrong for seat in SEATS}
    return {"id": f"r{number}", "query": f"Question {number}?", "response": f"{answer}: {truth}", **votes, **more}


def two_runs(rows=200, changed=40, worse=0):
    """The first rows are `changed`, and the first of those that passed are `worse`. The judges vote afresh on all."""
    truths = ["fail" if number % 4 == 3 else "pass" for number in range(rows)]
    fallen = [number for number in range(changed) if truths[number] == "pass"][:worse]
    old = [judged(number, f"Answer {number}", truth) for number, truth in enumerate(truths)]
    new = [
        judged(
            number, f"{'Reply' if number < changed else 'Answer'} {number}", "fail" if number in fallen else x, "new"
        )
        for number, x in enumerate(truths)
    ]
    return old, new


def truth_of(row):
    return row["response"].rpartition(": ")[2]


def with_golds(rows, which=lambda number: True):
    return [row | {"gold": truth_of(row) if which(number) else ""} for number, row in enumerate(rows)]


def without(rows, *columns):
    return [{name: cell for name, cell in row.items() if name not in columns} for row in rows]


def save(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return name


def lines_of(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def label(name, truth=truth_of):
    save(name, [line | {"gold": truth(line)} for line in lines_of(name)])
    return name


def as_verdicts(rows):
    """A verdict table that goes by the share of the votes, so that nothing need be fitted."""

    def verdict(row):
        chance = (2 * sum(row[seat] == "pass" for seat in SEATS) + 1) / 8
        cells = {"verdict": "pass" if chance > 0.5 else "fail", "confidence": max(chance, 1 - chance)}
        return cells | {"calibrated": True, "p_pass": chance, "p_fail": 1 - chance}

    return [cells | verdict(row) for cells, row in zip(without(rows, *SEATS), rows, strict=True)]


def write_for_the_manual(folder):
    """The files that docs/measuring.md speaks of."""
    old, new = two_runs(500, changed=50, worse=3)
    save(folder / "old.csv", as_verdicts(with_golds(old, lambda number: number % 5 == 1)))
    save(folder / "new.csv", as_verdicts(new))
    save(folder / "filled.csv", without(with_golds(old[:50] + new[:50]), *SEATS))
