import json

import pytest

from council import InputError, read_traces, write_traces
from tests.traces import voters

CLEAN = "id,gold,a,b\nx,1,1,2\ny,2,,2\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        " ID , Gold ,a,b\nx, 1.0 ,1.0,2\ny,2,,2.00\n",
        "Results, March\n\n" + CLEAN.replace("y,", ",,,\n\ny,"),
        ",id,gold,a,b\n0,x,1,1,2\n1,y,2,,2\n",
    ],
)
def test_files_as_people_save_them(write, text):
    assert read_traces(write("v.csv", text)) == read_traces(write("clean.csv", CLEAN))


def test_jsonl_votes_are_the_same_as_csv(write):
    rows = [
        {"id": "x", "candidates": [1, 2], "gold": 1.0, "rounds": [{"a": 1, "b": "2"}]},
        {"id": "y", "gold": 2, "a": None, "b": 2},
    ]
    assert read_traces(write("v.jsonl", rows)) == read_traces(write("clean.csv", CLEAN))


def test_only_an_empty_cell_is_missing_and_case_is_not_a_class(write):
    first, second = read_traces(write("v.csv", "id,gold,a,b,c\n1,None,None,NA,True\n2,na,none,,TRUE\n"))
    assert (first.labels, first.gold, second.gold, len(second.moves)) == (("NA", "None", "true"), "None", "NA", 2)


def test_columns_candidates_and_seats_can_be_named(write):
    path = write("v.csv", "key,label,topic,a,b\nx,3,law,1,2\ny,2,art,2,2\n")
    trace = read_traces(path, columns={"id": "key", "gold": "Label"}, candidates=[1, 2, 3], seats=["b"])[0]
    assert (trace.id, trace.gold, trace.seats) == ("x", "3", ("b",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.csv", CLEAN + "x,1,1,1\n", "v.csv, line 4: the id 'x' is used twice"),
        ("v.csv", CLEAN + "z,7,1,1\n", "v.csv, line 4: gold '7' is not one of .* say --candidates"),
        ("v.csv", CLEAN + "z,1\n", "line 4: the header has 4 columns"),
        ("v.csv", CLEAN + "Total,3,1,4\n", "line 4: the row 'Total'"),
        ("v.csv", "id,gold,seed,a\nx,0,0,1\ny,1,0,0\n", "column 'seed'"),
        ("v.csv", "n,gold,a\n" + "".join(f"{n},{n % 2},{n % 2}\n" for n in range(20)), "column 'n'"),
        ("v.csv", CLEAN + "7,1,1,1\n7.0,1,1,2\n", "used twice"),
        ("v.csv", "id,gold,a,a\nx,1,1,2\n", "two columns are named 'a'"),
        ("v.csv", "id,gold,topic,a\n" + "".join(f"{n},{n % 2},law,1\n" for n in range(10)), "column 'topic'"),
        ("v.jsonl", '{"id": 1, "candidates": ["a", "b"], "gold": "c", "rounds": [{"s": "a"}]}', "line 1: gold 'c'"),
        ("v.jsonl", '{"id": 1, "candidates": ["a", "b"], "rounds": [{"s": "c"}]}', "line 1: s voted 'c'"),
        ("v.jsonl", '{"id": 1, "rounds": {"s": "c"}}', "must be a list"),
        ("v.jsonl", '{"id": 1, "question": "?"}', "no votes"),
        ("t.jsonl", json.dumps({"format": 2, "id": "x"}), "format 2"),
    ],
)
def test_bad_files_name_the_place(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_traces(write(name, text))


def test_traces_survive_a_round_trip_and_seeds_form_groups(tmp_path):
    traces = voters([0.7, 0.6], 3, 3, 2)
    write_traces(tmp_path / "t.jsonl", traces)
    assert read_traces(tmp_path / "t.jsonl") == traces
    write_traces(tmp_path / "t.jsonl", [*traces, traces[0].model_copy(update={"seed": 1})])
    assert [trace.group for trace in read_traces(tmp_path / "t.jsonl")] == ["q0", None, None, "q0"]


def test_a_displaced_gold_is_no_seat_and_spellings_are_one(write):
    trace, _ = read_traces(
        write("v.csv", "id,gold,fixed,a,b\n1,no,yes,True,yes\n2,no,no,no,False\n"), columns={"gold": "fixed"}
    )
    assert (trace.seats, trace.labels, trace.gold, trace.moves[0].answer) == (("a", "b"), ("no", "yes"), "yes", "yes")
    rows = [{"id": n, "rounds": [{name: n}]} for n, name in enumerate(["gpt", "GPT "])]
    assert {trace.seats for trace in read_traces(write("v.jsonl", rows))} == {("gpt",)}
