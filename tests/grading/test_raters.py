"""Golds from several raters."""

import numpy as np
import pandas as pd
import pytest

from council import InputError, aggregate, measure, rank
from council.files.loading import Reading
from council.grading.sources import load_labelled
from tests.world import codes

ROWS = 120


@pytest.fixture
def votes(tmp_path, monkeypatch):
    """Seats that are right on every easy row. On the 40 hard ones they say `pass`, as Ann does and Bob doesn't."""
    monkeypatch.chdir(tmp_path)
    truth = np.where(np.arange(ROWS) % 3 == 1, "fail", "pass")
    frame = pd.DataFrame({"id": [f"q{n}" for n in range(ROWS)], "a": truth, "b": truth, "c": truth})
    frame[["id"]].assign(gold=truth).to_csv("ann.csv", index=False)
    frame[["id"]].assign(gold=np.where(np.arange(ROWS) % 3 == 0, "fail", truth)).to_csv("bob.csv", index=False)
    frame.to_csv("votes.csv", index=False)
    return frame


def rows_of(source, golds=None, **reading):
    return load_labelled(source, Reading.of(None, None, reading.pop("scale", None), None, **reading), golds).rows


def test_split_rows_count_in_part_whatever_the_order_of_the_files(votes):
    for golds in (["ann.csv", "bob.csv"], ["bob.csv", "ann.csv"]):
        rate = measure("votes.csv", of="pass", golds=golds)
        assert (rate.value, rate.labels) == (pytest.approx(0.5), ROWS)
        assert [x.data["rows"] for x in rate.notices if x.code == "raters_split"] == [40]
    summary = aggregate("votes.csv", rule="plurality", golds=golds).summary
    assert (summary.labels, summary.accuracy) == (ROWS, pytest.approx(5 / 6))


def test_split_rows_are_dealt_out_evenly_and_alike_in_any_order(votes):
    tables = [
        aggregate(frame, golds=golds).to_frame().set_index("id")["gold"].sort_index()
        for frame, golds in [(votes, ["ann.csv", "bob.csv"]), (votes[::-1], ["bob.csv", "ann.csv"])]
    ]
    assert tables[0].equals(tables[1])
    assert (tables[0] == "pass").sum() == 60


def test_a_third_rater_settles_it_and_one_file_may_hold_them_all(votes):
    lines = [
        pd.read_csv(f"{file}.csv").assign(Rater=name) for file, name in [("ann", "Ann"), ("bob", "Bob"), ("bob", "Cy")]
    ]
    rate = measure("votes.csv", of="pass", golds=pd.concat(lines))
    assert rate.value == pytest.approx(1 / 3)
    assert "raters_split" not in codes(rate)


