"""`council sample`, and `--golds`."""

from pathlib import Path

import pandas as pd
import pytest

from council import InputError, aggregate
from tests.grading.conftest import cases, read_csv, write_csv
from tests.grading.test_aggregate import wide
from tests.provider import gold_of
from tests.traces import voters
from tests.world import codes


def filled(path):
    return [row | {"gold": gold_of(int(row["case"].split()[1]))} for row in read_csv(path)]


def test_a_sheet_is_random_seeded_and_shows_no_verdict(grader, cli, tmp_path):
    grader().decide(write_csv(tmp_path / "t.csv", cases(40)), tmp_path / "out.csv")

    def drawn(source, *flags):
        assert cli("sample", source, "-o", "sheet.csv", *flags).code == 0
        return read_csv("sheet.csv")

    ten = drawn("out.csv", "-n", 10)
    assert list(ten[0]) == ["row_key", "id", "case", "note", "ms", "gold"]
    assert ten == drawn("t.csv", "-n", 20)[:10] != drawn("t.csv", "-n", 10, "--seed", 1)
    assert max(int(row["ms"]) for row in ten) > 20
    assert len(drawn("t.csv", "-n", 99)) == 40


def as_a_spreadsheet_saves_it(rows, folder):
    """Sorted, with another separator, capitals, and values that it took for numbers and dates."""
    mangled = [row | {"id": "1.2E+17", "note": "02-Jan", "gold": f"{row['gold'].upper()} "} for row in rows]
    return write_csv(folder / "back.csv", sorted(mangled, key=str), delimiter=";")


def as_a_workbook(rows, folder):
    pd.DataFrame(rows).assign(comment="checked").to_excel(folder / "back.xlsx", index=False)
    return folder / "back.xlsx"


def without_its_key(rows, folder):
    return write_csv(folder / "back.csv", [{"case": row["case"], "Gold": row["gold"]} for row in rows])


@pytest.mark.parametrize("round_trip", [as_a_spreadsheet_saves_it, as_a_workbook, without_its_key])
def test_a_sheet_comes_back_to_its_rows_though_the_table_was_sorted(grader, provider, cli, write, tmp_path, round_trip):
    rows = [row | {"id": 10**17 + row["ms"], "note": ["-1/2", {"k": 1.0}]} for row in cases(40)]
    grader().decide(write("t.jsonl", rows), tmp_path / "out.csv")
    cli("sample", "out.csv", "-n", 30, "-o", "sheet.csv")
    back = round_trip(filled("sheet.csv"), tmp_path)
    write("t.jsonl", rows[::-1])
    summary = cli("decide", "c.yaml", "t.jsonl", "-o", "out.csv", "--golds", back, "--json").json
    assert (summary["labels"], summary["accuracy"], summary["played"], summary["warnings"]) == (30, 1, 0, [])
    assert sum(row["gold"].lower() == row["verdict"] for row in read_csv("out.csv")) == 30


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_a_sheet_of_votes_hides_them(cli, tmp_path, shape):
    traces = voters([0.8, 0.7, 0.6], 50)
    rows = wide(traces, 0)
    if shape == "long":
        rows = [{"id": row["id"], "worker": seat, "label": row[seat]} for row in rows for seat in traces[0].seats]
    write_csv(tmp_path / "v.csv", rows)
    cli("sample", "v.csv", "-n", 30, "-o", "sheet.csv")
    sheet = read_csv("sheet.csv")
    assert list(sheet[0]) == ["row_key", "id", "gold"]
    golds = {trace.id: trace.gold for trace in traces if trace.id in {row["id"] for row in sheet}}
    write_csv("sheet.csv", [row | {"gold": golds[row["id"]]} for row in sheet])
    by_sheet, by_id = (aggregate("v.csv", golds=given) for given in ("sheet.csv", golds))
    assert [verdict.trace.gold for verdict in by_sheet] == [golds.get(trace.id) for trace in traces]
    assert by_sheet.to_frame().equals(by_id.to_frame())
    assert "would be lost" in cli("sample", "v.csv", "-o", "sheet.csv").err


def test_golds_that_cannot_be_placed_are_never_dropped_silently():
    rows = wide(voters([0.8, 0.7], 10), 1)
    for golds, message in [
        ({"elsewhere": "c0"}, "match no row"),
        ({"q1": "c9"}, "row 1: gold 'c9' is not one of"),
        ([{"id": "q1", "gold": "c0"}, {"id": "q1", "gold": "c1"}], "row 2: this row's gold is 'c1'"),
        ([{"id": "q1", "mark": "c0"}], "no column `gold`"),
    ]:
        with pytest.raises(InputError, match=message):
            aggregate(rows, golds=golds)
    other = {"c0": "c1", "c1": "c0"}[rows[0]["gold"]]
    assert codes(aggregate(rows, golds={"q0": other, "elsewhere": "c0"}).summary)[:2] == [
        "golds_not_used",
        "golds_conflict",
    ]


def test_an_id_that_several_rows_share_does_not_place_a_gold():
    rows = [row | {"system": system} for row in wide(voters([0.8, 0.7], 5), 0) for system in "AB"]
    with pytest.raises(InputError, match="matches rows 1 and 2"):
        aggregate(rows, golds={"q0": "c0"})
    assert aggregate(rows, golds=[{"id": "q0", "system": "B", "gold": "c0"}])[1].trace.gold == "c0"


def test_the_examples_sheet_is_the_one_that_its_steps_draw(cli):
    example = Path(__file__).parents[2] / "examples" / "grade_rag"
    cli("sample", example / "answers.csv", "-n", 30, "-o", "sheet.csv")
    key = {row["id"]: row["gold"] for row in read_csv(example / "answer_key.csv")}
    assert [row | {"gold": key[row["id"]]} for row in read_csv("sheet.csv")] == read_csv(example / "labelled.csv")
