"""`measure` on criteria: the cells, their weighted total, and whether its interval holds."""

import numpy as np
import pandas as pd
import pytest

from council import InputError, aggregate, measure
from tests import rubric
from tests.rubric import long_votes
from tests.world import codes


def width(rate):
    return rate.interval[1] - rate.interval[0]


@pytest.fixture
def graded(council_with, tmp_path):
    council_with().decide(rubric.rows(42, labelled=42), tmp_path / "graded.csv")
    return tmp_path / "graded.csv"


def test_the_councils_scoring_and_weights_need_no_flags(graded):
    result = measure(graded, by="system")
    grounded, tone = result.criteria["grounded"], result.criteria["tone"]
    assert (grounded.title, grounded.value, tone.value) == ("Rate of pass, excluding n/a", 0.5, 2)
    for system, total in result.groups.items():
        expected = 0.75 * grounded.groups[system].value + 0.25 * (tone.groups[system].value - 1) / 2
        assert total.value == pytest.approx(expected)
        assert total.interval[0] < expected < total.interval[1]
    assert result.difference("A", "B").interval
    assert measure(graded, weights={"Grounded": 0}).value == 2
    assert measure(graded, criterion="tone", by="system").groups == tone.groups
    assert measure(graded, of="fail").criteria["grounded"].title == "Rate of fail, excluding n/a"


def test_by_criterion_each_group_is_a_cell(graded):
    cells = measure(graded, by=["system", "criterion"])
    assert cells.groups["A", "tone"] == cells.criteria["tone"].groups["A"]
    assert set(measure(graded, by=["criterion", "system"]).groups) == {(x, y) for x in rubric.CRITERIA for y in "AB"}
    assert measure(graded, by="criterion").groups["tone"].value == 2
    assert cells.difference(("A", "tone"), ("B", "tone")).interval
    with pytest.raises(InputError, match="can't be compared"):
        cells.difference(("A", "tone"), ("A", "grounded"))


def test_the_command_prints_the_scorecard_and_gates_on_the_totals(graded, cli):
    printed = cli("measure", graded, "--by", "system").out
    assert all(
        text in printed for text in ("Total of 2 criteria", "A: total", "grounded", "75%", "Difference in total")
    )
    assert "Difference in tone" in cli("measure", graded, "--by", "system", "--by", "criterion").out
    assert [cli("measure", graded, "--by", "system", "--at-least", x).code for x in (0.1, 0.5)] == [0, 1]
    assert "different scales" in cli("measure", graded, "--by", "criterion", "--at-least", 0.1).err
    assert "no criterion 'tome'" in cli("measure", graded, "--weights", "tome=2").err


def test_a_table_gives_the_same_as_a_frame_or_in_memory_or_sorted():
    lines, _ = long_votes(60, 50)
    cards = aggregate(lines)
    sources = (lines, cards, cards.to_frame(), sorted(lines, key=lambda line: (line["criterion"], line["x"])))
    first, *others = (measure(source, of="pass", by="system") for source in sources)
    for other in others:
        assert other.groups["new"].interval == pytest.approx(first.groups["new"].interval)


@pytest.mark.parametrize("weights", [None, {"a": 2}])
@pytest.mark.parametrize("by", ["system", ["system", "criterion"]])
def test_a_system_has_one_name_however_each_criterion_spells_it(by, weights):
    lines, _ = long_votes(30, 30)
    mixed = [line | {"system": line["system"].upper()} if line["criterion"] == "c" else line for line in lines]
    clean, found = (measure(source, of="pass", by=by, weights=weights) for source in (lines, mixed))
    assert str(found) == str(clean)
    assert found.criteria["c"].differences == clean.criteria["c"].differences


def test_a_total_has_no_interval_while_a_criterion_has_no_labels():
    lines, _ = long_votes(60, 50)
    result = measure([line | {"gold": None} if line["criterion"] == "c" else line for line in lines], of="pass")
    assert (result.interval, result.withheld) == (None, "c has none: it has no labels")
    assert result.criteria["a"].interval


def test_a_system_that_lacks_a_criterion_is_named():
    lines, _ = long_votes(60, 50)
    some = [line for line in lines if (line["system"], line["criterion"]) != ("old", "a")]
    assert "not_scored" in codes(measure(some, of="pass", by="system"))


def test_criteria_that_err_together_narrow_the_total_less():
    def against_a_cell(shared):
        result = measure(long_votes(300, 200, shared=shared)[0], of="pass")
        return width(result) / np.mean([width(own) for own in result.criteria.values()])

    assert against_a_cell(0) < 0.62 < 0.72 < against_a_cell(0.99) <= 1


@pytest.mark.parametrize("shared", [0.3, 0.95])
def test_the_intervals_of_totals_and_of_their_difference_hold(shared):
    held = []
    for seed in range(40):
        lines, rates = long_votes(80, 40, seed, shared, criteria="abc", leniency=(0, 1, -0.5))
        result = measure(aggregate(lines, rule="plurality"), of="pass", by="system")
        intervals = [(result.groups[system].interval, rate) for system, rate in rates.items()]
        intervals.append((result.difference("new", "old").interval, rates["new"] - rates["old"]))
        held += [interval[0] <= rate <= interval[1] for interval, rate in intervals if interval]
    assert len(held) >= 110
    assert np.mean(held) >= 0.93


def test_a_total_never_changes_its_criteria_or_weights_silently(graded):
    table = pd.read_csv(graded, keep_default_na=False)
    assert "record_not_used" in codes(measure(table, of="pass"))
    table.drop(columns="tone_calibrated").to_csv(graded, index=False)
    assert measure(graded).notices[0].data == {"criteria": ["tone"]}
    table.assign(tone_verdict="", tone_p_1="", tone_p_2="", tone_p_3="").to_csv(graded, index=False)
    with pytest.raises(InputError, match=r"no row has a verdict on tone; .* --weights tone=0"):
        measure(graded)
    assert list(measure(graded, weights={"tone": 0}).criteria) == ["grounded"]
