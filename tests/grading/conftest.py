import csv

import pytest

from council import Council
from tests.provider import gold_of, honest

TASK = {"instructions": "Say yes if the number is odd.", "template": "Case: {{ case }}\nNote: {{ note }}"}


def cases(count, labelled=0):
    return [
        {"id": f"r{n}", "case": f"number {n}", "note": None, "ms": n, "gold": gold_of(n) if n < labelled else None}
        for n in range(count)
    ]


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows, **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture
def grader(provider, write):
    """Writes c.yaml for seats with these scripts, and loads it."""

    def make(settings=None, **scripts):
        scripts = scripts or {"a": honest, "b": honest}
        price = {"input": 1000, "output": 0}
        seats = [provider.seat(name, script, price=price, retries=0, concurrency=2) for name, script in scripts.items()]
        usual = {"seats": seats, "task": TASK, "candidates": ["yes", "no"], "protocol": {"rounds": 1}}
        return Council.from_yaml(write("c.yaml", usual | (settings or {})))

    return make
