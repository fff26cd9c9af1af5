import random
from dataclasses import replace

import pytest

from council import Council
from council.aggregators.escalation import Escalator
from tests.provider import gold_of, propose

ESCALATE = {"name": "auto", "escalate": True, "audit": 0}


def judge(name, accuracy):
    def script(request):
        is_right = random.Random(f"{name}/{request.number}").random() < accuracy
        return propose(gold_of(request.number + (not is_right)))

    return script


@pytest.fixture(autouse=True)
def _seeded_audits(monkeypatch):
    """A live council draws them by its fit's id, which differs from run to run."""
    why = Escalator.why_everyone
    monkeypatch.setattr(Escalator, "why_everyone", lambda self, *asked: why(replace(self, salt=""), *asked))


@pytest.fixture
def escalating(provider, write):
    """Writes c.yaml for seats on the loopback server, and loads it. A seat is an accuracy or a script."""

    def make(settings=None, prices=None, **seats):
        seats = seats or {"weak": 0.7, "strong": 1, "fair": 0.8}
        scripts = {name: seat if callable(seat) else judge(name, seat) for name, seat in seats.items()}
        listed = [
            provider.seat(name, script, price={"input": (prices or {}).get(name, 1), "output": 0}, retries=0)
            for name, script in scripts.items()
        ]
        usual = {"seats": listed, "candidates": ["yes", "no"], "protocol": {"rounds": 1}, "aggregator": ESCALATE}
        return Council.from_yaml(write("c.yaml", usual | (settings or {})))

    return make


def ask(council, count, start=1000):
    return [council.deliberate(f"Question number {number}?") for number in range(start, start + count)]
