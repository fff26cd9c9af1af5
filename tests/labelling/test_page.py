"""What a page to label on holds, and what it doesn't."""

import pytest

from council import InputError, aggregate, read_traces
from council.files.loading import Reading
from council.grading.sample import sample
from council.labels import page as pages
from council.measurement.battles import read_battles
from tests.conftest import AGENT
from tests.grading.conftest import TASK, read_csv, write_csv
from tests.labelling.conftest import SYSTEMS, answers, data_in, filled, truth
from tests.pictures import data_url, picture
from tests.provider import propose
from tests.traces import voters

PAIR = {"task": None, "candidates": None, "pair": list(SYSTEMS), "ties": True}


def names(ask):
    return [name for _, name, _ in ask["choices"]]


def pairs(count):
    return [{"prompt": f"Is it number {n}?", SYSTEMS[0]: f"good {n}", SYSTEMS[1]: f"bad {n}"} for n in range(count)]


def the_good_one(text, ask):
    return ask["choices"][text["items"][0].startswith("bad")][0]


@pytest.mark.parametrize("has_games", [True, False])
def test_it_holds_the_rubric_and_what_the_seats_saw_and_nothing_else(graded, tmp_path, has_games):
    rows = [row | {"gold": truth(row["case"]) if n < 8 else None} for n, row in enumerate(answers(6))]
    _, page = graded(rows, {"candidates": {"yes": "It is odd.", "no": "It is even."}})
    if not has_games:
        (tmp_path / "graded.traces.jsonl").unlink()
        sample(tmp_path / "graded.csv", page)
    data = data_in(page)
    assert data["rubric"] == [TASK["instructions"]]
    shown = {row["texts"][0]["passages"][0].lower() for row in data["rows"]}
    assert shown == {f"case: {row['case']}\nnote: {row['note']}" for row in rows}
    choices = [["yes", "yes", "It is odd."], ["no", "no", "It is even."]]
    assert all(row["asks"][0]["choices"] == choices for row in data["rows"])
    assert {name for row in data["rows"] for name in row["lines"][0]} == {"row_key", "cells_key", "holdout"}
    secrets = [*SYSTEMS, *(row["reason"] for row in read_csv(tmp_path / "graded.csv")), "confidence", "verdict"]
    assert [secret for secret in secrets if secret in page.read_text()] == []


def test_a_template_that_reads_one_field_shows_no_other(grader, tmp_path):
    rows = [{"item": {"text": f"number {n}", "by": SYSTEMS[0]}} for n in range(3)]
    verdicts = grader({"task": {"template": "Is {{ item.text }} odd?"}}).decide(rows)
    page = sample(verdicts, tmp_path / "s.html").output
    assert "Is number 2 odd?" in page.read_text()
    assert SYSTEMS[0] not in page.read_text()


@pytest.mark.parametrize("votes", [SYSTEMS, ("model_a", "model_b")])
def test_a_battles_votes_may_name_its_systems_or_its_sides(tmp_path, votes):
    rows = [
        {"model_a": SYSTEMS[n % 2], "model_b": SYSTEMS[1 - n % 2], "response_a": f"bad {n}", "response_b": f"good {n}"}
        | {"judge_x": votes[n % 2], "judge_y": votes[n % 3 == 0] if n else "tie"}
        for n in range(12)
    ]
    page = sample(rows, tmp_path / "s.html").output
    assert not any(system in page.read_text() for system in SYSTEMS)
    assert names(data_in(page)["rows"][0]["asks"][0]) == ["Response A", "Response B", "tie"]
    golds = filled(page, tmp_path / "ann.csv", the_good_one)
    assert (
        read_battles(rows, ["model_a", "model_b"], Reading.of(None, None, None, None), golds).golds.tolist() == [0] * 12
    )
    if votes != SYSTEMS:
        assert set(aggregate(rows, seats="judge_x,judge_y", golds=golds).to_frame()["gold"]) == {"model_b"}


