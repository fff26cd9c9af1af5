import json
import signal
import threading
import time

import psutil
import pytest
import ray

from council import Council, Question, experiment, read_traces
from council.config.plugins import load_plugins
from council.config.resolved import make_protocol
from council.studies.experiment import run
from tests.cli.test_plugin_files import MINE
from tests.loopback_ray import ray_on_loopback
from tests.pictures import data_url, picture
from tests.provider import honest, numbered, propose


@pytest.fixture(scope="module")
def cluster():
    with ray_on_loopback():
        ray.init("local", num_cpus=2, include_dashboard=False, log_to_driver=False, _node_ip_address="127.0.0.1")
        yield
        ray.shutdown()


@pytest.fixture
def plugin_protocol(write, no_plugins):
    """An object of a plugin whose file no worker can read. The plugin has the rule `last` too."""
    path = write("mine.py", f"{MINE}\nclass Mine(Prakken): pass")
    load_plugins(path)
    path.unlink()
    return make_protocol("Mine", rounds=2)


def test_a_cluster_keeps_the_limits_and_the_budget_and_survives_a_killed_worker(
    cluster, provider, tmp_path, plugin_protocol
):
    busy, peak, killed = [], [], []

    def watched(request):
        busy.append(threading.get_ident())
        peak.append(len(busy))
        if len(provider.to("a")) == 20:
            killed.append(
                next(p for p in psutil.Process().children(recursive=True) if "ray::Worker" in " ".join(p.cmdline()))
            )
            killed[0].send_signal(signal.SIGKILL)
        time.sleep(0.02)
        busy.pop()
        return honest(request)

    price = {"input": 100, "output": 0}
    seats = [
        provider.seat("a", watched, concurrency=2, price=price),
        provider.seat("b", honest, concurrency=2, price=price),
    ]
    council, asked = (
        Council(seats=seats, protocol=plugin_protocol, aggregator="last"),
        [Question(**row) for row in numbered(30)],
    )
    assert council.run(asked, tmp_path / "ray.jsonl", ray=True, budget=0.9).stopped
    assert killed
    assert max(peak) <= 2
    # The calls that died with the worker count at an estimate, which is more than this provider bills.
    assert 70 <= len(provider.requests) <= 90 + 4

    council.run(asked, tmp_path / "ray.jsonl")
    assert len(provider.requests) <= 120 + 4
    council.run(asked, tmp_path / "here.jsonl")
    on_ray, here = (
        {t.id: (t.moves, t.setup) for t in read_traces(tmp_path / name)} for name in ("ray.jsonl", "here.jsonl")
    )
    assert on_ray == here


@pytest.mark.slow
def test_decide_takes_its_images_and_its_plugins_to_the_workers(cluster, provider, write, tmp_path, plugin_protocol):
    def sees(request):
        return propose("red" if data_url("red") in json.dumps(request.body) else "blue")

    for colour in ("red", "blue"):
        (tmp_path / f"{colour}.png").write_bytes(picture(colour))
    table = write("t.csv", "question,image\nWhich colour?,red.png\nWhich colour?,blue.png\n")
    council = Council(
        seats=[provider.seat("a", sees, vision=True)], protocol=plugin_protocol, candidates=["red", "blue"]
    )
    verdicts = council.decide(table, tmp_path / "out.csv", columns={"image": "image"}, ray=True)
    assert [(x.answer, x.trace.setup.protocol["name"]) for x in verdicts] == [("red", "Mine"), ("blue", "Mine")]
    assert [x.images[0].url for x in read_traces(tmp_path / "out.traces.jsonl")] == [data_url("red"), data_url("blue")]


def test_a_table_that_is_already_played_needs_no_cluster(provider, tmp_path, monkeypatch):
    council = Council(seats=[provider.seat("a", honest)], protocol={"rounds": 1})
    council.decide(numbered(2), tmp_path / "out.csv")
    monkeypatch.delattr("council.runs.cluster.connected")
    assert [x.answer for x in council.decide(numbered(2), tmp_path / "out.csv", ray=True)] == ["no", "yes"]


@pytest.mark.slow
def test_an_experiment_on_a_cluster_pays_for_no_call_twice(cluster, provider, write, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "figure_files", lambda result: [])
    seats = [provider.seat(name, honest, price={"input": 100, "output": 0}, concurrency=1) for name in "ab"]
    write("council.yaml", {"seats": seats})
    write("quiz.jsonl", numbered(6))
    keys = {"council": "council.yaml", "questions": {"quiz": "quiz.jsonl"}, "rules": ["plurality"]}
    experiment(write("exp.yaml", keys | {"protocols": {"vote": {"rounds": 1}}}), tmp_path / "out")
    file = write("exp.yaml", keys | {"protocols": {"vote": {"rounds": 1}, "debate": {"rounds": 2}}})
    on_ray = experiment(file, tmp_path / "out", ray=True, budget=0.175)
    assert (len(on_ray.cells), len(on_ray.missing)) == (1, 1)
    assert 18 <= on_ray.paid_in_all.calls == len(provider.requests) <= 19
    assert experiment(file, tmp_path / "out").paid_in_all.calls == len(provider.requests) == 6 * 4


def test_a_cluster_that_is_started_here_has_no_usage_reporter(cluster):
    commands = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    assert any("gcs_server" in command for command in commands)
    assert not any("UsageStatsHead" in command for command in commands)
