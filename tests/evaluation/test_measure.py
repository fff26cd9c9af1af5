"""Rates, mean scores and differences, and whether their intervals hold."""

from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from council import InputError, aggregate, measure, read_traces, write_traces
from council.measurement.prediction_powered import Sample, estimate_mean, wilson
from tests.grading.conftest import read_csv, write_csv
from tests.traces import ratings, two_systems
from tests.world import codes

ROWS = two_systems(300, 200)
TRUTH = two_systems(300, 600)


def width(interval):
    return interval[1] - interval[0]


def true_rate(system=None):
    return fmean(row["gold"] == "pass" for row in TRUTH if system in (None, row["system"]))


def judged(chances, golds, **columns):
    """A verdict table with these posteriors."""
    chances = np.asarray(chances, dtype=float)
    ours = {"verdict": "x", "confidence": 0.5, "calibrated": True, "p_yes": chances, "p_no": 1 - chances}
    return pd.DataFrame({**columns, "gold": golds, **ours, "reason": "", "warnings": ""})


@pytest.mark.parametrize("labels", [30, 50, 100])
@pytest.mark.parametrize(
    ("rate", "missed", "false_alarms"),
    [
        (0.7, 0.03, 0.1),
        (0.5, 0.1, 0),
        (0.3, 0.15, 0),
        (0.05, 0.3, 0.02),
        (0.02, 0, 0),
        (0.5, 0.5, 0.5),
        (0.3, 0.9, 0.9),
    ],
)
def test_the_interval_covers_and_is_no_wider_than_wilsons(labels, rate, missed, false_alarms):
    rng = np.random.default_rng(0)
    rows = np.arange(2000)
    found = []
    for _ in range(300):
        truth = rng.random(2000) < rate
        said = np.where(truth, rng.random(2000) >= missed, rng.random(2000) < false_alarms)
        golds = np.where(rows < labels, truth, np.nan)
        low, high = estimate_mean(Sample(said * 1.0, golds, rows, rows), is_a_rate=True).interval()
        found.append((low <= rate <= high, high - low, width(wilson(truth[:labels].mean(), labels))))
    covered, ours, alone = np.mean(found, axis=0)
    assert covered >= 0.93
    assert ours <= 1.02 * alone


@pytest.mark.parametrize("are_systems", [True, False])
def test_labels_of_whole_questions_widen_the_interval_until_it_covers(are_systems):
    """The judge is wrong on a few questions, and there on every row."""
    rng = np.random.default_rng(0)
    questions = np.repeat(np.arange(300), 10)
    covered = []
    for _ in range(300):
        truth = (rng.random(300) < 0.5)[questions]
        said = truth | (rng.random(300) < 0.06)[questions]
        golds = np.where(questions < 30, truth, np.nan)
        sample = Sample(said * 1.0, golds, questions, np.arange(3000) if are_systems else questions)
        low, high = estimate_mean(sample, is_a_rate=True).interval()
        covered.append(low <= 0.5 <= high)
    assert fmean(covered) > 0.93


def test_a_mean_score_allows_for_a_rare_low_rating_that_the_judges_miss():
    rng = np.random.default_rng(0)
    rows = np.arange(2000)
    covered = []
    for _ in range(300):
        said = rng.choice([0.75, 1], 2000)
        truth = np.where(rng.random(2000) < 0.04, 0, said)
        low, high = estimate_mean(Sample(said, np.where(rows < 50, truth, np.nan), rows, rows), False).interval()
        covered.append(low <= truth.mean() <= high)
    assert fmean(covered) > 0.93


def test_with_useless_judges_or_every_label_it_is_wilsons_interval():
    golds = ["yes"] * 14 + ["no"] * 36
    expected = binomtest(14, 50).proportion_ci(method="wilson")
    useless = measure(judged([0.9] * 500, golds + [None] * 450), of="yes")
    whole = measure(judged([gold == "yes" for gold in golds], golds), of="yes")
    assert useless.interval == pytest.approx(expected, abs=1e-6) == whole.interval
    assert (useless.worth, useless.counted, whole.worth) == pytest.approx((50, 1, 50))


def test_each_system_is_corrected_for_the_judges_kindness_to_it():
    result = measure(ROWS, of="pass", by="system")
    assert list(result.groups) == ["new", "old"]
    for name, rate in [(None, result), *result.groups.items()]:
        assert rate.interval[0] < true_rate(name) < rate.interval[1]
        assert rate.worth > 1.3 * rate.labels
    assert result.groups["old"].counted > true_rate("old") + 0.1
    gap, back = result.difference("NEW", "old"), result.difference("old", "new")
    assert gap.interval[0] < true_rate("new") - true_rate("old") < gap.interval[1]
    assert (back.value, back.interval, back.paired) == (-gap.value, (-gap.interval[1], -gap.interval[0]), 300)
    assert [(x.code, x.data["too_high"]) for x in result.notices] == [("pooling_contradicted", ["old"])]


