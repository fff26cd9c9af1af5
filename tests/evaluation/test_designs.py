"""Rates, calibration and abstention where the rows cluster, or the labels are no simple random sample."""

from statistics import fmean

import numpy as np
import pytest

from benchmarks.designs import CELLS, outcomes
from council import InputError, aggregate, make_aggregator, measure, report
from council.calibration.risk import RiskController
from council.config.stakes import Stakes
from tests.evaluation.test_measure import ROWS, TRUTH, judged, width
from tests.grading.conftest import write_csv
from tests.grading.test_aggregate import wide
from tests.traces import two_systems, voters
from tests.world import codes


@pytest.mark.parametrize(("shape", "plan"), [(4, "random"), (4, "prompts"), (2, "equal")])
def test_the_intervals_and_the_error_bound_hold_and_are_seldom_withheld(shape, plan):
    found = outcomes(list(CELLS)[shape], plan, 30)
    assert found[["whole", "systems", "differences", "over_max_error"]].mean().max() <= 0.1
    assert found["whole"].isna().mean() <= 0.05


def test_the_first_rows_of_a_file_sorted_by_topic_speak_for_no_other_topic():
    rows = [row | {"topic": "xyz"[n // 200], "gold": row["gold"] if n < 90 else None} for n, row in enumerate(TRUTH)]
    assert "rows whose topic is y, z" in measure(rows, of="pass", seats=list("abc")).withheld
    assert [x.calibrated for x in aggregate(rows, seats=list("abc"))] == [row["topic"] == "x" for row in rows]


def test_a_column_that_only_marks_the_labelled_rows_is_no_topic():
    rows = [row | {"part": "labelled" if row["gold"] else "rest"} for row in ROWS]
    assert measure(rows, of="pass", seats=list("abc")).interval == measure(ROWS, of="pass").interval


def fit(labels):
    return make_aggregator("auto").fit([x.blinded() for x in labels], [x.gold for x in labels])


def test_labels_of_one_system_say_nothing_of_another(cli, tmp_path):
    rows = [row | {"gold": None} if row["system"] == "old" else row for row in ROWS]
    verdicts = aggregate(rows, tmp_path / "out.csv")
    assert [verdict.calibrated for verdict in verdicts] == [row["system"] == "new" for row in rows]
    assert "rows_not_represented" in codes(verdicts[0])
    gate = cli("measure", "out.csv", "--of", "pass", "--at-least", 0.1)
    assert (gate.code, "since the labels don't speak for rows whose system is old" in gate.err) == (1, True)


def test_labels_that_were_picked_give_no_interval():
    result = measure([row if row["a"] == "fail" else row | {"gold": None} for row in TRUTH], of="pass", by="system")
    assert (result.interval, result.groups["new"].interval, result.differences[0].interval) == (None, None, None)
    assert "far lower than the rest" in result.withheld


def test_rows_are_paired_by_their_prompt_though_their_group_is_a_topic():
    rows = [row | {"id": n, "prompt_id": row["id"], "group": f"topic {n // 100}"} for n, row in enumerate(ROWS)]
    result = measure(rows, of="pass", by="system", seats=list("abc"))
    assert (result.paired_by, result.differences[0].paired) == ("prompt_id", 300)


def test_with_no_labels_the_rate_is_the_count():
    rows = [{"id": n, **dict.fromkeys("abc", "pass" if n < 90 else "fail")} for n in range(100)]
    assert measure(rows, of="pass").value == pytest.approx(0.9)


def test_the_abstention_threshold_owes_nothing_to_the_order_within_groups():
    traces = [x.model_copy(update={"group": f"g{n // 3}"}) for n, x in enumerate(voters([0.8] * 3, 600, 3))]
    forwards, backwards = (RiskController(fit, order, 0.15, Stakes()) for order in (traces, traces[::-1]))
    assert forwards.threshold == backwards.threshold is not None


def three_classes(seed):
    """Judges that are right on 80%, and 100 labels. Half of the rows pass, 20% fail, and 30% are `skip`."""
    rng = np.random.default_rng(seed)
    classes = np.array(["yes", "no", "skip"])
    truth = rng.choice(classes, 600, p=[0.5, 0.2, 0.3])
    said = np.where(rng.random(600) < 0.8, truth, rng.choice(classes, 600))
    table = judged(said == "yes", np.where(np.arange(600) % 6 == 0, truth, None))
    table.insert(table.columns.get_loc("p_no"), "p_skip", 1.0 * (said == "skip"))
    return table.assign(verdict=said, p_no=1.0 * (said == "no"))


@pytest.mark.parametrize(
    ("asked", "truth"), [({"of": "yes", "excluding": "skip"}, 5 / 7), ({"of": {"yes": 1, "skip": 0.5}}, 0.65)]
)
def test_rates_among_some_rows_and_with_part_values_hold(asked, truth):
    results = [measure(three_classes(seed), **asked) for seed in range(100)]
    assert fmean(result.interval[0] <= truth <= result.interval[1] for result in results) >= 0.93
    assert fmean(result.value for result in results) == pytest.approx(truth, abs=0.01)
    assert fmean(width(result.interval) for result in results) < 0.18


def test_the_flags_take_what_the_keywords_do(cli, tmp_path):
    three_classes(0).to_csv(tmp_path / "t.csv", index=False)
    halves = cli("measure", "t.csv", "--of", "yes", "--of", "no=0.5", "--excluding", "SKIP")
    expected = measure(three_classes(0), of={"yes": 1, "no": 0.5}, excluding=["skip"])
    assert f"Rate of yes or no (counting 0.5), excluding skip: {expected.value:.1%}" in halves.out


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"of": "yes=2"}, "from 0 to 1"),
        ({"of": ["yes", "yes=0.5"]}, "two values"),
        ({"of": "yes", "excluding": "yes"}, "both counted and excluded"),
        ({"of": "yes", "excluding": "skp"}, "excluding: 'skp' is not a candidate"),
    ],
)
def test_a_quantity_that_makes_no_sense_is_refused(asked, message):
    with pytest.raises(InputError, match=message):
        measure(three_classes(0), **asked)


