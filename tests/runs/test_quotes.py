"""A dry run's quote against the bill, and what a summary says was saved."""

import json
import random

import pytest

from council import Council
from tests.caching_provider import CachingProvider, rubric, transcript
from tests.provider import completion, gold_of, numbered

PRICE = {"input": 1, "output": 4}


def thinker(name, accuracy, tokens):
    """A seat with hidden reasoning, whose tokens are longer than a dry run would guess."""

    def script(request):
        dice = random.Random(f"{name}/{request.number}")
        answer = gold_of(request.number + (dice.random() > accuracy))
        response = completion(json.dumps({"argument": "So.", "answer": answer}))
        usage = {"prompt_tokens": len(request.text) // 6, "completion_tokens": int(tokens * dice.uniform(0.7, 1.3))}
        response.body["usage"] = usage | {"total_tokens": sum(usage.values())}
        return response

    return script


def council_of(provider, escalate=False, rounds=1, **settings):
    seats = [
        provider.seat("a", thinker("a", 1, 20), price=PRICE),
        provider.seat("b", thinker("b", 0.8, 900), price=PRICE),
    ]
    rule = {"name": "auto", "escalate": escalate}
    return Council(seats=seats, candidates=["yes", "no"], protocol={"rounds": rounds}, aggregator=rule, **settings)


def unlabelled(count, words=0):
    return [{"question": f"Question number {n}?" + " More." * words} for n in range(1000, 1000 + count)]


def assert_comes_true(quote, usage, within):
    assert quote.low <= usage.cost <= quote.high
    assert quote.total.cost == pytest.approx(usage.cost, rel=within)


@pytest.mark.parametrize("on_disk", [True, False])
def test_a_fit_tells_the_replies_lengths_and_the_tokens_of_longer_rows(provider, tmp_path, on_disk):
    council = council_of(provider, calibration=tmp_path / "c.fit.json" if on_disk else None)
    table = unlabelled(15, words=2000)
    blind = council.estimate(table)
    council.calibrate(numbered(12))
    quote = council.estimate(table)
    assert quote.total == council.estimate(table, command="decide").total
    assert_comes_true(quote, council.run(table, tmp_path / "run.jsonl").usage, within=0.08)
    assert quote.high / quote.low < blind.high / blind.low
    assert "Expect a bill from $" in str(quote)


def test_stored_games_serve_where_there_is_no_fit(provider, tmp_path):
    council = council_of(provider, rounds=2)
    council.decide(unlabelled(8), tmp_path / "out.csv")
    quote = council.estimate(unlabelled(16), tmp_path / "out.csv", command="decide")
    assert "8 earlier ones" in quote.assumes
    assert_comes_true(quote, council.decide(unlabelled(16), tmp_path / "out.csv").summary.usage, within=0.15)


def test_escalation_is_quoted_and_its_saving_is_told(provider, tmp_path, monkeypatch):
    # The fit's id picks the spot checks, and a rare pick may look like drift, after which every seat is asked.
    monkeypatch.setattr("council.calibration.fitting.digest", lambda traces: "a fixed id")
    council = council_of(provider, escalate=True, rounds=2, calibration=tmp_path / "c.fit.json")
    table = unlabelled(80)
    unplanned = council.estimate([*numbered(25), *table], command="decide")
    assert "no plan yet" in unplanned.assumes
    assert 25 * 4 + 80 < unplanned.total.calls < 105 * 4
    council.calibrate(numbered(25))
    quote = council.estimate(table, command="decide")
    summary = council.decide(table, tmp_path / "out.csv").summary
    # A quarter of the rows are audited, and those are played no further than the openings either.
    assert (quote.total.calls, council.estimate(table).total.calls) == (100, 320)
    assert quote.total.calls == pytest.approx(summary.usage.calls, abs=20)
    saved = summary.saved.escalation
    assert saved.calls == 160 - summary.usage.calls
    assert saved.cost == pytest.approx(saved.calls * 900 * 4e-6, rel=0.3)
    assert f"Escalation saved {saved.calls} calls (about $" in str(summary)
    next_night = council.estimate(unlabelled(80, words=1), tmp_path / "out.csv", command="decide")
    assert (f"as it went on {saved.calls} others" in next_night.assumes, next_night.total.calls) == (True, 100)


def test_the_reply_caches_saving_is_told(provider, tmp_path):
    council = council_of(provider, cache=tmp_path / "cache.sqlite")
    first, second = (council.run(numbered(3), tmp_path / name) for name in ("1.jsonl", "2.jsonl"))
    assert "saved" not in str(first)
    assert (second.usage.cost, second.saved.reply_cache.cost) == (0, pytest.approx(first.usage.cost))
    assert "Stored replies saved 6 calls ($" in str(second)


@pytest.mark.parametrize(
    ("task", "rows"),
    [
        ({"criteria": rubric(4)}, [transcript(3000, topic) for topic in ("order", "parcel")]),
        ({"task": transcript(2000), "candidates": ["pass", "fail"]}, [f"Row {n}." for n in range(8)]),
    ],
)
def test_prompt_caching_is_quoted_and_its_saving_is_told(task, rows):
    with CachingProvider(latency=0) as provider:
        seat = provider.billed_seat("anthropic/claude-haiku-5-5", price={"input": 1, "output": 0}, concurrency=1)
        council = Council(seats=[seat], protocol={"rounds": 1}, **task)
        table = [{"question": row} for row in rows]
        quote = council.estimate(table, command="decide")
        summary = council.decide(table).summary
        provider.shutdown()
    assert_comes_true(quote, summary.usage, within=0.2)
    uncached = summary.usage.prompt_tokens * 1e-6
    assert summary.usage.cost < uncached / 2 < quote.high / 2
    assert summary.saved.prompt_cache == pytest.approx(uncached - sum(provider.billed) * 1e-6)
    assert "Prompt caching saved $" in str(summary)
