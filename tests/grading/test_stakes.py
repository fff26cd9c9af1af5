"""Costs and base rates."""

import math
from statistics import fmean

import pytest

from council import Council, InputError, aggregate
from tests.grading.conftest import read_csv, write_csv
from tests.grading.test_aggregate import wide
from tests.traces import voters
from tests.world import World, codes

TRACES = voters([0.85, 0.8, 0.75], 2400)
# One in ten is c1.
RARE = [x for x in TRACES if x.gold == "c0"][:900] + [x for x in TRACES if x.gold == "c1"][:100]
BALANCED = TRACES[-200:]


def test_costs_change_the_verdict_and_not_the_posterior():
    rows = wide(TRACES[:300], 100)
    plain, costly = aggregate(rows), aggregate(rows, costs={"C1": 10})
    parted = 0
    for usual, verdict in zip(plain, costly, strict=True):
        assert verdict.posterior == usual.posterior
        assert verdict.answer == ("c1" if verdict.posterior["c1"] > 1 / 11 else "c0")
        assert verdict.confidence == verdict.posterior[verdict.answer]
        assert ("costs_decided" in codes(verdict)) == (verdict.answer != usual.answer)
        if verdict.answer != usual.answer:
            parted += 1
            assert verdict.evidence["s0"].contribution == -usual.evidence["s0"].contribution
    assert f"on {parted} rows, such as: 'c1' has the least expected cost" in costly.summary.warnings[-1]


@pytest.mark.parametrize("rule", ["auto", "bda-per-agent", "stacking"])
def test_a_base_rate_corrects_labels_of_another_mix(rule):
    rows = wide(BALANCED) + wide(RARE, 0)

    def mean_chance(**settings):
        return fmean(verdict.posterior["c1"] for verdict in aggregate(rows, rule=rule, **settings)[200:])

    assert mean_chance(base_rate={"c1": 0.1}) == pytest.approx(0.1, abs=0.03)
    assert mean_chance() > 0.17


def test_the_base_rate_moves_every_rows_odds_alike_and_leaves_them_calibrated(cli, tmp_path):
    write_csv(tmp_path / "v.csv", wide(BALANCED) + wide(RARE, 0))
    summary = cli("aggregate", "v.csv", "--base-rate", "c1=0.1", "--costs", "c1=9", "-o", "out.csv", "--json").json
    assert summary["calibrated"] == 1200
    shifts = [
        math.log(float(row["p_c1"]) / float(row["p_c0"]) * usual.posterior["c0"] / usual.posterior["c1"])
        for row, usual in list(zip(read_csv("out.csv"), aggregate("v.csv"), strict=True))[200:]
    ]
    assert min(shifts) == pytest.approx(max(shifts)) == pytest.approx(math.log(1 / 9), abs=0.2)


def test_a_live_council_keeps_its_fit_under_new_stakes(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.8, b=0.8, c=0.8)
    numbers = world.fresh(20, gold="yes")
    usual = world.ask(world.calibrated(), numbers)
    costly = world.ask(world.council(costs={"no": 1e6}), numbers)
    rarer = world.ask(world.council(base_rate={"yes": 0.05}), numbers)
    assert {(verdict.answer, verdict.calibrated) for verdict in costly} == {("no", True)}
    assert all(x.posterior["yes"] < y.posterior["yes"] for x, y in zip(rarer, usual, strict=True))


def test_the_bound_of_max_error_is_on_the_verdicts_as_they_are_given(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.95, b=0.95, c=0.95)
    world.council().calibrate(world.labelled(150))
    numbers = world.fresh(30)
    assert not all(verdict.abstained for verdict in world.ask(world.council(max_error=0.2), numbers))
    costly = world.ask(world.council(max_error=0.2, costs={"no": 1e6}), numbers)
    assert all(verdict.abstained or verdict.answer == world.truth(verdict) for verdict in costly)
    assert sum(verdict.abstained for verdict in costly) >= sum(world.truth(verdict) == "yes" for verdict in costly)


def test_a_class_that_a_question_lacks_is_a_notice(monkeypatch, tmp_path):
    council = World(monkeypatch, tmp_path, a=0.9).council(candidates=None, costs={"fail": 5})
    assert "stakes_not_used" in codes(council.deliberate("Question number 1?", ["yes", "no"]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": {"c1": -2}}, "the cost of 'c1' is -2"),
        ({"costs": {"c1": float("nan")}}, "costs.c1"),
        ({"costs": {"c11": 2}}, "'c11' is not a candidate; did you mean 'c1'"),
        ({"base_rate": {"c1": 3}}, "3% is 0.03"),
        ({"base_rate": {"c0": 0.9, "c1": 0.3}}, "more than 1"),
        ({"base_rate": {"c0": 0.5, "c1": 0.3}}, "add up to 0.8"),
    ],
)
def test_bad_stakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Council(seats=["openai/x"], candidates=["c0", "c1"], **settings)
    with pytest.raises(InputError, match=message):
        aggregate(wide(TRACES[:10]), **settings)
