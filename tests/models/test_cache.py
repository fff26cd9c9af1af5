import multiprocessing
import shutil
import sqlite3
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from council import Council, CouncilError
from council.files import sqlite
from council.models import optional_cache
from council.models.cache import ReplyStore
from council.models.loop import wait_for
from council.models.optional_cache import OptionalCache
from council.models.scheduler import REPLIES_SINCE
from council.protocols.records import CACHE_NOTE, Call
from tests.provider import honest, liar, numbered

CALL = Call(seat="a", model="m", reply="old")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache.sqlite"


def council_with(provider, cache, script=honest):
    return Council(seats=[provider.seat("a", script)], protocol={"rounds": 1}, cache=cache)


def ask(council, number=1):
    (call,) = council.deliberate(f"Question number {number}?", ["yes", "no"]).trace.calls
    return call


def test_processes_open_one_new_file_together(tmp_path):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(4, timeout=20)

    def open_each(name):
        for number in range(25):
            barrier.wait()
            with closing(ReplyStore(tmp_path / f"{number}.sqlite")) as store:
                store.put(name, CALL)

    processes = [context.Process(target=open_each, args=(name,)) for name in "abcd"]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4


@pytest.mark.parametrize("damage", ["folder", "garbage", "pages"])
def test_a_broken_cache_is_a_note_until_it_is_mended(provider, cache, damage):
    if damage == "folder":
        cache.mkdir()
    elif damage == "garbage":
        cache.write_bytes(b"not a database" * 100)
    else:
        with closing(ReplyStore(cache)) as store:
            store.put("key", CALL)
        cache.write_bytes(cache.read_bytes()[:4096].ljust(cache.stat().st_size, b"\xff"))
    council = council_with(provider, cache)
    (note,) = ask(council).notes
    assert note.startswith(f"{CACHE_NOTE}: ")
    assert cache.name not in note
    if damage == "folder":
        shutil.rmtree(cache)
    else:
        cache.unlink()
    assert [(call.cached, call.notes) for call in (ask(council), ask(council))] == [(False, ()), (True, ())]


def test_a_damaged_reply_is_asked_for_again(provider, cache):
    council = council_with(provider, cache)
    ask(council)
    with closing(sqlite3.connect(cache, isolation_level=None)) as database:
        database.execute("UPDATE replies SET call = '{'")
    assert [ask(council).cached, ask(council).cached] == [False, True]


FULL_DISK = """
import resource, sys
from pathlib import Path
from council.models.cache import ReplyStore
from council.models.optional_cache import OptionalCache
from council.protocols.records import CACHE_NOTE, Call

call = Call(seat="a", model="m")
store = ReplyStore(Path("cache.sqlite"))
cache = OptionalCache(store)
cache.put("kept", call)
cache.put("useless", call)
if sys.argv[1] == "closed":
    store._run("DROP TABLE begun")  # As release 0.1.0 wrote it.
    store.close()
resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
assert cache.put("new", call).startswith(CACHE_NOTE)
assert cache.get("kept").cached
cache.forget("useless")
assert cache.get("useless") is None
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
assert cache.put("new", call) is None
assert cache.get("new").notes == cache.get("kept").notes == ()
"""


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_cache_on_a_full_disk_is_still_read(python, state):
    ran = python("-c", FULL_DISK, state)
    assert ran.code == 0, ran.err


def test_a_locked_cache_is_waited_for_only_now_and_then(cache, monkeypatch):
    monkeypatch.setattr(sqlite, "_SECONDS_TO_WAIT", 0.01)
    replies = OptionalCache(ReplyStore(cache))
    replies.put("kept", CALL)
    with closing(sqlite3.connect(cache, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "locked" in replies.put("new", CALL)
        assert replies.get("kept").reply == "old"
    assert "locked" in replies.put("new", CALL)
    later = time.monotonic() + optional_cache.REST
    monkeypatch.setattr(optional_cache, "time", SimpleNamespace(monotonic=lambda: later))
    assert replies.put("new", CALL) is None


def test_a_journal_that_cannot_be_written_is_an_error(provider, tmp_path):
    (tmp_path / ".out.jsonl.journal").mkdir()
    with pytest.raises((CouncilError, OSError), match="journal"):
        council_with(provider, None).run(numbered(2), tmp_path / "out.jsonl")
    assert not provider.requests


def test_replies_from_before_a_time_are_passed_over_and_replaced(provider, cache):
    council = council_with(provider, cache, [honest, liar])

    async def ask_since(since):
        REPLIES_SINCE.set(since)
        verdict = await council.adeliberate("Question number 1?", ["yes", "no"])
        return verdict.answer, verdict.trace.calls[0].cached

    assert wait_for(ask_since(0)) == ("yes", False)
    now = time.time()
    assert [wait_for(ask_since(since)) for since in (0, now, now, 0)] == [
        ("yes", True),
        ("no", False),
        ("no", True),
        ("no", True),
    ]
