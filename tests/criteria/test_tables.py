"""`decide`, `aggregate` and `sample` on tables with criteria."""

import csv
import gc
import shutil
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from council import CouncilError, InputError, aggregate, measure, read_traces
from tests import rubric
from tests.provider import error
from tests.rubric import BRIEF, CRITERIA, long_votes, truth
from tests.world import codes

SAMPLES = Path(__file__).parent.parent / "samples"


def lines_of(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def save(path, lines):
    pd.DataFrame(lines, dtype=object).to_csv(path, index=False)
    return path


def test_the_table_keeps_its_rows_and_gains_each_criterions_columns_and_a_score(council_with, tmp_path):
    table = [cells | {"score": "mine", "reason": "mine too"} for cells in rubric.rows(50, labelled=35)]
    cards = council_with().decide(table, tmp_path / "graded.csv")
    written = lines_of(tmp_path / "graded.csv")
    assert list(written[0])[:8] == [*list(table[0])[:5], "input_score", "reason", "grounded_verdict"]
    assert [line["tone_verdict"] for line in written] == [truth("tone", n) for n in range(50)]
    assert [line["grounded_verdict"] for line in written] == [truth("grounded", n) for n in range(50)]
    assert [float(line["score"]) for line in written] == [card.score for card in cards]
    assert (len(cards), cards[43].score, cards.criteria["tone"][43].answer) == (50, 0.875, "2")
    assert (cards.summary.calibrated, cards.summary.played, cards.summary.criteria["tone"].labels) == (50, 100, 35)
    assert list(cards.to_frame().columns) == list(written[0])

    again = council_with().decide(tmp_path / "graded.csv", tmp_path / "graded.csv")
    assert (again.summary.played, lines_of(tmp_path / "graded.csv")) == (0, written)


def test_a_new_criterion_is_all_that_is_paid_for(council_with, provider, tmp_path):
    table = rubric.rows(20, labelled=20)
    council_with().decide(table, tmp_path / "graded.csv")
    provider.requests.clear()
    council = council_with(criteria=CRITERIA | {"brief": BRIEF})
    assert council.estimate(table, tmp_path / "graded.csv", command="decide").total.calls == 40
    summary = council.decide(table, tmp_path / "graded.csv").summary
    assert {rubric.criterion_of(request) for request in provider.requests} == {"brief"}
    assert [own.calibrated for own in summary.criteria.values()] == [20, 20, 0]


def test_a_rows_criteria_are_asked_together_however_slow_one_is(council_with, provider):
    council = council_with(seats=[seat | {"concurrency": 2} for seat in rubric.settings(provider)["seats"]])
    for script in provider.scripts.values():
        # Every call on tone needs a repair, so alone it would fall ever further behind.
        script[:] = [lambda x: "Hmm." if "polite" in x.text and "Hmm." not in x.text else rubric.honest(x)]
    council.decide(rubric.rows(60))
    latest = {"grounded": 0, "tone": 0}
    for request in provider.requests:
        latest[rubric.criterion_of(request)] = max(latest[rubric.criterion_of(request)], request.number)
        assert abs(latest["grounded"] - latest["tone"]) <= 8


def test_one_budget_holds_for_all_the_criteria_and_the_run_resumes(council_with, provider, tmp_path):
    seats = [seat | {"concurrency": 1} for seat in rubric.settings(provider)["seats"]]
    council = council_with(seats=seats)
    price = council.deliberate({"reply": "Reply number 1."}, criterion="tone").usage.cost / 2
    provider.requests.clear()
    stopped = council.decide(rubric.rows(30), tmp_path / "graded.csv", budget=40 * price).summary
    assert 40 <= len(provider.requests) <= 42
    assert "budget" in stopped.stopped
    assert council.decide(rubric.rows(30), tmp_path / "graded.csv", budget=40 * price).summary.played == 0
    assert council.decide(rubric.rows(30), tmp_path / "graded.csv").summary.failed == 0
    assert len(provider.requests) == 120


def test_each_criterion_escalates_by_its_own_labels(council_with, provider):
    seats = [provider.seat(name, rubric.honest) for name in "abc"]
    table = rubric.rows(100, labelled=40)
    for cells in table:
        cells["tone_gold"] = None
    summary = council_with(seats=seats, aggregator={"name": "auto", "escalate": True}).decide(table).summary
    assert summary.criteria["grounded"].usage.calls < summary.criteria["tone"].usage.calls == 300


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx"])
def test_a_sheet_has_a_column_for_each_criterion_and_may_be_filled_in_part(council_with, cli, write, name):
    council_with()
    write("rows.jsonl", rubric.rows(60))
    assert cli("decide", "council.yaml", "rows.jsonl", "-o", "graded.csv").code == 0
    assert cli("sample", "graded.csv", "-n", 30, "-o", name).code == 0
    read, to = (
        (pd.read_csv, "to_csv") if name.endswith("csv") else (partial(pd.read_excel, engine="openpyxl"), "to_excel")
    )
    sheet = read(name)
    assert list(sheet) == ["row_key", "id", "system", "reply", "grounded_gold", "tone_gold"]
    numbers = [int(x[1:]) for x in sheet["id"]]
    sheet["tone_gold"] = [truth("tone", n) for n in numbers]
    sheet["grounded_gold"] = [truth("grounded", n) if place < 20 else None for place, n in enumerate(numbers)]
    getattr(sheet.drop(columns="id").rename(columns={"tone_gold": "Tone Gold"})[::-1], to)(name, index=False)
    assert "has golds in it" in cli("sample", "graded.csv", "-o", name).err

    measured = cli("measure", "graded.csv", "--golds", name, "--json").json
    summary = cli("decide", "council.yaml", "rows.jsonl", "-o", "graded.csv", "--golds", name, "--json").json
    for result in (measured, summary, cli("measure", "graded.csv", "--json").json):
        assert {x: own["labels"] for x, own in result["criteria"].items()} == {"grounded": 20, "tone": 30}
    assert summary["played"] == 0


def test_golds_may_have_a_line_each_or_be_a_mapping(council_with, tmp_path):
    long = [{"id": f"r{n}", "criterion": x.upper(), "gold": truth(x, n)} for n in range(12) for x in CRITERIA]
    mapping = {f"r{n}": {x: truth(x, n) for x in CRITERIA} for n in range(12)}
    for golds in (save(tmp_path / "golds.csv", long), mapping):
        cards = council_with().decide(rubric.rows(20), tmp_path / "graded.csv", golds=golds)
        assert cards.summary.labels == 24
        assert [line["tone_gold"] for line in lines_of(tmp_path / "graded.csv")][10:13] == ["2", "3", ""]


def test_golds_that_are_no_criterions_are_never_dropped_silently(council_with, provider):
    council = council_with()
    with pytest.raises(InputError, match="nothing says which criterion 'gold' is for"):
        council.decide([cells | {"gold": "pass"} for cells in rubric.rows(3)])
    with pytest.raises(InputError, match="doesn't say which criterion its golds are for"):
        council.decide(rubric.rows(3), golds={"r1": "pass"})
    with pytest.raises(InputError, match="template shows 'tone_gold', which is a gold"):
        council_with(task={"template": "{{ reply }} {{ tone_gold }}"}).decide(rubric.rows(3, labelled=3))
    assert provider.requests == []
    table = [cells | {"tome_gold": 1} for cells in rubric.rows(3)]
    cards = council.decide(table, golds={"r1": {"groundid": "pass"}})
    assert [x.data["criterion"] for x in cards.summary.notices if x.code == "golds_not_used"] == ["tome", "groundid"]
    assert "tome_gold" in cards.to_frame()


def test_golds_typed_into_the_output_are_kept(council_with, tmp_path):
    council = council_with()
    council.decide(rubric.rows(5), tmp_path / "graded.csv", golds={"r1": {"tone": 2}})
    summary = council.decide(rubric.rows(5), tmp_path / "graded.csv").summary
    assert "kept_aside" in codes(summary)


def test_questions_with_a_line_for_each_criterion_are_asked_only_on_theirs(council_with, provider, tmp_path):
    lines = [
        {"id": f"r{n}", "criterion": name, "reply": f"Reply number {n}.", "gold": truth(name, n)}
        for n in range(24)
        for name in CRITERIA
        if name == "tone" or n % 2
    ]
    cards = council_with().decide(lines, tmp_path / "graded.csv")
    assert (len(cards), len(provider.requests), list(cards[0].criteria)) == (24, 72, ["grounded", "tone"])
    assert {name: own.rows for name, own in measure(tmp_path / "graded.csv").criteria.items()} == {
        "grounded": 12,
        "tone": 24,
    }
    assert council_with().decide(tmp_path / "graded.csv", tmp_path / "graded.csv").summary.played == 0


def test_one_criterion_alone_gives_an_ordinary_table(council_with, tmp_path):
    council_with().decide(rubric.rows(30, labelled=30), tmp_path / "graded.csv", criterion="grounded")
    assert lines_of(tmp_path / "graded.csv")[1]["verdict"] == "pass"
    assert measure(tmp_path / "graded.csv").title == "Rate of pass, excluding n/a"


def test_a_council_without_criteria_says_that_its_one_fit_decides_them_all(council_with):
    council = council_with(criteria=None, candidates=["pass", "fail"], task={"template": "{{ criterion }} {{ reply }}"})
    lines = [{"criterion": name, "reply": "Reply number 1."} for name in "xy"]
    assert "one_fit_for_criteria" in codes(council.decide(lines).summary)


def test_votes_get_the_verdicts_that_each_criterion_gets_apart(tmp_path):
    lines, _ = long_votes(60, 40, leniency=(0, 1, 2, -1))
    cards = aggregate(save(tmp_path / "votes.csv", lines), tmp_path / "graded.parquet")
    again = aggregate(tmp_path / "graded.parquet")
    assert len(cards) == len(again) == 120
    assert list(again.to_frame()) == list(cards.to_frame())
    for name in "abcd":
        alone = aggregate(
            [{x: line[x] for x in line if x != "criterion"} for line in lines if line["criterion"] == name]
        )
        for together in (cards, again):
            assert [x.posterior for x in together.criteria[name]] == [x.posterior for x in alone]
    assert len(read_traces(tmp_path / "graded.parquet", criterion="B")) == 120
    with pytest.raises(InputError, match="has the criteria a, b, c, d; choose one with --criterion"):
        read_traces(tmp_path / "votes.csv")


def test_votes_whose_ids_all_differ_keep_their_shape_and_gain_a_fit_for_each_criterion():
    lines, _ = long_votes(100, 60, criteria=("fair", "lenient"), leniency=(0, 2))
    distinct = [line | {"id": f"{line['id']}-{line['criterion']}"} for line in lines]
    verdicts = aggregate(distinct)
    assert list(verdicts.to_frame())[:9] == [*distinct[0], "verdict"]
    unanimous = {
        line["criterion"]: verdict.posterior["pass"]
        for line, verdict in zip(distinct, verdicts, strict=True)
        if {line[x] for x in "xyz"} == {"pass"}
    }
    assert unanimous["lenient"] < 0.8 < unanimous["fair"]
    as_one = aggregate(distinct, columns={"ignore": "criterion"})
    assert len({verdict.confidence for verdict in as_one}) < len({verdict.confidence for verdict in verdicts})
    assert list(measure(verdicts, of="pass", by="system").criteria) == ["fair", "lenient"]


def test_votes_with_a_line_for_each_seat_too_are_gathered():
    lines, _ = long_votes(20, 20, criteria="ab")
    longer = [
        {"task": line["id"], "aspect": line["criterion"], "worker": seat, "label": line[seat], "gold": line["gold"]}
        for line in lines
        for seat in "xyz"
    ]
    cards = aggregate(longer, columns={"criterion": "aspect"})
    assert (len(cards), cards.summary.labels) == (40, 40)


def test_each_criterion_of_votes_has_its_own_kind_of_answer(tmp_path):
    lines = [
        {"id": n, "criterion": name, **dict.fromkeys(["gold", "x", "y"], said)}
        for n in range(30)
        for name, said in [("tone", n % 3 + 1), ("grounded", "pass" if n % 2 else "fail"), ("safe", "pass")]
    ]
    cards = aggregate(lines, tmp_path / "graded.csv", scale=[1, 2, 3], costs={"fail": 3})
    assert [list(verdict.posterior) for verdict in cards[0].criteria.values()] == [
        ["1", "2", "3"],
        *[["fail", "pass"]] * 2,
    ]
    assert measure(tmp_path / "graded.csv", of="pass").value == pytest.approx(2 / 3)
    assert "not_scored" in codes(measure(tmp_path / "graded.csv"))
    with pytest.raises(InputError, match=r"criterion tone: .*voted '9'"):
        aggregate([*lines, lines[0] | {"id": 99, "x": 9}], scale=[1, 2, 3])
    with pytest.raises(InputError, match="row 91: 'criterion' is empty"):
        aggregate([*lines, lines[0] | {"criterion": ""}])


def test_a_stored_table_with_criteria_opens_whole(tmp_path):
    folder = shutil.copytree(SAMPLES / "criteria1", tmp_path / "stored")
    result = measure(folder / "graded.csv", golds=folder / "sheet.csv")
    assert (result.weights, result.labels) == ({"grounded": 0.75, "tone": 0.25}, 6)
    assert [len(read_traces(folder / "graded.csv", criterion=name)) for name in CRITERIA] == [6, 6]


def test_a_table_is_refused_before_any_call_if_a_seat_cannot_see_its_last_row(council_with, provider):
    council = council_with(seats=[provider.seat("a", rubric.honest, vision=False)])
    table = rubric.rows(80, labelled=80)
    table[-1]["reply"] = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://a.example/b"}}]}
    ]
    for work in (council.decide, council.calibrate, partial(council.deliberate_many, criterion="tone")):
        with pytest.raises(InputError, match="can't be shown the images"):
            work(table)
    assert provider.requests == []


