import json
import subprocess
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from council.cli import main
from council.models import client
from tests.provider import Provider, honest, numbered, propose
from tests.traces import ratings, two_systems, voters

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(client, "BACKOFF", lambda state: 0.01)
    server = Provider()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def write(tmp_path):
    """Write a file: text as it is, a list as JSONL, and a mapping as JSON, which is also YAML."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.write_bytes((json.dumps(content) if isinstance(content, dict) else content).encode())
        return path

    return write


@pytest.fixture
def users_folder(provider, write):
    """The files that the manual and the docstrings speak of."""

    def script(request):
        return honest(request) if "number" in request.text else propose("yes")

    write(
        "council.yaml",
        {
            "seats": [provider.seat(name, script, price={"input": 1, "output": 1}) for name in "ab"],
            "protocol": {"rounds": 1},
        },
    )
    write("labelled.jsonl", numbered(30))
    task = {"instructions": "Pass what is supported.", "template": "{{ query }} {{ passages }} {{ answer }}"}
    write("grade.yaml", {"seats": [provider.seat("g", propose("pass"))], "task": task, "candidates": ["pass", "fail"]})
    write("answers.csv", "query,passages,answer\nWhen?,At noon.,Noon.\nWhere?,In Rome.,Oslo.\n")
    rows = [[trace.id, trace.gold, *(move.answer for move in trace.moves)] for trace in voters([0.8, 0.7, 0.6], 40)]
    write("votes.csv", "\n".join(map(",".join, [["id", "gold", "a", "b", "c"], *rows])))
    for name, table in [("systems.csv", two_systems(200, 100)), ("ratings.csv", ratings(60))]:
        lines = [table[0], *(row.values() for row in table)]
        write(name, "\n".join(",".join(str(cell or "") for cell in line) for line in lines))


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["council", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def python(tmp_path):
    def run(*arguments):
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=tmp_path)
        return Ran(done.returncode, done.stdout, done.stderr)

    return run
