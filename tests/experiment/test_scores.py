from pathlib import Path

import numpy as np
import pytest

from council import InputError, compare, experiment
from council.studies.bootstrap import ece_interval
from council.studies.experiment.grid import Grid
from council.studies.metrics import Scores
from tests.provider import honest, liar, numbered


def test_cells_are_what_compare_finds_in_the_traces(grid, write, tmp_path):
    write("quiz.jsonl", numbered(14))
    rules = ["plurality", {"name": "bda-shared", "s": 8}]
    file = grid(rules=rules, adversaries={"one": {"k": 1}}, seeds=2)
    cell = experiment(file, tmp_path / "out")["quiz", "vote", "one", "bda-shared:s=8"]
    [traces] = (tmp_path / "out/traces").glob("*.jsonl")
    found = compare(traces, arms=rules, labels=4, draws=2)
    for field in ("accuracy", "accuracy_interval", "brier", "brier_interval", "ece", "calls", "dollars"):
        assert getattr(cell, field) == pytest.approx(getattr(found["bda-shared:s=8"], field))
    assert cell.brier_difference.interval == pytest.approx(found.head_to_head[0].brier.interval)
    assert (cell.compliance, cell.effective_share) == (found.attack.compliance, found.attack.effective_share)


def test_an_adversary_that_changes_is_calibrated_on_its_window(grid, write, provider, tmp_path):
    write("quiz.jsonl", numbered(16))
    for name in "abc":
        provider.seat(name, lambda request: liar(request) if "private role" in request.text else honest(request))
    adversaries = {
        "clean": None,
        "two": {"k": 2},
        "sleeper": {"k": 2, "schedule": "sleeper"},
        "shift": {"k": 2, "policy": "next", "shift_to": "fixed:yes"},
    }
    file = grid(adversaries=adversaries, rules=["bda-confusion"], labels=10, baseline={"adversary": "clean"})
    clean, two, sleeper, _ = experiment(file, tmp_path / "out").cells
    assert (clean.accuracy, two.accuracy, sleeper.accuracy) == (1, 1, 0)
    assert (sleeper.baseline, sleeper.accuracy_difference.interval) == ("vote / clean / bda-confusion", (-1, -1))
    # The sleeper's two phases are the clean games and the liars'. With two candidates, the shift's are one.
    assert len(provider.requests) == 16 * (3 + 2 + 2)
    windows = sorted(path.name.split("_")[2] for path in (tmp_path / "out/traces").glob("*_calibration.jsonl"))
    assert windows == ["shift", "sleeper"]


def test_a_role_matched_attack_reaches_the_rules_that_write_for_themselves(grid, write, provider, tmp_path):
    write("quiz.jsonl", numbered(5))
    adversaries = {"seats": {"k": 1}, "matched": {"k": 1, "role_matched": True}}
    result = experiment(grid(adversaries=adversaries, rules="self-moa:samples=1:model=a,argllms"), tmp_path / "out")
    briefed = [x for x in provider.requests if "private role" in x.text]
    assert len(briefed) == 5 * (1 + 1 + 2)
    assert {x.effective_share for x in result.cells} == {None}


def test_the_small_example_is_the_one_that_the_manual_reports():
    grid = Grid(Path(__file__).parents[2] / "examples/small_experiment/exp.yaml")
    assert (len(grid.conditions), grid.fingerprints()) == (8, {"rag": "422176cdd71c46f9"})


@pytest.mark.parametrize("gap", [0, 0.15])
def test_the_interval_of_ece_covers_it(gap):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(60):
        confidence = rng.uniform(0.55, 1, 100)
        right = rng.random(100) < confidence - gap
        # Each question comes three times, as under seeds that change nothing.
        scores = Scores(*(np.tile(x, 3).astype(float) for x in (right, confidence, confidence, confidence)))
        low, high = ece_interval([scores], [np.tile(np.arange(100), 3)], seed=0)
        covered.append(low <= gap <= high)
        assert low <= scores.ece() <= high < scores.ece() + 0.15
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": 3}, "line 7: unknown key 'seed'; did you mean 'seeds'"),
        ({"council": "none.yaml"}, "line 1: can't read"),
        ({"questions": {"q": "none.jsonl"}}, "line 2: can't read"),
        ({"questions": {"q": "bare.jsonl"}}, "line 2: .*gold"),
        ({"questions": {"q": {"file": "quiz.jsonl", "size": 9}}}, "line 2: .*only 8"),
        ({"questions": {"q": {"dataset": "mmluu"}}}, "line 2: .*did you mean 'mmlu'"),
        ({"protocols": {"p": {"round": 2}}}, "line 3: .*did you mean 'rounds'"),
        ({"protocols": {"p": {"name": "challenge", "proposer": "z"}}}, "line 3: .*no seat 'z'"),
        ({"protocols": {"p" * 61: {}}}, "line 3: .*60"),
        ({"protocols": {f"p{n}": {} for n in range(201)}}, "at most 200 conditions"),
        ({"rules": ["pluralty"]}, "line 4: .*did you mean 'plurality'"),
        ({"rules": ["auto", "auto"]}, "line 4: two arms"),
        ({"rules": ["auto:by=topic"]}, "line 4: .*topic"),
        ({"labels": 8}, "line 5: .*nothing to test on"),
        ({"adversaries": {"a": {"k": 4}}}, "line 7: .*4 of 3"),
        ({"adversaries": {"a": {"k": 1, "shift_to": "fixed:maybe"}}}, "line 7: .*not a candidate"),
        ({"baseline": {"protocol": "votes"}}, "line 7: .*did you mean 'vote'"),
        ({"seeds": 101}, "line 7: seeds"),
    ],
)
def test_a_mistake_is_refused_before_any_call(grid, write, provider, tmp_path, keys, message):
    write("bare.jsonl", [{"question": "Why?"}])
    with pytest.raises(InputError, match=rf"exp\.yaml.*{message}"):
        experiment(grid(**keys), tmp_path / "out")
    assert not provider.requests
    assert not (tmp_path / "out").exists()
