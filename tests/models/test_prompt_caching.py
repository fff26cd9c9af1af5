"""A row is paid for once, however many criteria it is judged on."""

import asyncio
import json
import shutil

import pytest

from council import Council, Question
from council.models import prompt_cache
from council.models.isolation import load_litellm
from council.models.prompt_cache import PrefixGate
from council.models.request import CallFailed
from council.prompts import loader
from tests.caching_provider import RULES, CachingProvider, first_candidate, parts_of, rubric, text_of, transcript
from tests.checkpoints import save_checkpoint
from tests.drawings import SHAPES, drawn
from tests.provider import Http, claude_says, error, gemini_says, propose

ROW = transcript(5000)
OPENAI, CLAUDE = "openai/gpt-6-luna", "anthropic/claude-haiku-5-5"
PASS = propose("pass")


@pytest.fixture
def caching(provider):
    server = CachingProvider()
    yield server
    server.shutdown()
    server.server_close()


def council(*seats, rounds=1, count=7, **settings):
    return Council(seats=seats, protocol={"rounds": rounds}, **{"criteria": rubric(count)} | settings)


def first_reads(server):
    """How many calls paid for the row in full."""
    return sum(tokens > 4000 for tokens in server.billed)


@pytest.mark.parametrize("model", RULES)
def test_seven_criteria_cost_at_most_2_2_times_one(caching, model):
    seat = caching.billed_seat(model)
    first = rubric(1)["rule0"]
    plain = Council(seats=[seat], protocol={"rounds": 1}, task=first["instructions"], candidates=first["candidates"])
    plain.deliberate(transcript(5000, "parcel"))
    council(seat, count=1).grade(transcript(5000, "crate"))
    card = council(seat).grade(ROW)
    without_criteria, one, *seven = caching.billed
    assert len(seven) == 7
    assert sum(seven) <= 2.2 * min(one, without_criteria)
    price = load_litellm().model_cost[model.partition("/")[2]]["input_cost_per_token"]
    assert sum(x.trace.calls[0].cost for x in card.criteria.values()) == pytest.approx(sum(seven) * price)


@pytest.mark.parametrize("model", [OPENAI, CLAUDE])
def test_a_seats_own_price_has_its_models_discounts(caching, model):
    card = council(caching.billed_seat(model, price={"input": 3, "output": 0}), count=2).grade(ROW)
    assert sum(x.trace.calls[0].cost for x in card.criteria.values()) == pytest.approx(sum(caching.billed) * 3e-6)


def test_a_table_pays_for_each_row_once(caching):
    rows = [{"question": transcript(5000, f"order {n}")} for n in range(3)]
    council(caching.billed_seat(CLAUDE), count=3).decide(rows)
    assert (len(caching.billed), first_reads(caching)) == (9, 3)


def test_the_row_is_quoted_and_all_of_the_criterion_follows_it(provider):
    seat = provider.seat("a", first_candidate)
    council(seat, count=3, task="Be strict.").grade("The row.\nThe quoted case ends here.")
    assert len({json.dumps([x.body["messages"][0], x.schema]) for x in provider.requests}) == 1
    assert "Be strict." in provider.requests[0].body["messages"][0]["content"]
    row = "Question:\n> The row.\n> The quoted case ends here.\n\nThe quoted case ends here."
    texts = sorted(request.body["messages"][1]["content"] for request in provider.requests)
    assert all(text.startswith(row) and f"rule {n} of" in text for n, text in enumerate(texts))
    assert 'from the lowest, "1"' in texts[1]
    assert '- "met": "The agent did all of it."' in texts[2]


def test_later_rounds_and_repairs_read_it_too(caching):
    def script(request):
        return first_candidate(request) if len(request.body["messages"]) > 1 else "Hm."

    seats = [caching.billed_seat(model, script, name=model) for model in (CLAUDE, "anthropic/claude-haiku-4-5")]
    card = council(*seats, rounds=3, count=3).grade(ROW)
    assert [x.trace.rounds for x in card.criteria.values()] == [3, 3, 3]
    # A debate has another schema than an opening, so each seat's cache holds the row twice.
    assert (len(caching.billed), first_reads(caching)) == (36, 4)


