"""`measure --against`, its gate, and `sample --against`."""

import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.changes import MARGIN, RATE, WORLDS, simulated, values_of
from council import Council, GateError, InputError, aggregate, measure
from council.measurement.paired_means import estimate_change, total_change
from tests import rubric
from tests.manual import blocks
from tests.provider import propose
from tests.two_runs import SEATS, as_verdicts, judged, label, lines_of, save, truth_of, two_runs, with_golds, without
from tests.world import codes


def change_of(new, old, **flags):
    return measure(new, against=old, **{"of": "pass", "seats": SEATS} | flags)


@pytest.fixture
def council(cli):
    """Run a command on new.csv against old.csv."""

    def run(command, *flags):
        of = ["--of", "pass"] if command == "measure" else []
        return cli(command, "new.csv", "--against", "old.csv", "--seats", "a,b,c", *of, *flags)

    return run


def saved(old, new):
    save("old.csv", old), save("new.csv", new)


def test_if_nothing_changed_the_gate_passes_whatever_the_judges_say():
    old, new = two_runs(changed=0)
    result = change_of(new[::-1], old, no_worse_than=0)
    assert (result.change.value, result.change.interval, result.change.worse) == (0, (0, 0), [])
    assert (result.change.pairs, result.change.paired_by) == (200, "query")
    assert measure(new, of="pass", seats=SEATS).change is None


def test_with_no_labels_only_few_enough_changes_pass():
    old, new = two_runs(changed=6)
    assert change_of(new, old, no_worse_than=0.03).change.interval is None
    with pytest.raises(
        GateError, match=r"more than 2\.9 points is not ruled out .* `council sample --against`"
    ) as error:
        change_of(new, old, no_worse_than=0.029)
    assert isinstance(error.value, AssertionError)
    assert pickle.loads(pickle.dumps(error.value)).measurement.change.most == 0.03


def test_the_week_after_needs_labels_only_on_what_changed(cli, council):
    saved(*two_runs(400, changed=80, worse=30))
    cli("sample", "old.csv", "--seats", "a,b,c", "-o", "last.csv")
    last = lines_of(label("last.csv"))
    assert council("sample", "--golds", "last.csv", "-n", 1000, "-o", "this.csv").code == 0
    this = lines_of(label("this.csv"))
    assert list(this[0]) == ["row_key", "id", "query", "response", "gold"]
    wanted = {row["response"] for run in ("old.csv", "new.csv") for row in lines_of(run)[:80]}
    assert {line["response"] for line in this} == wanted - {line["response"] for line in last}
    firsts = {line["id"]: line["response"][:5] for line in reversed(this)}
    assert 20 < list(firsts.values()).count("Reply") < 65

    result = council("measure", "--golds", "last.csv", "--golds", "this.csv", "--json").json
    assert result["change"]["value"] == pytest.approx(-30 / 400)
    assert (result["change"]["changed"], result["change"]["labels"], result["warnings"]) == (80, 160, [])
    assert {row["id"] for row in result["change"]["worse"]} == {f"r{n}" for n in range(40) if n % 4 != 3}
    # Half of the labels are on the changed fifth, where most answers fail.
    assert result["value"] == pytest.approx(0.675, abs=0.04)
    assert result["interval"][0] < 0.675 < result["interval"][1]

    failed = council("measure", "--golds", "last.csv", "--golds", "this.csv", "--no-worse-than", 0.03)
    assert failed.code == 1
    assert "Change from the old run: -7.5 points" in failed.out and "Most likely worse" in failed.out
    assert "most likely worse: r" in failed.err
    assert council("measure", "--golds", "last.csv", "--golds", "this.csv", "--no-worse-than", 0.15).code == 0
    assert "No changed answer" in council("sample", "--golds", "last.csv", "--golds", "this.csv", "-o", "x.csv").out
    assert "would be lost" in council("sample", "-o", "this.csv").err


