"""The memory file on a disk that fails, and between processes."""

import os
import resource
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from council import InputError
from tests.provider import honest, numbered
from tests.world import codes


def test_without_write_access_the_stored_state_is_still_read(world, alarmed, cli):
    world.writable = False
    assert codes(world.ask(world.council(), 1)[0]) == ["drift_alarm", "state_not_saved"]
    assert "nothing was recorded" in cli("dismiss", world.config).err
    world.writable = True
    world.ask(alarmed, 28, feedback=True)
    world.writable = False
    verdicts = world.ask(world.council(), 15)
    assert (all(verdict.calibrated for verdict in verdicts), world.share_right(verdicts)) == (True, 1)


READ_ONLY = """
import os, sys
from council import Council
from council.calibration import status_view
from council.cli import operating
council = Council.from_yaml(sys.argv[1])
Council(seats=["openai/unused"]).status()
if os.geteuid() == 0:
    os.setuid(65534)
print(*(notice.code for notice in council.status().notices))
"""


@pytest.mark.parametrize(("memory", "expected"), [("alarm", "drift_alarm"), ("recovered", "")])
def test_a_folder_that_is_really_read_only_with_a_memory_of_format_1(python, memory, expected):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(Path(__file__).parents[1] / "samples/0.1.0", Path(scratch, "stored")))
        shutil.copy(folder / f"{memory}.memory.sqlite", folder / "council.memory.sqlite")
        for path in (*folder.iterdir(), folder, Path(scratch)):
            path.chmod(0o555)
        ran = python("-c", READ_ONLY, folder / "council.yaml")
        for path in (Path(scratch), folder):
            path.chmod(0o755)
    assert ran.out.split() == [*expected.split(), "state_not_saved"], ran.err


def test_a_full_disk_loses_no_verdict_and_no_label(world):
    council = world.calibrated()
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limit[1]))
    try:
        verdicts = world.ask(council, 3, feedback=True)
        status = council.status()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert [(verdict.calibrated, codes(verdict)) for verdict in verdicts] == [(True, ["state_not_saved"])] * 3
    assert (status.labels_in_use, codes(status)) == (28, ["state_not_saved"])
    assert codes(world.ask(council, 1)[0]) == []
    assert council.status().labels_in_use == world.council().status().labels_in_use == 28


@pytest.mark.parametrize("damage", ["garbage", "a row"])
def test_a_memory_that_cannot_be_read_vouches_for_nothing(world, tmp_path, damage):
    world.ask(world.calibrated(), 1)
    path = tmp_path / "c.memory.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE verdicts SET seen = '{'")
    if damage == "garbage":
        for stored in tmp_path.glob("c.memory.sqlite*"):
            stored.unlink()
        path.write_bytes(os.urandom(5000))
    council = world.council()
    assert codes(world.ask(council, 1)[0]) == ["state_unreadable"]
    with pytest.raises(InputError, match="can't read"):
        council.feedback("unknown", "yes")
    for stored in tmp_path.glob("c.memory.sqlite*"):
        stored.unlink()
    assert world.ask(council, 1)[0].calibrated


def test_what_a_verdict_writes_does_not_grow_with_the_labels(world, tmp_path):
    def written():
        log = tmp_path / "c.memory.sqlite-wal"
        with closing(sqlite3.connect(tmp_path / "c.memory.sqlite")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        world.ask(council, 5)
        return log.stat().st_size

    council = world.calibrated()
    few = written()
    world.ask(council, 200, feedback=True)
    assert written() < 2 * few


FORKED = """
import multiprocessing
from council import Council
council = Council.from_yaml("c.yaml")
council.calibrate("l.jsonl")
def work(number):
    verdict = council.deliberate(f"Question number {number}?")
    council.feedback(verdict, "yes" if number % 2 else "no")
    return verdict.warnings
with multiprocessing.get_context("fork").Pool(4) as pool:
    print(sum(pool.map(work, range(100, 112)), []), council.status().feedback)
"""


def test_forked_workers_share_one_memory(provider, write, python):
    write("c.yaml", {"seats": [provider.seat("a", honest)], "protocol": {"rounds": 1}, "candidates": ["yes", "no"]})
    write("l.jsonl", numbered(16))
    ran = python("-c", FORKED)
    assert ran.out == "[] 12\n", ran.err
