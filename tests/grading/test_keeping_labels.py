"""A person's work is never replaced, and a label stays with what its row said."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from council import aggregate, measure
from tests.grading.conftest import cases, read_csv, write_csv
from tests.grading.test_aggregate import wide
from tests.grading.test_sheets import filled
from tests.provider import gold_of
from tests.traces import voters
from tests.world import codes


def with_another_sheet(path):
    workbook = openpyxl.load_workbook(path)
    workbook.create_sheet("notes")["A1"] = "ask about row 4"
    workbook.save(path)


def in_another_encoding(path):
    path.write_bytes(path.read_bytes().replace(b"q1,", b"q\xe9,"))


def with_a_verdict_overruled(path):
    write_csv(path, [row | {"verdict": "c0"} for row in read_csv(path)])


@pytest.mark.parametrize(
    ("ending", "edit"), [("xlsx", with_another_sheet), ("csv", in_another_encoding), ("csv", with_a_verdict_overruled)]
)
def test_an_output_is_copied_if_and_only_if_it_was_changed(tmp_path, ending, edit):
    rows, output = wide(voters([0.8, 0.7], 20), 0), tmp_path / f"out.{ending}"
    aggregate(rows, output)
    verdicts = aggregate(rows, output)
    assert "kept_aside" not in codes(verdicts.summary)
    for name, write in [("earlier", lambda: aggregate(rows, output)), ("earlier2", lambda: verdicts.save(output))]:
        edit(output)
        output.write_bytes(edited := output.read_bytes() + b"\n" * len(name))
        write()
        assert (tmp_path / f"out.{name}.{ending}").read_bytes() == edited


def test_a_sheet_that_cannot_be_read_is_copied_before_it_is_drawn_again(cli, tmp_path):
    write_csv(tmp_path / "t.csv", cases(10))
    for size in (5, 8):
        assert cli("sample", "t.csv", "-n", size, "-o", "sheet.csv").err == ""
    Path("sheet.csv").write_bytes(b"id,gold\n1,s\xed\n")
    assert "kept as sheet.earlier.csv" in cli("sample", "t.csv", "-o", "sheet.csv").err
    assert Path("sheet.earlier.csv").read_bytes() == b"id,gold\n1,s\xed\n"


def test_a_fit_that_is_replaced_is_kept(grader, tmp_path):
    council = grader()
    council.calibrate(cases(6, 6))
    first = (tmp_path / "c.fit.json").read_bytes()
    council.calibrate(cases(8, 8))
    assert (tmp_path / "c.earlier.fit.json").read_bytes() == first != (tmp_path / "c.fit.json").read_bytes()


def test_a_label_outlives_any_change_but_one_to_what_was_judged(grader, cli, tmp_path):
    rows = cases(30)
    cli("sample", write_csv(tmp_path / "t.csv", rows), "-n", 30, "-o", "sheet.csv")
    sheet = write_csv(tmp_path / "sheet.csv", filled("sheet.csv"))
    council = grader()
    renumbered = [row | {"id": f"new-{row['id']}", "ms": 999} for row in rows[::-1]]
    assert council.estimate(renumbered, command="decide", golds=sheet).golds == 30

    reworded = [row | {"note": "another answer"} if row["ms"] < 10 else row for row in rows]
    summary = council.decide(reworded, tmp_path / "out.csv", golds=sheet).summary
    assert (summary.labels, summary.notices[0].data) == (20, {"rows": 10, "column": "note"})
    gate = cli("measure", "out.csv", "--of", "yes", "--at-least", 0.1)
    assert (gate.code, "speak only for rows that didn't change" in gate.err) == (1, True)
    for copy in (shutil.copy("out.csv", "renamed.csv"), "out.traces.jsonl"):
        result = measure(copy, of="yes")
        assert (result.interval, "labels_outdated" in codes(result)) == (None, True)


def test_golds_that_have_only_an_id_are_checked_against_the_votes(tmp_path):
    this_week, last_week = (voters([0.9] * 3, 200, seed=seed) for seed in (0, 1))
    right, stale = ({trace.id: trace.gold for trace in week[::2]} for week in (this_week, last_week))
    result = measure(wide(this_week, 0), of="c0", golds=right)
    assert (codes(result), result.interval is not None) == (["golds_by_id"], True)
    assert aggregate(wide(this_week, 0), tmp_path / "out.csv", golds=stale).summary.calibrated == 0
    for table in (tmp_path / "out.csv", read_csv(tmp_path / "out.csv")):
        result = measure(table, of="c0")
        assert (codes(result), result.interval) == (["golds_unlike_votes"], None)


def test_every_file_of_golds_counts(cli, tmp_path):
    traces = voters([0.8, 0.7], 30)
    write_csv(tmp_path / "v.csv", wide(traces, 0))
    for name, some in [("a.csv", traces[:12]), ("b.csv", traces[8:20])]:
        write_csv(tmp_path / name, [{"id": trace.id, "gold": trace.gold} for trace in some])
    assert cli("aggregate", "v.csv", "--golds", "a.csv", "--golds", "b.csv", "--json").json["labels"] == 20
    assert "would overwrite" in cli("aggregate", "v.csv", "--golds", "a.csv", "--golds", "b.csv", "-o", "b.csv").err


def test_a_table_names_the_saved_fit_and_says_if_the_mix_has_moved(grader, cli, tmp_path):
    fit = grader().calibrate(cases(30, 30))
    usual = cases(90)[30:]
    lopsided = [row for row in usual if gold_of(row["ms"]) == "yes"]
    assert codes(grader().decide(usual).summary) == []
    ran = cli("decide", "c.yaml", write_csv(tmp_path / "t.csv", lopsided), "-o", "out.csv")
    assert f"the saved fit {fit.id}, which is 0 days old" in ran.out
    assert "100% of the verdicts are 'yes'" in ran.err


def test_seats_that_are_nested_fields_are_remembered_and_hidden_from_a_sheet(cli, write, tmp_path):
    rows = wide(voters([0.8, 0.7], 20))
    write("v.jsonl", [row | {seat: {"said": row[seat]} for seat in ("s0", "s1")} for row in rows])
    aggregate(tmp_path / "v.jsonl", tmp_path / "out.jsonl", seats=["s0.said", "s1.said"])
    assert aggregate(tmp_path / "out.jsonl")[0].trace.seats == ("s0.said", "s1.said")
    cli("sample", "v.jsonl", "--seats", "s0.said,s1.said", "-o", "sheet.csv")
    assert list(read_csv("sheet.csv")[0]) == ["row_key", "id", "gold"]


def test_a_dry_run_counts_the_feedback_that_calibrating_would_ask_again(grader):
    council = grader()
    council.calibrate(cases(6, 6))
    council.feedback(council.deliberate(cases(8)[7]), gold_of(7))
    assert codes(council.estimate(cases(6, 6), command="calibrate")) == []
    estimate = grader({"protocol": {"rounds": 2}}).estimate(cases(6, 6), command="calibrate")
    assert (codes(estimate), estimate.golds) == ([], 7)
