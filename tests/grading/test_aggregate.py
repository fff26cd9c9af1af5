"""Verdicts, and fits for a live council, from answers that were recorded earlier."""

import random
from statistics import fmean

import pytest

from council import InputError, aggregate, make_aggregator, measure
from tests.grading.conftest import read_csv, write_csv
from tests.provider import gold_of, honest, liar, numbered
from tests.traces import voters
from tests.world import World, codes


def wide(traces, labelled=None):
    rows = [{"id": t.id, "gold": t.gold, **{move.seat: move.answer for move in t.moves}} for t in traces]
    return [row if labelled is None or n < labelled else row | {"gold": None} for n, row in enumerate(rows)]


def gap(verdicts, traces):
    """The mean confidence less the accuracy."""
    return fmean(v.confidence - (v.answer == t.gold) for v, t in zip(verdicts, traces, strict=True))


def test_a_few_labels_calibrate_the_rest_against_a_lying_majority(cli, tmp_path):
    traces = voters([0.85, 0.2, 0.2], 600)
    write_csv(tmp_path / "v.csv", wide(traces, 60))
    assert cli("aggregate", "v.csv", "-o", "out.csv", "--json").json["calibrated"] == 600
    assert fmean(row["verdict"] == trace.gold for row, trace in zip(read_csv("out.csv"), traces, strict=True)) > 0.85
    assert abs(gap(aggregate("v.csv"), traces)) < 0.06


def test_the_rest_are_decided_by_the_rule_fitted_on_every_label():
    traces = voters([0.8, 0.7, 0.6], 50, size=3)
    rule = make_aggregator("auto").fit(traces[:30], [trace.gold for trace in traces[:30]])
    for verdict, posterior in zip(aggregate(wide(traces, 30))[30:], rule.posteriors(traces[30:]), strict=True):
        assert verdict.posterior == pytest.approx(posterior)


