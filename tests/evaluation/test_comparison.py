import csv

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, brier_score_loss

from council import InputError, Trace, compare, make_aggregator, write_traces
from council.aggregators._core.labelled import group_numbers
from council.studies.arms import FREE_ARMS, Arm, Predictor
from council.studies.bootstrap import interval, resampled_means
from council.studies.metrics import Scores
from council.studies.splits import label_draws, outer_folds
from tests.traces import golds, voters


def repeated(traces, times):
    return [t.model_copy(update={"id": f"{t.id}/{n}", "group": t.id, "seed": n}) for t in traces for n in range(times)]


def test_metrics_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 1, 1], 600)
    truth = rng.choice(list("abc"), 600)
    scores = Scores.of([dict(zip("abc", row, strict=True)) for row in chances], truth)
    said, top = np.array(list("abc"))[chances.argmax(axis=1)], chances.max(axis=1)
    assert scores.right.mean() == accuracy_score(truth, said)
    assert scores.brier.mean() == pytest.approx(brier_score_loss(truth, chances))
    assert scores.top_brier.mean() == pytest.approx(brier_score_loss(said == truth, top))
    right, sure = calibration_curve(said == truth, top, n_bins=10)
    sizes = np.histogram(top, np.linspace(0, 1, 11))[0]
    assert scores.ece() == pytest.approx(np.average(abs(right - sure), weights=sizes[sizes > 0]))
    right, sure = calibration_curve(said == truth, top, n_bins=15, strategy="quantile")
    assert scores.ece_equal_mass() == pytest.approx(abs(right - sure).mean())


@pytest.mark.parametrize("isotonic", [False, True])
@pytest.mark.parametrize("name", FREE_ARMS)
def test_changing_a_test_questions_gold_changes_no_prediction(name, isotonic):
    traces = voters([0.8, 0.3, 0.6], 60, 3)
    arm = Arm(name, make_aggregator(name), isotonic=isotonic)
    for split in (label_draws(traces, 20, 1, 0)[0], outer_folds(traces, 0)[0]):
        changed = [t.model_copy(update={"gold": "c0"}) if row in split.test else t for row, t in enumerate(traces)]
        assert Predictor(arm, traces).predict(split) == Predictor(arm, changed).predict(split)
        assert np.array_equal(label_draws(changed, 20, 1, 0)[0].train, label_draws(traces, 20, 1, 0)[0].train)


def test_no_rule_is_handed_a_gold_on_a_trace():
    seen = []

    class Spy:
        def fit(self, traces, golds):
            seen.extend(traces)

        def posteriors(self, traces):
            seen.extend(traces)
            return [{"c0": 1} for _ in traces]

    compare(voters([0.8], 30, rounds=2), labels=10, arms=[Spy()], isotonic=True, ablations=["all"], draws=1)
    assert {trace.gold for trace in seen} == {None}


