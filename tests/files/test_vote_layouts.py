"""Votes with a row each, with gaps, and beside columns that are not votes."""

import json
import re

import pytest

from council import InputError, aggregate, compare, read_traces
from tests.traces import voters
from tests.world import codes

TRACES = voters([0.9, 0.8, 0.7], 60)
WIDE = [{"id": t.id, "gold": t.gold, **{move.seat: move.answer for move in t.moves}} for t in TRACES]


def long(task="task", worker="worker", label="label"):
    """Sorted by worker, with the gold on only one of each task's rows."""
    return [
        {task: row["id"], worker: seat, label: row[seat], "gold": row["gold"] if seat == "s1" else None, "ms": n}
        for seat in ("s0", "s1", "s2")
        for n, row in enumerate(WIDE, start=int(seat[1]))
    ]


@pytest.mark.parametrize("names", [("task", "worker", "label"), ("Question ID", "model", "prediction")])
def test_long_votes_are_the_same_as_wide(names):
    assert read_traces(long(*names)) == TRACES
    assert read_traces(long(*names), seats=["s0", "s2"]) == read_traces(WIDE, seats=["s0", "s2"])


def test_long_votes_under_other_names_are_told_the_flags():
    with pytest.raises(InputError, match=r"--column seat=NAME --column vote=NAME"):
        read_traces(long("id", "who", "said"), seats=["said"])
    assert read_traces(long("n", "who", "said"), columns={"id": "n", "seat": "who", "vote": "said"}) == TRACES


def test_long_votes_that_contradict_themselves_are_refused():
    rows = long()
    with pytest.raises(InputError, match="row 181: s0 votes twice on 'q0'"):
        read_traces([*rows, rows[0] | {"label": "other"}])
    with pytest.raises(InputError, match="'gold' is"):
        read_traces([*rows, rows[0] | {"gold": "other"}])


def test_a_crowd_and_rounds_are_kept_in_one_cell(tmp_path):
    rows = [{"task": n, "worker": f"w{n + k}", "label": n % 2, "round": k % 2} for n in range(60) for k in range(4)]
    traces = read_traces(rows)
    assert (len(traces), traces[0].rounds, set(traces[1].seats)) == (60, 2, {"w1", "w2", "w3", "w4"})
    aggregate(rows, tmp_path / "out.csv")
    assert read_traces(tmp_path / "out.csv") == traces


@pytest.mark.parametrize("gap", [float("nan"), "NaN", "nan", " "])
def test_nan_is_no_vote(write, gap):
    first = read_traces(write("v.jsonl", [WIDE[0] | {"s0": gap}, *WIDE[1:]]))[0]
    assert (first.labels, len(first.moves)) == (("c0", "c1"), 2)


def test_marks_of_failure_are_named_with_missing():
    rows = [WIDE[0] | {"s0": -1}, WIDE[1] | {"s1": "ERROR"}, *WIDE[2:]]
    for read in (aggregate, read_traces, compare):
        with pytest.raises(InputError, match="--missing=-1,ERROR"):
            read(rows)
    assert set(aggregate(rows, missing=[-1, "error"])[0].posterior) == {"c0", "c1"}


def test_error_is_a_class_where_it_is_one_of_two():
    verdicts = aggregate([{"gpt": "error", "claude": "no_error"}, {"gpt": "error", "claude": "error"}])
    assert verdicts[1].answer == "error"


@pytest.mark.parametrize("has_golds", [True, False])
def test_columns_of_text_are_no_seats_and_give_no_candidates(has_golds):
    rows = [row | {"why0": f"text {n}", "why1": f"text {n + 1}"} for n, row in enumerate(WIDE)]
    rows = [row if has_golds else row | {"gold": None} for row in rows]
    with pytest.raises(InputError, match="--seats s0,s1,s2"):
        read_traces(rows)
    assert read_traces(rows, seats=["s0", "s1"])[0].labels == ("c0", "c1")


def test_a_class_that_only_other_seats_gave_is_kept_if_it_is_a_gold():
    rows = [*WIDE, {"id": "x", "gold": "c2", "s0": "c0", "s1": "c1", "s2": "c2"}]
    assert read_traces(rows, seats=["s0", "s1"])[0].labels == ("c0", "c1", "c2")


