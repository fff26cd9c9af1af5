"""Escalation replayed on recorded votes, prices, and the choice of seats."""

import pytest

from council import Aggregator, Council, InputError, compare, make_aggregator, read_traces, report, select
from council.aggregators.base import fitted
from council.calibration.risk import RiskController
from council.config.stakes import Stakes
from council.studies.selection_view import saving_in_words
from tests.traces import pair_votes, voters
from tests.world import codes

IN_TURN = {"name": "auto", "escalate": True}
PRICES = {"s0": 0.02, "s1": 0.001, "s2": 0.001, "s3": 0.01}


def rows_of(traces, **more):
    return [{"id": x.id, "gold": x.gold, **{move.seat: move.answer for move in x.moves}, **more} for x in traces]


def test_every_arm_reports_its_calls_and_dollars(cli, write):
    write("votes.jsonl", rows_of(voters([0.95, 0.7, 0.7], 400)))
    arms = "auto,auto:escalate=true,best-seat"
    ran = cli("compare", "votes.jsonl", "--arms", arms, "--labels", 50, "--price", "s0=.02,s1=0.01,s2=$0.01", "--json")
    whole, in_turn, best = ran.json["arms"]
    assert in_turn["arm"] == "auto:escalate=true"
    assert (whole["calls"], whole["dollars"], best["calls"], best["dollars"]) == pytest.approx((3, 0.04, 1, 0.02))
    assert 1 < in_turn["calls"] < 2
    assert 0.02 < in_turn["dollars"] < 0.03
    assert in_turn["brier"] == pytest.approx(whole["brier"], abs=0.02)


def test_audits_are_counted_in_the_calls():
    arms = [IN_TURN | {"audit": audit} for audit in (0, 0.5, 1)]
    none, half, every = compare(voters([1, 0.7, 0.7], 400), arms=arms, labels=50, draws=1).arms
    assert (none.calls, half.calls, every.calls, none.dollars) == (1, pytest.approx(2, abs=0.15), 3, None)


class OneSeatForOldSystems(Aggregator):
    audit = 0

    def fit(self, traces, golds):
        return self

    def posteriors(self, traces):
        return make_aggregator("plurality").posteriors(traces)

    def seats_in_order(self, prices, costs):
        return ["s0"]

    def has_heard_enough(self, trace):
        return trace.row["system"] == "old"


def test_rows_with_the_same_votes_stop_where_a_users_rule_would_stop_each():
    rows = [row | {"system": "new" if n % 4 else "old"} for n, row in enumerate(rows_of(voters([1, 1, 1], 200)))]
    [arm] = compare(read_traces(rows, seats=["s0", "s1", "s2"]), arms=[OneSeatForOldSystems()]).arms
    assert arm.calls == pytest.approx(1 / 4 + 3 * 3 / 4)


def test_under_max_error_a_replay_stops_by_each_systems_own_confidence():
    systems = {"good": voters([0.99] * 3, 150), "poor": voters([0.7] * 3, 150)}
    traces = [
        trace.model_copy(update={"id": f"{system}{trace.id}", "row": {"system": system}})
        for system, its_traces in systems.items()
        for trace in its_traces
    ]
    rule = make_aggregator("auto", escalate=True, audit=0, by="system")
    escalator = RiskController(lambda labels: fitted(rule, labels), traces, 0.12, Stakes(), prices={}).escalator
    one_by_one = [escalator.replayed([trace])[0].not_asked for trace in traces]
    assert [trace.not_asked for trace in escalator.replayed(traces)] == one_by_one


def test_a_pair_costs_two_calls_a_seat():
    whole, in_turn = compare(pair_votes(200), arms=["auto", IN_TURN], labels=50, draws=2).arms
    assert 2 < in_turn.calls < whole.calls == 4


@pytest.mark.parametrize(
    ("cost", "prices", "dollars"),
    [
        ({"s0": 0.5, "S1": 0.25}, None, 0.75),
        ({"s0": [1000, 100, 2.5], "s1": [1000, 0]}, {"s0": (1, 10), "s1": 0.5}, 0.502),
        ({"s0": [1000, 100], "s1": [1000, 0]}, None, None),
        ({"s0": 0.5, "s1": -1}, None, None),
        ("cheap", None, None),
    ],
)
def test_votes_may_say_what_they_cost(cost, prices, dollars):
    rows = [{"gold": x.pop("gold"), "rounds": [x], "cost": cost} for x in rows_of(voters([0.9, 0.8], 20))]
    for row in rows:
        row["id"] = row["rounds"][0].pop("id")
    [arm] = compare(read_traces(rows), arms=["plurality"], prices=prices).arms
    assert arm.dollars == (dollars and pytest.approx(dollars))


@pytest.fixture(scope="module")
def selection():
    return select(voters([0.9, 0.85, 0.85, 0.5], 600), prices=PRICES)


