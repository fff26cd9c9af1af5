"""Which free answers are one candidate."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from council.protocols.parsing.open_answers import NONE_OF_THESE, MergedAnswers, merge_variants

QUESTION = "What is the capital of Australia?"


def candidates(answers):
    merged = merge_variants(answers, QUESTION)
    assert merged == merge_variants(answers[::-1], QUESTION)
    return set(merged.values())


@pytest.mark.parametrize(
    "answers",
    [
        [
            "Canberra",
            "canberra.",
            "**Canberra**",
            "The capital of Australia is Canberra.",
            "It is Canberra",
            "Canberra!",
        ],
        ["The Nile", "nile"],
        ["São Paulo", "Sao Paulo"],
        ["true", "Yes"],
        ["1,000", "1000", "1000.0", "one thousand", "10^3", "10**3"],
        ["eight", "8", "eight apples"],
        ["$17.00", "17", "17 dollars", r"\$17", "17 USD", "USD 17", "17$"],
        ["-$5", "$-5", "-5", "\u22125"],
        ["2.5 million", "2,500,000", r"2.5 \times 10^6"],
        ["12 km", "12 kilometres", "12km", r"12 \text{ km}", "12"],
        ["$2", "2", "$2 per hour", "2 dollars/hour"],
        ["25\u00b0C", "25 \u00b0C", "25 degrees Celsius"],
        ["1e3", "1000"],
        ["50 mph", "50 miles per hour"],
        ["60%", "60 percent", r"60\%"],
        ["47 degrees", "47\u00b0", r"47^\circ", "47"],
        ["0.5", "0.50", ".5", "1/2", r"\frac{1}{2}", r"$\dfrac12$", r"\(\frac{2}{4}\)"],
        ["1/3", r"\frac{1}{3}"],
        ["3 1/2", "3.5", "7/2", r"3\frac{1}{2}"],
        ["0", "-0", "0.00"],
        [r"2\sqrt{3}", "sqrt(12)", "2\u221a3", "2 * sqrt(3)", "\u221a12"],
        [r"\frac{32\pi}{3}", "32\u03c0/3", "32*pi/3"],
        ["(x+1)^2", "x^2 + 2x + 1", "1 + 2*x + x\u00b2"],
        ["3 - i", "-i + 3"],
        ["x = 4", "4", "x=4"],
        ["(1, 0.5)", r"(1,\frac{1}{2})"],
    ],
)
def test_plain_variants_are_one_candidate(answers):
    assert len(candidates(answers)) == 1


@pytest.mark.parametrize(
    "answers",
    [
        ["C", "C++", "C#"],
        ["Canberra", "not Canberra"],
        ["listen", "silent", "a-ha", "ha-a", "CO2", "2CO"],
        ["5", "-5", "0.5", "5%", "5!", "5 million", "5 or more", "5 dozen", "5 pm", "5x", "5 pi", "5 squared"],
        ["5 kg", "5 g", "5"],
        ["$5", "\u20ac5"],
        ["x = 4", "y = 4"],
        ["1914-1918", "1939-1943", "-4"],
        ["3/4/2020", "6/8/2020"],
        ["0.33", "1/3", "3.14", r"\pi"],
        ["007", "7"],
        ["3", "3 lakh", "3 eighths", "3 quadrillion", "3xy", "3 Musketeers"],
        ["5 m", "5 m/s", "5 m/s/s", "5 mW", "5 MW"],
        ["2^3^2", "64"],
        ["2(3) + 1", "2 3 + 1", "6", "2(1/2)", "2.5"],
        ["x + 1", "y + 1", "x - 1", "1 - x"],
        ["x + 0", r"\sqrt{x^2}"],
        ["(1, 2)", "(2, 1)", "[1, 2]", "12"],
        ["10^200 + 1", "10^200 + 2"],
        ["1" * 40, "1" * 39 + "2"],
        ["1/0", "2/0", "0"],
    ],
)
def test_different_answers_stay_apart(answers):
    assert len(candidates(answers)) == len(answers)


@pytest.mark.parametrize(
    ("given_first", "later", "candidate"),
    [
        (["41", "40"], "$41.00", "41"),
        (["41 kg"], "41", "41 kg"),
        (["41 kg", "41"], "41 g", NONE_OF_THESE),
        (["41 kg", "41 g"], "41", NONE_OF_THESE),
    ],
)
def test_a_later_answer_or_a_gold_finds_its_candidate(given_first, later, candidate):
    assert MergedAnswers(merge_variants(given_first, QUESTION), QUESTION).candidate_for(later) == candidate


@pytest.mark.parametrize(
    "bomb",
    [
        "9^9^9^9",
        "/".join("x" * 40),
        "9^{9^{9^{9}}}",
        "((9^999)^999)^999 + 1",
        "sin(9^999) + 1",
        "(" * 50 + "1+1" + ")" * 50,
        "exec('1')+1",
    ],
)
def test_a_formula_too_costly_to_work_out_stays_text(bomb):
    assert candidates([bomb, "2"]) == {bomb, "2"}


def test_a_bare_number_is_a_percentage_where_one_is_asked_for():
    assert set(merge_variants(["60%", "60"], "What percentage passed?").values()) == {"60"}


@given(st.lists(st.text(alphabet="019.,+-*/^(){}[]$%= xi\\", min_size=1, max_size=12), max_size=3))
def test_every_answer_gets_a_candidate(answers):
    assert merge_variants(answers, QUESTION).keys() == set(answers)
