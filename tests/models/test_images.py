"""Images reach the seats as images, in the bodies that litellm really sends, or are refused before any call."""

import json
import logging
from http.server import BaseHTTPRequestHandler

import pytest

from council import Council, InputError, NoAnswerError, Question
from council.models.request import IMAGE_TOKENS
from council.protocols.images import Image
from tests import provider as scripted
from tests.caching_provider import parts_of, text_of
from tests.drawings import drawn, linked
from tests.provider import claude_says, completion, error, gemini_says, ollama_says, propose

RED, BLUE = drawn("red"), drawn("blue")
YES = propose("yes")


def about(*images, **fields):
    text = " ".join(f"[image {number}]" for number in range(1, len(images) + 1))
    return Question(**{"question": f"{text} Is it red?", "candidates": ["yes", "no"], "images": images} | fields)


def ask(question, *seats, rounds=1, **settings):
    return Council(seats=seats, protocol={"rounds": rounds}, **settings).deliberate(question)


def data_of(image):
    return image.url.partition(",")[2]


def urls_in(request):
    return [part["image_url"]["url"] for part in parts_of(request.body) if part["type"] == "image_url"]


@pytest.fixture
def fetched(monkeypatch):
    """The paths that anyone has asked the provider's server for, as one would for an image."""
    paths = []

    def get(handler):
        paths.append(handler.path)
        BaseHTTPRequestHandler.send_error(handler, 404)

    monkeypatch.setattr(scripted._Handler, "do_GET", get, raising=False)
    return paths


@pytest.mark.parametrize(
    ("model", "reply", "as_sent"),
    [
        ("openai/gpt-6-luna", YES, lambda x: {"type": "image_url", "image_url": {"url": x.url}}),
        (
            "anthropic/claude-haiku-5-5",
            claude_says(YES),
            lambda x: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data_of(x)}},
        ),
        (
            "gemini/gemini-3.5-flash-lite",
            gemini_says(YES),
            lambda x: {"inline_data": {"mime_type": "image/png", "data": data_of(x)}},
        ),
    ],
)
def test_each_image_follows_its_marker(provider, caplog, model, reply, as_sent):
    with caplog.at_level(logging.DEBUG, "council"):
        verdict = ask(about(RED, BLUE), provider.native(model, reply))
    [request] = provider.requests
    parts = request.body["contents"][0]["parts"] if "gemini" in model else request.body["messages"][-1]["content"]
    assert [part.get("text", part) for part in parts[:4]] == ["[image 1]", as_sent(RED), "[image 2]", as_sent(BLUE)]
    assert "> [image 1] [image 2] Is it red?" in parts[4]["text"]
    assert json.dumps(request.body).count(data_of(RED)) == 1
    assert data_of(RED)[:40] not in verdict.model_dump_json() + repr(verdict) + caplog.text


def test_ollama_is_sent_them_too(provider):
    ask(about(RED), provider.native("ollama_chat/llava", ollama_says(YES)))
    [chat] = [request for request in provider.requests if request.path.endswith("/chat")]
    assert chat.body["messages"][-1]["images"] == [data_of(RED)]


def test_every_round_repair_and_rule_shows_them_but_the_judge_need_not_see(provider):
    seats = [provider.seat("a", ["Hm.", "Hm.", YES]), provider.seat("b", propose("no"))]
    judge = provider.seat("judge", '{"answer": "yes"}', vision=False)
    verdict = ask(about(RED), *seats, rounds=2, judge=judge, aggregator={"name": "moa", "model": "a"})
    assert {call.purpose for call in verdict.trace.calls} == {"move", "repair", "read", "synthesise"}
    assert all(urls_in(request) == [RED.url] for request in provider.to("a") + provider.to("b"))
    assert [urls_in(request) for request in provider.to("judge")] == [[]]


def test_a_server_with_no_system_role_still_gets_them(provider):
    ask(about(RED), provider.seat("a", [error(400, "System role not supported"), YES]))
    [message] = provider.requests[-1].body["messages"]
    assert urls_in(provider.requests[-1]) == [RED.url]
    assert "small council" in message["content"][-1]["text"]


def test_a_pairs_images_change_places_with_their_items(provider):
    pair = about(RED, BLUE, question="Which is redder?", candidates={"old": "[image 1]", "new": "[image 2]"})
    seat = provider.seat("a", lambda request: propose("AB"[urls_in(request).index(RED.url)]))
    verdict = ask(pair, seat, pair=["old", "new"])
    assert {move.answer for move in verdict.trace.moves} == {"old"}
    assert {tuple(urls_in(request)) for request in provider.requests} == {(RED.url, BLUE.url), (BLUE.url, RED.url)}
    assert len({text_of(request.body) for request in provider.requests}) == 1
    assert verdict.trace.images == (RED, BLUE)


