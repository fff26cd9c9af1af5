"""Long and repetitive replies. Each would take minutes if reading were quadratic; benchmarks/growth.py times them."""

import json

import pytest

from council import Question
from council.protocols.parsing.repair import repaired
from council.protocols.parsing.replies import read_moves

YES_NO = Question(question="Well?", candidates=["yes", "no"])
MANY = Question(question="Which?", candidates={f"c{number}": f"Town number {number}" for number in range(1000)})


def answers(reply, question=YES_NO):
    return [attempt.answer for attempt in read_moves(reply, question) or []]


@pytest.mark.parametrize("filler", ["\n", " \n", ":\n", '"', "- ", "{", "$", "\u0301\u0316", "answer:"])
def test_an_answer_is_found_after_a_long_run(filler):
    assert answers(f"Well:{filler * (190_000 // len(filler))}.\nThe answer is no.") == ["no"]


def test_blank_space_is_passed_over_once_among_options():
    assert answers("Well." + "\n" * 19_000 + "Answer: c7", MANY) == ["c7"]


def test_an_answer_under_a_pile_of_accents_is_no_candidate():
    reply = json.dumps({"answer": "a" + "\u0301\u0316" * 95_000}, ensure_ascii=False)
    assert answers(reply)[0] not in YES_NO.labels


def test_many_moves_are_read_among_many_candidates():
    moves = [{"answer": f"{'Hmm, ' * 100}I pick TOWN  number {number}."} for number in range(200)]
    assert answers(json.dumps({"moves": moves}), MANY) == [f"c{number}" for number in range(200)]


def test_a_repair_that_keeps_searching_ahead_is_given_up():
    assert repaired('{"moves": [' + "(" * 4000) == []


def test_a_long_reply_with_ordinary_faults_is_still_repaired():
    move = "{force: 'propose', 'answer': 'yes', \"argument\": \"It is \"so\", I think\"},"
    assert answers('{"moves": [' + move * 200 + "]}") == ["yes"] * 200


def test_a_surrogate_in_a_reply_is_replaced():
    (attempt,) = read_moves('{"answer": "yes", "argument": "\\ud83d"}', YES_NO)
    assert (attempt.answer, attempt.argument) == ("yes", "?")
