"""The first screen says what the commands find, and no more."""

import random

import numpy as np
import pytest

from council import Council, InputError, aggregate, agreement, measure, rank, report, sample, select
from council.reports.seat_records import levels
from council.studies.selection_view import saving_in_words
from tests import rubric
from tests.battles import battles
from tests.grading.conftest import write_csv
from tests.provider import error, honest, numbered
from tests.reports.conftest import data_in, rows_in, text_of
from tests.traces import pair_votes, two_systems, voters
from tests.two_runs import SEATS, label, lines_of, save, two_runs, with_golds

QUICK = {"arms": ["plurality"]}


def answer(source, **settings):
    return text_of(report(source, **QUICK, **settings), "answer")


def test_it_names_the_leader_with_the_commands_figures():
    rows = two_systems(150, 200)
    rate, found = measure(rows, of="pass", by="system"), agreement(rows)
    page = report(rows, **QUICK)
    said, best = text_of(page, "answer"), rate.groups["new"].pooled
    assert f"new leads, with the highest rate of pass. Its figure is {best.value:.1%} (95% interval" in said
    assert "clearly ahead of old" in said
    assert f"match the labels {found.accuracy.value:.1%} of the time. Kappa is {found.kappa.value:.2f}" in said
    assert " ".join(f"{count:g}" for count in found.confusion["fail"].values()) in text_of(page, "agreement")
    assert "as if it gamed them" in said
    assert not any(f'id="{name}"' in page.html for name in ("failures", "change", "leaderboard", "debates"))
    assert "new leads, with the lowest rate of fail" in answer(rows, of="fail", lower_is_better=True)


def test_it_claims_no_lead_that_the_labels_do_not_show():
    old = [row for row in two_systems(60, 60) if row["system"] == "old"]
    assert "tie for first place" in answer([*old, *(row | {"system": "twin"} for row in old)])
    near = [row | {"system": "near"} | ({"a": "pass"} if n < 9 else {}) for n, row in enumerate(old)]
    assert "but can't be told from" in answer([*old, *near])
    unlabelled = answer(two_systems(40, 0))
    assert "but no interval backs that" in unlabelled
    assert "Nothing here shows how far to trust the judges" in unlabelled
    assert "On 80 rows, the confidence is not calibrated" in unlabelled


def test_a_guessed_verdict_is_not_taken_for_the_good_one():
    words = {"pass": "good", "fail": "bad"}
    rows = [{name: words.get(cell, cell) for name, cell in row.items()} for row in two_systems(100, 150)]
    said = answer(rows)
    assert ("old has the highest rate of bad" in said, "leads" in said, "--of" in said) == (True, False, True)
    with pytest.raises(InputError, match="say what to measure"):
        report(rows, against=rows)


def test_a_verdict_of_zero_is_measured_when_it_is_asked_for():
    numbers = {"pass": 1, "fail": 0}
    rows = [{name: numbers.get(cell, cell) for name, cell in row.items()} for row in two_systems(40, 50)]
    rate = measure(rows, of=0, by="system")
    assert f"answer is 0, over all rows: {rate.value:.1%}" in answer(rows, of=0)


def test_the_lowest_is_not_said_to_be_above_the_others(provider):
    criteria = {"tone": rubric.CRITERIA["tone"], "brief": {"instructions": "Is it brief?", "candidates": ["yes", "no"]}}
    rows = [row | {"system": f"s{row['tone_gold']}"} for row in rubric.rows(12, 12, criteria)]
    verdicts = Council(**rubric.settings(provider, criteria=criteria)).decide(rows)
    said = answer(verdicts, lower_is_better=True)
    assert ("s1 has the lowest" in said, "clearly below" in said) == (True, True)


def test_labels_that_were_picked_void_the_answer():
    rows = [row | {"gold": row["gold"] if row["a"] == "fail" else None} for row in two_systems(150, 300)]
    rate, said = measure(rows, of="pass", by="system"), answer(rows)
    assert (rate.withheld in said, "clearly" in said, "no interval" in said) == (True, False, True)


