"""What each route to a provider is sent, and what its reply costs."""

import asyncio
import json
import logging
import threading

import pytest

from council import Council, InputError, NoAnswerError
from council.models.isolation import load_litellm
from tests.provider import Http, claude_says, completion, error, gemini_says, honest, numbered, propose

YES = propose("yes")
NOVA = "amazon.nova-pro-v1:0"
BEDROCK_CLAUDE = "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0"


def chat(tier=None, **details):
    response = completion(YES)
    response.body["service_tier"] = tier
    response.body["usage"]["prompt_tokens_details"] = details
    return response


def converse(tier=None):
    body = {"output": {"message": {"role": "assistant", "content": [{"text": YES}]}}, "stopReason": "end_turn"}
    body["usage"] = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    return Http(body=body | ({"serviceTier": {"type": tier}} if tier else {}))


def gemini(tier=None):
    return Http(body=gemini_says(YES).body, headers={"x-gemini-service-tier": tier} if tier else {})


def bridged(tier=None, part=None):
    content = [part or {"type": "output_text", "text": YES, "annotations": []}]
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": content}
    body = {"id": "r", "object": "response", "created_at": 1, "status": "completed", "model": "m", "output": [message]}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return Http(body=body | {"usage": usage, "service_tier": tier})


@pytest.fixture
def seated(provider, monkeypatch):
    """A council of one seat, whose every request, by any route, gets this reply from the loopback server."""
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "made-up")
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def seated(model, reply, task=None, **settings):
        def answer(request):
            provider.requests.append(request)
            return reply(request) if callable(reply) else reply

        monkeypatch.setattr(provider, "answer", answer)
        seat = provider.native(model, None, **settings)
        return Council(seats=[seat], candidates=["yes", "no"], protocol={"rounds": 1}, task=task)

    return seated


#: The model, its reply, the tier on the wire, and the standard price of 100 tokens in and 10 out, in millionths.
ROUTES = [
    ("openai/gpt-5-mini", chat, {"service_tier": "flex"}, 45),
    ("openai/responses/gpt-5-mini", bridged, {"service_tier": "flex"}, 45),
    ("azure/gpt-6-luna", chat, {"service_tier": "flex"}, 15),
    ("gemini/gemini-3.5-flash-lite", gemini, {"serviceTier": "flex"}, 55),
    (f"bedrock/converse/{NOVA}", converse, {"serviceTier": {"type": "flex"}}, 112),
]


@pytest.mark.parametrize(("model", "reply", "sent", "standard"), ROUTES)
@pytest.mark.parametrize(("served", "share"), [("flex", 0.5), (None, 0.5), ("default", 1)])
def test_a_tier_is_sent_in_the_providers_way_and_billed_as_served(
    seated, provider, model, reply, sent, standard, served, share
):
    council = seated(model, reply(served), service_tier="flex")
    cost = council.deliberate("Well?").usage.cost
    assert sent.items() <= provider.requests[-1].body.items()
    assert cost * 1e6 == pytest.approx(standard * share)
    quotes = [x.estimate(["Well?"]).total.cost for x in (council, seated(model, None))]
    assert quotes[0] == pytest.approx(quotes[1] / 2)


@pytest.mark.parametrize(
    "model", ["openai/mine", "hosted_vllm/mine", "azure/prod", "litellm_proxy/x", "openrouter/a/b"]
)
def test_a_seats_own_price_is_that_of_its_tier(seated, provider, model):
    council = seated(model, chat("flex"), service_tier="flex", price={"input": 1, "output": 10})
    assert council.deliberate("Well?").usage.cost == pytest.approx(200e-6)
    assert provider.requests[-1].body["service_tier"] == "flex"


@pytest.mark.parametrize(("model", "reply"), [("openai/gpt-5-mini", chat), ("openai/responses/gpt-5-mini", bridged)])
def test_its_own_price_is_scaled_if_another_tier_serves(seated, model, reply):
    council = seated(model, reply("default"), service_tier="flex", price={"input": 1, "output": 10})
    assert council.deliberate("Well?").usage.cost == pytest.approx(400e-6)


