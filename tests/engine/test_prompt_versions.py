"""A better prompt voids nobody's fit, and makes nobody pay twice."""

import shutil

import pytest

from council import Council, CouncilError, InputError, read_traces
from council.prompts import loader
from tests.provider import honest, numbered


@pytest.fixture
def config(provider, write):
    write("l.jsonl", numbered(16))
    seats = [provider.seat(name, honest, price={"input": 100, "output": 0}, concurrency=1) for name in "ab"]
    return write("c.yaml", {"seats": seats, "protocol": {"rounds": 2}, "candidates": ["yes", "no"]})


@pytest.fixture
def improve_the_prompts(tmp_path, monkeypatch):
    def improve():
        folder = shutil.copytree(loader._FOLDER, tmp_path / "prompts")
        (earlier := folder / f"v{loader.newest_version()}").mkdir()
        shutil.copy(folder / "system.jinja", earlier)
        (folder / "system.jinja").write_text("A better prompt.")
        monkeypatch.setattr(loader, "_FOLDER", folder)

    return improve


def improved(provider):
    found = {"A better prompt." in request.text for request in provider.requests}
    provider.requests.clear()
    return found


def test_a_fit_keeps_its_prompts_and_a_new_calibration_takes_the_newest(config, provider, improve_the_prompts):
    old = Council.from_yaml(config).calibrate(config.with_name("l.jsonl")).prompt_version
    improve_the_prompts()
    council = Council.from_yaml(config)
    assert council.deliberate("Question number 101?").calibrated
    council.run(numbered(1), config.with_name("run.jsonl"))
    assert improved(provider) == {False}
    assert council.calibrate(config.with_name("l.jsonl")).prompt_version == old + 1
    assert council.deliberate("Question number 101?").calibrated
    assert improved(provider) == {True}


@pytest.mark.parametrize(("budget", "some_finished"), [(0.02, False), (0.11, True)])
def test_a_run_is_finished_under_the_prompts_it_began_with(
    config, provider, improve_the_prompts, budget, some_finished
):
    output = config.with_name("run.jsonl")
    assert bool(Council.from_yaml(config).run(numbered(5), output, budget=budget).written) == some_finished
    improve_the_prompts()
    Council.from_yaml(config).run(numbered(5), output)
    assert (len(read_traces(output)), len(provider.requests), improved(provider)) == (5, 20, {False})


def test_a_calibration_is_finished_under_the_prompts_it_began_with(config, provider, improve_the_prompts):
    with pytest.raises(CouncilError, match="budget"):
        Council.from_yaml(config).calibrate(config.with_name("l.jsonl"), budget=0.11)
    improve_the_prompts()
    Council.from_yaml(config).calibrate(config.with_name("l.jsonl"))
    assert (len(provider.requests), improved(provider)) == (16 * 4, {False})


def test_a_fit_from_newer_prompts_is_refused_until_it_is_replaced(config, improve_the_prompts, monkeypatch):
    ours = loader._FOLDER
    improve_the_prompts()
    Council.from_yaml(config).calibrate(config.with_name("l.jsonl"))
    monkeypatch.setattr(loader, "_FOLDER", ours)
    council = Council.from_yaml(config)
    with pytest.raises(InputError, match="of the prompts"):
        council.deliberate("Question number 1?")
    council.calibrate(config.with_name("l.jsonl"))
    assert council.deliberate("Question number 1?").calibrated
