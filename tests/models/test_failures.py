"""Each kind of failure as its provider words it, and what follows from it."""

import pytest

from council import Council, CouncilError, NoAnswerError, read_traces
from council.models import client, refused_settings
from tests.provider import (
    Http,
    claude_says,
    coded_error,
    completion,
    error,
    gemini_says,
    honest,
    numbered,
    propose,
)

YES = propose("yes")
PRICE = {"input": 1, "output": 1}
CLAUDE = "anthropic/claude-haiku-4-5"
GEMINI = "gemini/gemini-3.5-flash-lite"
QUOTA = "You exceeded your current quota, please check your plan and billing details."
NO_QUOTA = coded_error(429, QUOTA, type="insufficient_quota", code="insufficient_quota")
FLAGGED = coded_error(403, 'This model requires moderation. Your input was flagged for "violence"', code=403)
BLOCKED = Http(body={"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {"promptTokenCount": 9}})
FILTERED = coded_error(400, "The response was filtered.", code="content_filter")


def council_of(*seats, rounds=1):
    return Council(seats=seats, protocol={"rounds": rounds})


def failure_of(seat):
    with pytest.raises(NoAnswerError) as raised:
        council_of(seat).deliberate("Well?", ["yes", "no"])
    return raised.value.failures[0]


def refusal(text):
    response = completion(None)
    response.body["choices"][0]["message"]["refusal"] = text
    return response


def claude_error(status, kind, message):
    return Http(status, {"type": "error", "error": {"type": kind, "message": message}})


def gemini_limit(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    return coded_error(429, QUOTA, code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("model", "response", "kind", "calls"),
    [
        ("openai/m", refusal("I won't."), "refusal", 1),
        (CLAUDE, claude_says("", "refusal"), "refusal", 1),
        ("openai/m", completion("The answer is yes.", "content_filter"), "moderation", 1),
        ("openai/m", FILTERED, "moderation", 1),
        ("openai/m", error(400, "Content Exists Risk"), "moderation", 1),
        ("openrouter/x/m", FLAGGED, "moderation", 1),
        (GEMINI, gemini_says("", "SAFETY"), "moderation", 1),
        (GEMINI, BLOCKED, "moderation", 1),
        ("openai/m", NO_QUOTA, "no_credit", 1),
        ("deepseek/m", error(402, "Insufficient Balance"), "no_credit", 1),
        (CLAUDE, claude_error(400, "invalid_request_error", "Your credit balance is too low."), "no_credit", 1),
        (GEMINI, coded_error(400, "API key not valid.", details=[{"reason": "API_KEY_INVALID"}]), "auth", 1),
        ("openai/m", Http(400, {"error": "Incorrect API key provided"}), "auth", 1),
        ("openai/m", error(500, "the request exceeds the available context size"), "context_window", 1),
        ("groq/m", error(413, "Request too large for model on tokens per minute"), "context_window", 1),
        ("openai/m", error(500, "GPU temperature too high"), "server", 2),
        (GEMINI, gemini_limit("0s"), "rate_limit", 2),
        (CLAUDE, claude_error(529, "overloaded_error", "Overloaded"), "server", 2),
        ("deepseek/m", completion("The answer is yes.", "insufficient_system_resource"), "bad_response", 2),
        (
            "hosted_vllm/m",
            error(400, "The prompt (length 9000) is longer than the maximum model length"),
            "context_window",
            1,
        ),
        (GEMINI, error(400, "The input token count (9) exceeds the maximum number of tokens"), "context_window", 1),
        (CLAUDE, claude_says('{"argument": "So the answer is yes', "max_tokens"), "truncated", 1),
    ],
)
def test_each_kind_is_named_and_costs_what_the_table_says(provider, model, response, kind, calls):
    assert failure_of(provider.native(model, response, retries=1)).kind == kind
    assert len(provider.requests) == calls


def test_words_that_an_error_quotes_from_the_prompt_do_not_decide_its_kind(provider):
    quoting = coded_error(429, "Slow down.", metadata={"input": "Is my credit balance too low?"})
    assert failure_of(provider.seat("a", quoting, retries=0)).kind == "rate_limit"


def test_a_refusal_is_one_call_with_its_text_and_cost_and_no_sign_of_an_outage(provider):
    shy = provider.seat("shy", [*[refusal("I won't help with that.")] * 4, YES], price=PRICE)
    council = council_of(shy, provider.seat("bold", YES, price=PRICE), rounds=2)
    verdicts = [council.deliberate(f"Question {number}?", ["yes", "no"]) for number in range(5)]
    (call,) = [call for call in verdicts[0].trace.calls if call.seat == "shy"]
    assert (call.reply, call.cost) == ("I won't help with that.", pytest.approx(110e-6))
    assert "refusal: I won't help with that." in verdicts[0].warnings[-1]
    assert len(provider.to("shy")) == 4 + 2
    assert not verdicts[-1].trace.failures


@pytest.mark.parametrize("response", [FLAGGED, FILTERED, refusal("No.")])
@pytest.mark.parametrize("alone", [False, True])
def test_a_run_gets_past_a_file_that_begins_with_refused_questions(provider, tmp_path, response, alone):
    strict = provider.seat(
        "strict", lambda request: response if request.number < 25 else honest(request), concurrency=2
    )
    seats = [strict] if alone else [strict, provider.seat("lax", honest, concurrency=2)]
    summary = council_of(*seats).run(numbered(30), tmp_path / "out.jsonl")
    assert (summary.written, summary.unanswered) == ((5, 25) if alone else (30, 0))
    assert len(provider.to("strict")) == 30
    assert sum(len(trace.failures) for trace in read_traces(tmp_path / "out.jsonl")) == (0 if alone else 25)


def test_an_account_that_runs_dry_stops_the_run_and_spoils_no_trace(provider, tmp_path):
    seats = [
        provider.seat("poor", [*[honest] * 4, NO_QUOTA], concurrency=1),
        provider.seat("rich", honest, concurrency=1),
    ]
    with pytest.raises(CouncilError, match=r"stopped, since seat poor .* no_credit"):
        council_of(*seats).run(numbered(40), tmp_path / "out.jsonl")
    assert [trace.failures for trace in read_traces(tmp_path / "out.jsonl")] == [()] * 4


@pytest.mark.parametrize(
    ("model", "response", "seconds"),
    [
        (GEMINI, gemini_limit("41s"), 41),
        ("openai/m", error(429, retry_after_ms="2500", retry_after="3"), 2.5),
        ("openai/m", error(503, retry_after="7"), 7),
        (CLAUDE, error(429, retry_after="9"), 9),
        ("groq/m", error(429, "Rate limit reached. Please try again in 1m3.5s. Need more?"), 63.5),
        ("openai/m", error(429, "Please try again in 250ms."), 0.25),
    ],
)
def test_waits_are_as_the_provider_asks(provider, monkeypatch, model, response, seconds):
    waits = []
    real = client._wait
    monkeypatch.setattr(client, "_wait", lambda state: waits.append(real(state)) or 0)
    failure_of(provider.native(model, response, retries=1))
    assert waits[0] == seconds


def picky_about(number, response):
    return lambda request: response if request.schema and request.number == number else honest(request)


@pytest.mark.parametrize(
    ("number", "response"),
    [
        (1, error(400, "Invalid schema")),
        (1, error(400, "Odd")),
        (0, coded_error(400, "Failed", code="json_validate_failed")),
    ],
)
def test_one_bad_request_loses_only_its_own_schema(provider, number, response):
    council = council_of(provider.seat("a", picky_about(number, response)))
    verdicts = [council.deliberate(row["question"], row["candidates"]) for row in numbered(4)]
    assert [request.number for request in provider.requests if not request.schema] == [number]
    assert ["response_format" in str(verdict.warnings) for verdict in verdicts] == [n == number for n in range(4)]


def test_a_schema_that_never_worked_is_tried_again_later(provider, monkeypatch):
    monkeypatch.setattr(refused_settings, "SCHEMA_REST", 0)
    council = council_of(provider.seat("a", picky_about(0, error(400, "Invalid schema"))))
    for row in numbered(2):
        council.deliberate(row["question"], row["candidates"])
    assert [bool(request.schema) for request in provider.requests] == [True, False, True]


def test_a_server_that_takes_only_plain_schemas_is_soon_spared_the_other(provider):
    def flat_only(request):
        return error(400, "schema too deep") if "challenges" in (request.schema or {}).get("properties", ()) else YES

    council_of(provider.seat("a", flat_only), rounds=8).deliberate("Well?", ["yes", "no"])
    assert len(provider.requests) == 8 + 3