@pytest.mark.parametrize("rule", ["auto", "stacking", "bda-confusion", {"name": "bda-per-agent", "s": 8}])
def test_no_gold_of_a_group_bears_on_that_groups_verdicts(rule):
    rows = [row | {"group": n // 3} for n, row in enumerate(wide(voters([0.8, 0.7, 0.6], 60)))]
    flipped = [row | {"gold": {"c0": "c1", "c1": "c0"}[row["gold"]]} for row in rows[:3]] + rows[3:]
    before, after = ([verdict.posterior for verdict in aggregate(x, rule=rule)] for x in (rows, flipped))
    assert before[:3] == after[:3]
    assert before != after


def test_the_order_of_the_rows_changes_no_verdict():
    rows = wide(voters([0.8, 0.7, 0.6], 60), 30)
    assert [v.posterior for v in aggregate(rows)] == [v.posterior for v in aggregate(rows[::-1])][::-1]


@pytest.mark.parametrize(
    ("labelled", "rule", "code"),
    [(0, "auto", "no_fit"), (0, "ds-em", "no_fit"), (1, "auto", "too_few_labels"), (30, "plurality", "no_probability")],
)
def test_what_is_not_calibrated_says_why(labelled, rule, code):
    for verdict in aggregate(wide(voters([0.8, 0.7, 0.6], 40), labelled), rule=rule):
        assert (verdict.calibrated, code in codes(verdict)) == (False, True)


@pytest.mark.parametrize(("rule", "message"), [("stacking", "without labels"), ("moa", "calls a model")])
def test_a_rule_that_cannot_serve_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        aggregate(wide(voters([0.8, 0.7], 10), 0), rule=rule)


def test_labels_from_before_a_seat_turned_do_not_vouch_for_the_rest():
    rows = wide([*voters([0.9] * 3, 40), *voters([0.9, 0.1, 0.1], 200, seed=1)], 40)
    verdicts = aggregate([row | {"id": n} for n, row in enumerate(rows)])
    assert (verdicts[0].calibrated, verdicts[-1].calibrated) == (True, False)
    assert "labels_unlike_rows" in codes(verdicts[-1])


def test_labels_that_do_not_vouch_for_the_rest_give_no_interval_from_any_source(tmp_path):
    traces = [trace.model_copy(update={"id": f"r{n}"}) for n, trace in enumerate(voters([0.9] * 4, 600))]
    rows, dice = wide(traces, 100), random.Random(0)
    seat = traces[0].seats[0]
    rows[100:] = [row | {seat: dice.choice(["c0", "c1"])} for row in rows[100:]]
    dice.shuffle(rows)
    sheet = {row["id"]: row["gold"] for row in rows if row["gold"]}
    unlabelled = aggregate([row | {"gold": None} for row in rows])
    aggregate(rows, tmp_path / "out.csv")
    results = [measure(source, of="c0") for source in (rows, tmp_path / "out.csv", read_csv(tmp_path / "out.csv"))]
    for result in [*results, measure(unlabelled, of="c0", golds=sheet)]:
        assert (result.interval, "sides with the others" in (result.withheld or "")) == (None, True)


def test_a_row_on_which_few_seats_spoke_is_as_sure_as_they_deserve():
    """Five copies share one weight, and the one that is left has it all."""
    traces = voters([0.9], 400)
    rows = [{"gold": row["gold"], **dict.fromkeys("vwxyz", row["s0"])} for row in wide(traces, 200)]
    rows[-2] |= dict.fromkeys("wxyz")
    rows[-1] |= dict.fromkeys("vwxyz")
    *_, alone, empty = aggregate(rows)
    assert alone.calibrated
    assert alone.posterior == pytest.approx(aggregate(rows[:-1], seats=["v"])[-1].posterior)
    assert (empty.answer, empty.confidence, codes(empty)) == ("", None, ["no_answer"])


def test_votes_that_are_mostly_gaps_are_calibrated():
    traces = voters([0.85, 0.8, 0.8, 0.75, 0.7, 0.7, 0.65, 0.2], 900)
    dice = random.Random(0)
    rows = [row | dict.fromkeys(dice.sample(traces[0].seats, 5)) for row in wide(traces, 300)]
    verdicts = aggregate(rows)
    assert verdicts.summary.calibrated == 900
    assert abs(gap(verdicts, traces)) < 0.05


def test_earlier_votes_calibrate_a_live_council_that_then_plays_only_openings(grader, provider, cli, tmp_path):
    council = grader({"task": None, "protocol": {"rounds": 3}}, a=honest, b=liar, c=liar)
    rows = [
        {"gold": gold_of(n), "A": gold_of(n), "b": gold_of(n + 1), "model-c": gold_of(n + 1), "other": "?"}
        for n in range(30)
    ]
    write_csv(tmp_path / "votes.csv", rows)
    assert cli("calibrate", "c.yaml", "votes.csv", "--dry-run", "--json").json["total"]["calls"] == 0
    status = cli("calibrate", "c.yaml", "votes.csv", "--json").json
    assert (status["origin"], status["calibrated"], provider.requests) == (
        "votes recorded earlier in votes.csv",
        True,
        [],
    )
    verdict = council.deliberate("Question number 7?")
    assert (verdict.answer, verdict.calibrated, verdict.usage.calls) == ("yes", True, 3)
    assert council.decide(["Question number 8?"]).summary.usage.calls == 3
    assert "--fresh asks the seats again" in cli("calibrate", "c.yaml", "votes.csv", "--fresh").err
    council.calibrate(numbered(6))
    assert council.deliberate("Question number 7?").usage.calls == 9


def test_votes_must_be_of_every_seat(grader):
    with pytest.raises(InputError, match="none by seat b, among a, x"):
        grader().calibrate([{"gold": "yes", "a": "yes", "x": "no"}] * 6)


def test_options_in_columns_are_not_taken_for_votes_nor_votes_for_options(grader, provider):
    council = grader({"task": None})
    asked = [{"question": f"Question number {n}?", "gold": gold_of(n)} for n in range(6)]
    council.calibrate([row | {"a": row["gold"], "b": "yes"} for row in asked])
    assert provider.requests == []
    council.calibrate([row | {"a": "yes", "b": "no"} for row in asked])
    assert len(provider.requests) == 12


def test_a_councils_own_traces_calibrate_it_for_nothing(grader, provider, tmp_path):
    council = grader({"task": None, "protocol": {"rounds": 2}})
    council.run(numbered(6), tmp_path / "run.jsonl")
    fit = council.calibrate(tmp_path / "run.jsonl")
    assert (len(provider.requests), fit.openings_only, fit.origin) == (24, False, "games recorded earlier in run.jsonl")


def test_old_votes_do_not_clear_an_alarm(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.9, c=0.9)
    council = world.calibrated()
    votes = [{"gold": t.gold, **{move.seat: move.answer for move in t.moves}} for t in council.fit.examples]
    world.accuracy |= {"a": 0.05, "b": 0.05}
    assert not world.ask(council, 60)[-1].calibrated
    council.calibrate(votes)
    assert "drift_alarm" in codes(world.ask(council, 1)[0])


def test_a_crowd_in_which_few_workers_meet_is_as_sure_as_it_is_right():
    dice = random.Random(0)
    skills = [dice.uniform(0.65, 0.9) for _ in range(100)]
    traces = voters([1], 500)
    other = {"c0": "c1", "c1": "c0"}
    rows = [
        {"task": t.id, "worker": f"w{n}", "label": t.gold if dice.random() < skills[n] else other[t.gold]}
        for t in traces
        for n in dice.sample(range(100), 5)
    ]
    assert abs(gap(aggregate(rows, golds={trace.id: trace.gold for trace in traces[::3]}), traces)) < 0.08


def test_a_question_that_is_listed_again_is_one_label():
    rows = [row | {"id": None, "question": row["id"]} for row in wide(voters([0.8, 0.7, 0.6], 30))]
    once, twice = aggregate(rows), aggregate(rows + rows)
    assert twice.summary.labels == 30
    assert [verdict.posterior for verdict in twice] == [verdict.posterior for verdict in once] * 2


def test_labels_that_are_the_first_rows_of_a_table_are_warned_of():
    assert "labels_in_a_block" in codes(aggregate(wide(voters([0.8, 0.7], 100), 30)).summary)


def test_golds_that_are_places_are_read_alike_in_a_column_a_sheet_and_a_study(cli, tmp_path):
    traces = voters([0.85, 0.8], 40)
    places = {trace.id: trace.labels.index(trace.gold) for trace in traces}
    verdicts = aggregate(wide(traces, 0), golds=places, gold_as="index")
    assert [verdict.trace.gold for verdict in verdicts] == [trace.gold for trace in traces]
    write_csv(tmp_path / "v.csv", [row | {"gold": places[row["id"]]} for row in wide(traces)])
    assert "--gold-as" in cli("compare", "v.csv").err
    assert cli("compare", "v.csv", "--gold-as", "index", "--arms", "plurality").code == 0
