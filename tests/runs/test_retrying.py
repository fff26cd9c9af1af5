"""`retry_failed` pays only for the turns that don't stand, and a budget counts the calls that nobody waited for."""

import asyncio
import threading

import pytest

from council import Council, read_traces
from tests.escalation.conftest import ESCALATE
from tests.provider import error, honest, numbered

PRICE = {"input": 0, "output": 1000}


def down_in(round):
    return lambda request: (
        error(500) if max((x["round"] + 1 for x in request.moves), default=0) == round else honest(request)
    )


@pytest.mark.parametrize(
    ("command", "settings", "down", "calls"),
    [
        ("run", {"protocol": {"rounds": 1}}, 0, [0, 0, 2]),
        # The others have not heard its opening, so their second turns don't stand.
        ("run", {"protocol": {"rounds": 2}}, 0, [2, 2, 4]),
        ("decide", {"protocol": {"rounds": 2}}, 1, [0, 0, 2]),
        ("decide", {"protocol": {"rounds": 1}, "aggregator": ESCALATE}, 0, [0, 0, 2]),
    ],
)
def test_only_the_turns_that_do_not_stand_are_asked_again(provider, tmp_path, command, settings, down, calls):
    seats = [provider.seat(x, down_in(down) if x == "c" else honest, retries=0, price=PRICE) for x in "abc"]

    def play(name, **flags):
        provider.requests.clear()
        getattr(Council(seats=seats, **settings), command)(numbered(2), tmp_path / f"{name}.jsonl", **flags)
        traces = read_traces(tmp_path / (f"{name}.jsonl" if command == "run" else f"{name}.traces.jsonl"))
        return {trace.id: (trace.moves, trace.failures, trace.usage.cost) for trace in traces}

    assert all(failures for _, failures, _ in play("out").values())
    provider.scripts["model-c"] = [honest]
    quote = Council(seats=seats, **settings).estimate(
        numbered(2), tmp_path / "out.jsonl", command=command, retry_failed=True
    )
    assert [seat.calls for seat in quote.seats.values()] == calls
    retried = play("out", retry_failed=True)
    assert [len(provider.to(seat)) for seat in "abc"] == calls
    assert retried == play("afresh")


def test_a_seat_that_was_down_is_not_quoted_as_free(provider, tmp_path):
    seats = [provider.seat("a", honest), provider.seat("c", error(500), retries=0)]
    council = Council(seats=seats, protocol={"rounds": 1})
    council.decide(numbered(6), tmp_path / "out.csv")
    quote = council.decide(numbered(10), tmp_path / "out.csv", dry_run=True)
    assert quote.seats["c"].calls == quote.seats["a"].calls == 4


def test_a_call_that_was_cancelled_counts_against_the_budget(provider, tmp_path):
    arrived, release = threading.Event(), threading.Event()
    script = [lambda _: (arrived.set(), release.wait(60)), honest]
    seat = provider.seat("a", script, price={"input": 0, "output": 100}, max_tokens=300)
    council = Council(seats=[seat], protocol={"rounds": 1})

    async def interrupted():
        run = asyncio.create_task(council.arun(numbered(1), tmp_path / "out.jsonl"))
        await asyncio.to_thread(arrived.wait, 60)
        run.cancel()
        await asyncio.sleep(0.2)

    asyncio.run(interrupted())
    release.set()
    assert "($0.0300)" in council.run(numbered(1), tmp_path / "out.jsonl", budget=0.02).stopped
