"""`auto` with `by`, and the notice that suggests it."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.groups import simulated, systems_named
from council import InputError, Trace, aggregate, compare, make_aggregator, measure, read_traces
from council.grading.verdicts import input_of
from tests.world import World, codes

BY = {"name": "auto", "by": ["system"]}
SAMPLE = Path(__file__).parent.parent / "samples" / "by1"


def gamed(labels=300, **settings):
    table = simulated(0, labels, gamed=2, systems=4, **settings)
    return table.drop(columns="truth"), table["truth"] == "pass"


def fitted(traces, by="system"):
    return make_aggregator("auto", by=by).fit(traces, [trace.gold for trace in traces])


def with_row(trace, **row):
    return trace.model_copy(update={"row": row})


def test_confidence_holds_within_each_system_and_the_notice_goes():
    table, passes = gamed(600)
    plain, biased = aggregate(table), aggregate(table, rule=BY)
    gaps = [(x.to_frame()["p_pass"] - passes).groupby(table["system"]).mean().abs().max() for x in (plain, biased)]
    assert gaps[0] > 0.12 and gaps[1] < 0.06
    [notice] = [x for x in plain.summary.notices if x.code == "confidence_off_by_group"]
    assert (notice.data["column"], notice.data["values"][0]) == ("system", "s0")
    assert "{name: auto, by: [system]}" in notice.message and "--rule auto:by=system" in notice.message
    assert biased.summary.notices == [] and biased.summary.calibrated == len(table)
    assert len(input_of(biased).graded.outcomes) <= 6 * 8 * 4, "one for each fold, ballot and system"


def test_the_bias_is_a_term_of_the_explanation():
    table, _ = gamed()
    verdicts = aggregate(table, rule=BY)
    for verdict in verdicts[:12]:
        explanation = verdict.explanation
        odds = verdict.confidence / verdict.posterior[explanation.runner_up]
        parts = sum(seat.contribution for seat in verdict.evidence.values()) + sum(explanation.terms.values())
        assert parts == pytest.approx(math.log(odds)) and "by" in explanation.terms and "other" not in explanation.terms


def test_order_letter_case_and_the_columns_name_change_nothing():
    table, _ = gamed(150, rows=400)
    expected = aggregate(table, rule=BY).to_frame()["p_pass"]
    other = table.assign(system=table["system"].where(table.index % 3 > 0, table["system"].str.upper() + " "))
    other = other.sort_values("system").rename(columns={"system": "Model Name"})
    found = aggregate(other, rule={"by": "model_name"}).to_frame()
    assert found["p_pass"].sort_index().tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    assert found["calibrated"].all()


def test_a_gold_has_no_bearing_on_its_own_verdict():
    table, _ = gamed(100, rows=200)
    row = table["gold"].first_valid_index()
    flipped = table.copy()
    flipped.loc[row, "gold"] = {"pass": "fail", "fail": "pass"}[table["gold"][row]]
    assert aggregate(table, rule=BY)[row].posterior == aggregate(flipped, rule=BY)[row].posterior


def test_a_value_without_labels_gets_no_bias_and_is_not_calibrated():
    table, _ = gamed(rows=600)
    table.loc[table["gold"].isna().idxmax(), "system"] = "new"
    row = int((table["system"] == "new").idxmax())
    verdict = aggregate(table, rule=BY)[row]
    assert verdict.posterior == aggregate(table)[row].posterior
    assert not verdict.calibrated and "no label whose system is 'new'" in verdict.warnings[0]


def test_several_columns_on_the_command_line_and_the_table_opens_again(cli):
    table, _ = gamed(rows=600)
    table.assign(topic=np.where(table["group"] % 2, "law", "art")).to_csv("votes.csv", index=False)
    ran = cli("aggregate", "votes.csv", "--rule", "auto:by=system+topic", "-o", "graded.csv")
    assert ran.code == 0, ran.err
    again = aggregate("graded.csv", rule="auto:by=system+topic")
    assert list(again[0].evidence) == ["a", "b", "c"]
    assert again.to_frame()["p_pass"].tolist() == pytest.approx(pd.read_csv("graded.csv")["p_pass"].tolist())
    assert len(measure("graded.csv", of="pass", by="system").groups) == 4


@pytest.mark.parametrize(
    ("by", "settings", "message"),
    [
        ("sistem", {}, "no column 'sistem'; did you mean 'system'"),
        ("Gold", {}, "other than the gold"),
        ("label", {"columns": {"gold": "label"}}, "`by` needs a column 'label' that is no gold"),
        ("", {"rule": {"by": [""]}}, "names of columns"),
    ],
)
def test_a_column_that_cannot_serve_is_refused(by, settings, message):
    table, _ = gamed(30, rows=60)
    table = table.rename(columns={"gold": settings.get("columns", {}).get("gold", "gold")})
    with pytest.raises(InputError, match=message):
        aggregate(table, **{"rule": {"by": by}} | settings)


def test_traces_without_the_column_are_refused():
    traces = read_traces(gamed(30, rows=60)[0].drop(columns="system"))
    with pytest.raises(InputError, match="`by` needs a column 'system'"):
        aggregate(traces, rule=BY)
    with pytest.raises(InputError, match="`by` needs a column 'system'"):
        compare(traces, arms=[BY])


@pytest.mark.parametrize("share_ids", [True, False])
def test_each_criterion_has_its_own_biases_and_notice(share_ids):
    fair = simulated(1, 300, systems=4, rows=600).drop(columns="truth")
    fair["id"] += 0 if share_ids else 1000
    table = pd.concat([gamed(rows=600)[0].assign(criterion="safe"), fair.assign(criterion="kind")], ignore_index=True)
    [notice] = [x for x in aggregate(table).summary.notices if x.code == "confidence_off_by_group"]
    assert notice.data["criteria"] == ["safe"]
    assert "confidence_off_by_group" not in codes(aggregate(table, rule=BY).summary)


def test_compare_scores_it():
    table, _ = gamed(400, rows=400)
    found = compare(table.rename(columns={"system": "model"}), arms=["auto", {"by": ["model"]}])
    assert found["auto:by=model"].brier < 0.97 * found["auto"].brier


def test_it_costs_little_where_no_system_differs():
    ratios = []
    for seed in range(6):
        table = simulated(seed, 0, rows=700)
        traces = read_traces(table.assign(gold=table.pop("truth")))
        chances = [fitted(traces[:100], by).posteriors(traces[100:]) for by in ("system", None)]
        errors = [sum((1 - x[y.gold]) ** 2 for x, y in zip(own, traces[100:], strict=True)) for own in chances]
        ratios.append(errors[0] / errors[1])
    assert np.mean(ratios) < 1.02


def test_the_notice_is_rare_by_chance_and_usual_when_a_system_games_the_judges():
    assert (
        sum(bool(systems_named(simulated(seed, 200, rows=200, systems=3, repeats=1 + seed % 2))) for seed in range(20))
        <= 1
    )
    assert (
        sum(systems_named(simulated(seed, 400, gamed=2, rows=400, systems=3))[:1] == ["s0"] for seed in range(6)) >= 5
    )


def test_on_a_scale_it_learns_who_is_rated_too_high():
    rng = np.random.default_rng(0)
    gold = rng.integers(1, 5, 200)
    system = np.array(["plain", "flattered"])[np.arange(200) % 2]
    votes = {x: np.clip(gold + (system == "flattered") + rng.normal(0, 0.4, 200), 1, 5).round() for x in "ab"}
    traces = read_traces(pd.DataFrame(votes).astype(int).assign(gold=gold, system=system), scale=range(1, 6))
    three = next(x for x in traces if {move.answer for move in x.moves} == {"3"})
    found = fitted(traces).posteriors([with_row(three, system=name) for name in ("plain", "flattered")])
    assert [three.task.score(posterior) for posterior in found] == pytest.approx([3, 2], abs=0.3)


def test_on_pairs_it_learns_whom_the_seats_favour_but_not_which_item_is_listed_first():
    def pair(vote, gold, system):
        votes = [{"j": vote, "j:swapped": vote}]
        return with_row(Trace.from_votes(["a", "b"], votes, gold=gold), system=system)

    favoured = [pair("a", "ab"[n % 2], "x") for n in range(40)] + [pair(x, x, "y") for x in "ab" * 20]
    x, y = fitted(favoured).posteriors([pair("a", None, "x"), pair("a", None, "y")])
    assert x["a"] < 0.65 and y["a"] > 0.85
    always_first = [pair("ab"[n % 5 == 0], "a", "xy"[n % 2]) for n in range(100)]
    first, second = fitted(always_first).posteriors([pair("a", None, "x"), pair("b", None, "x")])
    assert first["a"] == pytest.approx(second["b"], abs=0.03)


def test_on_open_answers_it_learns_where_the_seats_are_more_often_wrong():
    rows = [
        {
            "id": n,
            "a": f"w{n}",
            "b": f"w{n}",
            "gold": f"w{n}" if n % 4 else "other",
            "topic": "hard" if n % 2 == 0 else "easy",
        }
        for n in range(160)
    ]
    hard, easy = aggregate(rows, rule={"by": "topic"})[2:4]
    assert hard.posterior["w2"] == pytest.approx(0.5, abs=0.12) and easy.posterior["w3"] > 0.9


def row_of(number, system):
    return {"question": f"Question number {number}?", "System": system, "email": "someone@example.org"}


def labelled_rows(world):
    """The right answer for `x` is always `no`, whatever the seats say."""
    return [row_of(n, "xy"[n % 2]) | {"id": n, "gold": world.gold(n) if n % 2 else "no"} for n in range(60)]


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path, a=1.0, b=0.9)


def test_a_saved_fit_keeps_the_biases_and_feedback_adds_a_system(world, tmp_path):
    world.council().calibrate(labelled_rows(world))
    [number] = world.fresh(1, "yes")
    stale = world.council(aggregator=BY).deliberate(row_of(number, "x"))
    assert not stale.calibrated and "calibrate on rows that do" in stale.warnings[0]
    calls = world.calls.total()
    council = world.council(aggregator=BY)
    council.calibrate(labelled_rows(world))
    assert world.calls.total() == calls
    x, y, z = (council.deliberate(row_of(number, system)) for system in "Xyz")
    assert [(v.answer, v.calibrated) for v in (x, y)] == [("no", True), ("yes", True)] and not z.calibrated
    assert world.council(aggregator=BY).deliberate(row_of(number, "x")).posterior == x.posterior
    assert "this row has none" in council.deliberate(f"Question number {number}?").warnings[0]

    for other in world.fresh(8):
        council.feedback(council.deliberate(row_of(other, "z")), world.gold(other))
    learned = council.deliberate(row_of(number, "z"))
    assert learned.calibrated and learned.posterior["yes"] > z.posterior["yes"]
    assert world.council(aggregator=BY).deliberate(row_of(number, "z")).posterior == pytest.approx(learned.posterior)
    assert [file.name for file in tmp_path.iterdir() if b"example.org" in file.read_bytes()] == []


def test_decide_tells_apart_two_systems_that_gave_the_same_answer(world):
    [number] = world.fresh(1, "yes")
    new = [row_of(number, system) | {"id": f"new-{system}"} for system in "xy"]
    assert "confidence_off_by_group" in codes(world.council().decide([*labelled_rows(world), *new]).summary)
    council = world.council(aggregator={"name": "auto", "by": "system"})
    assert [verdict.answer for verdict in council.decide([*labelled_rows(world), *new])[-2:]] == ["no", "yes"]
    council.calibrate(labelled_rows(world))
    assert [(x.answer, x.calibrated) for x in council.decide(new)] == [("no", True), ("yes", True)]


def test_a_missing_column_is_refused_before_any_call(world):
    council = world.council(aggregator={"name": "auto", "by": ["sistem"]})
    for start in (council.decide, council.calibrate):
        with pytest.raises(InputError, match=r"`by` needs a column 'sistem'.*did you mean 'System'"):
            start(labelled_rows(world))
    assert not world.calls


def test_a_stored_fit_with_biases_opens(world, tmp_path):
    shutil.copy(SAMPLE / "c.fit.json", tmp_path)
    council = world.council(aggregator=BY)
    for row, chance in json.loads((SAMPLE / "expected.json").read_text()):
        verdict = council.deliberate(row)
        assert verdict.calibrated and verdict.posterior["yes"] == pytest.approx(chance)


def test_a_fit_without_by_stores_nothing_of_it():
    state = fitted(read_traces(gamed(60, rows=60)[0]), by=None).state()
    assert "bias" not in state and "row" not in state["examples"][0]


@pytest.mark.parametrize("settings", [{"escalate": True}, {"stop_early": True}])
def test_it_goes_with_asking_less(settings):
    table, _ = gamed(300, rows=300)
    plain, biased = compare(table, arms=[settings, settings | BY]).arms
    assert biased.brier < 0.99 * plain.brier


def test_golds_from_a_sheet_find_their_rows_when_systems_share_ids():
    table, _ = gamed(100, rows=200)
    table = table.assign(id=table["group"], topic=np.where(table["group"] % 2, "law", "art"))
    sheet = table.dropna(subset="gold")[["id", "system", "gold"]]
    rule = {"by": ["system", "topic"]}
    found = aggregate(table.drop(columns="gold"), golds=sheet, rule=rule)
    assert found.to_frame()["p_pass"].tolist() == aggregate(table, rule=rule).to_frame()["p_pass"].tolist()
