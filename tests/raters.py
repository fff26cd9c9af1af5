"""Simulated votes on rows of several topics, and simulated raters' golds for them."""

import csv

import numpy as np

TOPICS = ["billing", "refunds", "shipping", "returns"]
OTHER = {"pass": "fail", "fail": "pass"}


def study(count=200, seats=(0.85, 0.8, 0.75), raters=(0.92, 0.92), hard=0.0, seed=0):
    """Rows, and each rater's golds. On the share `hard` of the refunds, every seat is misled."""
    rng, own = np.random.default_rng(seed), np.random.default_rng([seed, 1])
    rows, golds = [], [{} for _ in raters]
    for number in range(count):
        truth, topic = "fail" if rng.random() < 0.3 else "pass", TOPICS[number % 4]
        seen = OTHER[truth] if rng.random() < hard and topic == "refunds" else truth
        votes = {name: seen if own.random() < skill else OTHER[seen] for name, skill in zip("abc", seats, strict=False)}
        rows.append({"id": f"q{number}", "topic": topic, "question": f"Reply {number}", **votes})
        for its, skill in zip(golds, raters, strict=True):
            its[f"q{number}"] = truth if rng.random() < skill else OTHER[truth]
    return rows, golds


def lines_of(golds):
    return [{"id": name, "rater": f"r{n}", "gold": gold} for n, its in enumerate(golds) for name, gold in its.items()]


def save(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_for_the_manual(folder):
    """The rubric misleads the seats on refunds. A third of the labels are held out."""
    rows, golds = study(300, seats=(0.92, 0.88, 0.8), raters=(0.95, 0.95), hard=0.5)
    save(folder / "rubric1.csv", rows)
    for name, its in zip(["ann.csv", "ben.csv"], golds, strict=True):
        lines = [{"id": x, "gold": gold, "holdout": "yes" * (n % 3 == 0)} for n, (x, gold) in enumerate(its.items())]
        save(folder / name, lines)
