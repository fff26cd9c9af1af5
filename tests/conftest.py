import csv
import gc
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from council.cli import main
from council.models import client
from council.prompts.values import as_text
from tests import raters
from tests.battles import battles
from tests.provider import Provider, honest, numbered, propose
from tests.traces import ratings, two_systems, voters
from tests.two_runs import write_for_the_manual

# With every library loaded, collecting as often as Python would takes a tenth of the time.
gc.set_threshold(50_000)
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

EXAMPLE = Path(__file__).parent.parent / "examples" / "grade_rag"
AGENT = EXAMPLE.parent / "grade_agent"
# The rows of the first example that each real model failed. It passed the rest.
FAILED_BY = {
    "local/google/flan-t5-large": "r02 r09 r12 r16 r18 r20 r26 r28 r37 r43 r45 r51 r52",
    "local/google/flan-t5-base": "r02 r16 r18 r26 r28 r37 r43 r46",
    "local/HuggingFaceTB/SmolLM2-360M-Instruct": "r13 r14 r24 r32 r42 r50",
}
FAILED_UNDER_THE_DRAFT = {
    "local/google/flan-t5-large": "r02 r09 r12 r15 r16 r18 r20 r26 r28 r37 r43 r45 r46 r51 r52",
    "local/google/flan-t5-base": "r09 r16 r18 r26 r28 r34 r43 r46",
    "local/HuggingFaceTB/SmolLM2-360M-Instruct": "r02 r13 r14 r24 r32 r42 r50",
}


@cache
def agents_transcripts():
    """Each of the second example's transcripts as the seats see it, with the real models' lines of votes on it."""
    votes = list(csv.DictReader((AGENT / "votes.csv").read_text().splitlines()))
    rows = map(json.loads, (AGENT / "transcripts.jsonl").read_text().splitlines())
    return [
        (
            as_text(row["messages"]).splitlines(),
            [x for x in votes if (x["id"], x["system"]) == (row["id"], row["system"])],
        )
        for row in rows
    ]


def recorded_vote(model, criterion, prompt):
    """What the real model said of the transcript in a prompt, or of the first if it is none of the example's."""
    known = (votes for lines, votes in agents_transcripts() if all(f"{line}\n" in prompt for line in lines))
    votes = next(known, agents_transcripts()[0][1])
    return next(line[f"flan-{model.rpartition('-')[2]}"] for line in votes if line["criterion"] == criterion)


def pytest_sessionfinish():
    """pytest, and then Python, would spend seconds searching the libraries' objects for garbage."""
    gc.collect()
    gc.freeze()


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
def with_scripted_seats(provider):
    """Rewrite the example's YAML, so that `local/NAME` is the scripted `openai/local/NAME`, and votes as NAME did."""
    rows = list(csv.DictReader((EXAMPLE / "answers.csv").read_text().splitlines()))

    def scripted(match):
        def vote(request):
            failed = FAILED_UNDER_THE_DRAFT if "Is the answer good?" in request.text else FAILED_BY
            for row in rows:
                if row["query"] in request.text and f"Answer: {row['answer']}" in request.text:
                    return propose("fail" if row["id"] in failed.get(match[1], "") else "pass")
            if criterion := re.search(r"criterion alone: (\w+)", request.text):
                return propose(recorded_vote(match[1], criterion[1], request.text))
            return propose("an elephant")  # What `council check` asks for.

        provider.scripts[match[1]] = [vote]
        return f"model: openai/{match[1]}, api_base: '{provider.url}', price: {{input: 0, output: 0}}"

    return lambda text: re.sub(r"model: (local/[\w./-]+)", scripted, text)


@pytest.fixture
def users_folder(provider, write, with_scripted_seats, tmp_path):
    """The files that the manual and the docstrings speak of."""
    example = tmp_path / "examples" / "grade_rag"
    example.mkdir(parents=True)
    for name in ("answers.csv", "labelled.csv", "all_labelled.csv", "answer_key.csv"):
        shutil.copy(EXAMPLE / name, example)
    for name in ("council.yaml", "draft.yaml"):
        (example / name).write_text(with_scripted_seats((EXAMPLE / name).read_text()))

    agent = example.with_name("grade_agent")
    agent.mkdir()
    for name in ("transcripts.jsonl", "votes.csv", "old.jsonl", "new.jsonl", "old_labelled.csv", "new_labelled.csv"):
        shutil.copy(AGENT / name, agent)
    (agent / "council.yaml").write_text(with_scripted_seats((AGENT / "council.yaml").read_text()))

    for name in ("custom_rule.py", "online_rule.py"):
        shutil.copy(EXAMPLE.parent / name, example.parent)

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
    grid = {"questions": {"quiz": {"file": "labelled.jsonl", "size": 5}}, "protocols": {"debate": {"rounds": 2}}}
    write("exp.yaml", {"council": "council.yaml", "rules": ["plurality"], **grid})
    task = {"instructions": "Pass what is supported.", "template": "{{ query }} {{ passages }} {{ answer }}"}
    write("grade.yaml", {"seats": [provider.seat("g", propose("pass"))], "task": task, "candidates": ["pass", "fail"]})
    write("answers.csv", "query,passages,answer\nWhen?,At noon.,Noon.\nWhere?,In Rome.,Oslo.\n")
    rows = [[trace.id, trace.gold, *(move.answer for move in trace.moves)] for trace in voters([0.8, 0.7, 0.6], 40)]
    write("votes.csv", "\n".join(map(",".join, [["id", "gold", "a", "b", "c"], *rows])))
    tables = {"systems.csv": two_systems(200, 100), "ratings.csv": ratings(60), "battles.csv": battles(600, 100)}
    for name, table in tables.items():
        lines = [table[0], *(row.values() for row in table)]
        write(name, "\n".join(",".join(str(cell or "") for cell in line) for line in lines))
    write_for_the_manual(tmp_path)
    raters.write_for_the_manual(tmp_path)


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


@pytest.fixture
def no_plugins(monkeypatch):
    """Forget the plugins that were loaded: now, whenever it is called, and after the test."""

    def forget():
        monkeypatch.setattr("council.config.plugins._loaded", {})
        monkeypatch.setattr("council.config.plugins.RULES.plugins", {})
        monkeypatch.setattr("council.config.plugins.PROTOCOLS.plugins", {})

    forget()
    return forget