def test_shared_questions_narrow_a_difference():
    paired = measure(TRUTH, of="pass", by="system").difference("new", "old")
    apart = measure([row | {"id": n} for n, row in enumerate(TRUTH)], of="pass", by="system").difference("new", "old")
    assert (paired.value, apart.paired) == (pytest.approx(apart.value), 0)
    assert width(paired.interval) < 0.75 * width(apart.interval)


def test_two_systems_that_never_differ_on_the_labels_may_still_differ():
    golds = np.repeat(["yes", "no"], 100)
    gap = measure(judged([0.5] * 200, golds, id=np.arange(200) // 2, model=["x", "y"] * 100), of="yes", by="model")
    assert gap.difference("x", "y").interval == pytest.approx((-0.027, 0.027), abs=0.003)


def test_every_source_gives_the_same(tmp_path):
    expected = measure(ROWS, of="pass", by="system")
    long = pd.DataFrame(ROWS).melt(["id", "system", "gold"], var_name="judge", value_name="vote")
    sources = [aggregate(ROWS), aggregate(ROWS).to_frame(), long]
    for name in ("out.csv", "out.xlsx", "out.parquet", "out.jsonl"):
        aggregate(ROWS, tmp_path / name)
        sources.append(tmp_path / name)
    pd.read_csv(tmp_path / "out.csv").to_csv(tmp_path / "saved.csv", sep=";", decimal=",", index=False)
    for source in (*sources, tmp_path / "saved.csv"):
        result = measure(source, of="PASS", by="System")
        assert result.difference("new", "old").interval == pytest.approx(expected.difference("new", "old").interval)
    write_traces(tmp_path / "t.jsonl", read_traces(ROWS))
    for source in (tmp_path / "t.jsonl", read_traces(ROWS)):
        assert measure(source, of="pass").value == pytest.approx(expected.value)


def test_the_column_of_groups_may_have_any_name_and_is_no_seat():
    renamed = [{"model" if key == "system" else key: value for key, value in row.items()} for row in ROWS]
    assert measure(renamed, of="pass", by="model").groups == measure(ROWS, of="pass", by="system").groups


def test_a_question_that_was_played_again_is_no_new_label():
    traces = read_traces(TRUTH[:80:2])
    again = [trace.model_copy(update={"seed": seed}) for trace in traces for seed in range(4)]
    for source in (again, aggregate(again)):
        assert measure(source, of="pass").interval == pytest.approx(measure(traces, of="pass").interval)


def test_golds_may_come_later_from_a_sheet(cli, tmp_path):
    write_csv(tmp_path / "v.csv", two_systems(300, 0))
    cli("aggregate", "v.csv", "-o", "out.csv")
    bare = cli("measure", "out.csv", "--of", "pass", "--json").json
    assert (bare["interval"], bare["notices"][0]["code"]) == (None, "no_interval")
    cli("sample", "out.csv", "-o", "sheet.csv")
    key = {(row["id"], row["system"]): row["gold"] for row in TRUTH}
    write_csv("sheet.csv", [row | {"gold": key[row["id"], row["system"]]} for row in read_csv("sheet.csv")])
    for source in ("out.csv", "v.csv"):
        result = cli("measure", source, "--of", "pass", "--golds", "sheet.csv", "--json").json
        assert result["interval"][0] < true_rate() < result["interval"][1]
        assert result["labels"] == 100 < result["worth"]


def test_the_labels_that_it_asks_for_reach_the_width():
    first = measure(two_systems(1000, 100), of="pass", width=0.08)
    second = measure(two_systems(1000, 100 + first.more_labels), of="pass")
    assert width(second.interval) == pytest.approx(0.08, abs=0.015)
    assert [measure(ROWS, of="pass", width=wanted).more_labels for wanted in (0.9, 0.01)] == [0, None]


def test_the_exit_code_follows_the_low_end_of_every_interval(cli, tmp_path):
    write_csv(tmp_path / "v.csv", ROWS)
    write_csv(tmp_path / "none.csv", two_systems(50, 0))
    low = measure(ROWS, of="pass").interval[0]

    def gate(floor, *flags, source="v.csv"):
        return cli("measure", source, "--of", "pass", "--at-least", floor, *flags)

    assert [gate(low - 0.001).code, gate(low + 0.001).code, gate(0, source="none.csv").code] == [0, 1, 1]
    grouped = gate(low - 0.001, "--by", "system")
    assert (grouped.code, "not shown for old" in grouped.err, "random sample" in grouped.out) == (1, True, True)
    assert "90% is 0.9" in gate(90).err


def test_a_group_with_no_labels_is_named_and_gets_no_interval():
    result = measure([row | {"gold": None} if row["system"] == "old" else row for row in ROWS], of="pass", by="system")
    assert (result.groups["old"].interval, result.difference("new", "old").interval) == (None, None)
    assert result.groups["new"].interval
    assert "no row of old has a gold" in result.warnings[0]
    assert "labels_not_random" in codes(result)


@pytest.mark.parametrize(
    "is_picked", [lambda row: row["a"] == "fail", lambda row: len({row["a"], row["b"], row["c"]}) > 1]
)
def test_labels_that_were_picked_are_warned_of(is_picked):
    rows = [row if is_picked(row) else row | {"gold": None} for row in TRUTH]
    assert "labels_not_random" in codes(measure(rows, of="pass"))


def test_rows_with_no_verdict_still_count():
    silent = dict.fromkeys("abc")
    result = measure(
        [row | silent if truth["gold"] == "fail" else row for row, truth in zip(ROWS, TRUTH, strict=True)], of="pass"
    )
    assert result.interval[0] < true_rate() < result.interval[1]
    assert "no_answer" in codes(result)


def test_a_mean_score_undoes_harsh_judges():
    rows = ratings(600, shift=-1)
    some = [row if n % 8 == 0 else row | {"gold": None} for n, row in enumerate(rows)]
    result = measure(some, scale=[1, 2, 3, 4, 5])
    assert result.interval[0] < fmean(row["gold"] for row in rows) < result.interval[1]
    assert (result.scale, result.worth > 2 * result.labels) == ((1, 5), True)
    rated = aggregate(some, scale=range(1, 6))
    assert measure(rated).interval == pytest.approx(result.interval)
    assert measure(rated, of=[4, 5]).value == pytest.approx(fmean(row["gold"] > 3 for row in rows), abs=0.08)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "--of fail"),
        ({"of": "pas"}, "did you mean 'pass'"),
        ({"of": "pass", "by": "sytem"}, "did you mean 'system'"),
        ({"of": "pass", "by": "id"}, "300 values, and there may be at most 200"),
        ({"of": "pass", "width": -1}, "`width`"),
        ({"scale": [1, 2, 3]}, "voted '(pass|fail)'"),
        ({"of": "pass", "golds": [{"id": "q1", "system": "old", "gold": "meh"}]}, "'meh'"),
    ],
)
def test_bad_input_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        measure(ROWS, **settings)