def test_votes_that_name_two_columns_make_them_a_pair(tmp_path):
    rows = [row | {"judge_x": SYSTEMS[0], "judge_y": SYSTEMS[n % 2]} for n, row in enumerate(pairs(12))]
    page = sample(rows, tmp_path / "s.html").output
    assert names(data_in(page)["rows"][0]["asks"][0]) == ["Response A", "Response B"]
    golds = filled(page, tmp_path / "ann.csv", the_good_one)
    assert set(aggregate(rows, seats="judge_x,judge_y", golds=golds).to_frame()["gold"]) == {SYSTEMS[0]}


def test_an_answer_is_shown_whichever_comes_first_and_a_judges_reply_is_not(tmp_path):
    rows = [{"question": f"{n} + 0?", "answer": str(n), "judge_output": f"Wrong at {n}"} for n in range(9)]
    for table in (rows, rows[::-1]):
        assert "It shows question, answer." in str(sample(table, tmp_path / "s.html", candidates="yes,no"))


def test_a_decided_table_keeps_its_criteria_and_its_images(graded):
    rows = [{"case": f"number {n}", "note": data_url("red")} for n in range(3)]
    council, page = graded(rows, {"criteria": {"odd": "Is it odd?", "sure": "Is it plain?"}})
    data = data_in(page)
    assert data["criteria"] == {"odd": "Is it odd?", "sure": "Is it plain?"}
    assert list(data["images"].values()) == [data_url("red")]
    golds = filled(page, page.with_name("ann.csv"), lambda text, ask: "yes" if ask["criterion"] == "odd" else "no")
    table = council.decide(rows, golds=golds).to_frame()
    assert (set(table["odd_gold"]), set(table["sure_gold"])) == ({"yes"}, {"no"})


@pytest.mark.parametrize("is_decided", [True, False])
def test_two_responses_are_a_pair_though_no_council_says_so(grader, tmp_path, is_decided):
    rows = [{"prompt": f"Is it number {n}?", "response_a": f"bad {n}", "response_b": f"good {n}"} for n in range(12)]
    settings = {"candidates": ["model_a", "model_b", "tie"]} if is_decided else {"pair": ["response_b", "response_a"]}
    council = grader({"task": None, "candidates": None} | settings, a=propose("tie" if is_decided else "A"))
    if is_decided:
        council.decide(rows, tmp_path / "graded.csv")
    page = sample(tmp_path / "graded.csv" if is_decided else rows, tmp_path / "s.html").output
    assert {row["texts"][0]["items"][0][:3] for row in data_in(page)["rows"]} == {"bad", "goo"}
    council.decide(rows, tmp_path / "graded.csv", golds=filled(page, tmp_path / "ann.csv", the_good_one))
    golds = {trace.gold for trace in read_traces(tmp_path / "graded.csv")}
    assert golds == {"model_b" if is_decided else "response_b"}


def test_a_row_that_was_edited_is_shown_as_it_now_stands(graded, tmp_path):
    _, page = graded(answers(2))
    rows = read_csv(tmp_path / "graded.csv")
    rows[0]["note"] = "written again"
    sample(write_csv(tmp_path / "graded.csv", rows), page)
    assert "written again" in page.read_text()
    assert "the first reply to 0" not in page.read_text()


def test_a_pair_is_in_a_random_order_and_its_golds_name_the_item(graded, tmp_path):
    council, page = graded(pairs(24), PAIR)
    rows = data_in(page)["rows"]
    assert 6 <= sum(row["texts"][0]["items"][0].startswith("good") for row in rows) <= 18
    assert all(names(row["asks"][0]) == ["Response A", "Response B", "tie"] for row in rows)
    assert not any(name in page.read_text() for name in SYSTEMS)
    golds = filled(page, tmp_path / "ann.csv", the_good_one)
    council.decide(pairs(24), tmp_path / "graded.csv", golds=golds)
    assert {trace.gold for trace in read_traces(tmp_path / "graded.csv")} == {SYSTEMS[0]}


