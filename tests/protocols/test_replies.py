import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.protocols import Attempt, Question
from council.protocols.open_answers import merge_variants
from council.protocols.replies import read_moves

LETTERS = Question(question="?", candidates={"A": "Paris", "B": "Rome", "C": "New York", "I": "York"})
VALIDITY = Question(question="?", candidates=["valid", "invalid"])
YES_NO = Question(question="?", candidates=["yes", "no"])
NUMBERS = Question(question="?", candidates=[1, 2])
BARE = Question(question="What is the capital of Australia?")
MOVE = '{"moves": [{"force": "propose", "answer": "B", "argument": "x"}]}'


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        (LETTERS, MOVE, "B"),
        (LETTERS, f"```json\n{MOVE}\n```", "B"),
        (LETTERS, f"Here is my move: {MOVE} I hope (A) helps.", "B"),
        (LETTERS, MOVE.replace("}]", "},]"), "B"),
        (LETTERS, MOVE.replace('"', "'"), "B"),
        (LETTERS, MOVE.replace('"B"', '"rome"'), "B"),
        (LETTERS, MOVE.replace('"B"', '"B) Rome"'), "B"),
        (LETTERS, '{"Answer": "b"}', "B"),
        (LETTERS, "<think>The answer is A.</think>B", "B"),
        (LETTERS, f"<think>{MOVE.replace('B', 'A')}</think>{MOVE}", "B"),
        (LETTERS, "The answer is A.</think>\nB", "B"),
        (LETTERS, "<think>The answer is A", None),
        (LETTERS, "**Pick: C**", "C"),
        (LETTERS, "New York.", "C"),
        (LETTERS, "I think it has to be Rome", "B"),
        (LETTERS, "(A) is wrong. (C) is wrong too.\n\nTherefore, the best fit is:\n\n(B) Rome", "B"),
        (LETTERS, "At first the answer is A. On reflection, the answer is B.", "B"),
        (LETTERS, "The answer is a matter of taste.", None),
        (LETTERS, "The answer is A or B.", None),
        (LETTERS, "Paris or Rome", None),
        (LETTERS, "It is not Paris.", None),
        (LETTERS, "I don't think the answer is B.", None),
        (LETTERS, "I cannot help with that.", None),
        (VALIDITY, "Invalid.", "invalid"),
        (VALIDITY, "VALID", "valid"),
        (VALIDITY, "This is not valid.", None),
        (YES_NO, "Yes, there is no doubt.", "yes"),
        (YES_NO, "I have no idea.", None),
        (YES_NO, "No idea.", None),
        (YES_NO, '{"answer": true}', "yes"),
        (NUMBERS, '{"answer": 2.0}', "2"),
        (NUMBERS, "1. It is long.\n2. It is vague.", None),
        (BARE, "Some think Sydney.\nAnswer: Canberra", "Canberra"),
        (BARE, "I don't know.", None),
    ],
)
def test_reading(question, reply, answer):
    assert [attempt.answer for attempt in read_moves(reply, question) or []] == ([answer] if answer else [])


def test_a_reply_cannot_name_its_seat_or_round():
    reply = '{"moves": [{"force": "Concede", "target": "M2", "seat": "other", "round": 0, "id": "m1"}]}'
    assert read_moves(reply, YES_NO) == [Attempt("concede", target="m2")]


def test_replies_in_prose():
    found = read_moves("I challenge m2: it ignores the dose.\nAnswer: yes", YES_NO)
    assert [(a.force, a.target, a.answer) for a in found] == [("challenge", "m2", None), ("propose", None, "yes")]


def test_a_cut_off_reply_counts_only_if_its_answer_was_finished():
    assert read_moves(MOVE[:-5], LETTERS, truncated=True)[0].answer == "B"
    assert read_moves('{"moves": [{"force": "propose", "answer": "Can', BARE, truncated=True) is None
    assert read_moves("So far the answer is A, but", LETTERS, truncated=True) is None


@given(st.text(alphabet='{}[]":, \nABmoves1answer<think>'))
def test_nothing_makes_the_reader_raise(reply):
    assert all(isinstance(attempt, Attempt) for attempt in read_moves(reply, LETTERS) or [])


def test_deep_nesting_is_not_read():
    assert read_moves('{"moves":' * 50_000, LETTERS) is None


@pytest.mark.parametrize(
    ("answers", "distinct"),
    [
        (["Canberra", "canberra.", "**Canberra**", "The capital of Australia is Canberra.", "It is Canberra"], 1),
        (["1,000", "1000", "1000.0"], 1),
        (["eight", "8"], 1),
        (["The Nile", "nile"], 1),
        (["São Paulo", "Sao Paulo"], 1),
        (["C", "C++", "C#"], 3),
        (["5", "-5", "0.5", "5%"], 4),
        (["Canberra", "not Canberra"], 2),
    ],
)
def test_plain_variants_merge_in_any_order(answers, distinct):
    merged = merge_variants(answers, BARE.question)
    assert len(set(merged.values())) == distinct
    assert merged == merge_variants(answers[::-1], BARE.question)
