"""Simulated seats whose truth is known, in place of the gateway, for tests that need thousands of calls."""

import json
import random
import re
import sqlite3
import time
from collections import Counter

from council import Council
from council.calibration.store import memory_file
from council.models.gateway import Gateway
from council.models.request import CallFailed
from council.protocols.records import Call
from tests.provider import propose

_open_to_write = memory_file.open_to_write


class World:
    """A seat's model is its entry in `accuracy`: how often it is right, or None while it is down."""

    def __init__(self, monkeypatch, folder, share_of_yes=0.5, **accuracy):
        self.accuracy = accuracy
        self.config = folder / "c.yaml"
        self.calls = Counter()
        self.writable = True
        self._share_of_yes = share_of_yes
        self._asked = 1000
        self.settings = {
            "seats": [self.seat(name) for name in accuracy],
            "protocol": {"rounds": 1},
            "candidates": ["yes", "no"],
        }
        self.config.write_text(json.dumps(self.settings))
        monkeypatch.setattr(Gateway, "send", lambda gateway, request, without=(): self._reply(gateway.seat, request))
        monkeypatch.setattr(Gateway, "prepare", _nothing)
        monkeypatch.setattr("council.models.breaker.REST", 0)
        monkeypatch.setattr(memory_file, "open_to_write", self._open)

    def seat(self, name, model=None):
        return {"name": name, "model": f"openai/{model or name}", "retries": 0, "price": {"input": 0, "output": 0}}

    def gold(self, number):
        return "yes" if random.Random(f"gold/{number}").random() < self._share_of_yes else "no"

    def labelled(self, count=25):
        return [{"id": f"q{n}", "question": f"Question number {n}?", "gold": self.gold(n)} for n in range(count)]

    def council(self, **overrides):
        return Council.from_yaml(self.config, **overrides)

    def calibrated(self, **overrides):
        council = self.council(**overrides)
        council.calibrate(self.labelled())
        return council

    def fresh(self, count, gold=None):
        """The numbers of questions that have not been asked."""
        numbers = []
        while len(numbers) < count:
            self._asked += 1
            if gold in (None, self.gold(self._asked)):
                numbers.append(self._asked)
        return numbers

    def ask(self, council, numbers, feedback=False):
        """Verdicts on these questions, or on so many fresh ones."""
        verdicts = []
        for number in self.fresh(numbers) if isinstance(numbers, int) else numbers:
            verdicts.append(council.deliberate(f"Question number {number}?"))
            if feedback:
                self.tell(council, verdicts[-1:])
        return verdicts

    def truth(self, verdict):
        return self.gold(_number_in(verdict.trace.question))

    def tell(self, council, verdicts):
        return [alarm for verdict in verdicts for alarm in council.feedback(verdict, self.truth(verdict))]

    def share_right(self, verdicts):
        return sum(verdict.answer == self.truth(verdict) for verdict in verdicts) / len(verdicts)

    async def _reply(self, seat, request):
        model = seat.model.removeprefix("openai/")
        self.calls[model] += 1
        if self.accuracy[model] is None:
            raise CallFailed("server", "HTTP 503")
        number = _number_in(request.messages[-1]["content"])
        right = random.Random(f"{model}/{number}").random() < self.accuracy[model]
        answer = self.gold(number) if right else {"yes": "no", "no": "yes"}[self.gold(number)]
        return Call(
            seat=seat.name, model=seat.model, round=request.round, reply=propose(answer), cost=0.01, time=time.time()
        )

    def _open(self, path):
        """A connection that loses write access along with the folder. Root would ignore the folder's own mode."""
        if not self.writable:
            raise sqlite3.OperationalError("unable to open database file")
        return _Guarded(_open_to_write(path), self)


class _Guarded:
    def __init__(self, database, world):
        self._database = database
        self._world = world

    def execute(self, statement, *values):
        if not self._world.writable and statement.startswith(("INSERT", "UPDATE", "DELETE")):
            raise sqlite3.OperationalError("database or disk is full")
        return self._database.execute(statement, *values)

    def __getattr__(self, name):
        return getattr(self._database, name)


async def _nothing(gateway):
    pass


def _number_in(text):
    return int(re.search(r"number (\d+)", text)[1])


def codes(result):
    return [notice.code for notice in result.notices]