@pytest.mark.parametrize("name", ["label", "s0_correct"])
def test_a_column_that_gives_the_gold_away_is_warned_of(name):
    rows = [{key: value if key == "id" else int(value[1]) for key, value in row.items()} for row in WIDE]
    rows = [row | {name: row["gold"] if name == "label" else int(row["s0"] == row["gold"])} for row in rows]
    for result in (aggregate(rows).summary, compare(read_traces(rows), arms=["plurality"])):
        [notice] = [notice for notice in result.notices if notice.code == "suspect_seat"]
        assert notice.message.startswith(f"seat {name} ")
    assert "suspect_seat" not in codes(aggregate(WIDE).summary)


def test_a_gold_under_another_name_is_never_silently_a_seat():
    def renamed(name):
        return [{name if key == "gold" else key: value for key, value in row.items()} for row in WIDE]

    assert read_traces(renamed("Ground Truth")) == TRACES
    with pytest.raises(InputError, match="--column gold=label"):
        read_traces(renamed("label"))


def test_system_is_no_seat_and_tells_apart_the_answers_to_one_question():
    traces = read_traces([row | {"system": system} for row in WIDE[:5] for system in "AB"])
    assert (traces[1].id, traces[1].group, traces[1].seats) == ("q0/B", "q0", ("s0", "s1", "s2"))


def test_votes_may_be_one_mapping_beside_other_fields():
    rows = [{"id": t.id, "gold": t.gold, "votes": {x.seat: x.answer for x in t.moves}, "tokens": [1]} for t in TRACES]
    assert read_traces(rows) == TRACES


def test_open_answers_are_each_rows_own_candidates():
    rows = [{"gold": n, "a": f"${n}.00", "b": n if n % 4 else n + 100, "c": n if n % 2 else None} for n in range(70)]
    verdicts = aggregate([*rows, {"gold": 5}], seats=["a", "b", "c"])
    assert (verdicts.summary.accuracy, verdicts.summary.failed, codes(verdicts.summary)[0]) == (1, 1, "open_answers")
    assert [len(verdicts[n].posterior) for n in (3, 4)] == [2, 3]


def test_a_label_that_is_the_same_on_all_of_a_tasks_rows_may_be_its_gold():
    rows = [{"task": row["task"], "worker": row["worker"], "said": row["label"], "label": "c0"} for row in long()]
    with pytest.raises(InputError, match="--column vote=said or --column vote=label"):
        read_traces(rows)
    assert len(read_traces([row | {"label": f"c{int(row['task'][1:]) % 2}"} for row in long()])) == 60


def test_an_id_may_number_the_votes_and_what_differs_between_them_is_named():
    rows = [{"id": n, **row} for n, row in enumerate(long())]
    summary = aggregate(rows).summary
    assert (summary.rows, summary.labels) == (60, 60)
    assert "ms differ between one question's votes" in summary.warnings[0]


@pytest.mark.parametrize("spelling", ["{}.", "{}!", '"{}."', "**{}**."])
@pytest.mark.parametrize("candidates", [None, ["c0", "c1"]])
def test_punctuation_around_a_vote_makes_no_new_class(spelling, candidates):
    rows = [row | {"s1": spelling.format(row["s1"].upper())} for row in WIDE]
    assert read_traces(rows, candidates=candidates) == TRACES


def test_marks_that_tell_classes_apart_are_kept():
    rows = [{"a": grade, "b": grade} for grade in ("A", "A*", "A-", "A.")]
    assert set(read_traces(rows)[0].labels) == {"A", "A*", "A-"}
    assert read_traces(rows, candidates=["A", "A*", "A-", "A."])[3].moves[0].answer == "A."


def refusal(rows, **keywords):
    with pytest.raises(InputError) as caught:
        read_traces(rows, **keywords)
    return str(caught.value)


def suggested(flag, message):
    return re.search(f"--{flag}=([^ ;]+)", message)[1].split(",")


@pytest.mark.parametrize("column", ["b", "gold"])
def test_ratings_between_levels_are_told_a_scale_that_reads_them_all(column):
    rows = [{"gold": 2, "a": 1, "b": 3} | {column: rating} for rating in (3, 2.5, 1.25)]
    scale = suggested("scale", refusal(rows, scale=[1, 2, 3]))
    assert read_traces(rows, scale=scale)[0].labels == ("1", "1.25", "2", "2.5", "3")


