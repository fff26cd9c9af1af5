"""Each test forks in a process of its own, so that pytest's threads and exit handlers stay out of it."""

import json

import pytest

from tests.checkpoints import save_checkpoint
from tests.provider import honest

SCRIPT = """
import gc, json, multiprocessing, os, sys
from council import Council

council = Council(**json.loads(sys.argv[1]), protocol={"rounds": 1}, candidates=["yes", "no"])


def questions(start):
    return [f"Question number {number}?" for number in range(start, start + 8)]


def ask(start):
    gc.collect()
    for verdict in council.deliberate_many(questions(start)):
        assert not verdict.trace.failures, verdict.trace.failures
        assert all(call.attempts == 1 and not call.notes for call in verdict.trace.calls), verdict.trace.calls


def ask_in_a_child(start):
    child = multiprocessing.get_context("fork").Process(target=ask, args=(start,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


ask(0)
ask_in_a_child(100)

under_way = council.deliberate_many(questions(200) * 4)
next(under_way)
ask_in_a_child(300)
assert not any(verdict.trace.failures for verdict in under_way)

# Unlike multiprocessing's, this child runs exit handlers, which close the connections that it inherited.
if os.fork() == 0:
    ask(400)
    sys.exit()
assert os.wait()[1] == 0
ask(500)
"""


@pytest.mark.parametrize("cache", [None, "cache.sqlite"])
def test_a_council_works_on_both_sides_of_a_fork(provider, python, cache):
    seat = provider.seat("a", honest, concurrency=2, rpm=100_000, timeout=10, account="shared")
    settings = {"seats": [seat], "accounts": {"shared": {"concurrency": 1}}, "cache": cache}
    ran = python("-c", SCRIPT, json.dumps(settings))
    assert ran.code == 0, ran.err
    assert "Traceback" not in ran.err


@pytest.mark.slow
def test_a_local_seat_does_too(python, tmp_path):
    save_checkpoint(tmp_path / "tiny")
    ran = python("-c", SCRIPT, json.dumps({"seats": ["local/./tiny"]}))
    assert ran.code == 0, ran.err


MID_PROPERTY = """
import os, signal, threading
from council.base.forking import cached_property

entered, may_leave = threading.Event(), threading.Event()


class Slow:
    @cached_property
    def value(self):
        entered.set()
        return threading.current_thread() is threading.main_thread() or may_leave.wait()


threading.Thread(target=lambda: Slow().value).start()
entered.wait()
if os.fork() == 0:
    signal.alarm(20)
    os._exit(0 if Slow().value else 1)
may_leave.set()
assert os.wait()[1] == 0
"""


def test_a_child_does_not_wait_for_a_property_that_its_parent_was_working_out(python):
    ran = python("-c", MID_PROPERTY)
    assert ran.code == 0, ran.err
