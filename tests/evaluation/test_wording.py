"""A measurement's messages, in the cases that readers did not understand."""

import pytest

from council import measure
from council.measurement.results import Gap, Measurement, Rate
from council.measurement.wording import explanation
from tests import rubric
from tests.traces import two_systems

FIGURES = {"value": 0.6, "interval": (0.5, 0.7), "counted": 0.7, "rows": 2000, "labels": 100, "worth": 180}
RATE = Rate(**FIGURES, width=0.08, more_labels=266)


def measured(**fields):
    return Measurement(**dict(RATE) | {"of": ["pass"]} | fields)


@pytest.mark.parametrize(
    ("of", "title"),
    [
        (["pass"], "Rate of pass"),
        (["0"], "Share of rows whose answer is 0"),
        (["A", "tie"], "Share of rows whose answer is A or tie"),
    ],
)
def test_a_title_cannot_be_read_as_the_rate_itself(of, title):
    assert measured(of=of).title == title


@pytest.mark.parametrize(
    ("worth", "said"),
    [(180, "would take 180 labels"), (100.2, "labels alone would give"), (70, "only as much as 70 independent labels")],
)
def test_the_judges_get_credit_only_for_a_narrower_interval(worth, said):
    assert said in explanation(measured(worth=worth))[0]


def test_a_repeated_row_is_not_said_to_lack_its_label():
    rows = two_systems(30, 60)
    printed = str(measure(rows + rows[:10], of="pass", by="system"))
    assert "All 70 rows have a label" in printed
    assert "to a width of" not in printed and "no wider than" not in printed
    some = measure(two_systems(30, 20) * 2, of="pass")
    assert "40 of the 120 rows have a label, or 20 without their repeats." in str(some)


@pytest.mark.parametrize("paired", [0, 12])
def test_groups_say_what_more_labels_buy_and_count_shared_prompts_only_if_there_are_any(paired):
    gap = Gap(first="a", second="b", value=0, interval=(-0.1, 0.1), paired=paired)
    printed = str(measured(by="system", groups={"a": RATE, "b": RATE}, differences=[gap]))
    assert "b: About 266 more labels would narrow the interval to a width of 8.0 points." in printed
    assert ("Prompts in common" in printed) == bool(paired)


def test_a_width_asked_of_a_rubric_is_answered_for_each_criterion():
    rows, _ = rubric.long_votes(60, 30, criteria=("a", "b"))
    assert "would narrow" not in str(measure(rows, of="pass", by="system"))
    lines = str(measure(rows, of="pass", by="system", width=0.3)).splitlines()
    assert sum(" on a: " in line or " on b: " in line for line in lines) == 4
