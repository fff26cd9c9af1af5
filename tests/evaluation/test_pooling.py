"""Each group's pooled figure, on simulated systems."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from council import measure
from council.measurement.pooling import pooled_means, pooled_totals
from council.measurement.prediction_powered import Sample, estimate_mean
from tests.world import codes

RATES = np.linspace(0.4, 0.85, 8)
PROMPTS = 200


def simulated(seed, gamed=0.0):
    """Golds and three judges' votes, as (system, prompt). On a hard prompt the judges only guess."""
    rng = np.random.default_rng(seed)
    is_hard = rng.random(PROMPTS) < 0.15
    shape = (len(RATES), PROMPTS)
    golds = np.where(is_hard, rng.random(PROMPTS), rng.random(shape)) < RATES[:, None]
    votes = golds ^ (rng.random((3, *shape)) < np.where(is_hard, 0.5, 0.04))
    votes[:, 0] |= rng.random(PROMPTS) < gamed
    return rng, golds, votes


def table(seed=0, labels=160, gamed=0.0):
    rng, golds, votes = simulated(seed, gamed)
    systems, prompts = np.indices(golds.shape).reshape(2, -1)
    frame = pd.DataFrame({"id": prompts, "system": [f"s{n}" for n in systems]})
    for name, said in zip(("a", "b", "c", "gold"), (*votes, golds), strict=True):
        frame[name] = np.where(said.ravel(), "pass", "fail")
    return frame.assign(gold=frame["gold"].sample(labels, random_state=rng))


def draws(labels, gamed=0.0, whole_prompts=False, count=25):
    """For each draw and system: the pooled error, whether its interval held, its width, its flag and its own error."""
    found = []
    for seed in range(count):
        rng, golds, votes = simulated(seed, gamed)
        is_labelled = rng.random(PROMPTS if whole_prompts else golds.shape) < labels / golds.size
        predicted = expit(2 * votes.sum(axis=0) - 2.6)
        prompts = np.arange(PROMPTS)
        samples = [
            Sample(*x, prompts, prompts) for x in zip(predicted, np.where(is_labelled, golds, np.nan), strict=True)
        ]
        own = [estimate_mean(sample, True) for sample in samples]
        for mean, alone, truth in zip(pooled_means(samples, own, True), own, RATES, strict=True):
            low, high = mean.interval
            relative_width = (high - low) / np.diff(alone.interval())[0]
            found.append((mean.value - truth, low <= truth <= high, relative_width, mean.favour, alone.value - truth))
    columns = ["error", "held", "width", "favour", "own error"]
    return pd.DataFrame(found, columns=columns, index=np.tile(np.arange(len(RATES)), count))


@pytest.mark.parametrize("whole_prompts", [False, True])
def test_pooled_intervals_hold_and_are_narrower_and_flags_are_rare(whole_prompts):
    found = draws(160, whole_prompts=whole_prompts)
    assert found["held"].mean() >= 0.93
    assert found["width"].mean() < (0.9 if whole_prompts else 0.8)
    assert found["error"].std() < found["own error"].std()
    assert (found["favour"] != 0).mean() <= 0.01


def test_a_system_that_games_the_judges_is_flagged_and_spoils_no_other():
    found = draws(320, gamed=0.7)
    assert (found.loc[0, "favour"] > 0).mean() >= 0.85
    assert found.drop(0)["held"].mean() >= 0.93
    assert (found.drop(0)["favour"] != 0).mean() <= 0.02


def test_a_flagged_system_keeps_its_own_figure_and_is_marked(cli):
    votes = table(labels=400, gamed=0.9)
    result = measure(votes, of="pass", by="system")
    gamer = result.groups["s0"]
    assert gamer.counted > 0.85
    assert (gamer.pooled.value, gamer.pooled.interval, gamer.pooled.is_contradicted) == (
        gamer.value,
        gamer.interval,
        True,
    )
    assert [x.data["too_high"] for x in result.notices if x.code == "pooling_contradicted"] == [["s0"]]
    votes.to_csv("votes.csv", index=False)
    assert f"{gamer.value:.1%} *" in cli("measure", "votes.csv", "--of", "pass", "--by", "system").out


def test_tables_and_charts_lead_with_the_pooled_figure_and_gates_do_not(cli, tmp_path):
    table(labels=60).to_csv("votes.csv", index=False)
    flags = ("measure", "votes.csv", "--of", "pass", "--by", "system")
    groups = json.loads(cli(*flags, "--json").out)["groups"]
    ranked = sorted(groups, key=lambda name: -groups[name]["pooled"]["value"])
    assert ranked != list(groups)
    printed = cli(*flags).out
    lines = [line.split() for line in printed.splitlines() if line.startswith(" s")][1 : len(ranked) + 1]
    assert [x[:2] for x in lines] == [[name, f"{groups[name]['pooled']['value']:.1%}"] for name in ranked]
    assert "assume that the judges treat the groups much alike" in printed

    assert cli("report", *flags[1:], "-o", "report.html").code == 0
    page = (tmp_path / "report.html").read_text()
    assert sorted(ranked, key=lambda name: page.index(f"<td><bdi>{name}</bdi></td>")) == ranked

    floor = min(group["pooled"]["interval"][0] for group in groups.values())
    assert cli(*flags, "--at-least", floor - 0.01).code == 1


