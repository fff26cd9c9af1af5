import enum
import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Literal

import httpx
import openai
import pydantic
import pytest

from council import Council, Question, read_traces
from council.models.isolation import load_litellm
from council.models.loop import wait_for
from tests.provider import error, gold_of, honest, numbered, propose
from tests.serving import serving

YES_NO = ["yes", "no"]
ONE = [{"role": "user", "content": "Question number 1?"}]


@pytest.fixture
def serve(provider, tmp_path):
    running = ExitStack()

    def start(script=honest, token=None, max_queue=256, calibrated=False, log="served.jsonl", **settings):
        council = Council(
            seats=[provider.seat(name, script, retries=0) for name in "ab"], protocol={"rounds": 1}, **settings
        )
        if calibrated:
            council.calibrate([Question(**row) for row in numbered(16, 1000)])
        address = running.enter_context(serving(council, tmp_path / log, token, max_queue))
        return httpx.Client(base_url=f"http://{address}", timeout=60)

    with running:
        yield start


def client(http, key="unused"):
    return openai.OpenAI(base_url=f"{http.base_url}/v1", api_key=key, max_retries=0)


def ask(http, number=1, **options):
    return http.post("/v1/deliberate", json={"question": f"Question number {number}?", "candidates": YES_NO}, **options)


def test_a_verdict_its_feedback_and_its_trace(serve, tmp_path):
    http = serve(calibrated=True)
    verdict, again = ask(http).json(), ask(http).json()
    assert (verdict["answer"], verdict["calibrated"]) == ("yes", True)
    assert http.post("/v1/feedback", json={"id": verdict["id"], "gold": True}).json() == {"alarms": []}
    assert http.post("/v1/feedback", json={"id": "unknown", "gold": "yes"}).status_code == 404
    assert [trace.id for trace in read_traces(tmp_path / "served.jsonl")] == [verdict["id"], again["id"]]
    assert http.get("/health").json()["status"] == "ok"
    assert "/v1/chat/completions" in http.get("/openapi.json").json()["paths"]


def test_the_openai_client(serve, provider):
    api = client(serve(calibrated=True))
    assert [model.id for model in api.models.list()] == [api.models.retrieve("council").id] == ["council"]
    messages = [
        {"role": "system", "content": "Be a botanist."},
        {"role": "user", "content": [{"type": "text", "text": ONE[0]["content"]}]},
    ]
    reply = api.chat.completions.create(model="council", messages=messages, extra_body={"candidates": YES_NO})
    assert (reply.choices[0].message.content, reply.usage.total_tokens) == ("yes", 220)
    assert reply.council["confidence"] == reply.council["posterior"]["yes"] > 0.5
    assert "\nBe a botanist.\n" in provider.requests[-1].body["messages"][0]["content"]
    assert list(api.chat.completions.create(model="council", messages=ONE).council["posterior"]) == [
        "yes",
        "none of these",
    ]
    chunks = list(
        api.chat.completions.create(model="council", messages=ONE, stream=True, stream_options={"include_usage": True})
    )
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks[:-1]) == "yes"
    assert (chunks[0].council["answer"], chunks[1].choices[0].finish_reason, chunks[2].usage.total_tokens) == (
        "yes",
        "stop",
        220,
    )
    with pytest.raises(openai.NotFoundError):
        api.chat.completions.create(model="openai/model-a", messages=ONE)


Word = enum.Enum("Word", {"yes": "yes", "no": "no"})


@pytest.mark.parametrize(
    ("kind", "said", "value"),
    [(Literal["no", "yes"], "yes", "yes"), (Word, "no", Word.no), (bool, "true", True), (Literal[1, 2], "2", 2)],
)
def test_candidates_from_a_schema(serve, kind, said, value):
    form = pydantic.create_model("Form", label=(kind, ...), confidence=(float, ...))
    reply = client(serve(propose(said), candidates=["x", "y"])).chat.completions.parse(
        model="council", messages=ONE, response_format=form
    )
    assert reply.choices[0].message.parsed == form(label=value, confidence=reply.council["confidence"])


def test_litellm_and_the_files_candidates(serve):
    arguments = {
        "model": "openai/council",
        "messages": ONE,
        "api_base": f"{serve(candidates=YES_NO).base_url}/v1",
        "api_key": "x",
    }

    async def both():
        stream = await load_litellm().acompletion(**arguments, stream=True)
        return await load_litellm().acompletion(**arguments), [
            chunk.choices[0].delta.content or "" async for chunk in stream
        ]

    reply, pieces = wait_for(both())
    assert (reply.choices[0].message.content, "".join(pieces), list(reply.council["posterior"])) == (
        "yes",
        "yes",
        YES_NO,
    )


