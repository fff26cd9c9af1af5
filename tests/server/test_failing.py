"""Requests that get no verdict: their status, their cost and their line in the log."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from council import read_traces, report
from tests import rubric
from tests.provider import coded_error, completion, error, honest, numbered
from tests.server.test_operation import connect, head
from tests.server.test_production import ask, metrics

TOO_LONG = coded_error(400, "This model's maximum context length is 8 tokens", code="context_length_exceeded")
FILTERED = completion("", finish="content_filter")


def sdk(http):
    return openai.OpenAI(base_url=f"{http.base_url}/v1", api_key="x", max_retries=1)


def until(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("it never came to hold")


def failures_in(folder):
    lines = map(json.loads, (folder / "c.served.jsonl").read_text().splitlines())
    return [line for line in lines if "failed_request_time" in line]


def spent(folder):
    return float((folder / "c.served.spent").read_text())


@pytest.mark.parametrize(
    ("scripts", "status", "code", "deliberations"),
    [
        ((TOO_LONG, TOO_LONG), 400, "context_length_exceeded", 1),
        ((FILTERED, TOO_LONG), 400, "seats_refused", 1),
        ((FILTERED, error(401)), 502, "no_seat_answered", 1),
        ((FILTERED, error(500)), 502, "no_seat_answered", 2),
    ],
)
def test_the_sdk_asks_again_only_if_that_may_help(start, provider, scripts, status, code, deliberations):
    with pytest.raises(openai.APIStatusError) as refusal:
        sdk(start(scripts=scripts)).chat.completions.create(
            model="council", messages=[{"role": "user", "content": "?"}]
        )
    assert (refusal.value.status_code, refusal.value.code, len(provider.to("a"))) == (status, code, deliberations)


def test_the_responses_api_names_the_way_in(start):
    with pytest.raises(openai.BadRequestError, match=r"chat\.completions\.create.*openai-chat:council"):
        sdk(start()).responses.create(model="council", input="Question number 1?")


def test_a_call_costs_what_it_was_billed_though_its_client_has_left(start, provider, tmp_path):
    release = threading.Event()
    slow = lambda request: (release.wait(60), honest(request))[1]  # noqa: E731
    http = start({"protocol": {"rounds": 2}}, scripts=(slow, slow), budget=0.015)
    body = b'{"question": "Question number 1?"}'
    with connect(http, head("/v1/deliberate", len(body)) + body):
        until(lambda: len(provider.requests) == 2)
    until(lambda: (tmp_path / "c.served.jsonl").exists() and failures_in(tmp_path))
    # It would count even if the server were killed now.
    assert spent(tmp_path) > 0
    release.set()
    until(lambda: spent(tmp_path) == pytest.approx(0.02))
    assert http.get("/health").json()["problems"] == ["budget_spent"]
    assert (ask(http).status_code, len(provider.requests)) == (429, 2)
    assert failures_in(tmp_path)[0]["error"] == "cancelled before its answer"


def test_a_call_that_timed_out_costs_its_longest_reply(start, provider, tmp_path):
    price = {"input": 0, "output": 100}
    seat = provider.seat("slow", lambda _: time.sleep(2), price=price, max_tokens=300, timeout=0.05, retries=0)
    http = start({"seats": [seat]}, budget=0.05)
    assert [ask(http).status_code for _ in range(3)] == [502, 502, 429]
    assert spent(tmp_path) == pytest.approx(0.06)


def test_two_servers_pass_their_cap_by_no_more_than_their_calls_in_flight(start, provider, tmp_path):
    """All the requests are admitted before a cent is spent. A call costs a cent, and a server makes one at a time."""
    release = threading.Event()
    price = {"input": 0, "output": 1000}
    seat = provider.seat("c", lambda x: (release.wait(60), honest(x))[1], price=price, max_tokens=10, concurrency=1)
    servers = [start({"seats": [seat]}, budget=0.095) for _ in range(2)]
    with ThreadPoolExecutor(24) as pool:
        replies = pool.map(lambda number: ask(servers[number % 2], number), range(24))
        until(lambda: sum(http.get("/health").json()["under_way"] for http in servers) == 24)
        release.set()
        assert {reply.status_code for reply in replies} == {200, 429}
    assert 9 <= len(provider.requests) <= 10
    assert spent(tmp_path) == pytest.approx(len(provider.requests) / 100)


def test_a_failed_request_is_logged_and_readers_pass_over_it(start, provider, tmp_path, cli):
    http = start(labels=numbered(16, 100))
    provider.scripts |= {"model-a": [FILTERED, honest], "model-b": [error(500), honest]}
    assert ask(http, 7).status_code == 502
    verdict = ask(http).json()
    assert http.post("/v1/deliberate", json={"question": "?", "criterion": "tone"}).status_code == 400
    unanswered, mistaken = failures_in(tmp_path)
    assert (unanswered["question"], [call["cost"] for call in unanswered["calls"]]) == ("Question number 7?", [0.01])
    assert {x["seat"]: x["kind"] for x in unanswered["failures"]} == {"a": "moderation", "b": "server"}
    assert "no `criteria`" in mistaken["error"]

    assert cli("feedback", "c.yaml", verdict["id"], "yes", "--traces", "c.served.jsonl").code == 0
    assert [(trace.id, trace.gold) for trace in read_traces("c.served.jsonl")] == [(verdict["id"], "yes")]
    assert cli("status", "c.yaml", "--json").json["feedback"] == 1
    assert all(part in report("c.served.jsonl").html for part in (verdict["id"], "2 requests got no verdict"))


def test_a_criterion_that_no_seat_answered_is_logged(start, provider, tmp_path):
    settings = rubric.settings(provider)
    seat = provider.seat("c", lambda x: FILTERED if rubric.criterion_of(x) == "tone" else rubric.honest(x))
    http = start(settings | {"seats": [seat], "candidates": None})
    http.post("/v1/grade", json={"row": {"reply": "Reply number 1."}}).raise_for_status()
    assert [line["criterion"] for line in failures_in(tmp_path)] == ["tone"]


def test_a_seats_name_cannot_drive_the_terminal_that_shows_the_metrics(start, provider):
    seats = [provider.seat("c", honest) | {"name": "\x1b[2Jc"}, provider.seat("d", error(401)) | {"name": "d\x07"}]
    http = start({"seats": seats})
    ask(http)
    assert http.get("/metrics").text.replace("\n", "").isprintable()
    assert metrics(http)["council_calls_total", "\ufffd[2Jc"] == 1