def test_answers_that_were_pasted_over_the_judged_ones_void_the_interval(council_with, tmp_path):
    council_with().decide(rubric.rows(40, labelled=40), tmp_path / "graded.csv")
    lines = lines_of(tmp_path / "graded.csv")
    for edited, has_an_interval in ((1, True), (10, False)):
        save(tmp_path / "graded.csv", [x | {"reply": "New."} if n < edited else x for n, x in enumerate(lines)])
        result = measure(tmp_path / "graded.csv")
        assert ("labels_outdated" in codes(result), result.interval is not None) == (True, has_an_interval)


def test_a_column_that_only_ends_in_gold_makes_no_criterion_of_a_sheet(cli, tmp_path):
    save(tmp_path / "rows.csv", [cells | {"is_gold": "true"} for cells in rubric.rows(4)])
    assert "--criterion is" in cli("sample", "rows.csv", "-o", "sheet.csv").err
    assert list(lines_of("sheet.csv")[0])[-2:] == ["is_gold", "gold"]
    assert cli("sample", "rows.csv", "-o", "tone.csv", "--criterion", "tone").err == ""
    assert list(lines_of("tone.csv")[0])[-2:] == ["reply", "tone_gold"]


def test_a_sheet_hides_what_looks_like_votes_on_any_criterion(council_with, cli):
    council_with().decide([cells | {"old_judge": "pass"} for cells in rubric.rows(6)], "graded.csv")
    assert "without the votes in old_judge" in cli("sample", "graded.csv", "-o", "sheet.csv").out
    assert "old_judge" not in lines_of("sheet.csv")[0]


