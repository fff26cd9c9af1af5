"""A fit and a memory of format 2, from simulated seats: two turned, the alarm was dismissed, and labels followed."""

import shutil
from pathlib import Path

import pytest

from tests.world import World

SAMPLE = Path(__file__).parent.parent / "samples" / "format2"


def test_the_fit_its_labels_and_its_alarms_open_whole(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.05, b=0.05, c=0.9)
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    council = world.council()
    status = council.status()
    assert (status.fit, status.labels, status.feedback, status.labels_in_use) == ("3af66bbe1408ae37", 25, 35, 30)
    assert [(alarm.state, alarm.reason, alarm.seats) for alarm in status.alarms] == [
        ("dismissed", "checked", ()),
        ("recovered", None, ("a", "b")),
    ]
    [verdict] = world.ask(council, [5000])
    assert verdict.calibrated
    assert verdict.posterior["no"] == pytest.approx(0.99734, abs=1e-5)
