"""Files that release 0.1.0 (commit cbe6d7a) wrote, beside the verdicts that it gave from them."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from council import Council, read_traces
from tests.release import scenario
from tests.release.scenario import ask, outline

SAMPLE = Path(__file__).parent.parent / "samples" / "0.1.0"
EXPECTED = json.loads((SAMPLE / "expected.json").read_text())


@pytest.fixture
def folder(tmp_path, provider):
    with mock.patch.dict(os.environ):
        scenario.seat_the_council(provider, os.environ)
        yield Path(shutil.copytree(SAMPLE, tmp_path / "stored"))


def assert_same(verdicts, expected):
    assert [outline(verdict) for verdict in verdicts] == [pytest.approx(verdict) for verdict in expected]


def probe(council):
    return [ask(council, number) for number in scenario.PROBES]


def with_memory(folder, name):
    shutil.copy(folder / f"{name}.memory.sqlite", folder / "council.memory.sqlite")
    return Council.from_yaml(folder / "council.yaml")


@pytest.mark.parametrize("rule", scenario.RULES)
def test_each_rules_fit_gives_the_same_verdicts(folder, rule):
    path = folder / "council.fit.json"
    if rule != "auto":
        examples = json.loads(path.read_text())["examples"]
        path.write_text(json.dumps(json.loads((folder / f"{rule}.fit.json").read_text()) | {"examples": examples}))
    before = path.read_bytes()
    assert_same(probe(Council.from_yaml(folder / "council.yaml", aggregator=rule)), EXPECTED["rules"][rule])
    assert path.read_bytes() == before


def test_a_memory_with_feedback(folder):
    council = with_memory(folder, "feedback")
    verdicts = probe(council)
    assert_same(verdicts, EXPECTED["memories"]["feedback"])
    assert all(verdict.calibrated for verdict in verdicts)
    assert council.feedback(EXPECTED["verdict awaiting feedback"], "yes") == []
    assert council.status().feedback == 11
    renewed = council.calibrate(folder / "labelled.questions.jsonl")
    assert renewed.prompt_version > 1
    assert "11 label(s) from feedback are left out of the new fit: their questions are not on record" in " ".join(
        renewed.warnings
    )


@pytest.mark.parametrize(("name", "calibrated"), [("alarm", False), ("recovered", True)])
def test_a_memory_with_an_alarm(folder, provider, name, calibrated):
    scenario.seat_the_council(provider, os.environ, turned=("fair", "shaky"))
    verdicts = probe(with_memory(folder, name))
    assert_same(verdicts, EXPECTED["memories"][name])
    assert all(verdict.calibrated == calibrated and "drift alarm" in verdict.warnings[0] for verdict in verdicts)


@pytest.mark.parametrize("name", ["council.traces.jsonl", "run.jsonl"])
def test_traces_open_whole(name):
    stored = [json.loads(line) for line in (SAMPLE / name).read_text().splitlines()]
    assert [trace.model_dump(mode="json", exclude_unset=True) for trace in read_traces(SAMPLE / name)] == stored


def test_kept_traces_calibrate_again_for_nothing_under_their_own_prompts(folder, provider, monkeypatch):
    monkeypatch.setattr("council.runs.calibrating.newest_version", lambda: 1)
    council = Council.from_yaml(folder / "council.yaml")
    council.calibrate(folder / "labelled.questions.jsonl")
    assert provider.requests == []
    assert_same(probe(council), EXPECTED["rules"]["auto"])


def test_a_cache_still_answers_under_the_fit(folder, provider):
    council = Council.from_yaml(folder / "council.yaml", cache="cache.sqlite")
    verdicts = [ask(council, number) for number in scenario.CACHED]
    assert [verdict.answer for verdict in verdicts] == [verdict["answer"] for verdict in EXPECTED["cached"]]
    assert provider.requests == []


def test_a_half_finished_run_pays_only_for_the_rest(folder, provider):
    finished = len(read_traces(folder / "run.jsonl"))
    calls_a_game = 2 * len(scenario.ACCURACY)
    assert 0 < finished * calls_a_game < EXPECTED["calls paid by the run"], "some replies are only in the journal"
    summary = Council.from_yaml(folder / "council.yaml").run(folder / "run.questions.jsonl", folder / "run.jsonl")
    assert (summary.already_done, summary.written) == (finished, scenario.RUN_QUESTIONS - finished)
    assert len(provider.requests) == scenario.RUN_QUESTIONS * calls_a_game - EXPECTED["calls paid by the run"]