def test_a_criterion_may_be_named_as_a_column_that_is_moved_aside(council_with, tmp_path):
    council = council_with(criteria={"input": CRITERIA["tone"], "safe": BRIEF, "input_safe": BRIEF})
    own = {"score": "a", "input_score": "b", "input_reason": "c", "safe_reason": "d", "input_safe_reason": "e"}
    council.decide([cells | own for cells in rubric.rows(3)], tmp_path / "graded.csv")
    written = lines_of(tmp_path / "graded.csv")
    assert list(written[0].values())[3:8] == list("abcde")
    assert council.decide(tmp_path / "graded.csv", tmp_path / "graded.csv").summary.played == 0
    assert lines_of(tmp_path / "graded.csv") == written
    assert measure(tmp_path / "graded.csv").value == pytest.approx(5 / 6)


def test_golds_in_the_column_of_the_other_shape_are_not_passed_over(council_with):
    council = council_with()
    with pytest.raises(InputError, match="its gold belongs in `gold`, not in 'tone_gold'"):
        council.decide([cells | {"criterion": name} for cells in rubric.rows(2, 2, ["tone"]) for name in CRITERIA])
    cards = council.decide(rubric.rows(2), golds=[{"id": "r1", "tone_gold": 2, "gold": "pass"}])
    assert any("'gold' is not used" in warning for warning in cards.summary.warnings)