def test_a_sheet_of_changed_rows_gives_neither_run_an_interval_of_its_own(council):
    saved(*two_runs(worse=10))
    council("sample", "-o", "sheet.csv")
    both = change_of("new.csv", "old.csv", golds=label("sheet.csv"))
    assert both.change.interval and both.interval is None and "too few unchanged rows" in both.withheld
    assert both.value == both.counted
    for run in ("old.csv", "new.csv"):
        alone = measure(run, of="pass", seats=SEATS, golds="sheet.csv")
        assert (alone.labels, alone.interval) == (40, None) and "--against" in alone.withheld
    for run in ("old", "new"):
        aggregate(f"{run}.csv", f"{run}_graded.csv", seats=SEATS, golds="sheet.csv" if run == "new" else None)
    graded = measure("new_graded.csv", against="old_graded.csv", of="pass", golds="sheet.csv")
    assert graded.change.value == pytest.approx(-0.05) and graded.change.interval


def test_an_old_answers_label_is_not_the_new_answers(cli):
    old, new = two_runs(worse=30)
    result = change_of(new, with_golds(old))
    assert (result.labels, result.change.labels, result.change.interval) == (160, 40, None)
    assert result.interval is None and "too few changed rows have a label" in result.withheld
    assert "labels_outdated" not in codes(result)
    by_id = change_of(new, old, golds={row["id"]: truth_of(row) for row in old})
    assert (by_id.labels, by_id.change.labels) == (160, 0)
    assert any("which run's answer" in warning for warning in by_id.warnings)


def test_labels_on_one_side_of_a_pair_are_used():
    old, new = two_runs(400, changed=200, worse=40)
    change = change_of(with_golds(new, lambda n: n % 3 == 0), with_golds(old, lambda n: n % 3 == 1)).change
    assert change.labels == 134 and change.interval[0] < -0.1 < change.interval[1] < 0


def test_a_sheet_drawn_for_other_runs_is_not_taken_for_a_sample(council):
    old, new = two_runs(worse=20)
    saved(old, new)
    council("sample", "-o", "sheet.csv")
    newer = [judged(n, f"Third {n}", "pass") if 20 <= n < 100 else row for n, row in enumerate(new)]
    result = change_of(newer, "new.csv", golds=label("sheet.csv"))
    assert (result.labels, result.interval, result.change.labels) == (20, None, 0)


def test_a_sheet_serves_as_users_save_it_and_for_a_part_of_the_rows(council):
    old, new = two_runs(worse=10)
    saved(old, new)
    council("sample", "-o", "sheet.csv")
    clean = change_of("new.csv", "old.csv", golds=label("sheet.csv")).change
    header, *lines = Path("sheet.csv").read_text().replace(",", ";").splitlines()
    Path("resaved.csv").write_text("\n".join(["My labels", "", header.upper(), *sorted(lines), ";;;;"]))
    assert change_of("new.csv", "old.csv", golds="resaved.csv").change == clean
    assert change_of(new[::2], old[::2], golds="sheet.csv").change.labels == 40
    assert change_of("old.csv", "new.csv", golds="sheet.csv").change.value == pytest.approx(-clean.value)


def test_picked_labels_pass_no_gate():
    old, new = two_runs(400, changed=400)
    picked = [
        with_golds(run, lambda n: n < 200 and all(new[n][seat] == "pass" for seat in SEATS)) for run in (old, new)
    ]
    with pytest.raises(GateError, match="no interval") as error:
        change_of(picked[1], picked[0], no_worse_than=0.5)
    assert "labels_not_random" in codes(error.value.measurement)


def test_a_harsher_council_is_no_change():
    old, new = two_runs(400, changed=400)
    new = [row | dict.fromkeys(SEATS, "fail") if n % 3 == 0 else row for n, row in enumerate(new)]
    change = change_of(*(with_golds(run, lambda n: n % 5 < 2) for run in (new, old))).change
    assert change.interval[0] < 0 < change.interval[1] and abs(change.value) < 0.03


def test_without_the_text_equal_votes_prove_nothing(cli, council):
    old = without(two_runs(60)[0], "response", "query")
    saved(old, [*old[:-1], old[-1] | {"a": "pass", "b": "pass", "c": "pass"}])
    cli("sample", "old.csv", "--seats", "a,b,c", "-o", "last.csv")
    result = change_of("new.csv", "old.csv", golds=label("last.csv", lambda line: "pass"))
    assert (result.labels, result.change.changed, result.change.labels, result.change.paired_by) == (0, 60, 60, "id")
    assert "changes_assumed" in codes(result)

    saved(old, old)
    council("sample", "-n", 120, "-o", "sheet.csv")
    label("sheet.csv", lambda line: "pass" if line["from_run"] == "old.csv" else "fail")
    assert change_of("new.csv", "old.csv", golds="sheet.csv").change.value == -1
    assert measure("new.csv", of="pass", golds="sheet.csv").value == 0