def test_select_leaves_out_the_seat_that_tells_nothing(selection):
    assert "s3" not in selection.recommended.seats
    assert selection.recommended.dollars < selection.whole.dollars == pytest.approx(0.032)
    assert selection.recommended.brier < selection.whole.brier + 0.03
    assert selection.frontier[0].seats in (["s1"], ["s2"])
    assert {option.escalate for option in selection.frontier} == {False, True}


def test_the_recommended_council_is_a_council_file(selection, write):
    council = Council.from_yaml(write("c.yaml", selection.yaml.replace('model: "', 'model: "openai/')))
    assert [seat.name for seat in council.config.seats] == selection.recommended.seats


def test_the_choice_does_not_flatter_the_score():
    """Among seats that all guess, some do well on the rows that choose."""
    chosen = [select(voters([0.5] * 6, 120, seed=seed), seed=seed).recommended for seed in range(4)]
    assert sum(option.brier for option in chosen) / 4 > 0.49


def test_with_no_prices_it_counts_calls(cli, write):
    write("votes.jsonl", rows_of(voters([0.95, 0.6], 100)))
    result = cli("select", "votes.jsonl", "--json").json
    assert (result["recommended"]["seats"], result["whole"]["calls"], result["whole"]["dollars"]) == (["s0"], 2, None)
    ran = cli("select", "votes.jsonl")
    assert 'name: "s0"' in ran.out
    assert "no price is known for s0, s1" in ran.err


def test_the_saving_names_the_seats_and_sets_cost_and_accuracy_beside_the_whole():
    selection = select(voters([0.95, 0.6], 60))

    def said(price, **recommended):
        whole = selection.whole.model_copy(update={"dollars": price, "accuracy": 0.9})
        chosen = whole.model_copy(update=recommended)
        return saving_in_words(selection.model_copy(update={"whole": whole, "recommended": chosen}))

    assert said(None, seats=["s0"], calls=1, accuracy=0.88) == (
        "The recommended council is s0 alone. It costs 50% of what the whole council does (1.0 calls against 2.0 "
        "calls a question), and is right on 88.0% of questions against the whole council's 90.0%."
    )
    escalating = said(0.004, escalate=True, dollars=0.001)
    assert "s0 and s1, asked one at a time. It costs 25%" in escalating
    assert "($1.00 against $4.00 for 1,000 questions)" in escalating
    assert "costs under 1%" in said(0.004, seats=["s1"], dollars=1e-5)
    assert "costs nothing" in said(0.0, seats=["s0"])
    assert said(None).startswith("The whole council is the recommended one")


def test_a_seat_named_as_a_model_has_its_listed_price():
    rows = [{"gold": x["gold"], "gpt-4o": x["s0"], "gpt-4o-mini": x["s1"]} for x in rows_of(voters([0.9, 0.8], 80))]
    result = select(rows)
    assert result.prices["gpt-4o"] > 10 * result.prices["gpt-4o-mini"] > 0
    assert set(codes(result)) == {"prices_assumed", "worse_than_the_whole"}


@pytest.mark.parametrize(
    ("count", "settings", "cause"),
    [
        (30, {}, "takes 40 questions with a gold, and there are 30"),
        (60, {"seats": ["s0"]}, "takes 2 to 100 seats"),
        (60, {"labels": 30}, "leave nothing to choose by"),
        (60, {"prices": {"s9": 1}}, "no seat 's9'"),
        (60, {"prices": {"s0": -1}}, "the price of s0"),
        (60, {"prices": {"s0": float("nan")}}, "the price of s0"),
    ],
)
def test_what_select_refuses(count, settings, cause):
    with pytest.raises(InputError, match=cause):
        select(voters([0.9, 0.8], count), **settings)


def test_the_report_plots_the_frontier():
    result = report(voters([0.9, 0.85, 0.85, 0.5], 100), arms=["auto"], prices=PRICES)
    assert result.figures["frontier"].axes[0].get_xlabel() == "Dollars for 1,000 questions"
    assert "would fewer models do?" in result.html


def test_the_yaml_keeps_odd_names_and_a_pair(cli, write):
    rows = [{key.replace("fair", "gpt 4, \U0001f600"): vote for key, vote in row.items()} for row in pair_votes(80)]
    write("votes.jsonl", rows)
    result = cli("select", "votes.jsonl", "--price", "gpt 4, \U0001f600=0", "--price", "swayed=0", "--json").json
    config = Council.from_yaml(write("c.yaml", result["yaml"])).config
    assert ([seat.name for seat in config.seats], config.kind) == (result["recommended"]["seats"], "pair")
    assert result["frontier"][0]["calls"] == 2


def test_a_recommendation_that_is_shown_to_be_worse_says_so():
    results = [select(voters([0.8] * 5, 120, seed=seed)) for seed in range(4)]
    are_worse = [result.recommended.brier_gap.interval[0] > 0 for result in results]
    assert ["worse_than_the_whole" in codes(result) for result in results] == are_worse
    assert set(are_worse) == {True, False}
