"""The verdict tables and sheets of each release from 0.2.0 on, beside what it gave from them."""

import csv
import re
from collections import Counter

import pytest

from council import Council, aggregate, measure, read_traces, report
from tests.release import jobs
from tests.release.conftest import assert_opens_whole, roughly
from tests.reports.conftest import rows_in


def each(tables):
    return pytest.mark.parametrize(("name", "table"), tables.items(), ids=list(tables))


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def number_in(*texts):
    """A row is known by the "number N" in its text or, if it has none, by its id, qN."""
    text = " ".join(map(str, texts))
    return int((re.search(r"number (\d+)", text) or re.search(r"\bq(\d+)", text))[1])


def assert_as_recorded(verdicts, expected, table):
    assert jobs.counts(verdicts.summary) == expected["summary"]
    assert [verdict.answer for verdict in verdicts] == [verdict["answer"] for verdict in expected["verdicts"]]
    if not table.folds_may_change:
        assert list(map(jobs.outline, verdicts)) == roughly(expected["verdicts"])


@each(jobs.DECIDED)
def test_a_tables_traces_open_whole(restore, tmp_path, name, table):
    restore(f"tables/{name}")
    assert_opens_whole(tmp_path / "graded.traces.jsonl", read_traces(tmp_path / "graded.traces.jsonl"))


@each(jobs.DECIDED)
def test_deciding_again_calls_no_model(restore, provider, tmp_path, name, table):
    expected = restore(f"tables/{name}", table.task)
    golds = tmp_path / "sheet.csv" if table.has_a_sheet else None
    verdicts = Council.from_yaml(tmp_path / "c.yaml").decide(
        tmp_path / "rows.csv", tmp_path / table.output, golds=golds
    )
    assert provider.requests == []
    assert_as_recorded(verdicts, expected, table)


@each(jobs.AGGREGATED)
def test_a_table_of_votes_is_aggregated_again_from_itself(restore, tmp_path, name, table):
    expected = restore(f"tables/{name}")
    assert_as_recorded(aggregate(tmp_path / table.output, **table.settings), expected, table)


@each(jobs.TABLES)
def test_a_table_is_measured(restore, cli, name, table):
    expected = restore(f"tables/{name}")["measure"]
    found = cli("measure", table.output, *(["--of", table.of] if table.of else []), "--json").json
    assert (found["rows"], found["labels"]) == (expected["rows"], expected["labels"])
    assert expected["interval"][0] < found["value"] < expected["interval"][1]
    assert found["interval"][0] < expected["value"] < found["interval"][1]
    # Under costs, release 0.2.0 counted the likeliest answers, and not the verdicts.
    if "costs" not in table.settings:
        assert found["counted"] == pytest.approx(expected["counted"])


@each(jobs.TABLES)
def test_a_report_shows_the_tables_own_verdicts(restore, provider, monkeypatch, tmp_path, name, table):
    monkeypatch.setattr("matplotlib.figure.Figure.draw", lambda *_: None)  # Drawing would take most of the time.
    expected = restore(f"tables/{name}")["verdicts"]
    own = {
        number_in(*row.values()): (verdict["answer"], pytest.approx(verdict["confidence"], abs=1e-4))
        for row, verdict in zip(table.rows, expected, strict=True)
        if verdict["answer"]
    }
    rows = [row for row in rows_in(report(tmp_path / table.output, arms=["plurality"])) if row.get("answer")]
    assert {number_in(row.get("question"), row["id"]): (row["answer"], row["confidence"]) for row in rows} == own
    assert provider.requests == []


def test_a_sheets_golds_find_their_rows_in_a_table_that_was_sorted(restore, provider, write, tmp_path):
    restore("tables/systems", jobs.CLASSES)
    header, *lines = (tmp_path / "rows.csv").read_text().splitlines()
    table, sheet = write("rows.csv", "\n".join([header, *reversed(lines)])), tmp_path / "sheet.csv"
    Council.from_yaml(tmp_path / "c.yaml").decide(table, tmp_path / "graded.csv", golds=sheet)
    landed = {(row["system"], row["id"]): row["gold"] for row in rows_of(tmp_path / "graded.csv") if row["gold"]}
    assert landed == {(row["system"], row["id"]): row["gold"] for row in rows_of(sheet)}
    assert provider.requests == []


def test_a_sheets_golds_back_each_systems_rate(restore, tmp_path):
    restore("tables/systems")
    unlabelled = [row | {"gold": ""} for row in rows_of(tmp_path / "graded.csv")]
    groups = measure(unlabelled, of="pass", by="system", golds=tmp_path / "sheet.csv").groups
    in_the_sheet = Counter(row["system"] for row in rows_of(tmp_path / "sheet.csv"))
    assert {system: rate.labels for system, rate in groups.items()} == in_the_sheet


@pytest.mark.parametrize(
    "advice",
    [
        "label a random sample of them",
        "label a new sheet or, if they are right, put them in the input's own column `gold`",
        "label those again, or use a new sheet in the place of the old, and decide the input again",
    ],
)
def test_a_doubt_that_is_only_in_a_tables_cells_still_withholds_the_interval(restore, tmp_path, advice):
    """The words are as stored tables have them, so they are not imported."""
    restore("tables/votes")
    seatless = [{k: v for k, v in row.items() if k not in ("a", "b", "c")} for row in rows_of(tmp_path / "graded.csv")]
    assert measure(seatless, of="pass").interval is not None
    doubted = measure([row | {"warnings": f"the labels are in doubt; {advice}"} for row in seatless], of="pass")
    assert doubted.interval is None
    assert any(advice in warning for warning in doubted.warnings)


def test_an_unfinished_table_pays_only_for_the_rest(restore, provider, tmp_path):
    paid = [tuple(call) for call in restore("unfinished", jobs.CLASSES)["paid"]]
    assert 0 < len(read_traces(tmp_path / "graded.traces.jsonl")) * len(jobs.SEATS) < len(paid)
    verdicts = Council.from_yaml(tmp_path / "c.yaml").decide(tmp_path / "rows.csv", tmp_path / "graded.csv")
    numbers = range(len(jobs.UNFINISHED))
    assert [verdict.answer for verdict in verdicts] == list(map(jobs.CLASSES.truth, numbers))
    every_call = [(f"model-{seat}", number) for seat in jobs.SEATS for number in numbers]
    assert sorted(paid + [(request.model, request.number) for request in provider.requests]) == every_call


def test_an_unfinished_tables_budget_is_still_spent(restore, cli, provider):
    restore("unfinished", jobs.CLASSES)
    ran = cli("decide", "c.yaml", "rows.csv", "-o", "graded.csv", "--budget", jobs.BUDGET)
    assert (ran.code, "budget" in ran.err) == (1, True)
    assert provider.requests == []