def test_without_the_text_an_earlier_sheet_is_not_taken_for_these_runs(council):
    weeks = [without([judged(n, n, "pass", week) for n in range(100)], "query", "response") for week in "0123"]
    saved(weeks[0], weeks[1])
    council("sample", "-o", "sheet.csv")
    label("sheet.csv", lambda line: "pass" if line["from_run"] == "new.csv" else "fail")
    assert change_of(weeks[2], weeks[1], golds="sheet.csv").change.labels == 50
    with pytest.raises(GateError, match="no changed row has a label") as error:
        change_of(weeks[3], weeks[2], golds="sheet.csv", no_worse_than=0.03)
    assert "golds_not_used" in codes(error.value.measurement)


def test_rows_pair_by_prompt_in_any_order_and_the_rest_are_told_of():
    old, new = (with_golds(run, lambda n: n % 3 == 0) for run in two_runs(changed=100, worse=20))
    new = new[5:] + with_golds([judged(n, "More", "pass") for n in (900, 901)], lambda n: False)
    straight = change_of(new, old)
    random.Random(0).shuffle(new)
    shuffled = change_of([row | {"id": f"r{n}"} for n, row in enumerate(new)], old[::-1])
    assert shuffled.change.interval == pytest.approx(straight.change.interval, abs=0.003)
    assert change_of(new, old[::-1]).change.interval == pytest.approx(straight.change.interval)
    [notice] = [notice for notice in shuffled.notices if notice.code == "rows_not_paired"]
    assert (notice.data["old"], notice.data["new"], shuffled.change.pairs, shuffled.change.changed) == (5, 2, 195, 95)
    with pytest.raises(InputError, match="nothing to compare"):
        change_of([judged(n, "More", x) for n, x in [(900, "pass"), (901, "fail")]], old)


def test_the_gate_counts_lost_rows_as_worse(council):
    old, new = two_runs(changed=4)
    assert change_of(new[:-2], old, no_worse_than=0.03).change.lost == 0.01
    assert change_of(new, old[:100], no_worse_than=0.04).change.lost == 0
    saved(old, new[:-3])
    failed = council("measure", "--no-worse-than", 0.03)
    assert failed.code == 1 and "lacks 1.5% of the old rows" in failed.err and "--paired-only" in failed.err
    assert council("measure", "--no-worse-than", 0.03, "--paired-only").code == 0


def test_rows_lost_from_a_group_or_a_criterion_fail_its_gate():
    rows = two_runs(100)[0]
    old = [x | {"system": system, "criterion": name} for name in "xy" for system in "AB" for x in rows]
    flags = {"no_worse_than": 0.03}
    assert change_of(old[:-5], old, **flags).change.lost == pytest.approx(5 / 400)
    with pytest.raises(GateError, match=r"5\.0% of the old rows of B / y") as error:
        change_of(old[:-5], old, by=["system", "criterion"], **flags)
    assert [own.change.lost for own in error.value.measurement.criteria.values()] == [0, 5 / 200]
    with pytest.raises(GateError, match=r"50\.0% of the old rows of the table"):
        change_of([row for row in old if row["system"] == "A"], old, by="system", **flags)
    more = old + [row | {"criterion": "z"} for row in old[:200]]
    with pytest.raises(InputError, match="lacks the criterion z"):
        change_of(old, more, **flags)
    assert change_of(old, more, paired_only=True, **flags).change.value == 0
    with pytest.raises(InputError, match="a single question, and the old x, y; choose one with --criterion"):
        change_of(old[:200], old)
    assert change_of(old[:200], old, criterion="x", no_worse_than=0).change.pairs == 200


