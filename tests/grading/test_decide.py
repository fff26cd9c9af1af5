import asyncio
import json
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from council import Council, CouncilError, InputError, aggregate, read_traces
from tests.grading.conftest import cases, read_csv, write_csv
from tests.provider import error, gold_of, honest, liar, propose
from tests.world import World, codes

ADDED = ["verdict", "confidence", "calibrated", "p_yes", "p_no", "reason", "warnings"]


def arguing(script, argument):
    return lambda request: script(request).replace("Because.", argument)


def test_every_row_keeps_its_place_and_its_columns_and_repeats_are_played_once(grader, provider, tmp_path):
    rows = [*cases(5), cases(5)[1] | {"id": "again", "ms": 99}]
    verdicts = grader().decide(write_csv(tmp_path / "t.csv", rows), tmp_path / "out.csv")
    written = read_csv(tmp_path / "out.csv")
    assert list(written[0]) == [*rows[0], *ADDED]
    assert [{name: row[name] for name in rows[0]} for row in written] == read_csv(tmp_path / "t.csv")
    assert [row["verdict"] for row in written] == [v.answer for v in verdicts] == [*map(gold_of, range(5)), "yes"]
    assert float(written[1]["confidence"]) == float(written[1]["p_yes"]) == verdicts[1].confidence
    assert (len(provider.requests), verdicts.summary.played, verdicts.summary.usage.calls) == (10, 5, 10)
    assert (verdicts[-1], verdicts[1:2]) == (verdicts[5], [verdicts[1]])


def test_labels_that_come_later_are_free_and_invert_the_liars(grader, provider, cli, tmp_path):
    grader(a=liar, b=liar, c=arguing(honest, "=It is so."))
    write_csv(tmp_path / "t.csv", cases(40))
    ran = cli("decide", "c.yaml", "t.csv", "-o", "out.csv")
    assert "Not calibrated" in ran.out
    assert all(row["calibrated"] == "false" and "not calibrated" in row["warnings"] for row in read_csv("out.csv"))
    paid = len(provider.requests)
    write_csv(tmp_path / "t.csv", cases(40, 30)[::-1])
    summary = cli("decide", "c.yaml", "t.csv", "-o", "out.csv", "--json").json
    assert (len(provider.requests), summary["labels"], summary["accuracy"], summary["calibrated"]) == (paid, 30, 1, 40)
    assert [(row["verdict"], row["reason"]) for row in read_csv("out.csv")[::-1]] == [
        (gold_of(n), 'c: "=It is so."') for n in range(40)
    ]
    assert [(trace.id, trace.gold) for trace in read_traces("out.traces.jsonl")][::39] == [("r39", None), ("r0", "no")]
    assert [verdict.reason for verdict in aggregate("out.traces.jsonl")] == [
        row["reason"] for row in read_csv("out.csv")
    ]


def test_a_verdict_that_no_seat_argued_for_says_so(grader):
    verdict = grader(a=liar, b=liar).decide(cases(31, 30))[30]
    assert verdict.answer == gold_of(30)
    assert verdict.reason == "no seat argued for it; the labels show that a, b should be read in reverse"


def test_the_reason_is_the_most_trusted_seats(grader):
    def sloppy(request):
        return arguing(liar if request.number % 3 == 1 else honest, "A guess.")(request)

    verdict = grader(a=sloppy, b=arguing(honest, "I checked.")).decide(cases(31, 30))[30]
    assert verdict.reason == 'b: "I checked."'


@pytest.mark.parametrize(("labelled", "calibrated_before"), [(30, False), (10, True), (30, True)])
def test_no_row_is_decided_by_a_fit_that_saw_its_gold(monkeypatch, tmp_path, labelled, calibrated_before):
    world = World(monkeypatch, tmp_path, a=0.8, b=0.7, c=0.6)

    def posteriors(flipped):
        rows = world.labelled(40)
        rows[3]["gold"] = {"yes": "no", "no": "yes"}[rows[3]["gold"]] if flipped else rows[3]["gold"]
        council = world.council()
        if calibrated_before:
            council.calibrate([row | {"id": f"other-{row['id']}"} for row in rows[:30]])
        table = [*rows[:labelled], *(row | {"gold": None} for row in rows[labelled:]), rows[3] | {"gold": None}]
        verdicts = council.decide(table)
        assert verdicts.summary.calibrated == 41
        return [verdict.posterior for verdict in verdicts]

    before, after = posteriors(False), posteriors(True)
    assert (before[3], before[40]) == (after[3], after[40])
    assert before[39] != after[39]