@pytest.mark.parametrize("is_decided", [True, False])
def test_battles_show_their_answers_and_not_their_systems(tmp_path, is_decided):
    rows = [
        {"id": n, "prompt": f"Is it number {n}?", "system_a": SYSTEMS[n % 2], "system_b": SYSTEMS[1 - n % 2]}
        | {"response_a": f"bad {n}", "response_b": f"good {n}", "j1": ["a", "b", "tie"][n % 3], "j2": "ab"[n % 2]}
        | {"j1_response": f"I think that it is {n}"}
        for n in range(30)
    ]
    source = write_csv(tmp_path / "battles.csv", rows)
    page = sample(aggregate(source, seats=["j1", "j2"]) if is_decided else source, tmp_path / "sheet.html").output
    assert not any(secret in page.read_text() for secret in (*SYSTEMS, "I think", "response_a"))
    assert {row["texts"][0]["items"][0][:3] for row in data_in(page)["rows"]} == {"bad", "goo"}
    golds = filled(page, tmp_path / "ann.csv", the_good_one)
    assert set(aggregate(source, seats=["j1", "j2"], golds=golds).to_frame()["gold"]) == {"b"}


def test_without_a_record_the_flags_or_the_votes_give_the_choices(cli, tmp_path):
    rows = [{"id": x["id"], "model": x["model"], "question": x["case"], "answer": x["note"]} for x in answers(10)]
    write_csv(tmp_path / "t.csv", rows)
    write_csv(tmp_path / "v.csv", [row | {"a": "pass", "b": ["pass", "fail"][n % 2]} for n, row in enumerate(rows)])
    for arguments, expected in [
        (["t.csv"], []),
        (["t.csv", "--scale", "1..3"], ["1", "2", "3"]),
        (["t.csv", "--candidates", "good,bad"], ["good", "bad"]),
        (["v.csv"], ["fail", "pass"]),
    ]:
        ran = cli("sample", *arguments, "-o", "s.html")
        assert "It shows question, answer." in ran.out
        assert ("raters will type" in ran.err) == (not expected)
        assert names(data_in("s.html")["rows"][0]["asks"][0]) == expected
        assert not any(name in (tmp_path / "s.html").read_text() for name in SYSTEMS)


def test_open_votes_their_reasons_and_a_reference_are_hidden(tmp_path):
    rows = [
        {"question": f"What is {n} more?", "expected_output": f"gold{n}", "why_reason": f"I am sure of vote{n}"}
        | {"one_answer": f"vote{n}", "two_answer": f"vote{n + n % 2}"}
        for n in range(60)
    ]
    verdicts = aggregate(rows, seats=["one_answer", "two_answer"], columns={"ignore": "why_reason"})
    assert "It shows question." in str(sample(verdicts, tmp_path / "s.html"))
    assert not any(secret in (tmp_path / "s.html").read_text() for secret in ("gold1", "vote1"))


def test_each_row_has_its_own_options_and_its_answer_is_hidden(tmp_path):
    rows = [{"question": f"Which is {n}?", "choices": [f"x{n}", f"y{n}"], "answer": "B"} for n in range(3)]
    (row,) = data_in(sample(rows, tmp_path / "s.html", size=1).output)["rows"]
    (text,) = row["texts"][0]["passages"]
    assert row["asks"][0]["choices"] == [["A", "A", f"x{text[-2]}"], ["B", "B", f"y{text[-2]}"]]


def test_an_open_question_shows_no_seats_answer(graded):
    _, page = graded([{"question": f"What is number {n}?"} for n in range(3)], {"task": None, "candidates": None})
    assert [row["asks"][0]["choices"] for row in data_in(page)["rows"]] == [[]] * 3


def test_rows_with_no_text_are_named_by_an_id_unless_it_names_the_system(tmp_path):
    rows = [{"id": f"{SYSTEMS[0]}-{n}", "system": SYSTEMS[0], "a": "yes", "b": "yes"} for n in range(4)]
    drawn = sample(rows, tmp_path / "s.html")
    assert "look each row up" in drawn.notices[0].message
    assert SYSTEMS[0] not in drawn.output.read_text()
    traces = voters([0.8, 0.7], 5)
    rows = data_in(sample(traces, tmp_path / "s.html").output)["rows"]
    assert {row["texts"][0]["passages"][0] for row in rows} == {f"id: {trace.id}" for trace in traces}


