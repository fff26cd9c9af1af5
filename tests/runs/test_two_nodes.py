"""`decide` on a cluster of two Ray nodes, both on the loopback address."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

from council import Council, CouncilError, read_traces
from council.runs import cluster as cluster_module
from tests import rubric
from tests.escalation.conftest import ESCALATE, judge
from tests.loopback_ray import ray_on_loopback
from tests.provider import gold_of, honest

pytestmark = pytest.mark.slow

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80_000_000}
PRICE = {"input": 100, "output": 0}


@pytest.fixture(scope="module")
def head():
    with ray_on_loopback():
        cluster = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
        yield cluster
        cluster.shutdown()


@pytest.fixture
def second(head):
    node = head.add_node(**NODE)
    yield node
    if node in head.worker_nodes:
        head.remove_node(node)


@pytest.fixture
def links(monkeypatch):
    """The workers that have joined. No game begins until two have, so that both take part."""
    joined = []
    relay = cluster_module._Cluster._relay

    async def together(self, actor):
        joined.append(actor)
        while len(joined) < 2:
            await cluster_module.asyncio.sleep(0.01)
        await relay(self, actor)

    monkeypatch.setattr(cluster_module._Cluster, "_relay", together)
    return joined


def table(count, labelled):
    return [
        {"id": f"r{n}", "question": f"Question number {n}?", "gold": gold_of(n) if n < labelled else None}
        for n in range(count)
    ]


def test_a_node_that_is_killed_midway_loses_no_row(head, second, links, provider, write, tmp_path, cli):
    """The node dies holding every ticket of one seat, and the cluster has no room to start its worker again."""
    scripts = {"weak": judge("weak", 0.7), "strong": judge("strong", 1), "fair": judge("fair", 0.8)}
    seats = [provider.seat(name, script, price=PRICE, concurrency=2) for name, script in scripts.items()]
    write("c.yaml", {"seats": seats, "candidates": ["yes", "no"], "protocol": {"rounds": 1}, "aggregator": ESCALATE})
    write("t.jsonl", table(120, labelled=40))
    assert cli("decide", "c.yaml", "t.jsonl", "-o", "here.csv").code == 0
    calls = len(provider.requests)
    assert calls < 40 * 3 + 80 * 2

    raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
    held = threading.Semaphore(0)
    killed = threading.Event()
    waiting = []

    def held_on_the_second_node(request):
        workers = [x for x in raylet.children(recursive=True) if "ray::" in x.name()] if not killed.is_set() else []
        if request.number >= 60 and any(x.laddr.port == request.port for w in workers for x in w.net_connections()):
            waiting.extend(workers)
            held.release()
            killed.wait(120)
        return scripts["strong"](request)

    def kill():
        try:
            assert held.acquire(timeout=240) and held.acquire(timeout=60)
            head.remove_node(second, allow_graceful=False)
            assert not psutil.wait_procs(set(waiting), timeout=60)[1]
        finally:
            killed.set()

    provider.scripts["model-strong"] = [held_on_the_second_node]
    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill)
        ran = cli("decide", "c.yaml", "t.jsonl", "-o", "there.csv", "--ray", head.address)
        killing.result()
    assert ran.code == 0, ran.err
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()
    assert calls + 2 <= len(provider.requests) - calls <= calls + 6
    here, there = ([(x.id, x.moves, x.escalation) for x in read_traces(f"{x}.traces.jsonl")] for x in ("here", "there"))
    assert (there, len(links)) == (here, 2)


def test_criteria_share_one_budget_and_one_set_of_limits(head, second, links, provider, tmp_path):
    """A call costs 10 cents. The account allows 3 at once, and 10 in a second."""
    busy, peaks = [], []

    def watched(script, request):
        busy.append(request)
        peaks.append(len(busy))
        time.sleep(0.1)
        busy.pop()
        return script(request)

    settings = rubric.settings(provider, accounts={"one": {"concurrency": 3, "rpm": 500}})
    for seat in settings["seats"]:
        seat["account"] = "one"
    for model, (script,) in provider.scripts.items():
        provider.scripts[model] = [lambda request, script=script: watched(script, request)]
    council = Council(**settings)
    rows = rubric.rows(15, labelled=8)
    assert council.decide(rows, tmp_path / "there.csv", budget=3.95, ray=head.address).summary.stopped
    assert 40 <= len(provider.requests) <= 42
    assert max(peaks) <= 3
    assert len(links) == 2
    # A worker's first call waits for its imports, so only the last calls show the pace.
    times = sorted(request.at for request in provider.requests)[-30:]
    assert times[-1] - times[0] > 1.5

    council.decide(rows, tmp_path / "there.csv", ray=head.address)
    assert len(provider.requests) == 15 * 2 * 2
    council.decide(rows, tmp_path / "here.csv")
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_a_cluster_with_no_room_is_reported(head, provider, monkeypatch):
    monkeypatch.setattr(cluster_module, "SECONDS_WITHOUT_A_WORKER", 2)
    council = Council(seats=[provider.seat("a", honest)], candidates=["yes", "no"])
    with ray.init(head.address, log_to_driver=False):
        ray.get((taken := ray.util.placement_group([{"CPU": 1}])).ready())
        with pytest.raises(CouncilError, match="started no worker"):
            council.decide(table(2, 0), ray=True)
        ray.util.remove_placement_group(taken)