def test_an_earlier_weeks_labels_follow_their_answers_through_new_ids_and_names(cli):
    first, second = two_runs(changed=60)
    third = [judged(n, f"Third {n}", "pass") if n % 4 == 0 else row for n, row in enumerate(second)]
    first, second, third = (
        [row | {"id": week + row["id"], "system": week} for row in run]
        for week, run in zip("uvw", (first, second, third), strict=True)
    )
    cli("sample", save("first.csv", first), "--seats", "a,b,c", "-o", "sheet.csv")
    labelled = {line["response"] for line in lines_of(label("sheet.csv"))}
    result = change_of(third, second, golds="sheet.csv")
    assert result.labels == len(labelled & {row["response"] for row in third}) > 30
    # They are all on answers that outlasted the second week, and so are no sample of the third.
    assert (result.interval, result.change.labels) == (None, 0)


def test_several_answers_to_a_prompt_pair_by_what_they_say():
    old, new = two_runs(changed=40)
    old, new = ([x | {"query": f"Question {n % 50}?"} for n, x in enumerate(without(run, "id"))] for run in (old, new))
    change = change_of(new[::-1], old).change
    assert (change.pairs, change.changed) == (200, 40)
    # One answer is kept of each four, and to keep the one that is the same would show no change.
    fewer = change_of(old[:50], old).change
    assert fewer.pairs == 50 and fewer.changed > 25


def test_a_label_stays_on_the_changed_one_of_two_like_answers(cli):
    def answers(*truths):
        return without([judged(n, f"Answer {n}", truth) for n in range(30) for truth in truths], "id")

    saved(*map(as_verdicts, (answers("pass", "pass", "fail"), answers("fail", "pass", "fail"))))
    cli("sample", "new.csv", "--against", "old.csv", "-o", "sheet.csv")
    change = measure("new.csv", against="old.csv", of="pass", golds=label("sheet.csv")).change
    assert (change.changed, change.labels, change.value) == (30, 60, pytest.approx(-1 / 3))


def test_a_column_that_holds_the_answer_too_names_no_prompt():
    old, new = ([row | {"query": row["query"] + row["response"]} for row in run] for run in two_runs())
    change = change_of(new, old).change
    assert (change.paired_by, change.pairs, change.changed) == ("id", 200, 40)


def test_last_weeks_sheet_may_be_in_the_new_table(cli, council):
    saved(*two_runs(worse=10))
    cli("sample", "old.csv", "--seats", "a,b,c", "-o", "last.csv")
    aggregate("new.csv", "graded.csv", seats=SEATS, golds=label("last.csv"))
    assert "labels_outdated" in codes(measure("graded.csv", of="pass"))
    council("sample", "-o", "this.csv")
    result = change_of("graded.csv", "old.csv", golds=label("this.csv"))
    assert result.interval and result.change.interval and result.warnings == []


def test_golds_left_over_in_the_new_table_are_warned_of():
    old, new = two_runs(worse=30)
    stale = [row | {"gold": truth_of(then)} for row, then in zip(new, old, strict=True)]
    assert any("left there from the old run" in warning for warning in change_of(stale, with_golds(old)).warnings)


def test_scales_and_a_verdict_a_line():
    def rated(run):
        rows = [x | {"criterion": "xy"[n % 2]} for n, x in enumerate(with_golds(run))]
        return [{name: {"pass": "5", "fail": "2"}.get(cell, cell) for name, cell in row.items()} for row in rows]

    old, new = map(rated, two_runs(worse=3))
    result = change_of(new, old, of=None, scale=range(1, 6), no_worse_than=0.3)
    assert result.change.value == pytest.approx(-9 / 200)
    assert [own.change.value for own in result.criteria.values()] == pytest.approx([-6 / 100, -3 / 100])
    fewer = change_of(new[:-1], old, of=None, scale=range(1, 6))
    assert [own.change.lost for own in (fewer, *fewer.criteria.values())] == [0.005, 0, 0.01]
    weighted = change_of(new, old, of=None, scale=range(1, 6), weights={"x": 2})
    assert weighted.change.value == pytest.approx(-0.05)


