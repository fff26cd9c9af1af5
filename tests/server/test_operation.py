"""Clients that stall or leave, disks that fail, and shutdown."""

import http.client
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from council import Council
from council.server import connections, gate
from tests.provider import honest, numbered
from tests.serving import serving

QUESTION = {"question": "Question number 1?"}
CHAT = {"messages": [{"role": "user", "content": "Question number 1?"}]}
HALF = "\ud83d"


@pytest.fixture
def serve(provider, tmp_path):
    def start(script=honest, rounds=1, **settings):
        seats = [provider.seat("a", script)]
        council = Council(seats=seats, protocol={"rounds": rounds}, candidates=["yes", "no"], **settings)
        address = running.enter_context(serving(council, tmp_path / "served.jsonl", max_queue=1))
        return council, httpx.Client(base_url=f"http://{address}", timeout=60)

    with ExitStack() as running:
        yield start


def head(path, length):
    fields = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {length}"
    return f"POST {path} HTTP/1.1\r\n{fields}\r\n\r\n".encode()


def connect(client, sent):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    connection.sendall(sent)
    return connection


def reply_on(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


def wait_until_idle(client):
    for _ in range(1000):
        if client.get("/health").json()["under_way"] == 0:
            return
        time.sleep(0.02)
    pytest.fail("the deliberation is still under way")


@pytest.fixture
def short_deadlines(monkeypatch):
    monkeypatch.setattr(connections, "SECONDS_FOR_HEADERS", 0.5)
    monkeypatch.setattr(gate, "SECONDS_FOR_BODY", 0.5)


@pytest.mark.usefixtures("short_deadlines")
def test_a_stalled_request_is_ended_but_a_slow_deliberation_is_not(serve):
    _, client = serve(lambda request: (time.sleep(1), honest(request))[1])
    with (
        connect(client, b"") as silent,
        connect(client, b"POST /v1/deliberate HTTP/1.1\r\nHo") as in_headers,
        connect(client, head("/v1/deliberate", 50) + b"{") as in_body,
        connect(client, head("/v1/feedback", 2) + b"{}") as in_second_request,
    ):
        assert reply_on(in_second_request)[0] == 400
        in_second_request.sendall(b"POST /")
        status, body = reply_on(in_body)
        assert (status, body["error"]["code"]) == (408, "request_timeout")
        assert {each.recv(1) for each in (silent, in_headers, in_body, in_second_request)} == {b""}
    assert client.post("/v1/deliberate", json=QUESTION).json()["answer"] == "yes"


@pytest.mark.parametrize(("path", "body"), [("/v1/deliberate", QUESTION), ("/v1/chat/completions", CHAT)])
def test_hanging_up_cancels_the_deliberation(serve, provider, path, body):
    arrived = threading.Event()
    release = threading.Event()
    _, client = serve([lambda request: (arrived.set(), release.wait(60), honest(request))[2], honest], rounds=2)
    content = json.dumps(body).encode()
    with connect(client, head(path, len(content)) + content):
        assert arrived.wait(60)
    wait_until_idle(client)
    release.set()
    assert client.post("/v1/deliberate", json={"question": "Question number 2?"}).status_code == 200
    assert [request.number for request in provider.requests].count(1) == 1


def test_health_tells_of_a_log_and_a_cache_until_they_work(serve, tmp_path):
    blocked = [tmp_path / "served.jsonl", tmp_path / "cache.sqlite"]
    for path in blocked:
        path.mkdir()
    _, client = serve(cache=tmp_path / "cache.sqlite")
    assert client.post("/v1/deliberate", json=QUESTION).json()["answer"] == "yes"
    health = client.get("/health").raise_for_status().json()
    assert (health["status"], health["problems"]) == ("degraded", ["cache_unusable", "trace_not_saved"])
    assert health["disk"] == "failing"
    for path in blocked:
        path.rmdir()
    client.post("/v1/deliberate", json=QUESTION)
    assert client.get("/health").json() == {
        "status": "ok",
        "under_way": 0,
        "calibrated": False,
        "disk": "ok",
        "seats": {"a": "ok"},
        "alarm": None,
        "problems": [],
    }


def test_health_tells_of_the_councils_troubles(serve, write, monkeypatch):
    council, client = serve(calibration=write("fit.json", "{"))
    health = client.get("/health").raise_for_status().json()
    assert (health["status"], health["calibrated"], health["problems"]) == ("degraded", False, ["fit_unreadable"])
    notices = [SimpleNamespace(code=code) for code in ("weak_fit", "seat_down")]
    monkeypatch.setattr(council, "status", lambda: SimpleNamespace(calibrated=True, notices=notices, alarms=[]))
    health = client.get("/health").json()
    assert (health["status"], health["calibrated"], health["problems"]) == ("degraded", True, ["seat_down"])


def test_a_lone_surrogate_is_refused_wherever_it_is(serve, provider):
    council, client = serve()
    council.calibrate(numbered(16))
    verdict = client.post("/v1/deliberate", json=QUESTION).json()
    asked = len(provider.requests)
    schemas = [{"enum": ["a", HALF]}, {"properties": {HALF: {"type": "string"}}}]
    bodies = [
        ("feedback", {"id": HALF, "gold": "yes"}),
        ("feedback", {"id": verdict["id"], "gold": HALF}),
        ("deliberate", QUESTION | {HALF: 1}),
        ("deliberate", QUESTION | {"context": HALF}),
        ("deliberate", QUESTION | {"candidates": ["a", HALF]}),
        ("deliberate", QUESTION | {"candidates": {"a": "b", HALF: "c"}}),
        ("chat/completions", CHAT | {"model": HALF}),
        ("chat/completions", {"messages": [{"role": HALF}, *CHAT["messages"]]}),
        *[
            ("chat/completions", CHAT | {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}})
            for schema in schemas
        ],
    ]
    for path, body in bodies:
        response = client.post(f"/v1/{path}", content=json.dumps(body), headers={"content-type": "application/json"})
        assert response.status_code == 400, body
    assert len(provider.requests) == asked


def test_the_command_refuses_a_log_that_it_cannot_open(cli, write, tmp_path):
    (tmp_path / "c.served.jsonl").mkdir()
    ran = cli("serve", write("c.yaml", {"seats": ["openai/unused"]}), "--port", "0")
    assert ran.code != 0
    assert "can't keep its traces" in ran.err


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_waits_only_for_its_grace(provider, write, stop):
    arrived = threading.Event()
    release = threading.Event()
    seat = provider.seat("a", lambda request: (arrived.set(), release.wait(120), honest(request))[2])
    config = write("c.yaml", {"seats": [seat]})
    command = [sys.executable, "-m", "council", "serve", config, "--port", "0", "--grace", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor() as pool:
        try:
            client = httpx.Client(base_url=process.stdout.readline().split()[1].rstrip(";"), timeout=60)
            with connect(client, head("/v1/deliberate", 50)) as stalled:
                pending = pool.submit(client.post, "/v1/deliberate", json=QUESTION)
                assert arrived.wait(60)
                process.send_signal(stop)
                process.wait(60)
                assert (pending.result().status_code, reply_on(stalled)[0]) == (503, 503)
        finally:
            process.kill()
            release.set()