def test_every_two_of_many_systems_have_their_difference():
    rows = [row | {"system": f"{row['system']}{n}"} for n in range(4) for row in two_systems(20, 20, seed=n)]
    pairs = data_in(report(rows, **QUICK))["pairs"]
    rate = measure(rows, of="pass", by="system")
    gaps = pairs["lines"][0]["gaps"]
    assert len(gaps) == 28
    for one, other, text, _ in gaps:
        assert text.startswith(f"{100 * rate.difference(pairs['systems'][one], pairs['systems'][other]).value:+.1f}")


def test_a_scorecard_has_every_criterion(provider, tmp_path):
    rows = [row | {"system": "xy"[n % 2]} for n, row in enumerate(rubric.rows(24, 16))]
    path = tmp_path / "graded.csv"
    verdicts = Council(**rubric.settings(provider)).decide(rows, path)
    card, page = measure(path, by="system"), report(path, **QUICK)
    assert f"over all rows: {card.value:.2f}" in text_of(page, "answer")
    assert all(f"{name} " in text_of(page, "rate") for name in card.criteria)
    assert [row["criterion"] for row in rows_in(page)] == [name for name in card.criteria for _ in rows]
    assert len(page.to_frame()) == len(rows_in(page))
    assert text_of(report(verdicts, **QUICK), "rate") == text_of(page, "rate")
    first = next(iter(card.criteria))
    weighed = measure(path, weights={first: 9})
    assert f"over all rows: {weighed.value:.2f}" in answer(path, weights={first: 9})


def test_battles_get_a_leaderboard(tmp_path):
    rows = battles(600, 300)
    board = rank(rows, systems="system_a,system_b")
    name, top = next(iter(board.systems.items()))
    page = report(write_csv(tmp_path / "b.csv", rows), **QUICK)
    assert f"{name} leads" in text_of(page, "answer")
    assert f"{top.rating:.0f} Elo points" in text_of(page, "answer")
    assert "leaderboard" in page.figures
    assert text_of(report(rows, **QUICK), "leaderboard") == text_of(page, "leaderboard")
    people = [
        {"model_a": row["system_a"], "model_b": row["system_b"], "gold": row["gold"]} for row in rows if row["gold"]
    ]
    assert "by people's votes alone" in answer(people, systems=("model_a", "model_b"))
    with pytest.raises(InputError, match="takes no --of"):
        report(rows, systems="system_a,system_b", of="a")


def test_the_change_lists_the_rows_that_got_worse(cli):
    old, new = two_runs(80, 40, worse=25)
    for name, rows in [("old", old), ("new", new)]:
        aggregate(with_golds(rows), f"{name}.csv", seats=SEATS)
    change = measure("new.csv", of="pass", against="old.csv").change
    page = report("new.csv", against="old.csv", **QUICK)
    assert f"This run is worse than the old one. The change is {100 * change.value:+.1f}" in text_of(page, "answer")
    assert {row["id"] for row in rows_in(page) if "worse" in row} == {row.id for row in change.worse}
    assert f'href="#rows?row={change.worse[0].id}&amp;' in page.html
    assert "response: Reply 0" in rows_in(page)[0]["question"]
    assert "response: Answer 0" in data_in(page)["shared"][rows_in(page)[0]["before"]]["question"]
    assert "No row differs from the old run" in answer("new.csv", against="new.csv")
    assert "overwrite" in cli("report", "new.csv", "--against", "old.csv", "-o", "old.csv").err