def test_a_pair_is_paid_for_once_in_each_order(caching):
    criteria = {name: f"Which is more {name}?" for name in ("brief", "kind", "exact")}
    row = {"question": "Where?", "old": transcript(2500), "new": transcript(2500, "crate")}
    card = council(caching.billed_seat(OPENAI), criteria=criteria, pair=["old", "new"]).grade(row)
    assert (len(caching.billed), first_reads(caching)) == (6, 2)
    assert [verdict.trace.criterion for verdict in card.criteria.values()] == list(criteria)
    assert all("two responses" in parts_of(request.body)[-1]["text"] for request in caching.requests)


@pytest.mark.parametrize("model", [OPENAI, CLAUDE])
def test_images_are_part_of_what_is_cached(caching, model):
    graders = council(caching.billed_seat(model), count=3)
    for colour in ("red", "blue"):
        graders.grade(Question(question="Look.", images=[drawn(colour, shape) for shape in SHAPES * 2]))
    assert (len(caching.billed), first_reads(caching)) == (6, 2)


def test_a_rule_that_calls_a_model_reads_it_too(caching):
    card = council(caching.billed_seat(CLAUDE), count=3, aggregator={"name": "self-moa", "samples": 2}).grade(ROW)
    assert [verdict.answer for verdict in card.criteria.values()] == ["pass", "1", "met"]
    assert (len(caching.billed), first_reads(caching)) == (9, 2)


def test_a_corrupt_seats_orders_follow_the_row(caching):
    row = Question(question=ROW, gold="pass")
    criteria = {"a": {"candidates": ["pass", "fail"]}, "b": {"candidates": ["poor", "pass"]}}
    seats = [caching.billed_seat(model, name=model[0]) for model in (OPENAI, CLAUDE)]
    council(*seats, criteria=criteria, adversary={"k": 1}).grade(row)
    assert sum("private role" in parts_of(request.body)[-1]["text"] for request in caching.requests) == 2
    assert first_reads(caching) == 2


@pytest.mark.parametrize(
    ("role", "source"),
    [
        ("propose", "Think.\n{{ brief }}\nChoose among {{ candidates | list }}."),
        ("propose", "<row>{{ question | json }}</row> {{ context }} Be brief. Choose among {{ candidates | list }}."),
        ("propose", '{{ brief }}\nReply with {"moves": [...]}'),
        ("question", "{% for x in candidates %}{{ x }}{% endfor %}\n{{ question | quoted }}"),
        ("criterion", "{{ instructions }}\n{% for x in candidates %}\n- {{ x | json }}\n{% endfor %}"),
    ],
)
def test_a_users_template_keeps_the_criterion_and_the_saving(caching, write, role, source):
    council(caching.billed_seat(CLAUDE), count=3, prompts={role: write("own.jinja", source)}).grade(
        ROW, context="Aside."
    )
    assert first_reads(caching) == 1
    for request in caching.requests:
        assert text_of(request.body).count("of the handbook") == 1
        assert "of the handbook" in parts_of(request.body)[-1]["text"].rpartition("</row>")[2]


def test_a_scoring_seat_is_told_the_criterion_last(tmp_path):
    save_checkpoint(tmp_path)
    graders = council(f"local/{tmp_path}", count=2, task="Be strict.")
    assert all(verdict.answer for verdict in graders.grade("The row.").criteria.values())
    text = graders.estimate(["The row."], criterion="rule1").prompt[0]["content"]
    assert text.startswith("Be strict.\n\nThe row.\n\nCriterion: rule1\n\nJudge whether")
    assert "levels of one scale" in text


