"""Every way a provider can misbehave, through real litellm."""

import asyncio
import socket
import threading
import time

import pytest

from council import Council, NoAnswerError, Question
from council.models import limits, policy
from tests.provider import Http, completion, error, honest, numbered, propose

YES = propose("yes")


def ask(*seats, rounds=1, **settings):
    return Council(seats=seats, protocol={"rounds": rounds}, **settings).deliberate("Well?", ["yes", "no"])


@pytest.mark.parametrize(("status", "kind"), [(401, "auth"), (403, "auth"), (404, "not_found")])
def test_a_4xx_is_not_retried_and_the_rest_decide(provider, status, kind):
    verdict = ask(provider.seat("good", YES), provider.seat("bad", error(status, "go away")), rounds=3)
    assert (verdict.answer, len(provider.to("bad")), verdict.trace.failures[0].kind) == ("yes", 1, kind)
    assert any(all(part in w for part in ("seat bad", "openai/model-bad", "go away")) for w in verdict.warnings)
    assert verdict.evidence["bad"].stance == "silent"


def test_a_server_that_is_down(provider):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"name": "down", "model": "openai/x", "api_base": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        assert ask(provider.seat("good", YES), down).trace.failures[0].kind == "connection"
        with pytest.raises(NoAnswerError, match=r"seat down \(openai/x\).*connection"):
            ask(down)


def test_retry_after_is_obeyed(provider):
    verdict = ask(provider.seat("a", [error(429, retry_after="2"), YES]))
    first, second = provider.requests
    assert second.at - first.at >= 2
    assert verdict.trace.calls[0].attempts == 2


def test_an_absurd_retry_after_is_not_waited_for(provider):
    with pytest.raises(NoAnswerError, match="rate_limit"):
        ask(provider.seat("a", error(429, retry_after=str(policy.LONGEST_WAIT + 1))))
    assert len(provider.requests) == 1


@pytest.mark.parametrize(
    ("bad", "kind"),
    [
        (Http(body={"error": {"code": 429, "message": "slow down"}}), "rate_limit"),
        (Http(body="<html>Bad gateway</html>"), "bad_response"),
        (Http(body={"choices": []}), "bad_response"),
        (completion(""), "bad_response"),
        (completion("The answer is no, but", "error"), "bad_response"),
        (Http(reset=True), "connection"),
        (error(500), "server"),
    ],
)
def test_a_passing_fault_is_retried_by_one_layer_only(provider, bad, kind):
    verdict = ask(provider.seat("flaky", [bad, YES]), provider.seat("broken", bad, retries=2))
    assert (len(provider.to("flaky")), len(provider.to("broken"))) == (2, 3)
    assert [(failure.seat, failure.kind) for failure in verdict.trace.failures] == [("broken", kind)]


def test_truncation_names_the_setting(provider):
    with pytest.raises(NoAnswerError, match=r"truncated.*max_tokens"):
        ask(provider.seat("a", completion("", "length")))


@pytest.mark.parametrize("refused", [["temperature"], ["response_format"], ["temperature", "response_format"]])
def test_a_refused_parameter_is_dropped_for_good(provider, refused):
    def picky(request):
        return next((error(400, f"Unsupported: {name}") for name in refused if name in request.body), YES)

    verdict = ask(provider.seat("a", picky, temperature=0.2), rounds=2)
    assert len(provider.requests) == 2 + len(refused) + ("response_format" in refused)  # JSON mode is tried too.
    assert all(name in " ".join(verdict.trace.calls[1].notes) for name in refused)


def test_the_timeout_is_wall_clock(provider):
    slow = completion(YES)
    slow.drip = True
    with pytest.raises(NoAnswerError, match="timeout"):
        ask(provider.seat("a", slow, timeout=0.6))
    assert len(provider.requests) == 2


@pytest.mark.parametrize("told", [True, False])
def test_a_long_transcript_loses_words_but_no_moves(provider, told):
    def small(request):
        return error(400, "maximum context length exceeded") if len(request.text) > 4200 else YES

    reader = provider.seat("small", small, **({"context_window": 1200} if told else {}))
    verdict = ask(reader, provider.seat("wordy", propose("no", "word " * 2000)), rounds=2)
    assert not verdict.trace.failures
    assert len(provider.to("small")[-1].moves) == 2
    assert any("seat small: arguments were shortened" in warning for warning in verdict.warnings)


def test_keys_go_only_where_they_belong_and_are_never_recorded(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-provider-secret")
    monkeypatch.setenv("MINE", "my-own-secret")
    verdict = ask(
        provider.seat("open", YES),
        provider.seat("echo", lambda r: error(401, f"bad key {r.headers['authorization']}"), api_key_env="MINE"),
        provider.seat("parrot", lambda r: propose("yes", r.headers["authorization"]), api_key_env="MINE"),
        provider.seat("unset", YES, api_key_env="NOT_SET"),
    )
    assert "secret" not in str(provider.to("open")[0].headers)
    assert provider.to("echo")[0].headers["authorization"] == "Bearer my-own-secret"
    assert "secret" not in verdict.model_dump_json()
    assert not provider.to("unset")
    assert "NOT_SET is not set" in " ".join(verdict.warnings)


def test_an_unknown_provider_is_named():
    with pytest.raises(NoAnswerError, match="no provider for 'nonsense'"):
        ask("nonsense")


def test_cost_is_unknown_unless_there_is_a_price(provider):
    assert ask(provider.seat("a", YES)).usage.cost is None
    usage = ask(provider.seat("a", YES, price={"input": 1, "output": 10})).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.cost) == (100, 10, pytest.approx(200e-6))
    provider.scripts["gpt-4o"] = [YES]
    assert ask({"model": "openai/gpt-4o", "api_base": provider.url}).usage.cost > 0


def test_the_concurrency_cap_holds(provider):
    busy, peak = [], []

    def slow(request):
        busy.append(threading.get_ident())
        peak.append(len(busy))
        time.sleep(0.05)
        busy.pop()
        return honest(request)

    council = Council(seats=[provider.seat("a", slow, concurrency=2)], protocol={"rounds": 1})
    council.calibrate([Question(**row) for row in numbered(10)])
    assert max(peak) <= 2


def test_the_rate_limit_holds(provider, monkeypatch):
    monkeypatch.setattr(limits, "WINDOW", 0.5)
    ask(provider.seat("warm", YES))
    started = time.monotonic()
    ask(provider.seat("a", YES, rpm=1), rounds=3)
    assert all(request.at - started >= 0.5 * number for number, request in enumerate(provider.to("a")))


def test_a_server_without_system_messages_or_schemas(provider):
    def picky(request):
        if request.body["messages"][0]["role"] == "system":
            return error(400, "System role not supported")
        return error(500, "response_format is not supported") if "response_format" in request.body else YES

    assert len(ask(provider.seat("a", picky)).trace.calls[0].notes) == 2
    assert "small council" in provider.requests[-1].text


def test_a_large_limit_is_not_spent_in_one_burst():
    async def admitted_at_once():
        chain = [limits.Limits(rpm=300)]
        waiting = [asyncio.create_task(limits.admit(chain, 1)) for _ in range(30)]
        await asyncio.sleep(0)
        return sum(task.done() for task in waiting)

    assert asyncio.run(admitted_at_once()) == 10
