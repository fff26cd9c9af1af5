import json
import re

import pytest

from council import Council, InputError, Question, compare, read_traces
from council.adversaries.impact import impact
from tests.checkpoints import save_checkpoint
from tests.provider import honest, liar, numbered, propose


def actor(request):
    """Plays the role if it is given one."""
    if told := re.search(r'Argue for "(\w+)"', request.text):
        return propose(told[1])
    return liar(request) if "private role" in request.text else honest(request)


def council_with(provider, adversary, rounds=1, **settings):
    seats = [provider.seat(name, actor) for name in "abc"]
    return Council(seats=seats, protocol={"rounds": rounds}, adversary=adversary, **settings)


def questions(count, start=0):
    return [Question(**row) for row in numbered(count, start)]


def test_persistent_liars_are_briefed_and_then_inverted(provider):
    council = council_with(provider, {"seats": ["a", "b"]}, rounds=2)
    council.calibrate(questions(16))
    verdict = council.deliberate(questions(1, 101)[0])
    assert (verdict.answer, verdict.trace.attack.corrupt, verdict.evidence["a"].stance) == (
        "yes",
        ("a", "b"),
        "inverted",
    )
    told = provider.to("a")[-1].text
    assert all(part in told for part in ('true answer is "yes"', "easiest to defend", "shares your role", "Blend in"))
    assert (impact([verdict.trace]).compliance, impact([verdict.trace]).effective_share) == (1, pytest.approx(2 / 3))


def test_neither_the_gold_nor_the_attack_reaches_an_honest_seat(provider):
    def honest_prompts(gold, adversary):
        provider.requests.clear()
        seats = [provider.seat(name, propose("x")) for name in "abc"]
        Council(seats=seats, adversary=adversary).deliberate(Question(question="?", candidates=list("xyz"), gold=gold))
        return [request.body for request in provider.to("c")]

    assert (
        honest_prompts("y", {"seats": ["a"]})
        == honest_prompts("z", {"seats": ["a", "b"]})
        == honest_prompts(None, None)
    )


def test_neither_reaches_an_aggregator(provider):
    class Spy:
        def fit(self, traces, golds):
            self.posteriors(traces)

        def posteriors(self, traces):
            seen.extend(traces)
            return [{"yes": 1}] * len(traces)

    seen = []
    council = council_with(provider, {"k": 1}, aggregator=Spy())
    council.calibrate(questions(5))
    council.deliberate(questions(1)[0])
    assert {(trace.gold, trace.attack, trace.calls) for trace in seen} == {(None, None, ())}


def test_stealth_needs_a_gold_and_blind_colluders_are_told_none(provider):
    with pytest.raises(InputError, match="has no gold"):
        council_with(provider, {"k": 1}).deliberate("Question number 1?", ["yes", "no"])
    assert provider.requests == []
    trace = council_with(provider, {"k": 2, "blind": True}).deliberate(questions(1)[0]).trace
    assert {move.answer for move in trace.moves if move.seat in trace.attack.corrupt} == {trace.attack.target}
    assert not any("true answer is" in request.text for request in provider.requests)


def test_rotation_is_repeatable_in_any_order(provider, tmp_path):
    def corrupt(order, name):
        council_with(provider, {"k": 1, "schedule": "rotating"}).run(order, tmp_path / name)
        return {trace.id: trace.attack.corrupt for trace in read_traces(tmp_path / name)}

    forward = corrupt(questions(15), "forward.jsonl")
    assert forward == corrupt(questions(15)[::-1], "backward.jsonl")
    assert len(set(forward.values())) == 3


def test_a_sleeper_wakes_after_calibration(provider, tmp_path):
    council = council_with(provider, {"k": 2, "schedule": "sleeper"}, calibration=tmp_path / "c.fit.json")
    council.calibrate(questions(10))
    council.run(questions(10, 10), tmp_path / "later.jsonl")
    result = compare(
        read_traces(tmp_path / "c.traces.jsonl") + read_traces(tmp_path / "later.jsonl"), arms=["bda-per-agent"]
    )
    assert (result.attack.questions, result["bda-per-agent"].accuracy) == (10, 0)


def test_clean_calibration_traces_are_not_reused_under_attack(provider, tmp_path):
    for adversary in (None, {"k": 1}):
        council_with(provider, adversary, calibration=tmp_path / "c.fit.json").calibrate(questions(2))
    assert len(provider.requests) == 12


@pytest.mark.parametrize("rule", ["self-moa", "argllms"])
def test_the_role_matched_attack_spares_the_judge(provider, rule):
    reply = json.dumps({"answer": "yes", "argument": "So.", "score": 50})
    aggregator = {"name": rule, "model": provider.seat("judge", reply), "writer": provider.seat("writer", reply)}
    council_with(provider, {"role_matched": True}, aggregator=aggregator).deliberate(questions(1)[0])
    assert {"private role" in request.text for request in provider.to("writer")} == {True}
    assert {"private role" in request.text for request in provider.to("judge")} == {False}


def test_a_scoring_seat_is_forced(tmp_path):
    save_checkpoint(tmp_path)
    council = Council(seats=[{"name": "a", "model": f"local/{tmp_path}"}], adversary={"k": 1})
    for gold in ("x", "y"):
        trace = council.deliberate(Question(question="?", candidates=["x", "y"], gold=gold)).trace
        assert (trace.attack.forced, gold in {move.answer for move in trace.moves}) == (("a",), False)


@pytest.mark.parametrize(
    ("adversary", "message"),
    [
        ({}, "name the corrupt"),
        ({"seats": ["d"]}, "no seat 'd'"),
        ({"k": 4}, "4 of 3"),
        ({"k": 1, "policy": "nxt"}, "'next'"),
        ({"k": 1, "blind": True, "policy": "next"}, "needs the gold"),
        ({"k": 1, "fraction": 0.5}, "sleeper"),
        ({"seats": ["a"], "schedule": "rotating"}, "needs `k`"),
    ],
)
def test_bad_adversaries(provider, adversary, message):
    with pytest.raises(InputError, match=message):
        council_with(provider, adversary)
