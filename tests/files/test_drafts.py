"""The hidden drafts that files are written as."""

import subprocess
import sys

from council.files.text import replacing

SLOW_WRITER = """
import pathlib, sys
from council.files.text import replacing
with replacing(pathlib.Path(sys.argv[1])) as file:
    print("begun", flush=True)
    sys.stdin.read()
"""


def write(path, text):
    with replacing(path) as file:
        file.write(text)


def test_a_draft_stays_while_its_writer_lives_and_goes_once_it_is_killed(tmp_path):
    path = tmp_path / "out [1].txt"
    command = [sys.executable, "-c", SLOW_WRITER, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write(path, "first")
        assert len(list(tmp_path.glob(".*.part"))) == 1
        writer.kill()
    write(path, "second")
    assert list(tmp_path.iterdir()) == [path]


def test_two_writers_in_one_process_both_finish(tmp_path):
    path = tmp_path / "out.txt"
    with replacing(path) as file:
        file.write("slow")
        write(path, "quick")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("slow", [path])


def test_a_draft_that_has_no_lock_is_removed(tmp_path):
    (tmp_path / ".out.txt.0123abcd.part").write_text("half")
    write(tmp_path / "out.txt", "whole")
    assert [path.name for path in tmp_path.iterdir()] == ["out.txt"]
