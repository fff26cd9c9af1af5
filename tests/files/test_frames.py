"""What goes into a table comes back as it was."""

import datetime

import pandas as pd
import polars as pl
import pytest

from council import aggregate, read_traces

BIG = 2**60 + 1
VOTES = {"a": ["x", "y", "x"], "b": ["x", "y", "y"]}
SEATS = list(VOTES)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["k", "l", "m"], name="id"),
        pd.RangeIndex(5, 11, 2, name="id"),
        pd.MultiIndex.from_arrays([["p", "p", "q"], [1, 2, 1]], names=["batch", None]),
        pd.Index([7, 7, 2]),
    ],
)
def test_verdicts_line_up_with_the_frame_that_they_are_of(index):
    frame = pd.DataFrame(VOTES, index=index)
    out = aggregate(frame, seats=SEATS).to_frame()
    pd.testing.assert_frame_equal(out.iloc[:, :2], frame)
    assert list(frame.assign(verdict=out["verdict"])["verdict"])[:2] == ["x", "y"]


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2, name="id"), pd.Index(["5", "7", "9"], name="id")])
def test_a_named_index_is_read_from_parquet(tmp_path, index):
    pd.DataFrame(VOTES, index=index).to_parquet(tmp_path / "v.parquet")
    assert [trace.id for trace in read_traces(tmp_path / "v.parquet")] == ["5", "7", "9"]


def test_a_pandas_frame_keeps_its_types():
    frame = pd.DataFrame(VOTES).assign(
        serial=pd.array([BIG, None, 1], dtype="Int64"),
        size=pd.Categorical(["s", None, "l"], ["s", "m", "l"], ordered=True),
        seen=pd.to_datetime(["2024-03-01", None, "2024-03-02"], utc=True),
        reason=pd.array([1.5, None, float("inf")], dtype="Float32"),
    )
    out = aggregate(frame, seats=SEATS).to_frame()
    pd.testing.assert_frame_equal(out.iloc[:, :6], frame.rename(columns={"reason": "input_reason"}))


def test_a_polars_frame_keeps_its_types():
    frame = pl.DataFrame(VOTES).with_columns(
        serial=pl.Series([2**63 + 1, None, 1], dtype=pl.UInt64),
        size=pl.Series(["s", None, "l"], dtype=pl.Enum(["s", "m", "l"])),
        seen=pl.Series([datetime.date(2024, 3, 1), None, None]),
    )
    out = aggregate(frame, seats=SEATS).to_frame().select(frame.columns)
    assert (out.schema, out.rows()) == (frame.schema, frame.rows())


def test_big_whole_numbers_in_rows_are_not_rounded():
    rows = [{"a": "x", "b": "y", "serial": serial} for serial in (BIG, None)]
    assert list(aggregate(rows, seats=SEATS).to_frame()["serial"]) == [BIG, None]


def test_golds_from_a_sheet_replace_the_frames_own():
    frame = pd.DataFrame({"id": ["k", "l", "m"], "gold": pd.Categorical(["x", None, None]), **VOTES})
    out = aggregate(frame, golds=[{"id": "l", "gold": "y"}]).to_frame()
    assert list(out["gold"])[:2] == ["x", "y"]