def test_columns_that_name_the_run_are_no_change_and_stay_off_the_sheet(council):
    old, new = two_runs()
    saved(*([x | {"system": v, "date": v, "id": v + x["id"]} for x in run] for v, run in [("v1", old), ("v2", new)]))
    assert "80 of the 80" in council("sample", "-o", "sheet.csv").out
    assert list(lines_of("sheet.csv")[0]) == ["row_key", "query", "response", "gold"]
    assert change_of("new.csv", "old.csv", golds=label("sheet.csv")).change.labels == 80
    timed = change_of([row | {"seconds": n} for n, row in enumerate(new)], [row | {"seconds": 0.5} for row in old])
    assert timed.change.changed == 200 and any("ignore=seconds" in warning for warning in timed.warnings)


def test_without_a_record_of_the_seats_their_votes_are_no_change_and_stay_off_the_sheet(cli):
    saved(*([row | verdict for row, verdict in zip(run, as_verdicts(run), strict=True)] for run in two_runs()))
    assert "80 of the 80" in cli("sample", "new.csv", "--against", "old.csv", "-o", "sheet.csv").out
    assert list(lines_of(label("sheet.csv"))[0]) == ["row_key", "id", "query", "response", "gold"]
    change = measure("new.csv", against="old.csv", of="pass", golds="sheet.csv").change
    assert (change.changed, change.labels, change.compared) == (40, 80, ["query", "response"])


def test_a_row_with_the_same_ratings_is_not_listed_as_worse():
    dice = random.Random(0)
    rows = [{"id": n} | {seat: dice.randint(1, 5) for seat in SEATS} for n in range(100)]
    change = measure(rows, against=rows, scale=range(1, 6)).change
    assert (change.changed, change.worse) == (100, [])


def test_every_group_must_pass():
    runs = zip(two_runs(100, changed=0), two_runs(100, changed=40, worse=20), strict=True)
    old, new = (
        with_golds([x | {"system": s} for s, rows in zip("AB", run, strict=True) for x in rows]) for run in runs
    )
    assert change_of(new, old, no_worse_than=0.2).change.value == pytest.approx(-0.1)
    with pytest.raises(GateError, match=r"ruled out for B \(") as error:
        change_of(new[::-1], old, by="system", no_worse_than=0.2)
    groups = error.value.measurement.groups
    assert (groups["A"].change.interval, groups["A"].change.worse) == ((0, 0), [])
    assert groups["B"].change.value == pytest.approx(-0.2) and len(groups["B"].change.worse) == 20


def test_worse_means_lower_unless_lower_is_better():
    old, new = map(with_golds, two_runs(worse=30))
    assert change_of(new, old, of="fail", no_worse_than=0.01).change.worse == []
    with pytest.raises(GateError, match="a rise of more than") as error:
        change_of(new, old, of="fail", no_worse_than=0.1, lower_is_better=True)
    assert len(error.value.measurement.change.worse) == 30
    assert change_of(new, old, of={"pass": 1, "fail": 0.5}).change.value == pytest.approx(-0.075)


