import json
import re

import pytest

from council.studies.experiment import run
from tests.provider import gold_of, numbered, propose

#: A call of the scripted provider then costs a cent.
PRICE = {"input": 100, "output": 0}


def actor(request):
    """Right but on some questions of its own, unless it is given a role. No two prompts get the same argument."""
    answers = request.schema.get("properties", {}).get("answer", {}).get("enum", [])
    if "50" in answers:
        return json.dumps({"answer": "50", "argument": "So."})
    told = re.search(r'Argue for "(\w+)"', request.text)
    errs = "private role" in request.text or request.number % 7 == ord(request.model[-1]) % 7
    answer = told[1] if told else gold_of(request.number + errs)
    return propose(answer, f"{request.model} read {len(request.text)} characters.")


@pytest.fixture
def grid(provider, write, monkeypatch, request):
    """Writes an experiment of 3 seats and 8 questions, with any keys replaced. Figures are slow, so few tests draw."""
    if "figures" not in request.node.name:
        monkeypatch.setattr(run, "figure_files", lambda result: [])
    write("council.yaml", {"seats": [provider.seat(name, actor, price=PRICE) for name in "abc"]})
    write("quiz.jsonl", numbered(8))

    def grid(**keys):
        usual = {
            "council": "council.yaml",
            "questions": {"quiz": "quiz.jsonl"},
            "protocols": {"vote": {"rounds": 1}},
            "rules": ["plurality"],
            "labels": 4,
            "draws": 2,
        }
        return write(
            "exp.yaml",
            "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in (usual | keys).items()),
        )

    return grid
