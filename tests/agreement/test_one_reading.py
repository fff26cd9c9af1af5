"""Particular ways in which two commands could read one table differently."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from council import Council, InputError, aggregate, compare, measure, read_questions, read_traces, report
from council.aggregators.plurality import Plurality
from council.files.traces import write_traces
from tests.grading.conftest import cases, grader, read_csv, write_csv  # noqa: F401
from tests.grading.test_aggregate import wide
from tests.provider import error, gold_of, honest, numbered, propose
from tests.reports.conftest import rows_in
from tests.traces import voters
from tests.world import codes

SPAM = {"spam": "unwanted mail", "ham": "wanted mail"}


def first_candidate(request):
    return propose(next(label for label in ("spam", "toxic", "A", "oil", "pass") if f'"{label}"' in request.text))


@pytest.mark.parametrize("is_declared", [True, False])
def test_a_fit_vouches_only_for_the_classes_that_it_saw(provider, write, is_declared):
    settings = {"seats": [provider.seat("a", first_candidate)], "protocol": {"rounds": 1}}
    path = write("c.yaml", settings | ({"candidates": SPAM} if is_declared else {}))
    own = {} if is_declared else {"candidates": SPAM}
    Council.from_yaml(path).calibrate([{"question": f"Mail {n}", "gold": list(SPAM)[n == 0], **own} for n in range(9)])
    council = Council.from_yaml(path)
    assert [(task.kind, task.candidates) for task in council.fit.tasks] == [("classes", SPAM)]
    assert council.deliberate("Mail", SPAM).calibrated
    for other in (["toxic", "benign"], {"toxic": "rude", "benign": "polite"}, {"A": "Paris", "B": "Rome"}):
        assert codes(council.deliberate("Mail", other))[0] == "question_outside_fit"


def test_a_council_says_whether_a_list_is_of_classes_or_of_options(provider, write):
    path = write("c.yaml", {"seats": [provider.seat("a", first_candidate)], "protocol": {"rounds": 1}})
    rows = [{"question": "Which?", "candidates": {"A": f"{n}", "B": f"{n}."}, "gold": "AB"[n == 0]} for n in range(9)]
    Council.from_yaml(path).calibrate(rows)
    assert Council.from_yaml(path).deliberate("Which?", ["oil", "ink"]).calibrated
    assert codes(Council.from_yaml(path, candidates=["oil", "ink"]).deliberate("Which?"))[0] == "question_outside_fit"
    assert codes(Council.from_yaml(path).deliberate("Which?", ["pass", "fail"]))[0] == "question_outside_fit"
    assert Council.from_yaml(path, kind="options").deliberate("Which?", ["pass", "fail"]).calibrated


class Reads:
    """Ignores the seats, and answers by what `read` finds on a trace."""

    def __init__(self, read):
        self.read = read

    def fit(self, traces, golds):
        return self

    def posteriors(self, traces):
        return [{self.read(trace): 1.0} for trace in traces]


class ReadsTheQuestion(Plurality):
    def posteriors(self, traces):
        return [{label: float(label in trace.question) for label in trace.labels} for trace in traces]


@pytest.mark.parametrize(
    "rule", [Reads(lambda trace: trace.question[:2]), Reads(lambda trace: trace.row["hint"]), ReadsTheQuestion()]
)
def test_a_rule_that_reads_more_than_votes_decides_each_row_by_itself(rule):
    rows = [row | {"question": f"{row['gold']} {row['id']}", "hint": row["gold"]} for row in wide(voters([0.5], 40))]
    assert aggregate(rows, rule=rule, seats=["s0"]).summary.accuracy == 1
    assert compare(rows, arms=[rule], seats=["s0"]).arms[0].accuracy == 1


def test_repeats_share_a_game_but_not_a_verdict_under_such_a_rule(grader, provider, tmp_path):  # noqa: F811
    rows = [row | {"id": f"{row['id']}{hint}", "hint": hint} for row in cases(6, 6) for hint in ("yes", "no")]
    grader()
    council = Council.from_yaml(tmp_path / "c.yaml", aggregator=Reads(lambda trace: trace.row["hint"]))
    assert [verdict.answer for verdict in council.decide(rows)] == ["yes", "no"] * 6
    assert len(provider.requests) == 12


def test_a_rule_sees_the_other_columns_as_text_and_never_a_gold(provider):
    seen = []
    spy = Reads(lambda trace: seen.append((trace.row, trace.gold)) or "yes")
    more = {"system": "new", "ms": 3.0, "ground_truth": "yes", "secret": "x", "notes": {"key": "yes"}}
    rows = [row | more for row in numbered(6)]
    columns = {"gold": "notes.key", "ignore": "secret"}
    Council(seats=[provider.seat("a", honest)], protocol={"rounds": 1}, aggregator=spy).decide(rows, columns=columns)
    aggregate([row | {"a": "yes"} for row in rows], rule=spy, seats=["a"], columns=columns)
    assert seen[1:] == [({"system": "new", "ms": "3"}, None)] * len(seen[1:]) != [], "the first is a trial on loading"


def test_a_fit_keeps_only_the_columns_that_its_rule_names(provider, write, tmp_path):
    rows = [row | {"hint": row["gold"], "email": "someone@example.org"} for row in numbered(8)]
    path = write("c.yaml", {"seats": [provider.seat("a", honest)], "protocol": {"rounds": 1}})
    rule = Reads(lambda trace: trace.row["hint"])
    with pytest.raises(InputError, match="give it `reads_columns` with any of hint, email"):
        Council.from_yaml(path, aggregator=rule).calibrate(rows)
    rule.reads_columns = ["hint"]
    Council.from_yaml(path, aggregator=rule).calibrate(rows)
    council = Council.from_yaml(path, aggregator=rule)
    verdict = council.deliberate(numbered(1, 101)[0] | {"hint": "no", "email": "someone@example.org"})
    council.feedback(verdict, "no")
    assert (verdict.answer, verdict.calibrated, len(provider.requests)) == ("no", True, 9)
    assert council.fit.examples[0].row == {"hint": "no"}
    assert [file.name for file in tmp_path.iterdir() if b"example.org" in file.read_bytes()] == []


def test_golds_of_0_and_1_are_read_alike_everywhere(tmp_path):
    rows = [row | {"gold": n % 2, "a": row["gold"], "b": "yes"} for n, row in enumerate(numbered(12))]
    expected = [gold_of(n) for n in range(12)]
    assert [question.gold for question in read_questions(rows)] == expected
    assert [trace.gold for trace in read_traces(rows)] == expected
    assert aggregate(rows, tmp_path / "out.csv").summary.accuracy == 1
    assert measure(tmp_path / "out.csv", of="yes").value == pytest.approx(0.5)
    assert measure(pd.read_csv(tmp_path / "out.csv"), of=1).value == pytest.approx(0.5)


@pytest.mark.parametrize("shared", ["id", "case"])
def test_no_gold_of_a_prompt_bears_on_any_systems_answer_to_it(grader, shared):  # noqa: F811
    council = grader({"task": {"template": "{{ query }} {{ note }}"}})
    rows = [
        {"id": f"r{n}" + system * (shared != "id"), "query": f"number {n}", "note": system, "system": system}
        | {"gold": gold_of(n)}
        for n in range(14)
        for system in "xyz"
    ]
    flipped = [rows[0] | {"gold": "yes"}, *rows[1:]]
    before, after = ([verdict.posterior for verdict in council.decide(table)] for table in (rows, flipped))
    assert (before[:3] == after[:3], before == after) == (True, False)


def test_rows_that_are_repeated_under_new_ids_are_one_label():
    rows = [row | {"question": f"About {row['id']}"} for row in wide(voters([0.8, 0.7, 0.6], 60), 25)]
    repeated = [row | {"id": f"{row['id']}-{copy}", "ms": copy} for copy in range(10) for row in rows]
    seats = ["s0", "s1", "s2"]
    once, often = aggregate(rows), aggregate(repeated, seats=seats)
    assert [verdict.posterior for verdict in often] == [verdict.posterior for verdict in once] * 10
    assert often.summary.labels == measure(often, of="c0").labels == 25
    comparison = compare(repeated, seats=seats, arms=["plurality"])
    assert (comparison.questions, comparison.notices[1].data) == (25, {"rows": 225})


@pytest.mark.parametrize("more", [{"transcript": "id"}, {}])
def test_rows_that_only_share_a_rubrics_question_are_no_repeats(more):
    rows = [row | {"question": f"Criterion {n % 3}?"} for n, row in enumerate(wide(voters([0.8, 0.7], 90)))]
    rows = [row | {name: row[source] for name, source in more.items()} for row in rows]
    assert (
        aggregate(rows, seats=["s0", "s1"]).summary.calibrated
        == aggregate(rows, seats=["s0", "s1"]).summary.labels
        == 90
    )


def test_a_report_is_of_the_table_as_it_stands(grader, tmp_path):  # noqa: F811
    grader(a=lambda request: error(400) if request.number == 7 else honest(request)).decide(
        cases(30, 20), tmp_path / "out.csv"
    )
    rows = read_csv(tmp_path / "out.csv")[5:]
    rows[-1]["gold"] = "no"
    write_csv(tmp_path / "out.csv", rows[::-1])
    page = report(tmp_path / "out.csv", arms=["plurality"])
    shown = rows_in(page)
    assert [(row["id"], row.get("gold", "")) for row in shown] == [(row["id"], row["gold"]) for row in rows[::-1]]
    assert all(f"number {row['id'][1:]}\n" in row["question"] + "\n" for row in shown)
    assert "1 of the 25 rows went without a verdict" in page.html
    assert measure(tmp_path / "out.csv", of="yes").labels == 16


def test_a_table_tells_later_commands_how_it_was_made(cli, tmp_path):
    rows = [{"key": row.pop("gold"), **row, "topic": n % 3} for n, row in enumerate(wide(voters([0.8, 0.7], 60), 40))]
    rows[0]["s0"] = "timeout"
    write_csv(tmp_path / "v.csv", rows)
    flags = [
        "--seats",
        "s0,s1",
        "--costs",
        "c0=9",
        "--column",
        "gold=key",
        "--missing",
        "timeout",
        "--rule",
        "stacking",
    ]
    answers = cli("aggregate", "v.csv", "-o", "made/out.csv", *flags, "--json").json["answers"]
    shutil.move(tmp_path / "made", tmp_path / "moved")
    pd.read_csv(tmp_path / "moved/out.csv").to_excel(tmp_path / "moved/out.xlsx", index=False)
    for table in ("moved/out.csv", "moved/out.xlsx"):
        rate = cli("measure", table, "--of", "c0", "--json").json
        assert (rate["counted"], rate["labels"]) == (answers["c0"] / 60, 40)
        assert Counter(row["answer"] for row in rows_in(report(table, arms=["plurality"])) if "lead" in row) == answers
    assert cli("sample", "moved/out.csv", "-o", "sheet.csv").code == 0
    assert list(read_csv("sheet.csv")[0]) == ["row_key", "id", "topic", "gold"]


def test_a_record_from_a_later_release_is_refused_by_its_number(tmp_path):
    aggregate(wide(voters([0.8, 0.7], 9)), tmp_path / "out.csv")
    (tmp_path / "out.csv.meta.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match=r"out.csv.meta.json: .* has format 3"):
        measure(tmp_path / "out.csv", of="c0")


def test_a_stored_record_of_format_1_still_tells_how_its_table_was_made():
    table = Path(__file__).parent.parent / "samples" / "record1" / "graded.csv"
    assert measure(table, of="pass").labels == 12
    verdicts = [row["answer"] for row in rows_in(report(table, arms=["plurality"])) if "lead" in row]
    assert Counter(verdicts) == Counter(row["verdict"] for row in read_csv(table))


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_column_that_sums_up_the_votes_makes_no_repeats(has_ids):
    rows = [row | {"question": f"Criterion {n % 2}?"} for n, row in enumerate(wide(voters([0.8, 0.7], 90)))]
    rows = [row | {"both": row["s0"] + row["s1"], "id": row["id"] if has_ids else None} for row in rows]
    assert aggregate(rows, seats=["s0", "s1"]).summary.labels == 90


def test_repeats_are_found_though_one_lacks_a_vote_and_whatever_they_are_grouped_by():
    rows = [row | {"question": f"About {row['id']}"} for row in wide(voters([0.8, 0.7, 0.6], 60), 25)]
    repeated = [row | {"id": f"{row['id']}-{day}", "day": day} for day in range(4) for row in rows]
    repeated[-1]["s0"] = None
    whole, by_day = (measure(repeated, of="c0", seats=["s0", "s1", "s2"], by=by) for by in (None, "day"))
    assert (whole.labels, by_day.labels) == (25, 25)
    assert by_day.interval == pytest.approx(whole.interval, abs=0.01)


def test_rows_that_differ_in_letter_case_keep_their_own_games(provider, tmp_path):
    seat = provider.seat("a", lambda request: propose("yes" if "Paris" in request.text else "no"))
    golds = {"Paris": "yes", "paris": "no"}
    rows = [{"question": f"Number {n}?", "context": x, "gold": golds[x]} for n in range(6) for x in golds]
    Council(seats=[seat], candidates=["yes", "no"], protocol={"rounds": 1}).decide(rows, tmp_path / "out.csv")
    write_csv(tmp_path / "out.csv", read_csv(tmp_path / "out.csv")[::-1])
    assert [trace.context for trace in read_traces(tmp_path / "out.csv")] == ["paris", "Paris"] * 6
    assert measure(tmp_path / "out.csv", of="yes").labels == 12


def test_the_record_of_other_verdicts_is_not_used(tmp_path):
    aggregate(wide(voters([0.8, 0.7], 60)), tmp_path / "out.csv", seats=["s1"])
    aggregate(wide(voters([0.9, 0.6], 60, seed=1))).to_frame().to_excel(tmp_path / "out.xlsx", index=False)
    again = aggregate(tmp_path / "out.xlsx")
    assert (again[0].trace.seats, "record_not_used" in codes(again.summary)) == (("s0", "s1"), True)


def test_a_table_is_never_joined_to_the_games_of_another_run(provider, tmp_path):
    council = Council(seats=[provider.seat("a", honest)], protocol={"rounds": 1})
    council.decide(numbered(8), tmp_path / "out.csv")
    council.decide([row | {"id": f"q{n}"} for n, row in enumerate(numbered(8, 101))], tmp_path / "out.xlsx")
    write_traces(tmp_path / "t.jsonl", read_traces(wide(voters([0.8, 0.7], 30))))
    aggregate(tmp_path / "t.jsonl", tmp_path / "votes.csv")
    write_traces(tmp_path / "t.jsonl", read_traces(wide(voters([0.8, 0.7], 30, seed=1))))
    for table in ("out.csv", "votes.csv"):
        with pytest.raises(InputError, match="its games are not beside it"):
            compare(tmp_path / table)


@pytest.mark.parametrize("column", ["gold", "human_label"])
def test_a_column_of_golds_may_be_added_to_a_verdict_table(grader, tmp_path, column):  # noqa: F811
    grader().decide([{key: row[key] for key in ("id", "case", "note")} for row in cases(12, 0)], tmp_path / "out.csv")
    write_csv(
        tmp_path / "out.csv", [row | {column: gold_of(n)} for n, row in enumerate(read_csv(tmp_path / "out.csv"))]
    )
    assert measure(tmp_path / "out.csv", of="yes").labels == 12


@pytest.mark.parametrize(
    "golds",
    [
        {"candidates": {"A": "x", "B": "y"}, "gold": ["B"]},
        {"mc1_targets": {"choices": ["x", "y"], "labels": [0, 1]}},
        {"candidates": {"A": "x", "B": "y"}, "label": "y", "answer_idx": "B"},
    ],
)
def test_golds_of_any_form_are_read_back_and_reach_no_rule(provider, tmp_path, golds):
    rows = [{"question": f"Question number {n}?", **golds} for n in range(6)]
    council = Council(seats=[provider.seat("a", lambda request: propose("A"))], protocol={"rounds": 1})
    council.decide(rows, tmp_path / "out.csv")
    assert [(trace.text_of(trace.gold), trace.row) for trace in read_traces(tmp_path / "out.csv")] == [("y", {})] * 6