def test_a_file_given_twice_is_one_rater_and_two_of_one_name_are_two(votes, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/ann.csv").write_text((tmp_path / "bob.csv").read_text())
    assert len(rows_of("votes.csv", ["ann.csv", "./ann.csv", "other/ann.csv"]).splits) == 40
    assert len(rows_of("votes.csv", [pd.read_csv("ann.csv"), pd.read_csv("bob.csv")]).splits) == 40


def test_two_golds_from_one_rater_are_refused_by_their_row(votes):
    sheets = [pd.read_csv("ann.csv").assign(rater="Ann"), pd.read_csv("bob.csv").assign(rater="ann ")]
    with pytest.raises(InputError, match="it is row q0 of the table, and both are Ann's"):
        measure("votes.csv", of="pass", golds=sheets)
    with pytest.raises(InputError, match="add a column `rater`"):
        measure("votes.csv", of="pass", golds=pd.concat(sheets).drop(columns="rater"))


@pytest.mark.parametrize(
    ("given", "shares"), [("125", {"2": 1}), ("115", {"1": 1}), ("24", {"2": 0.5, "4": 0.5}), ("1335", {"3": 1})]
)
def test_on_a_scale_the_median_counts(given, shares):
    votes = [{"id": n, "a": 1 + n % 5, "b": 1 + n % 5} for n in range(10)]
    golds = [{"id": 0, "rater": f"r{n}", "gold": level} for n, level in enumerate(given)]
    assert rows_of(votes, golds, scale=[1, 2, 3, 4, 5]).gold_shares(0) == shares


def test_a_rater_who_cannot_tell_gives_no_gold_and_that_is_told(votes):
    golds = [
        {"id": "q0", "rater": "Ann", "gold": "Can\u2019t tell"},
        {"id": "q0", "rater": "Bob", "gold": "fail"},
        {"id": "q1", "rater": "Ann", "gold": "can't tell"},
    ]
    rows = rows_of("votes.csv", golds)
    assert (rows.golds[:2], sorted(rows.task.labels)) == (["fail", None], ["fail", "pass"])
    assert [x.data["rows"] for x in rows.notices if x.code == "raters_unsure"] == [1]


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_verdict_table_remembers_its_raters_and_what_is_held_out(votes, has_ids):
    votes["question"] = "question " + votes["id"]
    votes.drop(columns=[] if has_ids else "id").to_csv("votes.csv", index=False)
    for name in ("ann.csv", "bob.csv"):
        sheet = pd.read_csv(name).assign(question=votes["question"], holdout=["yes"] * 30 + ["no"] * 90)
        sheet.drop(columns=[] if has_ids else "id").to_csv(name, index=False)
    aggregate("votes.csv", "graded.csv", golds=["ann.csv", "bob.csv"])
    table = pd.read_csv("graded.csv")
    table.loc[1, "gold"] = "pass"
    table[::-1].assign(remark="seen").to_csv("graded.csv", index=False)
    rows = rows_of("graded.csv")
    assert (len(rows.splits), set(rows.held_out)) == (40, set(range(90, ROWS)))
    assert rows.ratings[ROWS - 1] == {"ann.csv": "pass", "bob.csv": "fail"}
    assert ROWS - 2 not in rows.ratings


def test_raters_who_come_later_join_those_of_a_verdict_table(votes):
    ann, bob = (pd.read_csv(f"{name}.csv").assign(rater=name) for name in ("ann", "bob"))
    ann.loc[1, "gold"] = bob.loc[1, "gold"] = "can't tell"
    aggregate("votes.csv", "one.csv", golds=ann)
    aggregate("one.csv", "two.csv", golds=bob)
    assert rows_of("two.csv").ratings == rows_of("votes.csv", [ann, bob]).ratings
    assert {"raters_split", "raters_unsure"} <= set(codes(measure("two.csv", of="pass")))
    settled = rows_of("two.csv", bob.assign(rater="Cy"))
    assert (settled.ratings[0], settled.golds[0]) == ({"ann": "pass", "bob": "fail", "Cy": "fail"}, "fail")
    assert not {"raters_split", "golds_conflict"} & set(codes(settled))
    assert rows_of("two.csv", bob.assign(rater="ANN")).ratings[0] == {"ann": "fail", "bob": "fail"}
    assert rows_of("two.csv", "ann.csv").ratings[0] == {"ann.csv": "pass"}


def test_raters_on_record_may_be_given_again_or_take_a_gold_back(votes):
    ann, bob = (pd.read_csv(f"{name}.csv").assign(rater=name) for name in ("ann", "bob"))
    aggregate("votes.csv", "two.csv", rule="plurality", golds=[ann, bob])
    assert "golds_conflict" not in codes(rows_of("two.csv", [ann, bob, bob.assign(rater="Cy")]))

    unsure = pd.concat([ann[1:2], bob[1:2]]).assign(gold="can't tell")
    aggregate("two.csv", "back.csv", golds=unsure)
    back = rows_of("back.csv")
    assert (back.golds[1], back.ratings[1], len(back.labelled)) == (None, {}, ROWS - 1)
    assert "raters_unsure" in codes(back)
    assert rows_of("two.csv", unsure[:1].drop(columns="rater")).ratings[1] == {"ann": "fail", "bob": "fail"}


def test_verdicts_keep_their_raters_and_marks_when_seats_are_chosen(votes):
    ann = pd.read_csv("ann.csv").assign(holdout=["Y", "N", "N"] * 40)
    rows = rows_of(verdicts := aggregate("votes.csv", rule="plurality", golds=[ann, "bob.csv"]))
    of_two = load_labelled(verdicts, Reading.of("a,b"), None).rows
    assert (of_two.ratings, of_two.held_out) == (rows.ratings, set(range(0, ROWS, 3)))
    assert len(of_two.splits) == 40


def test_golds_of_criteria_say_what_a_command_of_one_criterion_needs(votes):
    with pytest.raises(InputError, match="golds for tone, facts; choose a --criterion"):
        rows_of("votes.csv", votes[["id"]].assign(tone_gold="pass", facts_gold="fail"))


@pytest.mark.parametrize("criterion", [None, "odd"])
@pytest.mark.parametrize("has_ids", [True, False])
def test_a_verdict_table_that_is_decided_again_keeps_its_raters_and_what_is_held_out(
    grader, tmp_path, has_ids, criterion
):
    council = grader({"criteria": {"odd": "Is it odd?", "sure": "Is it plain?"}} if criterion else None)
    rows = [{"case": f"number {n}", "note": "none"} | ({"id": f"q{n}"} if has_ids else {}) for n in range(4)]
    column = "odd_gold" if criterion else "gold"
    golds = [rows[1] | {"rater": gold, column: gold, "holdout": "yes"} for gold in ("yes", "no")]
    council.decide(rows, tmp_path / "first.csv", golds=golds)
    council.decide(tmp_path / "first.csv", tmp_path / "second.csv")
    again = rows_of(tmp_path / "second.csv", criterion=criterion)
    assert (again.splits, again.held_out) == ({1: ["no", "yes"]}, {1})


def test_each_criterion_has_its_own_raters(votes):
    names = ("tone", "facts")
    long = pd.concat([votes.assign(criterion=name) for name in names])
    sheets = [("ann", "tone", "Ann"), ("bob", "tone", "Bob"), ("ann", "facts", "Ann"), ("ann", "facts", "Bob")]
    golds = pd.concat([pd.read_csv(f"{file}.csv").assign(criterion=name, rater=who) for file, name, who in sheets])
    aggregate(long, "graded.csv", golds=golds)
    for result in (measure(long, of="pass", golds=golds), measure("graded.csv", of="pass")):
        assert [result.criteria[name].value for name in names] == pytest.approx([1 / 2, 2 / 3])
        assert [x.data["criteria"] for x in result.notices if x.code == "raters_split"] == [["tone"]]


def test_raters_who_split_on_a_battle_make_it_a_tie():
    battles = [{"id": n, "left": "x", "right": "y", "judge": "ab"[n % 4 == 0]} for n in range(40)]
    golds = [{"id": n, "rater": side, "gold": side} for n in range(40) for side in "ab"]
    board = rank(battles, systems=("left", "right"), golds=golds)
    assert board.chance("x", "y") == pytest.approx(0.5)
    assert "raters_split" in codes(board)