def test_a_stored_reply_is_for_its_own_images(provider, tmp_path):
    for image in (RED, BLUE, RED):
        ask(about(image, id="same"), provider.seat("a", YES), cache=tmp_path / "replies.db")
    assert [urls_in(request) for request in provider.requests] == [[RED.url], [BLUE.url]]


@pytest.mark.parametrize("echo", [RED.url, data_of(RED), f"{RED.url[:50]}...", data_of(RED).replace("/", "\\/")])
def test_an_error_that_echoes_an_image_is_recorded_without_it(provider, echo):
    with pytest.raises(NoAnswerError, match=r"bad input: \[image") as refusal:
        ask(about(RED), provider.seat("a", error(400, f"bad input: {echo}")))
    assert data_of(RED)[:20] not in str(refusal.value)


@pytest.mark.parametrize(
    ("model", "settings", "advice"),
    [
        ("openai/gpt-3.5-turbo", {}, "vision: true"),
        ("openai/o3-mini", {}, "vision: true"),
        ("openai/mine", {"vision": False}, "vision: false"),
        ("sambanova/Llama-4-Maverick-17B-128E-Instruct", {}, "leaves them out"),
        ("deepseek/mine", {"vision": True}, "leaves them out"),
    ],
)
def test_a_seat_that_cant_see_is_refused_before_any_call(provider, model, settings, advice):
    seats = [provider.seat("a", YES), provider.native(model, YES, **settings)]
    with pytest.raises(InputError, match=f"seat native .*{advice}"):
        ask(about(RED), *seats)
    assert not provider.requests
    assert len(ask(about(), *seats).trace.moves) == 2


def test_so_is_the_model_of_a_rule(provider):
    rule = {"name": "moa", "model": provider.seat("blind", YES, vision=False)}
    with pytest.raises(InputError, match="model-blind"):
        ask(about(RED), provider.seat("a", YES), aggregator=rule)
    assert not provider.requests


def test_saying_that_a_seat_sees_overrides_the_list_and_keeps_its_fit(provider):
    seeing = ask(about(RED), provider.native("openai/gpt-3.5-turbo", YES, vision=True))
    assert seeing.trace.setup == ask(about(), provider.native("openai/gpt-3.5-turbo", YES)).trace.setup


def test_an_image_of_which_only_the_fingerprint_is_left_is_refused(provider):
    with pytest.raises(InputError, match="only the fingerprint"):
        ask(about(Image(fingerprint="abc")), provider.seat("a", YES))


@pytest.mark.parametrize("route", ["openai", "azure", "openrouter", "hosted_vllm", "litellm_proxy", "anthropic"])
def test_an_address_is_handed_on_unread(provider, fetched, route):
    url = f"{provider.url}/cat.png".replace("http", "https" if route == "anthropic" else "http")
    reply = claude_says(YES) if route == "anthropic" else completion(YES)
    if route != "anthropic":
        del reply.body["usage"]  # litellm may then count the tokens itself.
    ask(about(linked(url)), provider.native(f"{route}/mine", reply))
    assert f'"url": "{url}"' in json.dumps(provider.requests[0].body)
    assert not fetched


@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gemini/gemini-3.5-flash-lite", "cat.png"),
        ("bedrock/us.amazon.nova-lite-v1:0", "cat.png"),
        ("ollama/llava", "cat.png"),
        ("anthropic/claude-haiku-5-5", "not-https.png"),
        ("openai/gpt-6-luna", "cat.PDF?page=1"),
    ],
)
def test_an_address_that_litellm_would_fetch_is_refused(provider, fetched, model, name):
    with pytest.raises(InputError, match=r"seat native .* as a file or a data URL"):
        ask(about(linked(f"{provider.url}/{name}")), provider.native(model, YES))
    assert not (provider.requests or fetched)


def test_a_dry_run_counts_and_names_them(provider):
    council = Council(seats=[provider.seat("a", YES)], protocol={"rounds": 1})
    one, two = (council.estimate([about(*images)]) for images in ([RED], [RED, BLUE]))
    assert two.total.prompt_tokens - one.total.prompt_tokens == pytest.approx(IMAGE_TOKENS, abs=10)
    assert f"[image 2] <the image {BLUE.fingerprint}>" in two.prompt[-1]["content"]
    assert "tokens an image" in two.assumes
    assert "base64" not in two.model_dump_json()