def test_a_table_with_no_golds_is_decided_by_the_saved_fit_and_watched(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.9, c=0.9)
    council = world.calibrated()
    rows = [{"question": f"Question number {n}?"} for n in world.fresh(80)]
    verdicts = council.decide(rows[:20])
    assert verdicts.summary.calibrated == 20
    assert council.feedback(verdicts[0], verdicts[0].answer) == []
    world.accuracy |= {"a": 0.05, "b": 0.05}
    turned = council.decide(rows[20:], tmp_path / "out.csv")
    assert all(not verdict.calibrated and "drift_alarm" in codes(verdict) for verdict in turned)
    golds = [row | {"gold": world.gold(n)} for n, row in enumerate(rows[20:], start=1021)]
    calls = world.calls.total()
    relabelled = council.decide(golds, tmp_path / "out.csv")
    assert (relabelled.summary.calibrated, world.calls.total()) == (60, calls)
    assert relabelled.summary.accuracy > 0.9


def test_a_row_that_failed_stays_with_its_cause_and_is_tried_again(grader, provider, cli, tmp_path):
    def fussy(request):
        return error(400, "that is not allowed") if request.number == 2 else honest(request)

    grader(a=fussy, b=lambda request: "Hmm." if request.number in (2, 3) else honest(request))
    write_csv(tmp_path / "t.csv", cases(5))
    ran = cli("decide", "c.yaml", "t.csv", "-o", "out.csv")
    rows = read_csv("out.csv")
    assert (ran.code, "1 failed" in ran.out) == (0, True)
    assert [row["verdict"] for row in rows] == ["no", "yes", "", "yes", "no"]
    assert "that is not allowed" in rows[2]["warnings"]
    assert "unparsed" in rows[3]["warnings"]
    council = grader()
    assert council.decide("t.csv", "out.csv").summary.played == 1
    verdicts = council.decide("t.csv", "out.csv", retry_failed=True)
    assert (verdicts.summary.played, codes(verdicts[3])) == (1, ["no_fit"])


def test_a_budget_stops_it_with_every_row_written_and_nothing_is_paid_twice(grader, provider, cli, tmp_path):
    grader()
    write_csv(tmp_path / "t.csv", cases(30))
    ran = cli("decide", "c.yaml", "t.csv", "-o", "out.csv", "--budget", "1.05")
    rows = read_csv("out.csv")
    assert (ran.code, len(rows), rows[0]["verdict"], rows[-1]["verdict"]) == (1, 30, "no", "")
    assert "budget" in rows[-1]["warnings"]
    assert cli("decide", "c.yaml", "t.csv", "-o", "out.csv", "--json").json["failed"] == 0
    assert len(provider.requests) == 60


def test_an_interrupted_run_resumes_past_a_torn_line(grader, provider, tmp_path):
    council = grader({"protocol": {"rounds": 2}})
    output = tmp_path / "out.csv"

    async def interrupted():
        run = asyncio.create_task(council.adecide(cases(20), output))
        while len(provider.requests) < 40:
            await asyncio.sleep(0.01)
        run.cancel()
        await asyncio.sleep(0.5)

    asyncio.run(interrupted())
    assert not output.exists()
    with open(tmp_path / "out.traces.jsonl", "a") as file:
        file.write('{"id":"half a tra')
    assert [verdict.answer for verdict in council.decide(cases(20), output)] == list(map(gold_of, range(20)))
    assert len(provider.requests) <= 80 + 4


def test_only_rows_that_changed_are_played_again_and_an_old_rubric_is_remembered(grader, provider, tmp_path):
    output = tmp_path / "out.csv"
    grader().decide(cases(4), output)
    edited = [cases(1)[0] | {"note": "edited"}, *cases(4)[1:3]]
    assert grader().decide(edited, tmp_path / "out.xlsx").summary.played == 1
    assert grader({"task": "Other."}).decide([{"question": "number 1"}], output).summary.played == 1
    assert grader().decide(cases(4), output).summary.played == 0


def test_a_bad_key_stops_it(grader):
    with pytest.raises(CouncilError, match="stopped, since seat b"):
        grader(a=honest, b=error(401)).decide(cases(30))


def test_repeats_with_different_golds_are_no_label(grader):
    summary = grader().decide([*cases(8, 8), cases(1)[0] | {"gold": "yes"}]).summary
    assert (summary.labels, codes(summary)[0]) == (7, "golds_conflict")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_comes_back_as_its_own_kind(grader, library):
    frame = grader().decide(library.DataFrame(cases(3))).to_frame()
    assert isinstance(frame, library.DataFrame)
    assert (list(frame["ms"]), list(frame["verdict"]), list(frame["calibrated"])) == (
        [0, 1, 2],
        ["no", "yes", "no"],
        [False] * 3,
    )