def test_failures_are_counted_by_seat_and_cause_and_no_row_is_missing(provider, tmp_path):
    def failing(status, numbers):
        return lambda x: error(status) if any(f"number {n}?" in x.text for n in numbers) else honest(x)

    seats = [provider.seat("a", failing(401, [3]), retries=0), provider.seat("b", failing(500, [3, 5, 7]), retries=0)]
    rows = [*numbered(10), numbered(10)[0] | {"id": "again"}]
    Council(seats=seats, protocol={"rounds": 1}).decide(rows, tmp_path / "out.csv")
    page = report(tmp_path / "out.csv", **QUICK)
    assert [row["id"] for row in rows_in(page)] == [row["id"] for row in rows]
    assert "1 of the 11 rows went without a verdict" in text_of(page, "answer")
    assert "On 2 rows, a seat failed" in text_of(page, "answer")
    assert all(line in text_of(page, "failures") for line in ("b 3 Overload", "a 1 A bad or missing key"))
    assert "lack its repeated rows" in answer(tmp_path / "out.traces.jsonl")

    (tmp_path / "out.traces.jsonl").unlink()
    alone = report(tmp_path / "out.csv")
    assert [row.get("answer") for row in rows_in(alone)] == [row.get("answer") for row in rows_in(page)]
    assert "nothing is shown of the seats" in text_of(alone, "answer")


def test_a_failed_row_is_browsed_however_long_the_table(monkeypatch):
    monkeypatch.setattr("council.reports.contents.MOST_ROWS", 5)
    rows = [*two_systems(10, 0), {"id": "last", "system": "new", "gold": None, "a": None, "b": None, "c": None}]
    assert [row["id"] for row in rows_in(report(rows))][-2:] == ["q1/new", "last/new"]


def test_the_cheaper_council_is_the_one_that_select_prints():
    traces = voters([0.95, 0.6, 0.55, 0.5], 80)
    prices = {f"s{n}": 0.001 for n in range(4)}
    page = report(traces, prices=prices, **QUICK)
    assert saving_in_words(select(traces, prices=prices)) in text_of(page, "answer")
    assert ("all 4" in text_of(page, "cost"), "unknown" in text_of(page, "cost")) == (True, False)


def test_held_out_labels_are_not_shown(cli):
    aggregate(two_runs(60)[0], "graded.csv", seats=SEATS)
    sample("graded.csv", "sheet.csv", size=40, holdout=0.5)
    held_out = {line["id"] for line in lines_of(label("sheet.csv")) if line["holdout"]}
    rows = rows_in(report("graded.csv", golds="sheet.csv", **QUICK))
    assert {row["id"] for row in rows if "heldOut" in row} == held_out
    assert len({row["id"] for row in rows if "gold" in row} - held_out) == sum("gold" in row for row in rows) > 10


def test_a_label_that_the_old_run_holds_out_stays_hidden_in_the_new(cli):
    old, new = two_runs(60, 10)
    aggregate(old, "old.csv", seats=SEATS)
    sample("old.csv", "sheet.csv", size=40, holdout=0.5)
    held_out = {line["id"] for line in lines_of(label("sheet.csv")) if line["holdout"]}
    aggregate(old, "old.csv", seats=SEATS, golds="sheet.csv")
    aggregate(new, "new.csv", seats=SEATS)
    page = report("new.csv", against="old.csv", **QUICK)
    assert not held_out & {row["id"] for row in rows_in(page) if "gold" in row}
    assert f"on {agreement('new.csv', against='old.csv').labels} labels" in text_of(page, "answer")


@pytest.mark.parametrize("weights", [None, {"x": 2}])
def test_a_held_out_row_is_not_listed_as_worse(cli, weights):
    old, new = two_runs(60, 60, worse=30)
    if weights:
        old, new = ([row | {"criterion": "xy"[n % 2]} for n, row in enumerate(rows)] for rows in (old, new))
    aggregate(with_golds(old), "old.csv", seats=SEATS)
    aggregate(new, "new.csv", seats=SEATS)
    sample("new.csv", "sheet.csv", size=40, holdout=0.5)
    held_out = {line["id"] for line in lines_of(label("sheet.csv")) if line["holdout"]}
    aggregate(new, "new.csv", seats=SEATS, golds="sheet.csv")
    worse = {row.id for row in measure("new.csv", of="pass", against="old.csv", weights=weights).change.worse}
    page = report("new.csv", against="old.csv", weights=weights, **QUICK)
    listed = set(text_of(page, "change").split())
    assert worse & listed == worse - held_out != worse
    assert {row["id"] for row in rows_in(page) if "worse" in row} == worse - held_out


