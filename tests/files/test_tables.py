"""Every format gives the same rows, and whatever we write, we can read."""

import csv
import datetime
import gzip
import json

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from council import InputError, Question, read_questions, read_traces
from council.files.tables import unpacked_size
from council.files.tables.formula_escaping import escaped, unescaped
from council.files.tables.reading import read_table
from council.files.tables.writing import write_table

ROWS = [
    {"id": 1, "question": "Is 2 prime,\nor not?", "context": None, "gold": "yes"},
    {"id": 2, "question": "Ist Blei süß?", "context": "Nein.", "gold": None},
]
EXPECTED = [Question(**row) for row in ROWS]
FRAME = pd.DataFrame(ROWS)
SAVERS = {
    "q.csv": lambda path: FRAME.to_csv(path, index=False),
    "indexed.csv": FRAME.to_csv,
    "q.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "q.csv.gz": FRAME.to_csv,
    "q.jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "records.json": lambda path: FRAME.to_json(path, orient="records", indent=1),
    "columns.json": FRAME.to_json,
    "split.json.gz": lambda path: FRAME.to_json(path, orient="split"),
    "lists.json": lambda path: path.write_text(json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]})),
    "wrapped.json": lambda path: path.write_text(json.dumps({"version": 3, "examples": ROWS})),
    "keyed.json": lambda path: FRAME.set_index("id").to_json(path, orient="index", indent=1),
    "q.parquet": FRAME.to_parquet,
    "q.xlsx": FRAME.to_excel,
    "below_a_title.xlsx": lambda path: FRAME.to_excel(path, startrow=3, startcol=2, index=False),
    "misnamed.txt": FRAME.to_parquet,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_file_gives_the_same_questions(tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert list(read_questions(tmp_path / name)) == EXPECTED


@pytest.mark.parametrize(
    "source", [FRAME, FRAME.convert_dtypes(), FRAME.set_index("id"), pl.DataFrame(ROWS), FRAME.to_dict("records")]
)
def test_frames_and_rows_give_the_same_questions(source):
    assert list(read_questions(source)) == EXPECTED


def test_a_frame_of_votes_with_gaps_has_no_class_for_them():
    first, second = read_traces(pd.DataFrame({"gold": [1, None], "a": [1, 0], "b": [None, 0]}))
    assert (first.labels, first.gold, len(first.moves), second.gold) == (("0", "1"), "1", 1, None)


def test_of_several_sheets_or_lists_one_must_be_named(tmp_path, write):
    with pd.ExcelWriter(tmp_path / "q.xlsx") as book:
        pd.DataFrame({"Notes": ["Exported on Monday"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Dev")
    assert list(read_questions(tmp_path / "q.xlsx")) == EXPECTED
    with pd.ExcelWriter(tmp_path / "q.xlsx", mode="a", engine="openpyxl") as book:
        FRAME[:1].to_excel(book, sheet_name="Test")
    for path in (tmp_path / "q.xlsx", write("q.json", {"dev": ROWS, "test": ROWS[:1]})):
        with pytest.raises(InputError, match="--sheet"):
            list(read_questions(path))
        assert list(read_questions(path, sheet="test")) == EXPECTED[:1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv.gz", gzip.compress(b"question\n" + b"Why?\n" * 9000, mtime=0)[:-20], "can't read"),
        ("q.xlsx", b"PK\x03\x04 and no more", "not a workbook"),
        ("q.parquet", b"PAR1 and no more", "not a Parquet file"),
        ("q.json", b'[{"question": "Why?"}, 3]', "item 2: expected a JSON object"),
        ("q.csv", b"question,,gold\nWhy?,stray,no\n", "line 2: a value stands in a column that has no name"),
        ("q.csv", b"question,Gold,gold\nWhy?,no,no\n", "two columns are named 'gold'"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}|{message}.*{name}"):
        list(read_questions(tmp_path / name))


@pytest.mark.parametrize("above", ["", "Judges' votes;;\n\n", "Run 4, March\n"])
def test_a_header_with_no_name_that_we_know_is_found_by_its_shape(write, above):
    traces = read_traces(write("v.csv", above + "gpt;claude;llama\ncorrect;wrong;correct\nwrong;wrong;wrong\n"))
    assert [(trace.seats, len(trace.moves)) for trace in traces] == [(("gpt", "claude", "llama"), 3)] * 2


def test_a_file_with_no_header_is_told_the_flag_that_reads_it(write):
    path = write("q.csv", "Largest planet?,Mars,Jupiter,Venus,B\nSmallest?,Mercury,Earth,Saturn,A\n")
    with pytest.raises(InputError, match="--header question,A,B,C,gold"):
        list(read_questions(path))
    first, _ = read_questions(path, header=["question", "A", "B", "C", "gold"])
    assert (first.question, first.text_of(first.gold)) == ("Largest planet?", "Jupiter")
    with pytest.raises(InputError, match="no header"):
        read_traces(write("v.csv", "yes,no\nyes,yes\nno,no\n"))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.json", "t.jsonl", "t.xlsx", "t.parquet"])
def test_what_is_written_is_read(tmp_path, name):
    rows = [["a", 'Say "hi",\nthen go', "  indented"], ["b", "日本語\t;|", "<r>markup & more</r>"]]
    write_table(tmp_path / name, ["id", "question", "note"], rows)
    assert [list(row.cells.values()) for row in read_table(tmp_path / name, {"id"})] == rows


def test_no_text_becomes_a_formula(tmp_path):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =cmd|' /C calc'!A0", "\t=1", "{=1}", "http://example.org"]
    write_table(tmp_path / "t.csv", ["=name"], [[text] for text in [*texts, "-1.5"]])
    with open(tmp_path / "t.csv", newline="") as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert [cell for cell in cells if cell.strip().startswith(("=", "+", "-", "@"))] == ["-1.5"]
    write_table(tmp_path / "t.xlsx", ["=name"], [[text] for text in texts])
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type, cell.hyperlink) for (cell,) in sheet] == [
        (text, "s", None) for text in ["=name", *texts]
    ]


@given(st.text(alphabet="'=+-@ \t1a", max_size=6))
def test_the_guard_against_formulas_can_be_undone(text):
    assert unescaped(escaped(text)) == text


def test_a_cell_too_long_for_a_sheet_is_refused_and_the_old_file_stays(tmp_path):
    write_table(tmp_path / "t.xlsx", ["question"], [["Short?"]])
    with pytest.raises(InputError, match="40,000 characters in 'question'"):
        write_table(tmp_path / "t.xlsx", ["question"], [["x" * 40_000]])
    assert [path.name for path in tmp_path.iterdir()] == ["t.xlsx"]
    assert next(read_questions(tmp_path / "t.xlsx")).question == "Short?"


@pytest.mark.parametrize("sheet", [None, "run"])
def test_a_nested_list_is_named_by_its_whole_path(write, sheet):
    path = write("q.json", {"name": "nightly", "run": {"judges": [{"size": 7}], "cases": ROWS}})
    with pytest.raises(InputError, match=r"--sheet run\.judges or --sheet run\.cases"):
        list(read_questions(path, sheet=sheet))
    assert list(read_questions(path, sheet="run.cases")) == EXPECTED


def test_one_row_with_a_nested_list_is_still_a_row(write):
    path = write("q.json", {"item": {"text": "Why?", "sources": [{"page": 1}]}, "version": 2})
    assert [x.question for x in read_questions(path, columns={"question": "item.text"})] == ["Why?"]


@pytest.mark.parametrize("delimiter", [",", "\t", "|"])
def test_spaces_after_a_closing_quote_are_read_as_pandas_reads_them(write, delimiter):
    path = write("t.csv", 'id,question\n"a"  ,"Is ""b"" ,\nlong?" \nc,"Short?" '.replace(",", delimiter))
    expected = pd.read_csv(path, sep=delimiter).to_dict("records")
    assert [row.cells for row in read_table(path, {"id"})] == expected


def test_a_stray_quote_still_swallows_no_rows(write):
    with pytest.raises(InputError, match="line 2: not valid CSV"):
        list(read_questions(write("t.csv", 'id,question\na,"Open\nb,"Closed"\n')))


LONG_TEXTS = ["word " * 20_000] * 200


@pytest.mark.parametrize(
    ("values", "settings"),
    [
        (LONG_TEXTS, {}),
        (LONG_TEXTS, {"use_dictionary": False}),
        (LONG_TEXTS, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        ([[{"text": text} for text in LONG_TEXTS]], {}),
        ([None] * 300_000, {}),
    ],
    ids=["dictionary", "plain", "prefixes", "nested", "empty"],
)
def test_a_parquet_file_that_unpacks_beyond_the_limit_is_refused(tmp_path, monkeypatch, values, settings):
    pq.write_table(pa.table({"note": values}), tmp_path / "t.parquet", compression="zstd", **settings)
    monkeypatch.setattr(unpacked_size, "MAX_UNPACKED_BYTES", 50_000_000)
    assert read_table(tmp_path / "t.parquet").columns == ["note"]
    monkeypatch.setattr(unpacked_size, "MAX_UNPACKED_BYTES", 10_000_000)
    monkeypatch.setattr(unpacked_size, "_MOST_GROWTH", 1)
    with pytest.raises(InputError, match="may unpack to at most 10,000,000 bytes"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_parquet_file_of_many_ordinary_texts_is_measured_and_read(tmp_path, library):
    texts = [f"Is {number} a multiple of seven?" for number in range(20_000)]
    frame = library.DataFrame({"question": texts, "parts": [{"n": 1, "texts": [text]} for text in texts]})
    (frame.to_parquet if library is pd else frame.write_parquet)(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").first.cells["question"] == texts[0]


def test_a_far_cell_is_refused_only_if_it_holds_something(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "question"
    book.active["A2"] = "Why?"
    book.active["BA1000000"].number_format = "0.00"
    book.save(tmp_path / "t.xlsx")
    assert len(list(read_questions(tmp_path / "t.xlsx"))) == 1
    book.active["BA1000000"] = "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"at most 50,000,000 cells, and .Sheet. reaches row 1,000,000 and column 53"):
        read_table(tmp_path / "t.xlsx")


def test_a_far_cell_in_another_sheet_is_no_obstacle(tmp_path):
    book = openpyxl.Workbook()
    book.active["BA1000000"] = "stray"
    wanted = book.create_sheet("Q & A", 0)
    wanted["A1"] = "question"
    wanted["A2"] = "Why?"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match=r"another sheet \('Q & A'\) with --sheet"):
        read_table(tmp_path / "t.xlsx")
    assert len(list(read_questions(tmp_path / "t.xlsx", sheet="Q & A"))) == 1
    book["Sheet"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    assert len(list(read_questions(tmp_path / "t.xlsx"))) == 1


def test_a_cell_is_measured_as_a_sheet_measures_it(tmp_path):
    with pytest.raises(InputError, match="34,000 characters in 'note'"):
        write_table(tmp_path / "t.xlsx", ["note"], [["🎲" * 17_000]])


def test_json_has_no_numbers_that_json_lacks(tmp_path):
    write_table(tmp_path / "t.jsonl", ["x", "y", "z"], [[float("-inf"), {"parts": [float("nan")]}, "NaN"]])
    assert json.loads((tmp_path / "t.jsonl").read_text()) == {"x": "-Infinity", "y": {"parts": [None]}, "z": "NaN"}


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_dates_stay_dates(tmp_path, name):
    row = ["a", datetime.date(2024, 2, 29), datetime.datetime(2024, 2, 29, 13, 5, 9)]
    write_table(tmp_path / name, ["id", "day", "moment"], [row])
    assert list(read_table(tmp_path / name, {"id"}).first.cells.values()) == row


def test_the_biggest_whole_numbers_stay_numbers_in_parquet(tmp_path):
    write_table(tmp_path / "t.parquet", ["hash"], [[2**64 - 1], [None]])
    assert [row.cells["hash"] for row in read_table(tmp_path / "t.parquet")] == [2**64 - 1, None]