def test_a_frame_keeps_its_index(grader):
    assert list(grader().decide(pd.DataFrame(cases(4))[2:]).to_frame().index) == [2, 3]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.jsonl", "out.json", "out.xlsx", "out.parquet"])
def test_a_verdict_table_is_its_own_input_again(grader, provider, tmp_path, name):
    rows = [row | {"note": "=1+1", "reason": "mine", "p_value": "low"} for row in cases(6, 6)]
    first = grader().decide(rows, tmp_path / name).to_frame()
    assert list(first.columns) == ["id", "case", "note", "ms", "gold", "input_reason", "p_value", *ADDED]
    again = grader().decide(tmp_path / name, tmp_path / name)
    assert again.summary.played == 0
    assert again.to_frame().astype(str).equals(first.astype(str))


def test_nothing_of_the_users_is_overwritten(grader, provider, tmp_path):
    table = write_csv(tmp_path / "t.csv", cases(6))
    for output, message in [(table, "would overwrite"), (tmp_path / "out.pdf", "can't tell how to write")]:
        with pytest.raises(InputError, match=message):
            grader().decide(table, output)
    assert provider.requests == []
    output = tmp_path / "out.csv"
    grader().decide(table, output)
    write_csv(output, [row | {"gold": row["verdict"]} for row in read_csv(output)])
    assert codes(grader().decide(table, output).summary)[0] == "kept_aside"
    assert grader().decide(table, output, golds=tmp_path / "out.earlier.csv").summary.labels == 6


def test_questions_with_no_candidates_are_decided_too(provider, tmp_path):
    def speaks(request):
        return error(400) if request.number == 0 else propose(f"${request.number}.00")

    council = Council(seats=[provider.seat(name, speaks) for name in "ab"], protocol={"rounds": 1})
    rows = [{"question": f"What is number {n}?", "gold": n} for n in range(110)]
    verdicts = council.decide(rows, tmp_path / "out.csv")
    assert (verdicts.summary.accuracy, verdicts.summary.failed, verdicts[0].answer) == (1, 1, "")
    row = read_csv(tmp_path / "out.csv")[7]
    assert json.loads(row["posterior"])[row["verdict"]] == float(row["confidence"])


def test_under_max_error_the_table_says_who_decides(grader, tmp_path):
    grader({"max_error": 0.05}).decide(cases(6, 6), tmp_path / "out.csv")
    assert {row["abstained"] for row in read_csv(tmp_path / "out.csv")} == {"true"}


def test_a_stored_table_its_games_and_its_sheet_open_with_no_call(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.9, b=0.8, c=0.1)
    shutil.copytree(Path(__file__).parent.parent / "samples" / "table1", tmp_path, dirs_exist_ok=True)
    stored = read_csv(tmp_path / "graded.csv")
    verdicts = world.council().decide(tmp_path / "graded.csv", tmp_path / "graded.csv", golds=tmp_path / "sheet.csv")
    assert (world.calls.total(), verdicts.summary.labels, verdicts.summary.calibrated) == (0, 8, 10)
    assert [verdict.answer for verdict in verdicts] == [row["verdict"] for row in stored]


def test_a_row_that_every_seat_refused_is_paid_for_once(grader, provider, tmp_path):
    council = grader(a=lambda request: "Hmm." if request.number == 1 else honest(request))
    first = council.decide(cases(3), tmp_path / "out.csv").summary
    assert (first.failed, first.usage.calls) == (1, len(provider.requests))
    again = council.decide(cases(3), tmp_path / "out.csv")
    assert (again.summary.played, codes(again[1])) == (0, ["no_answer"])
    assert grader(a=honest).decide(cases(3), tmp_path / "out.csv", retry_failed=True).summary.failed == 0


def test_a_saved_fit_that_the_tables_labels_contradict_is_not_used(monkeypatch, tmp_path):
    world = World(monkeypatch, tmp_path, a=0.95, b=0.95, c=0.95)
    council = world.council()
    council.calibrate(world.labelled(100))
    world.accuracy |= {"a": 0.02, "b": 0.02}
    numbers = world.fresh(60)
    rows = [{"question": f"Question number {n}?", "gold": world.gold(n) if n % 3 == 0 else None} for n in numbers]
    verdicts = council.decide(rows)
    assert "the saved fit is not used" in verdicts.summary.warnings[0]
    assert world.share_right(verdicts) > 0.9


def test_games_of_rows_that_were_removed_are_kept_but_are_no_part_of_the_table(grader, tmp_path):
    grader().decide(cases(6), tmp_path / "out.csv")
    grader().decide(cases(3), tmp_path / "out.csv")
    assert len(read_traces(tmp_path / "out.traces.jsonl")) == 3
    assert grader().decide(cases(6), tmp_path / "out.csv").summary.played == 0