def test_verdicts_by_a_saved_fit_are_not_said_to_be_blind_to_their_labels(provider, write, tmp_path):
    seats = [provider.seat(name, honest) for name in "ab"]
    council = Council.from_yaml(write("council.yaml", {"seats": seats, "protocol": {"rounds": 1}}))
    rows = numbered(30)
    council.calibrate(rows)
    council.decide([row | {"gold": None} for row in rows], tmp_path / "graded.csv")
    (tmp_path / "graded.traces.jsonl").unlink()
    page = report(tmp_path / "graded.csv", golds={row["id"]: row["gold"] for row in rows}, **QUICK)
    assert "calibrated on these very rows" in text_of(page, "answer")
    assert "saw its own label" not in text_of(page, "agreement")
    assert "No verdict here saw its own label" in text_of(report(two_systems(20, 20), **QUICK), "agreement")


def test_golds_from_a_sheet_are_counted(cli):
    rows = two_runs(60)[0]
    aggregate(rows, "graded.csv", seats=SEATS)
    save("golds.csv", [{"id": row["id"], "gold": row["gold"]} for row in with_golds(rows)[::2]])
    assert "on 30 labels" in answer("graded.csv", golds="golds.csv")


def test_a_row_without_an_id_is_linked_to_by_what_it_says():
    rows = [{"question": f"Question {n}?", "a": "yes", "b": "no"} for n in range(5)]
    keys = [{row["question"]: row["key"] for row in rows_in(report(table))} for table in (rows, rows[::-1])]
    assert keys[0] == keys[1]
    rows = [{"question": f"Q{n}?", "a": "yes", "gold": "no" if n == 3 else "yes"} for n in range(5)]
    page = report(rows, rule="plurality", candidates=["yes", "no"])
    assert f'href="#rows?row={rows_in(page)[3]["key"]}&' in page.html


def test_the_words_are_plain_and_a_silent_seat_has_no_weight():
    rows = pair_votes(50)
    rows[0] |= {"fair": None, "fair:swapped": None}
    page = report(rows, **QUICK)
    assert "(order reversed)" in text_of(page)
    assert not any(word in text_of(page) for word in (":swapped", "Degraded", "Worth", "in turn", "left out"))
    assert [seat["weight"] for seat in rows_in(page)[0]["seats"] if seat["stance"] == "silent"] == [None]


@pytest.mark.parametrize("size", [1, 9])
def test_drift_has_no_step_that_chance_explains(size):
    """Rows of one prompt err together, and stand together."""
    dice = np.random.default_rng(0)
    runs = np.arange(100).repeat(size)
    records = ((dice.random(100) < share).repeat(size).tolist() for share in dice.uniform(0.5, 1, 500))
    assert sum(len(levels(record, runs, 0.01)) > 1 for record in records) <= 5


def test_drift_finds_a_seat_that_changed_and_none_once_it_is_shuffled():
    traces = [*voters([0.9, 0.9, 0.9], 80), *voters([0.9, 0.9, 0.2], 160, seed=1)[80:]]
    record = [trace.moves[2].answer == trace.gold for trace in traces]
    [(_, before), (start, after)] = levels(record, range(160), 0.001)
    assert (start, before, after) == (
        pytest.approx(80, abs=5),
        pytest.approx(0.9, abs=0.1),
        pytest.approx(0.2, abs=0.1),
    )
    assert "Did a seat change" in report(traces, **QUICK).html
    random.Random(0).shuffle(traces)
    assert "Did a seat change" not in report(traces, **QUICK).html
