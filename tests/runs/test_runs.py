import asyncio
import contextlib
import json
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from itertools import count, islice

import pytest

from council import Council, CouncilError, InputError, NoAnswerError, Question, read_traces
from council.files.trace_log import TraceLog
from council.models import breaker, limits
from tests.provider import completion, error, gold_of, honest, numbered

PRICE = {"input": 100, "output": 0}  # A cent a call.


@pytest.fixture
def settings(provider):
    return {
        "seats": [provider.seat(name, honest, price=PRICE, concurrency=2) for name in "ab"],
        "protocol": {"rounds": 2},
    }


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


def ids(path):
    return sorted(int(trace.id[1:]) for trace in read_traces(path))


def questions(number):
    return [Question(**row) for row in numbered(number)]


def test_the_command_runs_several_seeds_and_resumes(settings, provider, write, cli, out):
    arguments = ("run", write("c.yaml", settings), write("q.jsonl", numbered(4)), "-o", out, "--json")
    assert cli(*arguments).json["written"] == 4
    summary = cli(*arguments, "--seeds", 2).json
    assert (summary["written"], summary["already_done"], summary["usage"]["cost"]) == (4, 4, pytest.approx(0.16))
    assert (cli(*arguments).json["written"], len(provider.requests)) == (0, 32)
    assert {(t.group, t.seed) for t in read_traces(out)} == {(f"q{n}", seed) for n in range(4) for seed in (0, 1)}


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_pays_again_only_for_calls_in_flight(settings, provider, write, out, death):
    midway = threading.Event()
    provider.scripts["model-a"] = [honest] * 25 + [lambda request: (midway.set(), honest(request))[1]]
    config, asked = write("c.yaml", settings), write("q.jsonl", numbered(40))
    with subprocess.Popen(
        [sys.executable, "-m", "council", "run", config, asked, "-o", out], stderr=subprocess.PIPE
    ) as process:
        assert midway.wait(120)
        process.send_signal(death)
        assert b"Traceback" not in process.stderr.read()
    assert 0 < len(ids(out)) < 40
    Council.from_yaml(config).run(asked, out)
    assert ids(out) == list(range(40))
    assert len(provider.requests) <= 40 * 4 + 4


@pytest.mark.parametrize(("cut", "replayed"), [(1, 0), (2, 1), (300, 1)])
def test_a_torn_last_line(settings, out, cut, replayed):
    Council(**settings).run(questions(3), out)
    out.write_bytes(out.read_bytes()[:-cut])
    assert Council(**settings).run(questions(4), out).written == 1 + replayed
    assert ids(out) == [0, 1, 2, 3]


