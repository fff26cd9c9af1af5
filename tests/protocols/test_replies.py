import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.protocols import Attempt, Question
from council.protocols.parsing.replies import read_moves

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
        (BARE, '{"answer": "Unfortunately, I cannot say"}', None),
        (BARE, "Answer: Prof. Higgins", "Prof. Higgins"),
        (BARE, "Answer: 2*3", "2*3"),
        (LETTERS, "Answer: B\n\nWhy not the others:\nChoice A: too far\nChoice C: too new", "B"),
        (LETTERS, "The correct answer is B.\n\nAnswer A is incorrect. Answer C is incorrect as well.", "B"),
        (LETTERS, "B is correct. Choice A is in France.", "B"),
        (LETTERS, "We can rule out (A).", None),
        (LETTERS, "Answer: A, B", None),
        (LETTERS, "[THINK]The answer is A[/THINK]B", "B"),
        (LETTERS, "<|channel|>analysis<|message|>The answer is A<|channel|>final<|message|>B", "B"),
        (LETTERS, MOVE.replace('"x"', '"After </think> the answer is A"'), "B"),
        (LETTERS, MOVE + ' Unlike {"force": "propose", "answer": "A"}.', "B"),
        (YES_NO, "My answer is yes. Member 2's answer is no, which is mistaken.", "yes"),
        (YES_NO, "I challenge Member 2's answer: no.", None),
        (YES_NO, "I disagree with yes.", None),
        (VALIDITY, "So the argument cannot be valid.", None),
        (VALIDITY, "Thus I do not think it is valid.", None),
        (VALIDITY, "There is no evidence that it is valid.", None),
        (Question(question="?", candidates=[-1, 0, 1]), "Answer: -1", "-1"),
        (NUMBERS, "Answer: 2 * 4 = 8", None),
    ],
)
def test_reading(question, reply, answer):
    assert [x.answer for x in read_moves(reply, question) or [] if x.answer] == ([answer] if answer else [])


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


def test_a_challenge_never_becomes_an_endorsement():
    assert (
        read_moves('{"moves": [{"action": "challenge", "target": "m2", "answer": "no"}]}', YES_NO)[0].force
        == "challenge"
    )
    assert read_moves('{"moves": [{"target": "m2", "answer": "no"}]}', YES_NO) is None
    assert [x.force for x in read_moves("I challenge m2 and concede m3.", YES_NO)] == ["challenge", "concede"]


def test_half_a_surrogate_pair_can_be_stored():
    assert read_moves(MOVE.replace('"x"', '"\\ud83d x"'), LETTERS)[0].argument.encode() == b"? x"
