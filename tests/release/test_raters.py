"""Files that the labelling page saved, and a verdict table with raters on record. Seats and raters are simulated."""

import csv
import shutil
from pathlib import Path

import pytest

from council import aggregate
from council.files.loading import Reading
from council.grading.sources import load_labelled
from tests.grading.test_raters import rows_of
from tests.world import codes

SAMPLE = Path(__file__).parent.parent / "samples" / "raters1"


@pytest.fixture(autouse=True)
def stored(monkeypatch, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def read_csv(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def said_by(*raters):
    """By row, each rater's gold as their file has it; and the rows that are held out."""
    ratings, held_out = {}, set()
    for rater in raters:
        for line in read_csv(f"sheet-{rater}.csv"):
            row = int(line["row_key"][1:].partition("-")[0]) - 1
            ratings.setdefault(row, {}).update({} if line["gold"] == "can't tell" else {rater: line["gold"]})
            held_out |= {row} if line["holdout"] else set()
    return ratings, held_out


def test_the_table_opens_with_its_raters_and_what_is_held_out():
    rows = rows_of("graded.csv")
    assert (rows.ratings, rows.held_out) == said_by("Ann", "Bo")
    assert (len(rows), len(rows.labelled), len(rows.splits), len(rows.held_out)) == (40, 30, 5, 8)
    again = aggregate("graded.csv")
    assert [verdict.answer for verdict in again] == [line["verdict"] for line in read_csv("graded.csv")]
    assert all(verdict.calibrated for verdict in again)


def test_a_saved_file_joins_the_raters_on_record():
    rows = rows_of("graded.csv", "sheet-Cy.csv")
    assert (rows.ratings, rows.held_out) == said_by("Ann", "Bo", "Cy")
    assert codes(rows) == []


def test_a_saved_file_finds_its_rows_by_their_cells_once_its_row_keys_are_stale():
    # Without `model` every row has another fingerprint, and reversed it has another number.
    texts = [{name: line[name] for name in ("id", "question", "answer")} for line in read_csv("graded.csv")]
    votes = [text | {"system": "new", "a": "yes", "b": "no"} for text in reversed(texts)]
    rows = load_labelled(votes, Reading.of("a,b", columns={"context": "answer"}), "sheet-Cy.csv").rows
    assert {39 - row: golds for row, golds in rows.ratings.items()} == said_by("Cy")[0]
    assert "golds_not_used" not in codes(rows)
