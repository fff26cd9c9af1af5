"""A fit, its memory and traces under escalation, as they were first stored, from scripted seats."""

import shutil
from pathlib import Path

import pytest

from council import read_traces
from tests.escalation.conftest import ask, escalating  # noqa: F401


def test_they_open_whole_and_stay_calibrated(escalating, tmp_path):  # noqa: F811
    shutil.copytree(Path(__file__).parent.parent / "samples/escalation1", tmp_path, dirs_exist_ok=True)
    council = escalating()
    [verdict] = ask(council, 1, 2001)
    assert (verdict.calibrated, verdict.usage.calls, verdict.confidence) == (True, 1, pytest.approx(0.903, abs=1e-3))
    assert council.feedback("ebd91bbd788f4d61", "no") == []
    assert council.status().feedback == 1
    assert [trace.not_asked for trace in read_traces(tmp_path / "asked.jsonl")] == [("weak", "fair")] * 4