def test_a_rate_that_excludes_rows():
    old, new = two_runs()
    new[:20] = [judged(n, "Moot", "n/a") for n in range(20)]
    new[20:30] = [judged(n, "Bad", "fail") for n in range(20, 30)]
    flags = {"excluding": "n/a", "candidates": ["pass", "fail", "n/a"]}
    rates = [np.mean([truth_of(x) == "pass" for x in run if truth_of(x) != "n/a"]) for run in (old, new)]
    change = change_of(with_golds(new), with_golds(old), **flags).change
    assert change.value == pytest.approx(rates[1] - rates[0])
    only_changed = change_of(*(with_golds(run, lambda n: n < 40) for run in (new, old)), **flags).change
    assert only_changed.interval[0] < change.interval[0] < change.value < change.interval[1]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"no_worse_than": 3}, "3 points are 0.03"),
        ({"no_worse_than": -0.1}, "from 0 to 1"),
        ({"no_worse_than": float("nan")}, "from 0 to 1"),
        ({"no_worse_than": 0.1, "against": None}, "--against"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(flags, complaint):
    old, new = two_runs(40)
    with pytest.raises(InputError, match=complaint):
        measure(new, of="pass", seats=SEATS, **{"against": old} | flags)


def test_at_least_is_a_keyword():
    rows = with_golds(two_runs()[0])
    assert measure(rows, of="pass", seats=SEATS, at_least=0.6).interval[0] > 0.6
    with pytest.raises(GateError, match=r"at least 75\.0% is not shown"):
        measure(rows, of="pass", seats=SEATS, at_least=0.75)


def test_each_criterion_and_the_total_of_decided_tables(cli, provider, write):
    write("council.yaml", rubric.settings(provider))
    old = rubric.rows(16)
    new = [row | {"reply": f"Reply number {n + 605}."} if n < 8 else row for n, row in enumerate(old)]
    for name, rows in [("old", old), ("new", new)]:
        assert cli("decide", "council.yaml", save(f"{name}_in.csv", rows), "-o", f"{name}.csv").code == 0

    def fill(name):
        numbers = [int(line["reply"].split()[-1][:-1]) for line in lines_of(name)]
        golds = [{f"{x}_gold": rubric.truth(x, number) for x in rubric.CRITERIA} for number in numbers]
        return save(name, [line | own for line, own in zip(lines_of(name), golds, strict=True)])

    cli("sample", "old.csv", "-o", "last.csv")
    cli("sample", "new.csv", "--against", "old.csv", "--golds", fill("last.csv"), "-o", "this.csv")
    assert list(lines_of("this.csv")[0]) == ["row_key", "id", "system", "reply", "grounded_gold", "tone_gold"]
    golds = ["last.csv", fill("this.csv")]
    result = measure("new.csv", against="old.csv", golds=golds, by="system")
    before = measure("old.csv", golds="last.csv", by="system")
    assert result.change.value == pytest.approx(result.value - before.value)
    for name, own in result.criteria.items():
        assert own.groups["A"].change.value == pytest.approx(
            own.groups["A"].value - before.criteria[name].groups["A"].value
        )
    assert {row.criterion for row in result.change.worse} == {"grounded", "tone"}
    cells = measure("new.csv", against="old.csv", golds=golds, by=["criterion", "system"]).groups
    assert cells["tone", "B"].change == result.criteria["tone"].groups["B"].change
    assert measure("new.csv", against="old.csv", golds=golds, criterion="tone").change == result.criteria["tone"].change
    shown = cli(
        "measure", "new.csv", "--against", "old.csv", "--golds", golds[0], "--golds", golds[1], "--by", "system"
    )
    assert "A / tone" in shown.out and shown.code == 0


def test_one_criterion_may_fail_where_the_total_passes(council):
    runs = zip(two_runs(100), two_runs(100, worse=20), strict=True)
    saved(*([x | {"criterion": c} for c, rows in zip("xy", run, strict=True) for x in rows] for run in runs))
    council("sample", "-n", 1000, "-o", "sheet.csv")
    assert list(lines_of(label("sheet.csv"))[0]) == ["row_key", "id", "query", "response", "criterion", "gold"]
    assert council("measure", "--golds", "sheet.csv", "--no-worse-than", 0.22).code == 0
    failed = council("measure", "--golds", "sheet.csv", "--no-worse-than", 0.22, "--by", "criterion")
    assert failed.code == 1 and "ruled out for y (" in failed.err


def test_traces_and_verdicts_are_runs_too(provider, write, tmp_path):
    task = {"template": "{{ query }} {{ response }}"}
    seats = [provider.seat("a", propose("pass"))]
    judge = Council.from_yaml(write("c.yaml", {"seats": seats, "task": task, "candidates": ["pass", "fail"]}))
    tables = (without(run, *SEATS) for run in two_runs(12, changed=3))
    old, new = (judge.decide(rows, tmp_path / f"{n}.csv") for n, rows in enumerate(tables))
    for runs in [(new, old), (tmp_path / "1.traces.jsonl", tmp_path / "0.traces.jsonl"), (new, tmp_path / "0.csv")]:
        change = measure(runs[0], against=runs[1], of="pass").change
        assert (change.pairs, change.changed, change.paired_by) == (12, 3, "query")

    judge = Council.from_yaml(tmp_path / "c.yaml", task={"template": "{{ messages }}"})
    old, new = (judge.decide([{"messages": row["response"]} for row in run]) for run in two_runs(4, changed=2))
    with pytest.raises(InputError, match="all that was judged"):
        measure(new, against=old, of="pass")


@pytest.mark.parametrize(
    "name", ["judges gamed", "20 labels, gamed", "a twentieth changed, gamed", "4 answers a prompt, gamed"]
)
def test_at_the_margin_the_gate_seldom_passes(name):
    assert np.mean(simulated(WORLDS[name], 400)[:, 0] >= -MARGIN) <= 0.05


def test_with_no_change_it_mostly_passes_where_separate_intervals_would_not():
    paired, _, separate, *_ = np.mean(simulated(replace(WORLDS["a fifth changed"], change=0), 100) >= -MARGIN, axis=0)
    assert paired > 0.75 and separate < 0.05


def test_the_gate_on_a_total_of_criteria_that_err_together_seldom_passes():
    passes = 0
    for draw in range(200):
        dice = np.random.default_rng(draw)
        runs = WORLDS["judges gamed"].runs(dice)
        is_labelled = runs.is_changed & (dice.random(len(runs.prompts)) < 0.25)
        parts = []
        for _ in range(3):
            own = runs._replace(guesses=np.clip(runs.guesses + dice.normal(0, 0.1, runs.guesses.shape), 0, 1))
            parts.append(estimate_change(*(values_of(own, x, is_labelled) for x in (0, 1)), runs.is_changed, RATE))
        passes += total_change(parts, np.ones(3)).cut().interval[0] >= -MARGIN
    assert passes <= 10


def test_the_gate_on_a_rate_that_excludes_rows_seldom_passes():
    """The new run makes good answers moot, which lowers the rate among the rest."""
    quantity = replace(RATE, excluding=["n/a"])
    passes = 0
    for draw in range(100):
        dice = np.random.default_rng(draw)
        runs = WORLDS["judges gamed"].runs(dice)
        applies = np.array([dice.random(1000) > 0.2] * 2)
        applies[1] &= ~(runs.is_changed & (runs.golds[1] == 1) & (dice.random(1000) < 0.5))
        runs = runs._replace(golds=runs.golds * applies)
        is_labelled = dice.random(1000) < 0.2
        old, new = (replace(values_of(runs, x, is_labelled), gold_applies=is_labelled & applies[x]) for x in (0, 1))
        truth = np.diff(runs.golds.sum(axis=1) / applies.sum(axis=1))[0]
        passes += estimate_change(old, new, runs.is_changed, quantity).cut().interval[0] >= truth
    assert passes <= 5


def test_on_sorted_tables_with_mixed_labels_both_intervals_hold():
    """Last week's labels are of any rows, and this week's of the changed ones. The judges don't see the fall."""
    old, new = two_runs(240, changed=60, worse=30)
    runs = [
        as_verdicts(old),
        as_verdicts([row | {seat: then[seat] for seat in SEATS} for row, then in zip(new, old, strict=True)]),
    ]
    held = []
    for draw in range(20):
        dice = random.Random(draw)
        last, this = set(dice.sample(range(240), 50)), set(dice.sample(range(60), 25))
        before, after = with_golds(runs[0], (last | this).__contains__), with_golds(runs[1], this.__contains__)
        result = measure(sorted(after, key=truth_of), against=sorted(before, key=truth_of), of="pass")
        ends = [(result.change.interval, -0.125), (result.interval, 0.625)]
        held.append([interval[0] <= truth <= interval[1] for interval, truth in ends])
    assert np.mean(held, axis=0).min() >= 0.95


@pytest.mark.parametrize(("worse", "code"), [(0, 0), (30, 1)])
def test_the_recipe_for_pytest(worse, code, cli, python):
    page = blocks((Path(__file__).parents[2] / "docs" / "measuring.md").read_text())
    Path("test_quality.py").write_text(next(block.code for block in page if "def test_" in block.code))
    saved(*map(as_verdicts, two_runs(400, worse=worse)))
    cli("sample", "new.csv", "--against", "old.csv", "-o", "filled.csv")
    label("filled.csv")
    ran = python("-m", "pytest", "-q", "--disable-plugin-autoload", "test_quality.py")
    assert ran.code == code, ran.out
    assert ("a fall of more than 3.0 points is not ruled out" in ran.out) == bool(code)