@pytest.mark.parametrize(("questions", "times"), [(60, 5), (6, 20)])
def test_a_group_never_straddles_a_split(questions, times):
    traces = repeated(voters([0.8], questions), times)
    groups, draws = group_numbers(traces), label_draws(traces, 25, 5, 0)
    assert all(not set(groups[split.train]) & set(groups[split.test]) for split in draws + outer_folds(traces, 0))
    assert {(len(split.train), len(set(groups[split.train]))) for split in draws} == {(25, min(25, questions // 2))}


def test_the_bootstrap_has_the_textbook_width():
    right = (np.arange(400) % 2).astype(float)
    low, high = interval(resampled_means(right[None, None], np.ones((1, 400)), 0)[0])
    assert high - low == pytest.approx(2 * 1.96 * 0.025, rel=0.05)


def test_repeating_questions_does_not_narrow_the_interval():
    traces = voters([0.7], 100)
    once, tenfold = (
        compare(t, arms=["plurality"])["plurality"].accuracy_interval for t in (traces, repeated(traces, 10))
    )
    assert once == pytest.approx(tenfold, abs=0.011)
    assert "only 3 seeds" in compare(repeated(traces, 3), arms=["plurality"], cluster="seed").warnings[0]


def test_the_advice_follows_the_intervals():
    clear = compare(voters([0.8, 0.1, 0.1], 400), labels=25, arms=["plurality", "best-seat", "bda-per-agent"])
    assert clear.recommendation.startswith("Use bda-per-agent")
    assert "more accurate than the best single seat" in clear.recommendation
    assert clear.head_to_head[-1].accuracy.wins == 1
    level = compare(voters([0.8, 0.8, 0.8], 40), labels=25, arms=["plurality", "gated-vote"])
    assert "can't tell it from" in level.recommendation


def test_seats_are_scored_alone_and_copies_are_seen():
    traces = [
        Trace.from_votes(
            t.labels,
            [{"a": t.moves[0].answer, "copy": t.moves[0].answer, "b": t.moves[1].answer, "mute": None}],
            id=t.id,
            gold=t.gold,
        )
        for t in voters([0.7, 0.7], 500)
    ]
    seat = compare(traces, arms=["plurality"]).seats[0]
    assert seat.accuracy == accuracy_score(golds(traces), [t.moves[0].answer for t in traces])
    assert seat.error_correlation == {"copy": pytest.approx(1), "b": pytest.approx(0, abs=0.15), "mute": None}
    assert [seat.seat for seat in compare(traces, seats=["b"], arms=["plurality"]).seats] == ["b"]


def test_ablations_and_isotonic_recalibration():
    shifted = [
        Trace.from_votes(t.labels, [{"s": f"c{(int(t.gold[1]) + 1) % 4}"}] * 3, id=t.id, gold=t.gold)
        for t in voters([1], 200, 4)
    ]
    result = compare(shifted, labels=40, draws=2, arms=["bda-confusion", "plurality"], ablations=["all"], isotonic=True)
    assert result["bda-confusion"].accuracy == 1 > 0.45 > result["bda-confusion [labels permuted]"].accuracy
    assert result["bda-confusion [5 labels]"].accuracy < 1
    assert [result[f"plurality{note}"].calls for note in ("", " [round 0]", " [rounds 0-1]")] == [3, 1, 2]
    assert (result["plurality"].ece, result["plurality + isotonic"].ece) == (1, 0)
    assert result["bda-shared [temperature alone]"].brier < 1


def test_the_command_prints_tables_json_and_safe_csv(cli, tmp_path):
    write_traces(tmp_path / "t.jsonl", voters([0.8, 0.7], 60))
    arguments = ("compare", "t.jsonl", "--labels", 25, "--draws", 2, "--arms", "plurality,bda-shared:s=8")
    assert all(part in cli(*arguments).out for part in ("Accuracy", "against plurality", "correlation", "Brier score"))
    rows, result = list(csv.DictReader(cli(*arguments, "--csv").out.splitlines())), cli(*arguments, "--json").json
    assert [row["arm"] for row in rows] == ["plurality", "bda-shared:s=8"]
    assert float(rows[1]["accuracy_low"]) == pytest.approx(result["arms"][1]["accuracy_interval"][0], abs=1e-6)

    class Formula:
        name = "=1+1"

        def posteriors(self, traces):
            return [{"c0": 1}] * len(traces)

    assert "\n'=1+1," in compare(tmp_path / "t.jsonl", arms=[Formula()]).to_csv()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": 20}, "nothing to test"),
        ({"seats": ["s9"]}, "no seat 's9'"),
        ({"arms": ["plurality"] * 2}, "two arms"),
        ({"baseline": "moa"}, "not an arm"),
        ({"ablations": ["round"]}, "'rounds'"),
        ({"cluster": "seed"}, "more than one seed"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        compare(voters([0.8], 20), **options)


def test_a_stray_vote_that_became_a_candidate_is_pointed_out(write):
    rows = "".join(f"{n},{n % 2},{n % 2},{'unsure' if n == 3 else 1}\n" for n in range(30))
    assert "['unsure']" in compare(write("v.csv", "id,gold,a,b\n" + rows), arms=["plurality"]).warnings[0]


def test_seeds_of_one_question_are_grouped_in_a_list_too():
    twice = [trace.model_copy(update={"group": None, "id": trace.group}) for trace in repeated(voters([0.7], 30), 2)]
    assert compare(twice, arms=["plurality"]).arms == compare(repeated(voters([0.7], 30), 2), arms=["plurality"]).arms


@pytest.mark.parametrize(
    ("accuracies", "count", "advice"),
    [
        ([0.5, 0.5, 0.5], 1500, "No rule beats ignoring the seats"),
        (
            [0.65, 0.6, 0.6],
            40,
            "No rule is shown to beat ignoring the seats and predicting the base rate, but the labels",
        ),
        ([0.95, 0.55, 0.55], 1000, "One seat is as good as the council"),
        ([0.9, 0.9, 0.9], 40, "the labels are too few to tell"),
    ],
)
def test_the_advice_holds_every_rule_against_the_base_rate_and_one_seat(accuracies, count, advice):
    result = compare(voters(accuracies, count), arms=["plurality", "auto"])
    assert advice in result.recommendation
    assert "Use " not in result.recommendation or advice.startswith("the labels")
    assert [arm.arm for arm in result.arms] == ["plurality", "auto"]


def test_the_base_rate_is_an_arm_that_costs_nothing():
    traces = [trace for n, trace in enumerate(voters([0.8], 400)) if trace.gold == "c0" or n % 4 == 0]
    share = sum(trace.gold == "c0" for trace in traces) / len(traces)
    arm = compare(traces)["base-rate"]
    assert (arm.accuracy, arm.brier, arm.calls) == pytest.approx((share, 2 * share * (1 - share), 0), abs=0.01)