def test_a_criterion_that_stops_the_run_is_named(council_with, provider):
    seat = provider.seat("c", lambda x: error(400) if "polite" in x.text else rubric.honest(x))
    with pytest.raises(CouncilError, match=r"^criterion tone: stopped"):
        council_with(seats=[seat]).decide(rubric.rows(30))


def test_many_criteria_are_decided_under_a_low_limit_on_open_files(council_with, tmp_path):
    resource = pytest.importorskip("resource")
    gc.collect()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 30, limit[1]))
    try:
        council = council_with(criteria={f"c{n}": BRIEF for n in range(10)})
        assert council.decide(rubric.rows(1), tmp_path / "graded.csv").summary.failed == 0
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)


def test_the_votes_of_a_criterion_with_brackets_in_its_name_stay_its_own(tmp_path):
    lines, _ = long_votes(10, 10, criteria=("tone", "safety [critical]"))
    aggregate(lines, tmp_path / "graded.csv")
    for name in ("tone", "safety [critical]"):
        assert read_traces(tmp_path / "graded.csv", criterion=name)[0].seats == ("x", "y", "z")


def test_votes_whose_labels_are_too_few_for_each_criterion_say_how_to_get_one_fit():
    lines, _ = long_votes(10, 3)
    distinct = [line | {"id": number} for number, line in enumerate(lines)]
    assert any("say --column ignore=criterion" in warning for warning in aggregate(distinct).summary.warnings)
    assert aggregate(distinct, columns={"ignore": "criterion"}).summary.calibrated


