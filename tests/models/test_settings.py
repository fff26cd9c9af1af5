"""What is sent to each provider, to whom, and what is left out."""

import json
import pickle
import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from council import Council, NoAnswerError
from council.models.isolation import load_litellm
from tests.provider import claude_says, completion, error, gemini_says, honest, numbered, ollama_says, propose
from tests.world import codes

ROOT = Path(__file__).parents[2]
YES = propose("yes")


def ask(*seats, **protocol):
    return Council(seats=seats, protocol={"rounds": 1, **protocol}).deliberate("Well?", ["yes", "no"])


def no_temperature(request):
    return error(400, "Unsupported value: 'temperature'") if "temperature" in request.body else YES


@pytest.mark.parametrize(
    ("model", "reply", "settings"),
    [
        ("openai/o3", YES, {}),
        ("openai/gpt-5", YES, {}),
        ("openai/gpt-4o", YES, {"temperature": None}),
        ("gemini/gemini-3-flash-preview", gemini_says(YES), {}),
        ("anthropic/claude-opus-4-7", claude_says(YES), {}),
        ("anthropic/claude-haiku-4-5", claude_says(YES), {"reasoning_effort": "low"}),
    ],
)
def test_a_default_temperature_that_is_not_wanted_is_left_out_quietly(provider, model, reply, settings):
    assert codes(ask(provider.native(model, reply, **settings))) == ["no_fit"]
    (request,) = provider.requests
    assert "0.7" not in json.dumps(request.body)


@pytest.mark.parametrize(
    ("seat", "protocol", "warned"),
    [({}, {}, False), ({"temperature": 0.2}, {}, True), ({}, {"temperature": 0.7}, True)],
)
def test_a_refused_temperature_is_a_warning_only_if_the_user_chose_it(provider, seat, protocol, warned):
    assert ("call_adjusted" in codes(ask(provider.seat("a", no_temperature, **seat), **protocol))) == warned


def test_a_chosen_temperature_is_sent_against_advice(provider):
    ask(provider.native("gemini/gemini-3-flash-preview", gemini_says(YES), temperature=0.3))
    assert provider.requests[0].body["generationConfig"]["temperature"] == 0.3


def test_ollama_is_told_the_context_window(provider):
    ask(provider.native("ollama_chat/m", ollama_says(YES), context_window=16000))
    (chat,) = [request for request in provider.requests if request.path.endswith("/chat")]
    assert chat.body["options"]["num_ctx"] == 16000


def test_an_azure_deployment_of_any_name_can_reason(provider):
    def reasoner(request):
        if "max_tokens" in request.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return no_temperature(request)

    seat = provider.native("azure/prod-eu", reasoner, api_version="2025-04-01", reasoning_effort="low", max_tokens=900)
    assert codes(ask(seat)) == ["no_fit"]
    sent = provider.requests[-1].body
    assert (sent["reasoning_effort"], sent["max_completion_tokens"], "response_format" in sent) == ("low", 900, True)


def test_claude_that_has_no_room_to_think_names_our_keys(provider):
    cramped = error(400, "`max_tokens` must be greater than `thinking.budget_tokens`")
    with pytest.raises(NoAnswerError, match="raise this seat's `max_tokens`, or lower its `reasoning_effort`"):
        ask(provider.native("anthropic/claude-haiku-4-5", cramped, reasoning_effort="high", max_tokens=300))


def test_claude_is_told_which_prefix_to_cache(provider):
    ask(provider.native("anthropic/claude-haiku-4-5", claude_says(YES)))
    assert provider.requests[0].body["system"][-1]["cache_control"] == {"type": "ephemeral"}


