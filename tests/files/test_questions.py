import json

import pytest

from council import InputError, Question, read_questions

CLEAN = 'id,question,candidates,gold\n1,"Red, or blue?",yes|no,yes\n2,Why?,yes|no,no\n'
EXPECTED = [
    Question(id="1", question="Red, or blue?", candidates=["yes", "no"], gold="yes"),
    Question(id="2", question="Why?", candidates=["yes", "no"], gold="no"),
]
ROWS = [question.model_dump() for question in EXPECTED]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", CLEAN),
        ("q.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("q.csv", "My questions\n\n" + CLEAN + ",,,\n\n"),
        ("q.csv", "sep=;\nID; Question ;Candidates;GOLD\n1;Red, or blue?;yes, no;Yes \n2;Why?;yes, no;NO\n"),
        ("q.txt", 'id\tquestion\tcandidates\tgold\n1\tRed, or blue?\t["yes", "no"]\tTRUE\n2\tWhy?\tyes|no\tno\n'),
        ("q.json", json.dumps(ROWS, indent=2)),
        ("q.jsonl", f"{json.dumps(ROWS[0] | {'gold': True, 'id': 1})}\r\n\r\n{json.dumps(ROWS[1] | {'note': 1})}"),
    ],
)
def test_files_as_people_save_them(write, name, text):
    assert list(read_questions(write(name, text))) == EXPECTED


def test_lettered_columns_and_mapped_names(write):
    path = write("q.csv", "Prompt,A,B,C,Answer\nWhich?,None,NA,,na\n")
    (question,) = read_questions(path, columns={"question": "prompt", "gold": "answer"})
    assert (question.candidates, question.gold) == ({"A": "None", "B": "NA"}, "B")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", CLEAN + "2,Again?,yes|no,no\n", r"q.csv, line 4: the id '2' is used twice"),
        ("q.csv", CLEAN + "3,Hm?,yes|no,maybe\n", r"line 4: gold 'maybe' is not one of"),
        ("q.csv", CLEAN + "3,Red, or blue?,yes|no,no\n", "line 4: the header has 4 columns"),
        ("q.csv", CLEAN + '3,"Open,yes|no,no\n', "line 4: not valid CSV"),
        ("q.csv", "a,b\n1,2\n", "no header"),
        ("q.csv", "", "no rows"),
        ("q.jsonl", json.dumps(ROWS[0]) + '\n{"id": 2, "quest', "line 2: not valid JSON"),
        ("q.jsonl", '{"question": "?", "choices": ["a"]}', "line 1: candidates: .* not 1"),
        ("q.jsonl", '{"id": 1, "text": "?"}', "`question` is missing"),
        ("q.jsonl", '{"a":' * 100_000, "nested too deeply"),
    ],
)
def test_bad_files_name_the_place(write, name, text, message):
    with pytest.raises(InputError, match=message):
        list(read_questions(write(name, text)))


def test_another_encoding_is_named(tmp_path):
    (tmp_path / "q.csv").write_text(CLEAN, encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        list(read_questions(tmp_path / "q.csv"))