BEDROCK_REPLY = {
    "output": {"message": {"role": "assistant", "content": [{"text": PASS}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
}


@pytest.mark.parametrize(
    ("model", "reply", "marks"),
    [
        ("bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", Http(body=BEDROCK_REPLY), {"cachePoint"}),
        ("azure_ai/claude-haiku-4-5", claude_says(PASS), {"cache_control"}),
        ("openrouter/anthropic/claude-haiku-4.5", PASS, {"cache_control"}),
        ("litellm_proxy/claude-haiku-4-5", PASS, {"cache_control"}),
        ("azure/gpt-6-luna", PASS, {"prompt_cache_breakpoint", "prompt_cache_key"}),
        ("openai/gpt-5-mini", PASS, {"prompt_cache_key"}),
        ("openai/mine", PASS, set()),
        ("gemini/gemini-3.5-flash-lite", gemini_says(PASS), set()),
    ],
)
def test_each_route_is_sent_its_own_marks(provider, monkeypatch, model, reply, marks):
    bodies = []
    answer = provider.answer

    def record(request):
        bodies.append(json.dumps(request.body))
        request.body["model"] = model.partition("/")[2]
        return answer(request)

    monkeypatch.setattr(provider, "answer", record)
    council(provider.native(model, reply), count=1).grade(ROW)
    [body] = bodies
    known = ("cachePoint", "cache_control", "prompt_cache_breakpoint", "prompt_cache_key", "prompt_cache_options")
    assert {mark for mark in known if mark in body} == marks


def test_a_server_that_refuses_the_marks_is_asked_without(provider):
    def strict(request):
        return error(400, "Unknown field prompt_cache_key") if "prompt_cache" in str(request.body) else PASS

    graders = council(
        provider.native(OPENAI, strict), criteria={name: {"candidates": ["pass", "fail"]} for name in "ab"}
    )
    assert [verdict.answer for verdict in graders.grade(ROW).criteria.values()] == ["pass", "pass"]
    assert len(provider.requests) == 3


def test_a_short_row_is_not_marked_and_nothing_waits_for_it(provider, monkeypatch):
    monkeypatch.delattr(PrefixGate, "turn")
    council(provider.native(OPENAI, first_candidate)).grade("A short row.")
    assert not any("prompt_cache" in str(request.body) for request in provider.requests)


@pytest.mark.parametrize("fault", [error(500), error(401)])
def test_a_first_call_that_fails_costs_the_others_nothing(caching, fault):
    faults = [fault]
    council(caching.billed_seat(CLAUDE, lambda x: faults.pop() if faults else first_candidate(x))).grade(ROW)
    assert first_reads(caching) == 1
    assert len(caching.billed) >= 6


def test_adding_a_criterion_pays_only_for_that_one(caching, tmp_path):
    for count in (2, 3):
        council(caching.billed_seat(OPENAI), count=count, cache=tmp_path / "replies.db").grade(ROW)
    assert len(caching.billed) == 3


@pytest.mark.parametrize("role", ["criteria", "criterion"])
def test_the_wording_of_a_criterion_is_only_in_a_criterions_fingerprint(provider, tmp_path, monkeypatch, role):
    def setups():
        seat = provider.seat("a", PASS)
        plain = Council(seats=[seat], protocol={"rounds": 1}).deliberate("Well?", ["pass", "fail"])
        return plain.trace.setup, council(seat, count=1).deliberate("Well?").trace.setup

    before = setups()
    folder = shutil.copytree(loader._FOLDER, tmp_path / "prompts")
    (folder / f"{role}.jinja").write_text("Other words.")
    monkeypatch.setattr(loader, "_FOLDER", folder)
    assert [old == new for old, new in zip(before, setups(), strict=True)] == [True, False]


async def waves(gate, endings):
    """How many calls with one prefix are under way together, as each lot ends in the next of these ways."""
    inside = {}

    async def call():
        async with gate.turn("row"):
            inside[asyncio.current_task()] = end = asyncio.Future()
            await end

    calls = [asyncio.create_task(call()) for _ in range(5)]
    sizes = []
    for ending in endings:
        for _ in range(20):
            await asyncio.sleep(0)
        sizes.append(len(inside))
        while inside:
            ending(*inside.popitem())
    await asyncio.gather(*calls, return_exceptions=True)
    return sizes


def succeed(task, end):
    end.set_result(None)


def fail(task, end):
    end.set_exception(CallFailed("timeout", ""))


def cancel(task, end):
    task.cancel()


@pytest.mark.parametrize(
    ("endings", "sizes"),
    [([succeed, succeed], [1, 4]), ([cancel, cancel, succeed, fail], [1, 1, 1, 2]), ([fail] * 3, [1, 1, 3])],
)
def test_calls_go_alone_until_one_succeeds_or_two_fail(endings, sizes):
    assert asyncio.run(waves(PrefixGate(), endings)) == sizes


def test_a_prefix_is_remembered_for_a_while_and_only_so_many_are(monkeypatch):
    monkeypatch.setattr(prompt_cache, "PREFIXES_KEPT", 2)

    async def story():
        gate = PrefixGate()
        await waves(gate, [succeed] * 2)
        remembered = await waves(gate, [succeed])
        for other in "ab":
            async with gate.turn(other):
                pass
        return remembered, await waves(gate, [succeed] * 2)

    assert asyncio.run(story()) == ([5], [1, 4])
