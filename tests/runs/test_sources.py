"""Wherever questions are taken, a path means that file's rows, and so does a data frame."""

import asyncio
import time

import pandas as pd
import pytest

from council import Council, CouncilError, InputError, Question
from tests.provider import error, gold_of, honest, numbered

ANSWERS = [gold_of(number) for number in range(3)]


@pytest.fixture
def council(provider):
    return Council(seats=[provider.seat("a", honest, concurrency=2)], protocol={"rounds": 1})


@pytest.fixture(params=["text", "path", "frame", "rows"])
def source(request, write):
    rows = [{"Prompt": row.pop("question"), "context": None, **row} for row in numbered(3)]
    path = write("q.jsonl", rows)
    return {"text": str(path), "path": path, "frame": pd.DataFrame(rows), "rows": rows}[request.param]


def test_every_method_reads_the_rows(council, source, provider, tmp_path):
    names = {"columns": {"question": "prompt"}}

    async def asynchronously():
        return [verdict.answer async for verdict in council.adeliberate_many(source, **names)]

    assert [verdict.answer for verdict in council.deliberate_many(source, **names)] == ANSWERS
    assert asyncio.run(asynchronously()) == ANSWERS
    assert council.estimate(source, **names).questions == 3
    assert council.run(source, tmp_path / "out.jsonl", **names).written == 3
    assert [trace.gold for trace in council.calibrate(source, **names).examples] == ANSWERS
    assert len(provider.requests) == 4 * 3


def test_what_is_not_a_list_of_questions_costs_nothing(council, provider, write):
    for source, message in [
        ("Is this a file?", "can't read Is this a file"),
        (Question(question="One?"), "not one Question"),
        (numbered(1)[0], "not one dict"),
        (write("q.jsonl", [*numbered(3), {"id": "x"}]), "line 4"),
        (pd.DataFrame({"text": ["One?"]}), "`question` is missing"),
    ]:
        with pytest.raises(InputError, match=message):
            list(council.deliberate_many(source))
    assert provider.requests == []


def test_a_file_may_repeat_a_question_where_a_list_may(council, write):
    assert [verdict.answer for verdict in council.deliberate_many(write("q.jsonl", numbered(1) * 2))] == ["no", "no"]


def test_the_verdicts_before_a_bad_question_are_not_lost(council):
    stream = council.deliberate_many([*numbered(3), " "])
    assert [next(stream).answer for _ in ANSWERS] == ANSWERS
    with pytest.raises(InputError, match="empty"):
        next(stream)


def test_a_bad_key_stops_a_long_batch_but_not_a_short_one(provider):
    council = Council(seats=[provider.seat("a", honest, concurrency=2), provider.seat("b", error(401), concurrency=2)])
    assert [verdict.answer for verdict in council.deliberate_many(numbered(3))] == ANSWERS
    with pytest.raises(CouncilError, match="stopped, since seat b"):
        list(council.deliberate_many(numbered(500), return_exceptions=True))
    assert len(provider.to("b")) < 60


def test_quick_refusals_are_not_taken_for_a_broken_seat(provider):
    def moderated(request):
        if request.number % 3 == 1:
            return error(403, "flagged")
        time.sleep(0.3)
        return honest(request)

    council = Council(seats=[provider.seat("a", moderated), provider.seat("b", honest)], protocol={"rounds": 1})
    assert len(list(council.deliberate_many(numbered(40)))) == 40
