import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from tests.release import scenario

SAMPLES = Path(__file__).parent.parent / "samples"
RELEASES = sorted(path.parent.name for path in SAMPLES.glob("*/surface.json"))
SINCE_0_2 = [release for release in RELEASES if release != "0.1.0"]


@pytest.fixture(params=SINCE_0_2)
def release(request):
    return request.param


@pytest.fixture
def restore(release, provider, tmp_path):
    """Copy a folder of a release's sample into `tmp_path`, and return what that release gave from it."""

    def restore(name, task=None):
        shutil.copytree(SAMPLES / release / name, tmp_path, dirs_exist_ok=True)
        if task:
            task.seat(provider)
        return json.loads((tmp_path / "expected.json").read_text())

    with mock.patch.dict(os.environ):
        scenario.seat_the_council(provider, os.environ)
        yield restore


def assert_opens_whole(path, traces):
    """Whatever a line holds is in its trace, which may have more fields than it had then."""
    stored = [json.loads(line) for line in path.read_text().splitlines()]
    read = [trace.model_dump(mode="json") for trace in traces]
    assert cut_down(read, stored) == stored != []


def cut_down(value, like):
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: cut_down(value[key], like[key]) for key in like if key in value}
    if isinstance(value, list) and isinstance(like, list) and len(value) == len(like):
        return list(map(cut_down, value, like))
    return value


def roughly(outlines):
    return [pytest.approx(outline) for outline in outlines]