@pytest.mark.parametrize("tier", ["flex", "priority"])
@pytest.mark.parametrize("model", ["anthropic/claude-haiku-4-5", "deepseek/deepseek-chat", "ollama_chat/m", "local/x"])
def test_a_provider_without_the_tier_is_refused_on_loading(seated, model, tier):
    with pytest.raises(InputError, match="tier"):
        seated(model, None, service_tier=tier)


@pytest.mark.parametrize("command", [["check"], ["ask", "Well?"], ["decide", "q.jsonl", "--dry-run"]])
def test_a_model_without_the_tier_is_refused_by_each_command(provider, cli, write, command):
    write("q.jsonl", numbered(2))
    write("c.yaml", {"seats": [provider.native("openai/gpt-4o", YES, service_tier="flex")]})
    ran = cli(command[0], "c.yaml", *command[1:])
    assert (ran.code > 0, "lists no tier 'flex'" in ran.err, provider.requests) == (True, True, [])


def test_flex_has_a_longer_timeout_unless_one_is_given(seated):
    settings = [{}, {"service_tier": "flex"}, {"service_tier": "flex", "timeout": 5}]
    assert [seated("openai/mine", None, **x).config.seats[0].timeout for x in settings] == [120, 900, 5]


@pytest.mark.parametrize("status", [429, 503])
def test_flex_waits_for_capacity(provider, tmp_path, status):
    busy = [error(status, "Resource Unavailable")] * 30
    seat = provider.seat("a", [*busy, honest], service_tier="flex", retries=1)
    summary = Council(seats=[seat], protocol={"rounds": 1}).run(numbered(4), tmp_path / "run.jsonl")
    assert (summary.written, summary.failures, len(provider.requests)) == (4, {}, 34)


def test_flex_waits_no_longer_than_its_timeout(seated, provider):
    council = seated("openai/mine", error(429, "Resource Unavailable", retry_after=901), service_tier="flex")
    with pytest.raises(NoAnswerError, match="rate_limit"):
        council.deliberate("Well?")
    assert len(provider.requests) == 1


def test_a_tier_keeps_the_fit_and_the_cache(provider, tmp_path):
    def council(**tier):
        files = {"calibration": tmp_path / "c.fit.json", "cache": tmp_path / "cache.sqlite"}
        return Council(seats=[provider.seat("a", honest, **tier)], protocol={"rounds": 1}, **files)

    council().calibrate(numbered(25))
    council().deliberate("Question number 99?", ["yes", "no"])
    verdict = council(service_tier="flex").deliberate("Question number 99?", ["yes", "no"])
    assert (verdict.calibrated, len(provider.requests)) == (True, 26)


@pytest.mark.parametrize("model", ["azure_ai/gpt-4o", "vertex_ai_beta/gemini-2.5-flash"])
def test_each_route_of_a_seller_has_its_prices(model):
    assert Council(seats=[model]).estimate(["Well?"]).total.cost > 0


@pytest.mark.parametrize("model", ["openai/deepseek-chat", "hosted_vllm/deepseek-chat", "openai/mine"])
def test_a_self_hosted_model_does_not_have_its_makers_price(seated, model):
    reply = chat()
    reply.body["model"] = "deepseek-chat"
    council = seated(model, reply)
    assert (council.deliberate("Well?").usage.cost, council.estimate(["Well?"]).total.cost) == (None, None)
    assert seated("deepseek/deepseek-chat", reply).deliberate("Well?").usage.cost == pytest.approx(32.2e-6)


@pytest.mark.parametrize(
    ("model", "own", "input_cost"),
    [("openai/mine", {}, 100), ("openai/mine", {"cached_input": 0.25}, 40), ("openai/responses/gpt-5-mini", {}, 28)],
)
def test_a_seats_own_price_has_a_cache_discount(seated, model, own, input_cost):
    reply = bridged() if "responses" in model else chat(cached_tokens=80)
    reply.body["usage"]["input_tokens_details"] = {"cached_tokens": 80}
    [call] = seated(model, reply, price={"input": 1, "output": 0, **own}).deliberate("Well?").trace.calls
    assert (call.cost * 1e6, call.saved_by_prompt_cache * 1e6) == pytest.approx((input_cost, 100 - input_cost))