def test_the_hosts_settings_neither_leak_in_nor_are_lost(provider, monkeypatch):
    litellm = load_litellm()
    logged = []
    hosts = {
        "cache": litellm.Cache(),
        "num_retries": 5,
        "model_fallbacks": ["openai/model-a"],
        "model_alias_map": {"openai/model-a": "openai/another"},
        "headers": {"x-gateway-key": "secret"},
        "input_callback": [lambda *arguments, **keywords: logged.append(keywords)],
    }
    for name, value in hosts.items():
        monkeypatch.setattr(litellm, name, value, raising=False)
    for _ in range(3):
        ask(provider.seat("a", YES), provider.seat("down", error(500), retries=0))
    assert (len(provider.to("a")), len(provider.to("down")), logged) == (3, 3, [])
    assert not any("x-gateway-key" in request.headers for request in provider.requests)
    assert {name: getattr(litellm, name) for name in hosts} == hosts
    assert pickle.loads(pickle.dumps(litellm)) is litellm


def test_only_the_seats_are_contacted(provider, python):
    seats = [
        provider.native("anthropic/claude-haiku-4-5", claude_says(YES), name="claude"),
        provider.native("gemini/gemini-3.5-flash-lite", gemini_says(YES), name="gemini"),
        provider.native("ollama_chat/llama-3", ollama_says(YES), name="ollama"),
        provider.seat("plain", YES),
    ]
    program = f"""
import os, sys, time
for name in [name for name in os.environ if name.startswith("LITELLM_") or name.lower().endswith("_proxy")]:
    del os.environ[name]
def refuse_others(event, arguments):
    address = arguments[1] if event == "socket.connect" else arguments[:2] if event == "socket.getaddrinfo" else None
    if address and tuple(address[:2]) != ("127.0.0.1", {provider.server_port}):
        print("contacted", address)
        raise OSError("not a seat")
sys.addaudithook(refuse_others)
from council import Council
print(Council(seats={seats!r}, protocol={{"rounds": 1}}).deliberate("Well?", ["yes", "no"]).trace.failures)
time.sleep(0.5)
"""
    ran = python("-c", program)
    assert (ran.out, ran.err) == ("()\n", "")


@pytest.mark.parametrize(("days", "words"), [(-1, "ended on"), (30, "ends on"), (400, None)])
def test_check_warns_of_a_model_near_its_end(provider, monkeypatch, cli, write, days, words):
    end = str(date.today() + timedelta(days))
    monkeypatch.setitem(load_litellm().model_cost, "model-a", {"deprecation_date": end, "litellm_provider": "openai"})
    ran = cli("check", write("c.yaml", {"seats": [provider.seat("a", propose("an elephant"))]}))
    assert ran.code == 0
    assert f"openai/model-a {words} {end}" in ran.err if words else ran.err == ""


@pytest.mark.parametrize("name", ["README.md", "council/config/starter.yaml", "examples/hosted.yaml"])
def test_the_models_that_we_name_run_under_a_budget(provider, name, tmp_path):
    models = set(re.findall(r"\b(?:openai|anthropic|gemini)/(?!my-)[\w.-]+", (ROOT / name).read_text()))
    replies = {"openai": YES, "anthropic": claude_says(YES), "gemini": gemini_says(YES)}
    seats = [provider.native(model, replies[model.partition("/")[0]], name=model) for model in models]
    summary = Council(seats=seats, protocol={"rounds": 2}).run(numbered(1), tmp_path / "out.jsonl", budget=1)
    assert (summary.failures, summary.usage.calls, len(provider.requests)) == ({}, 6, 6)
    assert summary.usage.cost > 0


@pytest.mark.parametrize(
    ("cost", "stopped"), [(0.01, r"budget of \$0.03 is spent"), (0, None), (None, "give it a `price`")]
)
def test_a_budget_goes_by_the_costs_that_openrouter_reports(provider, tmp_path, cost, stopped):
    def billed(request):
        response = completion(honest(request))
        response.body["usage"] |= {} if cost is None else {"cost": cost}
        return response

    council = Council(seats=[provider.native("openrouter/x/unlisted", billed, concurrency=1)], protocol={"rounds": 1})
    summary = council.run(numbered(10), tmp_path / "out.jsonl", budget=0.03)
    assert re.search(stopped, summary.stopped) if stopped else summary.written == 10
    assert summary.usage.cost == (None if cost is None else pytest.approx(cost * summary.written))
