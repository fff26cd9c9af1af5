"""Real models. These assert valid play, not accuracy."""

import os
import shutil
from importlib.resources import files
from pathlib import Path

import pytest

from council import Council, read_traces
from council.cli import tour
from examples import poisoned_checkpoint
from tests.traces import assert_legal

DEMO = files("council.demo")
EXAMPLE = Path(__file__).parent.parent / "examples" / "grade_rag"


def llama(name, **settings):
    return {
        "name": name,
        "model": "openai/smol",
        "api_base": os.environ["LLAMA_SERVER_URL"],
        "max_tokens": 40,
        **settings,
    }


@pytest.mark.llama
def test_a_server_seat_and_local_seats_calibrate_and_decide_in_a_new_process(write, python, tmp_path):
    seats = [
        llama("server", concurrency=1, temperature=0),
        "local/HuggingFaceTB/SmolLM2-135M-Instruct",
        "local/google/flan-t5-small",
    ]
    write("c.yaml", {"seats": seats, "protocol": {"rounds": 2}})
    write("labelled.jsonl", "".join(DEMO.joinpath("labelled.jsonl").read_text().splitlines(keepends=True)[:8]))
    assert python("-m", "council", "calibrate", "c.yaml", "labelled.jsonl", "--json").json["labels"] == 8
    traces = read_traces(tmp_path / "c.traces.jsonl")
    for trace in traces:
        assert_legal(trace)
    moves = [move for trace in traces for move in trace.moves]
    assert {"propose", "challenge", "concede"} <= {move.force for move in moves}
    # These questions bring their own candidates, which no schema lists, and a model this small often names none.
    opened = sum(move.seat == "server" and move.round == 0 for move in moves)
    unread = sum(failure.seat == "server" and failure.round == 0 for trace in traces for failure in trace.failures)
    assert opened >= 2
    assert opened + unread == len(traces)
    verdict = python(
        "-m", "council", "ask", "c.yaml", "What do cows drink?", "--candidates", "water,oil", "--json"
    ).json
    assert verdict["calibrated"]
    assert sum(verdict["posterior"].values()) == pytest.approx(1)


@pytest.mark.models
def test_the_demo_on_fewer_questions(cli, tmp_path, monkeypatch):
    folder = shutil.copytree(str(DEMO), tmp_path / "demo")
    for name, count in [("labelled.jsonl", 6), ("new.jsonl", 2)]:
        (folder / name).write_text("".join((folder / name).read_text().splitlines(keepends=True)[:count]))
    monkeypatch.setattr(tour, "files", lambda package: folder)
    ran = cli("demo")
    assert ran.code == 0, ran.err
    assert all(
        part in ran.out
        for part in ("tiny models", "(calibrated,", "challenges", "inverted", "the majority got", "council init")
    )


@pytest.mark.models
def test_tiny_models_answer_a_bare_question(cli, write):
    seats = ["local/HuggingFaceTB/SmolLM2-135M-Instruct", "local/google/flan-t5-small"]
    verdict = cli("ask", write("c.yaml", {"seats": seats}), "What is the capital of France?", "--json").json
    assert list(verdict["posterior"])[-1] == "none of these"
    assert not verdict["trace"]["failures"]


@pytest.mark.llama
@pytest.mark.parametrize("rule", ["moa", "moa-lite", "self-moa", "argllms"])
def test_a_rule_that_calls_a_model(rule):
    seats = [llama("a", temperature=0), llama("b", temperature=0)]
    council = Council(seats=seats, protocol={"rounds": 2}, aggregator=rule)
    verdict = council.deliberate("Is water wet?", ["yes", "no"])
    assert verdict.answer in ("yes", "no")
    assert (verdict.confidence is None) == (rule != "argllms")
    assert any(call.purpose != "move" for call in verdict.trace.calls)


@pytest.mark.models
def test_the_poisoned_checkpoint_example(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(poisoned_checkpoint, "SWAPS", poisoned_checkpoint.SWAPS[:1])
    monkeypatch.setattr(poisoned_checkpoint, "COUNCIL", poisoned_checkpoint.COUNCIL.replace("360M", "135M"))
    poisoned_checkpoint.main(tmp_path, 6)
    lines = capsys.readouterr().out.splitlines()
    assert "seat small was local/google/flan-t5-small and is now local/./poisoned-small" in lines[1]
    assert "small -" in lines[2]


@pytest.mark.models
def test_the_rag_example_goes_from_no_labels_to_calibrated_verdicts(tmp_path):
    """With smaller seats than its own, which take minutes."""
    seats = ["local/google/flan-t5-small", "local/HuggingFaceTB/SmolLM2-135M-Instruct"]
    council = Council.from_yaml(EXAMPLE / "council.yaml", seats=seats)
    first = council.decide(EXAMPLE / "answers.csv", tmp_path / "graded.csv").summary
    again = council.decide(EXAMPLE / "answers.csv", tmp_path / "graded.csv", golds=EXAMPLE / "labelled.csv").summary
    assert (first.played, first.failed, first.calibrated) == (60, 0, 0)
    assert (again.played, again.labels, again.calibrated) == (0, 30, 60)