def test_a_full_disk_leaves_whole_lines(settings, out):
    Council(**settings).run(questions(2), out)
    before, limit = out.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, limit[1]))
    try:
        with pytest.raises(CouncilError, match="can't write"):
            TraceLog(out).append(read_traces(out)[0])
        with pytest.raises(CouncilError, match="can't"):
            Council(**settings).run(questions(9), out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert out.read_bytes() == before
    Council(**settings).run(questions(9), out)
    assert ids(out) == list(range(9))


def test_what_cannot_be_resumed_is_refused_and_left_alone(settings, provider, out, write):
    Council(**settings).run(questions(2), out)
    before, calls = out.read_bytes(), len(provider.requests)
    for council, asked, message in [
        (Council(**settings | {"protocol": {"rounds": 1}}), questions(3), r"another council \(the protocol"),
        (Council(**settings, adversary={"k": 1}), questions(3), "another adversary"),
        (Council(**settings), [*questions(3)[1:], Question(id="q0", question="Other?")], "q0 differs"),
        (Council(**settings), write("q.jsonl", [*numbered(5), {"id": 9}]), "line 6"),
    ]:
        with pytest.raises(InputError, match=message):
            council.run(asked, out)
    with TraceLog(out), pytest.raises(CouncilError, match="another run is writing"):
        Council(**settings).run(questions(3), out)
    assert (out.read_bytes(), len(provider.requests)) == (before, calls)
    for text in ("precious notes", '{"id": 1, "question": "?"}'):
        with pytest.raises(InputError, match="line 1"):
            Council(**settings).run(questions(1), other := write("other.txt", text))
        assert other.read_text() == text


def test_a_seat_that_is_down_is_not_waited_for_and_its_questions_are_retried_later(settings, provider, out):
    provider.scripts["model-b"] = [error(503)]
    assert Council(**settings).run(questions(40), out).failures == {"b": 40}
    assert len(provider.to("b")) < 30
    provider.scripts["model-b"] = [honest]
    assert Council(**settings).run(questions(40), out).written == 0
    assert Council(**settings).run(questions(40), out, retry_failed=True).written == 40
    assert (ids(out), any(trace.failures for trace in read_traces(out))) == (list(range(40)), False)


def test_a_seat_that_comes_back_is_used_again(settings, provider, monkeypatch):
    monkeypatch.setattr(breaker, "REST", 0)
    provider.scripts["model-b"] = [error(503)] * 13 + [honest]
    council = Council(**settings)
    assert [bool(council.deliberate(question).trace.failures) for question in questions(6)] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("size", [2, 500])
def test_a_bad_key_stops_the_run(settings, provider, out, size):
    provider.scripts["model-b"] = [error(401, "bad key")]
    with pytest.raises(CouncilError, match=r"seat b .* bad key"):
        Council(**settings).run(questions(size), out)
    assert out.read_text() == ""
    assert len(provider.requests) < 40


def test_one_refused_question_does_not(settings, provider, out):
    provider.scripts["model-b"] = [lambda request: error(403) if request.number == 3 else honest(request)]
    assert Council(**settings).run(questions(8), out).failures == {"b": 1}


def test_a_budget_stops_the_run_and_a_larger_one_resumes_it(settings, provider, out):
    assert "budget" in Council(**settings).run(questions(20), out, budget=0.3).stopped
    paid = len(provider.requests)
    assert 30 <= paid <= 30 + 4
    assert Council(**settings).run(questions(20), out, budget=0.3).stopped
    assert len(provider.requests) == paid
    assert Council(**settings).run(questions(20), out, budget=5).stopped is None
    assert (ids(out), len(provider.requests)) == (list(range(20)), 80)
    with pytest.raises(InputError, match="needs prices"):
        Council(seats=[provider.seat("a", honest)]).run(questions(1), out, budget=1)


def test_calibration_has_a_budget_too(settings, provider, write):
    council = Council.from_yaml(write("c.yaml", settings))
    with pytest.raises(CouncilError, match="budget"):
        council.calibrate(questions(10), budget=0.1)
    council.calibrate(questions(10))
    assert len(provider.requests) == 40


def test_a_dry_run_calls_nothing_and_is_near_the_truth(settings, provider, write, cli, out):
    arguments = ("run", write("c.yaml", settings), write("q.jsonl", numbered(6)), "-o", out)
    total = cli(*arguments, "--dry-run", "--json").json["total"]
    assert (total["calls"], provider.requests, out.exists()) == (24, [], False)
    assert total["cost"] == pytest.approx(total["prompt_tokens"] * 1e-4)
    cli(*arguments)
    assert 1 < total["prompt_tokens"] / (sum(len(request.text) for request in provider.requests) / 3.5) < 1.5
    assert "0 questions to ask" in cli(*arguments, "--dry-run").out


def test_the_cache_keeps_seats_seeds_and_samples_apart(provider, tmp_path):
    serial = count()
    twin = provider.seat(
        "twin", lambda request: json.dumps({"answer": "yes", "argument": str(next(serial))}), price=PRICE
    )
    settings = {
        "seats": [twin | {"name": name} for name in "ab"],
        "protocol": {"rounds": 1},
        "cache": tmp_path / "c.sqlite",
    }
    for change, calls in [({}, 2), ({"seed": 1}, 2), ({"aggregator": "self-moa"}, 7)]:
        provider.requests.clear()
        first, second = (Council(**settings | change).deliberate("Well?", ["yes", "no"]) for _ in range(2))
        assert len(provider.requests) == len({call.reply for call in second.trace.calls}) == calls
        assert (first.usage.cost, second.usage.cost, second.details) == (pytest.approx(calls / 100), 0, first.details)


@pytest.mark.parametrize("bad", [[error(500)], ["Hmm.", "Hmm."], [completion("", "length")]])
def test_failures_are_never_cached(provider, tmp_path, bad):
    council = Council(seats=[provider.seat("a", [*bad, "yes"], retries=0)], cache=tmp_path / "c.sqlite")
    with pytest.raises(NoAnswerError):
        council.deliberate("Well?", ["yes", "no"])
    assert not any(call.cached for call in council.deliberate("Well?", ["yes", "no"]).trace.calls)


@pytest.mark.parametrize(("limit", "at_once"), [({"rpm": 4}, 4), ({"tpm": 1000}, 9)])
def test_seats_share_an_accounts_limit(provider, out, monkeypatch, limit, at_once):
    monkeypatch.setattr(limits, "WINDOW", 0.5)
    seats = [provider.seat(name, honest, account="shared", max_tokens=10) for name in "ab"]
    started = time.monotonic()
    Council(seats=seats, accounts={"shared": limit}, protocol={"rounds": 1}).run(questions(10), out)
    assert all(request.at - started >= 0.5 * (n // at_once) for n, request in enumerate(provider.requests))
    with pytest.raises(InputError, match="no account 'shared'"):
        Council(seats=seats)


def test_a_batch_streams_in_order(settings, provider):
    council, read = Council(**settings, candidates=["yes", "no"]), Counter()
    endless = (read.update([n]) or f"Question number {n}?" for n in count())
    stream = council.deliberate_many(endless)
    assert [verdict.answer for verdict in islice(stream, 6)] == [gold_of(n) for n in range(6)]
    stream.close()
    assert len(read) < 60

    async def asynchronously():
        async def source():
            for question in questions(5):
                yield question

        return [verdict.trace.id async for verdict in council.adeliberate_many(source())]

    assert asyncio.run(asynchronously()) == [f"q{n}" for n in range(5)]


def test_a_batch_can_return_its_errors(provider):
    council = Council(seats=[provider.seat("a", lambda r: "Hmm." if r.number == 1 else honest(r))])
    assert [type(x).__name__ for x in council.deliberate_many(questions(2), return_exceptions=True)] == [
        "Verdict",
        "NoAnswerError",
    ]
    with pytest.raises(NoAnswerError):
        list(council.deliberate_many(questions(2)))


def test_refused_questions_do_not_block_a_resumed_run(provider, out):
    seat = provider.seat(
        "a", lambda request: error(400, "flagged") if request.number % 2 else honest(request), concurrency=1
    )
    council = Council(seats=[seat], protocol={"rounds": 1})
    assert council.run(questions(50), out).unanswered == 25
    assert asyncio.run(council.arun(questions(54), out)).written == 2


@pytest.mark.parametrize("useless", ["Hmm.", completion("")])
def test_money_that_bought_no_trace_still_counts(provider, out, useless):
    council = Council(
        seats=[provider.seat("a", lambda r: useless if r.number else honest(r), price=PRICE, retries=1, concurrency=1)],
        protocol={"rounds": 1},
    )
    for _ in range(4):
        with contextlib.suppress(NoAnswerError):
            council.run(questions(3), out, budget=0.075)
    assert len(provider.requests) == 8
    out.unlink()
    assert Council(seats=[provider.seat("b", honest, price=PRICE)]).run(questions(1), out, budget=0.075).written == 1


def test_a_generator_may_call_the_council(settings, out):
    council = Council(**settings)
    assert council.run((q for q in questions(3) if council.deliberate(q).answer == "no"), out).written == 2


def test_a_link_to_the_output_shares_its_lock(settings, out, tmp_path):
    (tmp_path / "link.jsonl").symlink_to(out)
    with TraceLog(out), pytest.raises(CouncilError, match="another run"):
        Council(**settings).run(questions(1), tmp_path / "link.jsonl")