def test_an_abstention_is_a_refusal(serve):
    message = (
        client(serve(max_error=0.05, candidates=YES_NO))
        .chat.completions.create(model="council", messages=ONE)
        .choices[0]
        .message
    )
    assert message.content is None
    assert "for a human" in message.refusal


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("deliberate", {"question": " "}, 400, "empty"),
        ("deliberate", {"question": "?", "candidates": ["a"]}, 400, "2 to 1000"),
        ("deliberate", {"question": "?", "seats": ["local/./x"]}, 400, "seats"),
        ("deliberate", {"question": "\ud83d"}, 400, "question"),
        ("deliberate", "{", 400, "JSON"),
        ("deliberate", "[" * 5000, 400, "body"),
        ("deliberate", {"question": "x" * 10_000}, 413, "10,000 bytes"),
        ("chat/completions", {"messages": ONE, "n": 2}, 400, "n:"),
        (
            "chat/completions",
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            400,
            "neither data nor",
        ),
        ("chat/completions", {"messages": ONE, "response_format": {"type": "json_schema"}}, 400, "response_format"),
        ("chat/completions", {"messages": ONE, "stream": True}, 502, "no seat answered"),
        ("nowhere", {}, 404, "Not Found"),
    ],
)
def test_errors_have_openais_shape(serve, path, body, status, message):
    content = body if isinstance(body, str) else json.dumps(body)
    response = serve(error(500)).post(f"/v1/{path}", content=content, headers={"content-type": "application/json"})
    assert (response.status_code, set(response.json()["error"])) == (status, {"message", "type", "param", "code"})
    assert message in response.json()["error"]["message"]


def test_a_body_of_unstated_length_is_limited_too(serve):
    assert serve().post("/v1/deliberate", content=iter([b" " * 6000] * 3)).status_code == 413


def test_a_client_cannot_redirect_a_seat(serve, provider):
    extra = {"api_base": f"{provider.url}/other", "temperature": 2, "model_list": ["x"]}
    assert serve().post("/v1/chat/completions", json={"messages": ONE, **extra}).status_code == 200
    assert {(request.model, request.body["temperature"]) for request in provider.requests} == {
        ("model-a", 0.7),
        ("model-b", 0.7),
    }


def test_who_may_ask(serve, cli, write, monkeypatch):
    guarded, open_ = serve(token="sesame"), serve()
    with pytest.raises(openai.AuthenticationError):
        client(guarded, "wrong").models.list()
    assert [ask(guarded, headers=headers).status_code for headers in ({}, {"authorization": "Bearer sesame"})] == [
        401,
        200,
    ]
    assert guarded.get("/health").status_code == 200
    assert [
        ask(open_, headers={name: value}).status_code
        for name, value in [("host", "a.example"), ("origin", "http://a.example")]
    ] == [403, 403]
    monkeypatch.delenv("COUNCIL_TOKEN", raising=False)
    assert "needs a bearer token" in cli("serve", write("c.yaml", {"seats": ["x"]}), "--host", "0.0.0.0").err


def test_a_full_queue_says_so(serve):
    arrived, release = threading.Event(), threading.Event()
    http = serve(lambda request: (arrived.set(), release.wait(30), honest(request))[2], max_queue=1)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(ask, http)
        assert arrived.wait(60)
        refused = ask(http)
        release.set()
    assert (refused.status_code, refused.headers["retry-after"], first.result().status_code) == (429, "1", 200)


def test_a_hundred_clients_each_get_their_own_reply(serve, tmp_path):
    http = serve(calibrated=True)
    with ThreadPoolExecutor(100) as pool:
        verdicts = [response.json() for response in pool.map(lambda number: ask(http, number), range(100))]
    assert [(v["trace"]["question"], v["answer"]) for v in verdicts] == [
        (f"Question number {n}?", gold_of(n)) for n in range(100)
    ]
    assert {trace.id for trace in read_traces(tmp_path / "served.jsonl")} == {verdict["id"] for verdict in verdicts}


def test_a_trace_that_cannot_be_saved_is_a_warning(serve, write):
    write("no", "A file, where a folder would have to be.")
    assert "not saved" in ask(serve(log="no/such/folder.jsonl")).json()["warnings"][-1]


def test_the_command_finishes_its_requests_on_shutdown(provider, write, tmp_path):
    arrived = threading.Event()
    seat = provider.seat("a", lambda request: (arrived.set(), time.sleep(0.5), honest(request))[2])
    command = [sys.executable, "-m", "council", "serve", write("c.yaml", {"seats": [seat]}), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process, ThreadPoolExecutor() as pool:
        try:
            url = process.stdout.readline().split()[1].rstrip(";")
            pending = pool.submit(ask, httpx.Client(base_url=url, timeout=60))
            assert arrived.wait(60)
        finally:
            process.send_signal(signal.SIGTERM)
        assert url.startswith("http://127.0.0.1:")
        assert pending.result().json()["answer"] == "yes"
    assert len(read_traces(tmp_path / "c.served.jsonl")) == 1