def test_a_refusal_through_the_responses_api_is_one_recorded_call(seated, provider):
    council = seated("openai/gpt-5.5-pro", bridged(part={"type": "refusal", "refusal": "I can't help."}))
    for asked in range(1, 5):
        with pytest.raises(NoAnswerError) as raised:
            council.deliberate("Well?")
        [failure], [call] = raised.value.failures, raised.value.calls
        assert (failure.kind, call.reply, len(provider.requests)) == ("refusal", "I can't help.", asked)
        assert call.cost == pytest.approx(0.0048)


@pytest.mark.parametrize(
    ("model", "reply", "mark"),
    [
        ("anthropic/claude-haiku-4-5", claude_says(YES), "cache_control"),
        (BEDROCK_CLAUDE, converse(), "cachePoint"),
        ("azure_ai/claude-haiku-4-5", claude_says(YES), "cache_control"),
        ("openrouter/anthropic/claude-haiku-4.5", chat(), "cache_control"),
        ("litellm_proxy/claude-haiku-4-5", chat(), "cache_control"),
        ("openai/claude-haiku-4-5", chat(), "cache_control"),
        ("openai/gpt-6-luna", chat(), "prompt_cache_breakpoint"),
        ("openai/responses/gpt-6-luna", bridged(), "prompt_cache_breakpoint"),
        ("azure/gpt-6-luna", chat(), "prompt_cache_breakpoint"),
    ],
)
def test_a_long_rubric_is_marked_and_the_question_is_not(seated, provider, model, reply, mark):
    council = seated(model, reply, task="Keep to the handbook. " * 300)
    council.deliberate("First?")
    council.deliberate("Second?")
    first, second = (request.body for request in provider.requests)
    assert json.dumps(first).count(f'"{mark}"') == 1
    assert mark not in json.dumps(first.get("messages", first.get("input"))[-1])
    assert first.get("prompt_cache_key") == second.get("prompt_cache_key")
    if model.startswith("openai/") and "gpt" in model:
        assert first["prompt_cache_options"] == {"mode": "explicit"}


@pytest.mark.parametrize(
    ("takes", "sent"),
    [
        ("json_object", ["json_schema", "json_object", "json_object"]),
        (None, ["json_schema", "json_object", None, None]),
    ],
)
def test_a_refused_schema_steps_down_one_level(seated, provider, takes, sent):
    def kind(request):
        return request.body.get("response_format", {}).get("type")

    refusal = error(400, "This response_format type is unavailable now")
    council = seated("deepseek/deepseek-chat", lambda request: chat() if kind(request) in (takes, None) else refusal)
    assert [council.deliberate(question).answer for question in ("First?", "Second?")] == ["yes", "yes"]
    assert list(map(kind, provider.requests)) == sent
    assert "json" in provider.requests[-1].text.lower()


def test_a_failure_keeps_its_status(seated):
    with pytest.raises(NoAnswerError) as raised:
        seated("openai/mine", error(403, "Forbidden")).deliberate("Well?")
    assert raised.value.failures[0].status == 403


def test_a_host_that_awaits_litellm_too_keeps_its_callbacks_on_its_own_loop(provider, monkeypatch, caplog):
    litellm = load_litellm()
    threads = []

    async def logged(*arguments, **keywords):
        threads.append(threading.current_thread())

    monkeypatch.setattr(litellm, "_async_success_callback", [logged])
    seat = provider.seat("a", YES)
    council = Council(seats=[seat], candidates=["yes", "no"], protocol={"rounds": 1})
    own = {"model": seat["model"], "api_base": provider.url, "api_key": "made-up"}

    async def host():
        for _ in range(3):
            ours = [council.adeliberate("Well?") for _ in range(5)]
            its = [litellm.acompletion(messages=[{"role": "user", "content": "Hi"}], **own) for _ in range(5)]
            await asyncio.gather(*ours, *its)
        async with asyncio.timeout(30):
            while len(threads) < 15:
                await asyncio.sleep(0.01)

    with caplog.at_level(logging.WARNING):
        asyncio.run(host())
    assert threads == [threading.current_thread()] * 15
    assert not [record for record in caplog.records if "LoggingWorker" in record.getMessage() or record.exc_info]