def pooled(votes, **asked):
    groups = measure(votes, by="system", **asked).groups
    return np.array([(groups[name].pooled.value, *groups[name].pooled.interval) for name in sorted(groups)])


def test_the_order_of_the_rows_changes_nothing():
    votes = table()
    assert pooled(votes, of="pass") == pytest.approx(pooled(votes.sample(frac=1, random_state=0), of="pass"), abs=1e-6)


def test_the_rate_of_the_other_class_is_the_mirror_image():
    assert pooled(table(), of="pass") == pytest.approx(1 - pooled(table(), of="fail")[:, [0, 2, 1]], abs=2e-3)


@pytest.mark.parametrize("asked", [{"of": "pass"}, {"of": {"pass": 0.9, "fail": 0.2}}])
def test_with_every_row_labelled_there_is_nothing_to_borrow(asked):
    for rate in measure(table(labels=1600), by="system", **asked).groups.values():
        assert (rate.pooled.value, *rate.pooled.interval) == pytest.approx((rate.value, *rate.interval), abs=1e-3)


def test_rows_that_are_excluded_move_nothing():
    votes = table(labels=400)
    skipped = votes.assign(id=votes["id"] + PROMPTS, a="n/a", b="n/a", c="n/a", gold=votes["gold"].str[:0] + "n/a")
    both = pd.concat([votes, skipped], ignore_index=True)
    found = pooled(both, of="pass", excluding="n/a", candidates=["pass", "fail", "n/a"])
    assert found == pytest.approx(pooled(votes, of="pass"), abs=0.03)


def test_labels_that_all_pass_do_not_show_that_nothing_fails():
    rows = [{"id": n, "system": "xy"[n % 2], "a": "pass", "b": "pass", "gold": None} for n in range(1000)]
    rows = [row | {"gold": "pass"} if row["id"] % 51 == 0 else row for row in rows]
    assert (pooled(rows, of="pass", candidates=["pass", "fail"])[:, 1] < 0.92).all()


def test_a_system_with_no_label_is_pooled_only_if_that_may_be_chance():
    def first_without_labels(labels):
        votes = table(labels=labels)
        return measure(votes.assign(gold=votes["gold"].mask(votes["system"] == "s0")), of="pass", by="system")

    by_chance = first_without_labels(24).groups["s0"]
    assert by_chance.interval is None
    assert by_chance.pooled.interval[0] < RATES[0] < by_chance.pooled.interval[1]
    left_out = first_without_labels(200)
    assert left_out.groups["s0"].pooled.interval is None
    assert left_out.groups["s1"].pooled.interval is not None
    assert "labels_not_random" in codes(left_out)


def test_no_labels_or_picked_labels_give_no_pooled_interval():
    votes = table(labels=1600)
    for golds in (None, votes["gold"].where(votes["a"] == "fail")):
        for rate in measure(votes.assign(gold=golds), of="pass", by="system").groups.values():
            assert (rate.pooled.value, rate.pooled.interval) == (rate.value, None)


def rubric(labels, gamed=0.0, seed=0):
    names = enumerate(["tone", "facts", "safety"], 3 * seed)
    return pd.concat([table(number, labels, gamed).assign(criterion=name) for number, name in names])


def test_the_criteria_add_up_to_the_total():
    votes = rubric(60)
    result = measure(votes, of="pass", by="system", weights={"facts": 3})
    cells = measure(votes, of="pass", by=["system", "criterion"], weights={"facts": 3}).groups
    assert result.pooled is None
    for system, total in result.groups.items():
        parts = {name: own.groups[system].pooled for name, own in result.criteria.items()}
        assert parts == {name: cells[system, name].pooled for name in parts}
        assert total.pooled.value == pytest.approx(sum(result.weights[name] * parts[name].value for name in parts))
        assert total.pooled.interval[0] < RATES[int(system[1])] < total.pooled.interval[1]
        assert np.ptp(total.pooled.interval) < 0.6 * np.ptp(total.interval)


def test_a_system_that_games_every_criterion_is_flagged_by_all_its_labels():
    result = measure(rubric(120, gamed=0.7), of="pass", by="system")
    assert [name for name, rate in result.groups.items() if rate.pooled.is_contradicted] == ["s0"]
    for own in (result, *result.criteria.values()):
        assert own.groups["s0"].pooled.value == own.groups["s0"].value


@pytest.mark.parametrize("whole_rows", [False, True])
def test_pooled_totals_hold_when_the_criteria_err_together(whole_rows):
    held = []
    prompts = np.arange(PROMPTS)
    for seed in range(20):
        rng, golds, votes = simulated(seed)
        are_labelled = rng.random((1 if whole_rows else 3, *golds.shape)) < 0.04
        predicted = expit(2 * votes.sum(axis=0) - 2.6)
        criteria = [
            [Sample(*x, prompts, prompts) for x in zip(predicted, np.where(own, golds, np.nan), strict=True)]
            for own in np.broadcast_to(are_labelled, (3, *golds.shape))
        ]
        totals = pooled_totals(criteria, [0.5, 0.3, 0.2])
        held += [x.interval[0] <= truth <= x.interval[1] for x, truth in zip(totals, RATES, strict=True)]
    assert np.mean(held) >= 0.93


def test_a_handful_of_labels_is_not_pooled():
    for rate in measure(table(labels=4), of="pass", by="system").groups.values():
        assert (rate.pooled.value, rate.pooled.interval) == (rate.value, rate.interval)