def test_a_long_table_gets_a_long_sheet_that_serves_with_criteria_or_without(council_with, cli):
    save("rows.csv", [cells | {"criterion": name} for cells in rubric.rows(10) for name in CRITERIA])
    assert cli("sample", "rows.csv", "-n", 4, "-o", "sheet.csv").code == 0
    sheet = lines_of("sheet.csv")
    assert (len(sheet), len({line["id"] for line in sheet})) == (8, 4)
    save(
        "sheet.csv",
        [{"row_key": x["row_key"], "criterion": x["criterion"], "gold": truth(x["criterion"], 1)} for x in sheet],
    )
    assert council_with().decide("rows.csv", golds="sheet.csv").summary.labels == 8
    as_one = council_with(
        criteria=None, candidates=["pass", "fail", "n/a", 1, 2, 3], task={"template": "{{ criterion }} {{ reply }}"}
    )
    assert as_one.decide("rows.csv", golds="sheet.csv").summary.labels == 8


def test_a_gold_that_is_typed_under_another_criterion_is_refused(council_with, tmp_path):
    council_with().decide(rubric.rows(6, labelled=6), tmp_path / "graded.csv")
    first, *rest = lines_of(tmp_path / "graded.csv")
    save(tmp_path / "graded.csv", [first | {"tone_gold": "pass"}, *rest])
    with pytest.raises(InputError, match=r"criterion tone: .*line 2: gold 'pass'"):
        measure(tmp_path / "graded.csv")


def test_a_column_criterion_that_means_something_else_can_be_ignored(council_with, tmp_path):
    table = [cells | {"criterion": "inclusion"} for cells in rubric.rows(6, labelled=6)]
    with pytest.raises(InputError, match=r"--column ignore=criterion .* no criterion 'inclusion'"):
        council_with().decide(table)
    council_with().decide(table, tmp_path / "graded.csv", columns={"ignore": "criterion"})
    assert measure(tmp_path / "graded.csv").labels == 6
