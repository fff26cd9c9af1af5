"""Fits and traces of a scale and of a pair, as they were first stored, from scripted seats."""

import shutil
from pathlib import Path

import pytest

from council import read_traces
from tests.grading.conftest import grader  # noqa: F401
from tests.grading.test_pairs import PAIR, fair, pairs, swayed
from tests.grading.test_scales import LEVELS, rated, rater

SAMPLES = Path(__file__).parent.parent / "samples"
COUNCILS = {
    "scale": ({"scale": LEVELS}, {"a": rater(-1), "b": rater(0)}, rated(9, 9)),
    "pair": ({"pair": PAIR, "ties": True}, {"a": fair, "b": swayed}, pairs(9, 9)),
}


@pytest.mark.parametrize(("kind", "answer", "confidence"), [("scale", "4", 0.6033), ("pair", "response_a", 0.935)])
def test_they_open_whole_and_stay_calibrated(grader, provider, tmp_path, kind, answer, confidence):  # noqa: F811
    settings, scripts, rows = COUNCILS[kind]
    shutil.copytree(SAMPLES / f"{kind}1", tmp_path, dirs_exist_ok=True)
    council = grader({"task": None, "candidates": None, **settings}, **scripts)
    verdict = council.deliberate(rows[8])
    assert (verdict.answer, verdict.confidence, verdict.calibrated) == (
        answer,
        pytest.approx(confidence, abs=1e-4),
        True,
    )
    assert [trace.kind for trace in read_traces(tmp_path / "c.traces.jsonl")] == [kind] * 6
    asked = len(provider.requests)
    council.calibrate(rows[:6])
    assert len(provider.requests) == asked