def test_a_verdict_table_that_was_spoiled_is_refused():
    with pytest.raises(InputError, match="row 2: p_yes is 7"):
        measure(judged([0.5, 7], ["yes", "no"]), of="yes")
    with pytest.raises(InputError, match="--column gold=label"):
        measure(judged([0.5, 0.5], ["yes", "no"]).rename(columns={"gold": "label"}), of="yes")


def test_labels_that_were_picked_within_each_group_are_warned_of():
    wanted = {"new": "pass", "old": "fail"}
    rows = [
        row if row["a"] == wanted[row["system"]] and n % 3 == 0 else row | {"gold": None} for n, row in enumerate(TRUTH)
    ]
    assert "labels_not_random" in codes(measure(rows, of="pass", by="system"))


def test_equal_labels_for_systems_of_unequal_size_are_weighed_by_their_rows():
    rng = np.random.default_rng(0)
    truth = rng.random(4400) < np.repeat([0.9, 0.3], [4000, 400])
    is_labelled = (np.arange(4400) % 80 == 0) | ((np.arange(4400) >= 4000) & (np.arange(4400) % 8 == 0))
    golds = np.where(is_labelled, np.where(truth, "yes", "no"), None)
    result = measure(judged([0.5] * 4400, golds, system=np.repeat(["big", "small"], [4000, 400])), of="yes")
    assert result.interval[0] < truth.mean() < result.interval[1]
    assert result.warnings[0].startswith("small has far more than its share")


def test_a_verdict_table_may_lose_its_last_columns_but_not_the_order_of_its_levels():
    words = ["poor", "fair", "good", "fine", "best"]
    rows = [{key: words[value - 1] if key != "id" else value for key, value in row.items()} for row in ratings(60)]
    table = aggregate(rows, scale=words).to_frame()
    expected = measure(table).value
    assert measure(table.drop(columns=["reason", "warnings"])).value == expected
    moved = table.rename(columns={"p_poor": "p_best", "p_best": "p_poor"}).assign(
        p_best=table["p_best"], p_poor=table["p_poor"]
    )
    with pytest.raises(InputError, match="--scale"):
        measure(moved)
    assert measure(moved, scale=words).value == pytest.approx(expected)
    with pytest.raises(InputError, match="must stand between"):
        measure(table[[*table.columns.drop("p_good"), "p_good"]])