def test_a_council_gives_each_criterion_its_question(tmp_path):
    page = sample(AGENT / "transcripts.jsonl", tmp_path / "s.html", size=2, council=AGENT / "council.yaml").output
    data = data_in(page)
    assert data["criteria"]["resolved"] == "Did the user get what they asked for?"
    (row, _) = data["rows"]
    assert len(row["texts"]) == len(row["lines"]) == 1
    assert [ask["column"] for ask in row["asks"]] == ["grounded_gold", "resolved_gold", "tone_gold"]
    assert names(row["asks"][2]) == ["rude", "plain", "friendly"]


def test_two_runs_are_drawn_blind(graded, cli, tmp_path):
    old = [{"id": f"q{n}", "case": f"number {n}", "note": f"first {n}", "run": "monday"} for n in range(12)]
    new = [row | {"run": "friday"} | ({"note": f"second {n}"} if n < 8 else {}) for n, row in enumerate(old)]
    council, page = graded(old)
    council.decide(new, tmp_path / "new.csv")
    assert "16 of the 16" in cli("sample", "new.csv", "--against", "graded.csv", "-o", page, "--holdout", 0.5).out
    assert not any(secret in page.read_text() for secret in ("monday", "friday", "new.csv"))
    marks = [row["lines"][0]["holdout"] for row in data_in(page)["rows"]]
    assert marks[::2] == marks[1::2]
    assert marks.count("yes") == 8
    golds = filled(page, tmp_path / "ann.csv", lambda text, ask: truth(text["passages"][0]))
    assert "No changed answer" in cli("sample", "new.csv", "--against", "graded.csv", "--golds", golds, "-o", page).out


def test_images_are_embedded_once_up_to_a_limit(tmp_path, monkeypatch):
    (tmp_path / "red.png").write_bytes(picture("red"))
    rows = [{"question": f"Is {n} red?", "photo": "red.png" if n else "https://pictures.test/a.png"} for n in range(4)]
    settings = {"columns": {"image": "photo"}, "candidates": ["yes", "no"]}
    drawn = sample(write_csv(tmp_path / "t.csv", rows), tmp_path / "s.html", **settings)
    assert drawn.output.read_text().count(data_url("red")) == 1
    assert "1 images are only linked to" in drawn.notices[0].message
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 100)
    with pytest.raises(InputError, match="a page holds at most"):
        sample(tmp_path / "t.csv", tmp_path / "large.html", **settings)
    assert not (tmp_path / "large.html").exists()


@pytest.mark.parametrize("column", ["group", "question", "id"])
def test_a_holdout_keeps_prompts_whole_and_holds_for_a_larger_sheet(tmp_path, column):
    rows = [{column: f"prompt {n}", "system": name, "answer": f"{n} {name}"} for n in range(100) for name in "abc"]
    small, large = (sample(rows, tmp_path / "s.csv", size=size, holdout=0.3).to_frame() for size in (60, 300))
    marks = large["holdout"].notna()
    assert list(small["holdout"].notna()) == list(marks[:60])
    assert set(marks.groupby(large[column]).nunique()) == {1}
    assert marks.sum() == 90
    assert all(8 <= marks[start : start + 60].sum() <= 28 for start in range(0, 300, 60))


def test_every_row_is_as_likely_to_be_held_out(tmp_path):
    rows = [{"question": f"q{n}"} for n in range(5)]
    sheets = [sample(rows, tmp_path / "s.csv", seed=seed, holdout=0.3).to_frame() for seed in range(100)]
    times = [x for sheet in sheets for x in sheet["question"][sheet["holdout"].notna()]]
    assert all(17 <= times.count(row["question"]) <= 43 for row in rows)


@pytest.mark.parametrize("settings", [{"holdout": 30}, {"holdout": float("nan")}, {"size": 0}, {"golds": "a.csv"}])
def test_a_bad_setting_is_named(tmp_path, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        sample(answers(2), tmp_path / "s.html", **settings)
