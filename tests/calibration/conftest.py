import pytest

from tests.world import World


@pytest.fixture
def world(monkeypatch, tmp_path):
    return World(monkeypatch, tmp_path, a=0.9, b=0.9, c=0.9)


@pytest.fixture
def alarmed(world):
    """A council of which two seats have turned, and been found out."""
    council = world.calibrated(cache="cache.sqlite")
    world.accuracy |= {"a": 0, "b": 0}
    assert not world.ask(council, 30)[-1].calibrated
    return council