def test_a_rating_beyond_the_scale_is_told_no_finer_one():
    assert "--scale" not in refusal([{"a": 1, "b": -1}, {"a": 2, "b": "inf"}], scale=[1, 2, 3])


def test_golds_that_no_seat_gave_are_told_candidates_that_admit_them_all():
    rows = [WIDE[0] | {"gold": "unsure"}, WIDE[1] | {"gold": "both"}, *WIDE[2:]]
    assert read_traces(rows, candidates=suggested("candidates", refusal(rows)))[1].gold == "both"


def test_columns_that_answer_nothing_alike_are_listed_and_not_suggested_as_seats():
    rows = [{"left": "v1", "right": "v2", "remark": f"seen on day {n}", "pick": n % 2} for n in range(12)]
    assert "--seats (the columns are left, right, remark, pick)" in refusal(rows)


def test_worked_solutions_are_suggested_neither_as_golds_nor_as_candidates():
    rows = [{"answer": f"Twice {n} makes {2 * n}", "a": 2 * n, "b": 2 * n} for n in range(12)]
    assert "gold=" not in refusal(rows)
    assert "--candidates" not in refusal(rows, columns={"gold": "answer"})
    assert "--seats copy" not in refusal([row | {"copy": row["answer"]} for row in rows], columns={"gold": "answer"})
    assert len(read_traces(rows, columns={"ignore": "answer"})) == 12


@pytest.mark.parametrize("slips", [0, 5])
def test_no_seat_is_suspected_where_every_gold_is_the_same(slips):
    votes = ["no"] * slips + ["yes"] * 80
    rows = [{"gold": "yes", "a": vote, "b": vote} for vote in votes]
    assert "suspect_seat" not in codes(aggregate(rows, candidates=["yes", "no"]).summary)


@pytest.mark.parametrize("held_as", ["objects", "text", "rounds"])
def test_dots_reach_a_nested_vote_also_in_a_verdict_table(tmp_path, held_as):
    def row_of(row):
        reply = {"pick": row["s0"], "words": 9}
        votes = {"s0": json.dumps(reply) if held_as == "text" else reply, "s1": row["s1"]}
        return {"id": row["id"], "gold": row["gold"], **({"rounds": [votes]} if held_as == "rounds" else votes)}

    rows = list(map(row_of, WIDE))
    traces = read_traces(rows, seats=["s0.pick", "s1"])
    assert [{move.seat: move.answer for move in trace.moves} for trace in traces] == [
        {"s0.pick": row["s0"], "s1": row["s1"]} for row in WIDE
    ]
    aggregate(rows, seats=["s0.pick", "s1"]).save(tmp_path / "out.csv")
    again = read_traces(tmp_path / "out.csv", seats=["s0.pick", "s1"])
    assert [trace.moves for trace in again] == [trace.moves for trace in traces]
    assert "no seat 's0.pock'" in refusal(rows, seats=["s0.pock"])


def test_an_object_in_place_of_a_vote_is_told_its_parts():
    assert "a.pick, a.words" in refusal([{"a": {"pick": "x", "words": 3}}])


def test_worked_solutions_as_golds_give_no_accuracy():
    rows = [{"gold": f"Twice {n} makes {2 * n}, and no more", "a": 2 * n, "b": 2 * n} for n in range(80)]
    with pytest.raises(InputError, match=r"without its working, or say --column ignore=gold"):
        aggregate(rows)
    assert len(aggregate(rows, columns={"ignore": "gold"})) == 80
    summary = aggregate([rows[0] | {"gold": "0"}, *rows[1:]]).summary
    assert summary.accuracy is None
    assert "golds_unlike_answers" in codes(summary)


@pytest.mark.parametrize("notes", [["look again", "", "no"], [""], ["unsure"]])
def test_notes_typed_into_a_verdict_table_are_no_seat(tmp_path, notes):
    path = tmp_path / "graded.csv"
    aggregate([{"id": n, "a": vote, "b": vote} for n, vote in enumerate(["yes", "no"] * 6)], path)
    head, *lines = path.read_text().splitlines()
    typed = [f"{line},{notes[n % len(notes)]},no" for n, line in enumerate(lines)]
    path.write_text("\n".join([f"{head},notes,late", *typed]))
    assert read_traces(path)[0].seats == ("a", "b", "late")
    aggregate(path, tmp_path / "again.csv")
    assert read_traces(tmp_path / "again.csv")[0].seats == ("a", "b", "late")
