import json

import pytest

from council import Council, InputError, NoAnswerError, Question, compare, read_traces
from tests.provider import error, gold_of, honest, liar, numbered, propose

PRICE = {"input": 1, "output": 0}


def arguer(support=80, attack=30, root=70):
    def script(request):
        if "Write the single strongest" in request.text:
            return json.dumps({"argument": "Pro." if "that it is correct" in request.text else "Con."})
        return json.dumps(
            {"score": support if "offered for" in request.text else attack if "offered" in request.text else root}
        )

    return script


def decide(provider, script, rule, candidates=("no", "yes"), **settings):
    seats = [provider.seat("seat", propose(candidates[0], "My reason."), price=PRICE)]
    council = Council(seats=seats, judge=provider.seat("j", script, price=PRICE), aggregator=rule, **settings)
    return council.deliberate("Well?", candidates)


@pytest.mark.parametrize(("rule", "seat_calls", "own_calls"), [("moa", 3, 1), ("moa-lite", 1, 1), ("self-moa", 0, 7)])
def test_a_synthesiser_gives_an_answer_and_no_confidence(provider, rule, seat_calls, own_calls):
    verdict = decide(provider, '{"answer": "yes", "argument": "Mine."}', rule)
    assert (verdict.answer, verdict.confidence, verdict.posterior, verdict.calibrated) == ("yes", None, {}, False)
    assert (len(provider.to("seat")), len(provider.to("j"))) == (seat_calls, own_calls)
    assert provider.to("j")[-1].text.count("My reason.") == seat_calls
    assert verdict.usage.cost == pytest.approx((seat_calls + own_calls) * 1e-4)


def test_layers_see_only_the_layer_before(provider):
    decide(provider, "yes", "moa", protocol={"name": "layers", "rounds": 3})
    assert [[move["round"] for move in request.moves] for request in provider.to("seat")] == [[], [0], [1]]


def test_a_failed_synthesiser_is_an_error_and_a_failed_sample_a_warning(provider):
    with pytest.raises(NoAnswerError, match="for moa"):
        decide(provider, error(404), "moa")
    assert "for self-moa" in decide(provider, ["Hmm.", "yes"], "self-moa").warnings[1]


@pytest.mark.parametrize(
    ("settings", "strength", "calls"),
    [
        ({}, 0.75, 4),
        ({"semantics": "quadratic-energy"}, 0.6, 4),
        ({"base_score": "estimated"}, 0.85, 5),
        ({"breadth": 2}, 0.725, 8),
        ({"depth": 2}, 0.625, 12),
    ],
)
def test_argllms(provider, settings, strength, calls):
    verdict = decide(provider, arguer(), {"name": "argllms", **settings})
    assert (verdict.answer, verdict.confidence, verdict.usage.calls) == ("yes", pytest.approx(strength), calls)
    assert verdict.details["trees"]["yes"]["attackers"][0]["text"] == "Con."


def test_argllms_on_a_tie_a_declined_argument_and_three_candidates(provider):
    assert decide(provider, arguer(50, 50), "argllms").answer == "no"
    declining = decide(provider, lambda r: '{"argument": ""}' if "it is wrong" in r.text else arguer()(r), "argllms")
    assert (declining.confidence, declining.usage.calls) == (pytest.approx(0.9), 3)
    three = decide(provider, lambda r: arguer(90 if "is: b" in r.text else 10)(r), "argllms", ("a", "b", "c"))
    assert (three.answer, len(three.details["trees"]), sum(three.posterior.values())) == ("b", 3, pytest.approx(1))


def test_they_are_arms_with_no_invented_confidence(provider, tmp_path, cli, write):
    seats = [provider.seat("a", honest, price=PRICE), provider.seat("b", liar, price=PRICE)]
    judge = provider.seat("j", lambda r: "Hmm." if r.number == 0 else gold_of(r.number), price=PRICE)
    config = write("c.yaml", {"seats": seats, "judge": judge, "protocol": {"rounds": 2}})
    Council.from_yaml(config).run([Question(**row) for row in numbered(10)], tmp_path / "t.jsonl")
    result = compare(
        tmp_path / "t.jsonl", arms=["moa-lite", "plurality"], council=Council.from_yaml(config), isotonic=True
    )
    lite = result["moa-lite"]
    assert (lite.accuracy, lite.parse_rate, lite.brier, lite.ece, lite.calls) == (0.9, 0.9, None, None, 3)
    assert (lite.dollars, result["plurality"].dollars) == pytest.approx((3e-4, 4e-4))
    assert "n/a" in cli("compare", "t.jsonl", "--arms", "moa", "--config", config).out
    with pytest.raises(InputError, match="needs a council"):
        compare(read_traces(tmp_path / "t.jsonl"), arms=["moa"])


@pytest.mark.parametrize("rule", ["stacking", "gated-vote", "best-seat", "ds-em"])
def test_a_free_baseline_is_one_line_of_yaml(provider, write, rule):
    seats = [provider.seat("a", honest), provider.seat("b", honest), provider.seat("c", liar)]
    config = write("c.yaml", {"seats": seats, "aggregator": rule, "protocol": {"rounds": 1}})
    Council.from_yaml(config).calibrate(write("l.jsonl", numbered(10)))
    assert Council.from_yaml(config).deliberate("Question number 21?", ["yes", "no"]).answer == "yes"


def test_a_rule_that_needs_a_fit_says_so_before_any_call(provider):
    with pytest.raises(InputError, match="until the council is calibrated"):
        decide(provider, "yes", "stacking")
    assert provider.requests == []
