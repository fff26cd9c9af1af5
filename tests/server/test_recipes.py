"""The recipes of docs/serving.md, with the real clients."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from council import read_traces
from tests.provider import gold_of, propose
from tests.server.conftest import graded

PAGE = (Path(__file__).parents[2] / "docs/serving.md").read_text()
RECIPES = dict(re.findall(r"^### (.*?)\n.*?^```\w+\n(.*?)^```", PAGE, re.S | re.M))


def grade(request):
    passes = "A: No." not in request.text and (
        "Question number" not in request.text or gold_of(request.number) == "yes"
    )
    return propose("pass" if passes else "fail", "It is so.")


@pytest.fixture
def recipe(start, provider, monkeypatch, tmp_path):
    """A recipe's text, with the address of a council that is calibrated under `task`."""
    # Whatever a client sends to its maker ends at the loopback server.
    for name in ("HTTPS_PROXY", "https_proxy"):
        monkeypatch.setenv(name, provider.url.removesuffix("/v1"))
    monkeypatch.chdir(tmp_path)

    def recipe(*names, task="Pass only if the answer is factually right."):
        http = start({"candidates": ["pass", "fail"], "task": task}, (grade, grade), graded(16))
        return "\n".join(RECIPES[name] for name in names).replace("http://127.0.0.1:8080", str(http.base_url))

    return recipe


def served():
    return [trace.verdict for trace in read_traces("c.served.jsonl")]


@pytest.mark.parametrize(
    "name",
    [
        "The OpenAI SDK",
        *(pytest.param(x, marks=pytest.mark.graders) for x in ("instructor", "pydantic-ai", "LangChain")),
    ],
)
def test_a_client_gets_a_calibrated_grade(recipe, name):
    names = {"__name__": "recipe"}
    used = dict.fromkeys(["The OpenAI SDK", name])
    exec(recipe(*used), names)
    assert (names["grade"].label, "It is so." in names["grade"].reasoning) == ("pass", True)
    assert [verdict["calibrated"] for verdict in served()] == [True] * len(used)


@pytest.mark.graders
def test_inspect(recipe):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.solver import solver

    @solver
    def recorded():
        async def solve(state, generate):
            state.output.completion = state.metadata["answer_given"]
            return state

        return solve

    names = {}
    exec(recipe("Inspect"), names)
    samples = [Sample("Is aspirin an NSAID?", metadata={"answer_given": x}) for x in ("Yes.", "Yes, it is.", "No.")]
    task = Task(samples, solver=recorded(), scorer=names["scorer"], epochs=names["epochs"])
    [log] = eval(task, model="mockllm/model", display="none")
    assert log.results.scores[0].metrics["accuracy"].value == pytest.approx(2 / 3)
    assert [verdict["calibrated"] for verdict in served()] == [True] * 3


@pytest.mark.graders
def test_promptfoo(recipe, write, tmp_path):
    quiet = {f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "REMOTE_GENERATION", "SHARING")}
    environment = os.environ | quiet | {"PROMPTFOO_CONFIG_DIR": str(tmp_path / "promptfoo")}

    def grading(**task):
        write("promptfooconfig.yaml", recipe("promptfoo", **task))
        subprocess.run(["promptfoo", "eval", "--no-cache", "-o", "out.json"], env=environment, check=True)
        return json.loads((tmp_path / "out.json").read_text())["results"]["results"][0]["gradingResult"]

    first = grading()["componentResults"][0]
    assert (first["pass"], first["score"]) == (True, pytest.approx(served()[0]["posterior"]["pass"]))
    assert "not calibrated" in first["reason"]
    assert grading(task=served()[0]["details"]["instructions"])["pass"]
    assert served()[1]["calibrated"]
