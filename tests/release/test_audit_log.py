"""A server's log and its sum of spending, and the failures that a log or a table keeps."""

import shutil
from pathlib import Path

import pytest

from council import Council, read_traces, report
from council.files.audit_log import AuditLog
from council.server.service import Service
from tests.provider import honest
from tests.reports.conftest import rows_in, text_of

SAMPLE = Path(__file__).parent.parent / "samples" / "served1"


def test_its_verdicts_and_feedback_are_read():
    traces = read_traces(SAMPLE / "c.served.jsonl")
    assert [(trace.gold, bool(trace.feedback_time)) for trace in traces] == [("no", True), (None, False)]
    shown = [(row["verdict"], row["answer"], row["fit"]) for row in rows_in(report(SAMPLE / "c.served.jsonl"))]
    assert shown == [("9199d9e345a64326", "no", "900e383fd29a95e2"), ("2a9a8de1c1474671", "yes", "900e383fd29a95e2")]


def test_what_was_spent_still_counts(provider, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    council = Council(seats=[provider.seat("a", honest, price={"input": 1, "output": 1})])
    service = Service(council, AuditLog(tmp_path / "c.served.jsonl"), 1, 0.0004)
    assert service.cap.scheduler.total == pytest.approx(0.00044)
    assert service.cap.is_reached


def test_failed_requests_and_unanswered_rows_are_read():
    folder = SAMPLE.with_name("failed1")
    assert len(read_traces(folder / "c.served.jsonl")) == 1
    assert "1 request got no verdict" in report(folder / "c.served.jsonl").html
    assert "a 1 Overload" in text_of(report(folder / "graded.csv"), "failures")