def test_groups_may_be_by_several_columns(cli, tmp_path):
    rows = [row | {"topic": "xy"[n // 2 % 2]} for n, row in enumerate(two_systems(100, 120))]
    result = measure(rows, of="pass", by=["system", "topic"])
    assert sorted(result.groups) == [("new", "x"), ("new", "y"), ("old", "x"), ("old", "y")]
    assert result.difference(("new", "x"), ("OLD", "x")).paired == 50
    flags = ["measure", write_csv(tmp_path / "v.csv", rows), "--of", "pass", "--by", "system", "--by", "topic"]
    assert "new / x" in cli(*flags).out
    assert len(cli(*flags, "--json").json["groups"]) == 4
    assert "new / x" in report(rows, by=["system", "topic"], arms=["plurality"]).html
    assert "given more than once" in cli(*flags, "--width", 0.1, "--width", 0.2).err


def test_the_same_labels_are_tested_on_whatever_their_order():
    traces = voters([0.8] * 3, 300, 3)
    forwards, backwards = (RiskController(fit, order, 0.15, Stakes()) for order in (traces, traces[::-1]))
    assert forwards.threshold == backwards.threshold is not None


def test_a_verdict_that_is_called_missing_gives_no_interval():
    result = measure(three_classes(0), of="yes", missing=["skip"])
    assert (result.interval, "--excluding skip" in (result.withheld or "")) == (None, True)


def test_a_few_labels_that_are_all_of_one_verdict_give_no_interval():
    rows = wide(voters([0.9] * 3, 800))
    agreed = [row["id"] for row in rows if set(row.values()) == {row["id"], "c0"}][::20][:15]
    result = measure([row if row["id"] in agreed else row | {"gold": None} for row in rows], of="c0")
    assert (result.labels, result.interval) == (15, None)
    assert "say 'c0' on 100% of the labelled rows" in result.withheld
