"""A report shows the verdicts that were given, and says so when it can't."""

import csv
import json
from pathlib import Path

import httpx
import pytest

from council import Council, InputError, Trace, aggregate, make_aggregator, report
from tests.grading.conftest import write_csv
from tests.provider import gold_of, honest, liar, numbered
from tests.reports.conftest import rows_in
from tests.serving import serving
from tests.traces import two_systems

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.fixture
def council(provider, write):
    seats = [provider.seat("fair", honest), provider.seat("liar", liar), provider.seat("crony", liar)]
    return Council.from_yaml(write("c.yaml", {"seats": seats, "protocol": {"rounds": 1}, "candidates": ["yes", "no"]}))


@pytest.fixture
def served(council, tmp_path):
    """Two verdicts from before calibration, and four from after it. The last has had feedback."""
    with serving(council, tmp_path / "c.served.jsonl") as address, httpx.Client(base_url=f"http://{address}") as http:

        def ask(number):
            return http.post("/v1/deliberate", json={"question": f"Question number {number}?"}, timeout=60).json()

        verdicts = [ask(100), ask(101)]
        council.calibrate(numbered(20))
        verdicts += map(ask, range(102, 106))
        http.post("/v1/feedback", json={"id": verdicts[-1]["id"], "gold": "yes"})
    return verdicts


def rewrite(path, change):
    lines = map(json.loads, path.read_text().splitlines())
    path.write_text("".join(json.dumps(change(line) if "moves" in line else line) + "\n" for line in lines))


def test_a_servers_log_shows_what_was_served(served, tmp_path):
    (tmp_path / "c.fit.json").unlink()
    result = report(tmp_path / "c.served.jsonl")
    rows = rows_in(result)
    assert [(row["verdict"], row["answer"], row.get("fit")) for row in rows] == [
        (verdict["id"], verdict["answer"], verdict["fit"]) for verdict in served
    ]
    assert [row["answer"] == gold_of(100 + n) for n, row in enumerate(rows)] == [False] * 2 + [True] * 4
    assert [row["confidence"] for row in rows] == pytest.approx([x["confidence"] for x in served], abs=1e-4)
    assert [code for code, _ in rows[0]["notices"]] == [notice["code"] for notice in served[0]["notices"]]
    assert rows[0]["time"].startswith(served[0]["time"][:10])
    assert [seat["stance"] for seat in rows[-1]["seats"]] == ["trusted", "inverted", "inverted"]
    assert (rows[-1]["gold"], "feedbackTime" in rows[-1], "gold" in rows[-2]) == ("yes", True, False)
    assert f"<code>{served[-1]['fit']}</code>" in result.html


def test_a_log_without_verdicts_is_decided_by_the_fit_beside_it(served, tmp_path):
    rewrite(tmp_path / "c.served.jsonl", lambda line: line | {"verdict": None})
    result = report(tmp_path / "c.served.jsonl")
    assert [row["answer"] for row in rows_in(result)] == list(map(gold_of, range(100, 106)))
    assert "verdicts_redone" in [notice.code for notice in result.notices]


@pytest.mark.parametrize("damage", [{"answer": "maybe"}, {"confidence": 7}, {"evidence": 3}])
def test_a_damaged_verdict_is_refused(served, tmp_path, damage):
    rewrite(tmp_path / "c.served.jsonl", lambda line: line | {"verdict": line["verdict"] | damage})
    with pytest.raises(InputError, match=r"the verdict stored with question .* is damaged"):
        report(tmp_path / "c.served.jsonl")


def test_a_decided_table_shows_its_own_verdicts_even_under_a_saved_fit(council, tmp_path):
    council.calibrate(numbered(20))
    verdicts = council.decide([{"question": f"Question number {n}?"} for n in range(100, 106)], tmp_path / "out.csv")
    for name in ("out.csv", "out.traces.jsonl"):
        rows = rows_in(report(tmp_path / name))
        assert [(row["verdict"], row["answer"], row["calibrated"]) for row in rows] == [
            (verdict.id, verdict.answer, True) for verdict in verdicts
        ]


@pytest.mark.parametrize(
    ("rule", "is_explained"), [("auto", True), ("bda-confusion", True), (make_aggregator("bda-confusion"), False)]
)
def test_an_aggregated_table_is_explained_only_by_the_rule_that_made_it(tmp_path, rule, is_explained):
    verdicts = aggregate(write_csv(tmp_path / "votes.csv", two_systems(30, 30)), rule=rule)
    verdicts.save(tmp_path / "out.csv")
    result = report(tmp_path / "out.csv", arms=["plurality"])
    rows = rows_in(result)
    assert [row["confidence"] for row in rows] == pytest.approx([x.confidence for x in verdicts], abs=1e-3)
    assert ("lead" in rows[0]) == is_explained
    assert ("verdicts_unexplained" in [notice.code for notice in result.notices]) != is_explained


def test_a_table_whose_games_hold_no_verdicts():
    table = SAMPLES / "table1" / "graded.csv"
    written = [row["verdict"] for row in csv.DictReader(table.read_text(encoding="utf-8-sig").splitlines())]
    assert [row["answer"] for row in rows_in(report(table, arms=["plurality"]))] == written


def test_verdicts_are_shown_as_they_are(council):
    verdicts = list(council.deliberate_many(numbered(3)))
    assert [row["verdict"] for row in rows_in(report(iter(verdicts)))] == [verdict.id for verdict in verdicts]
    votes = [{"a": "yes", "b": "yes"}, {"a": "no", "b": "no"}, {"a": None, "b": None}]
    assert [row.get("answer") for row in rows_in(report(aggregate(votes)))] == ["yes", "no", None]


def test_rows_are_read_as_aggregate_reads_them():
    rows = [{"a": "xy"[n % 2], "b": "xy"[n % 3 == 0], "key": n % 2, "team": "pq"[n < 20]} for n in range(40)]
    result = report(iter(rows), arms=["plurality"], of="y", by="team", columns={"gold": "key"}, gold_as="index")
    assert [row["gold"] for row in rows_in(result)[:2]] == ["x", "y"]
    assert "differences" in result.figures


def test_classes_that_are_described_have_a_rate_and_options_have_none():
    def report_on(texts_of):
        votes = [{"a": "A", "b": "AB"[n % 2]} for n in range(8)]
        return report([Trace.from_votes(texts_of(n), [cast], id=str(n)) for n, cast in enumerate(votes)])

    assert "rates" in report_on(lambda n: {"A": "supported", "B": "invented"}).figures
    assert "rates" not in report_on(lambda n: {"A": f"{n}", "B": f"{n + 1}"}).figures
