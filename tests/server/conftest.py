from contextlib import ExitStack

import httpx
import pytest

from council import Council
from tests.provider import gold_of, honest, propose
from tests.serving import serving

RUBRIC = "Pass only if the number is odd."


def grade(request):
    """Right under whichever candidates it is offered, in which the first stands for an odd number."""
    offered = [line.split('"')[1] for line in request.text.splitlines() if line.startswith('- "')]
    return propose(offered[gold_of(request.number) == "no"], "It is so.")


def graded(count, candidates=("pass", "fail")):
    return [{"question": f"Question number {n}?", "gold": candidates[n % 2 == 0]} for n in range(1000, 1000 + count)]


@pytest.fixture
def start(provider, write, tmp_path):
    """Writes c.yaml, serves it, and returns a client. Each call starts another server on the same files."""

    def start(settings=None, scripts=(honest, honest), labels=(), **options):
        price = {"input": 100, "output": 0}
        seats = [provider.seat(name, x, price=price, retries=0) for name, x in zip("ab", scripts, strict=True)]
        usual = {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]}
        council = Council.from_yaml(write("c.yaml", usual | (settings or {})))
        if labels:
            council.calibrate(labels)
        address = running.enter_context(serving(council, tmp_path / "c.served.jsonl", **options))
        return httpx.Client(base_url=f"http://{address}", timeout=60)

    with ExitStack() as running:
        yield start
