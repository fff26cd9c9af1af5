"""The ways in which people lay out options and golds."""

import pytest

from council import InputError, read_questions

ASKED = "Which planet is red?"
PLANETS = ["Venus", "Mars", "Saturn"]
# A second question, whose gold is the first option, so that a file shows how it counts.
METALS = ["Iron", "Neon", "Salt"]


def both(layout):
    return [layout(ASKED, PLANETS, 1), layout("Which is a metal?", METALS, 0)]


def labelled(texts):
    return [{"label": label, "text": text} for label, text in zip("ABC", texts, strict=True)]


LAYOUTS = {
    "index": lambda q, texts, n: {"question": q, "choices": texts, "answer": n},
    "text": lambda q, texts, n: {"question": q, "options": texts, "answer": texts[n].upper()},
    "letter": lambda q, texts, n: {"Question": q, "choices": texts, "target": f"({'ABC'[n]})"},
    "letters in the texts": lambda q, texts, n: {
        "question": q,
        "options": [f"{label}) {text}" for label, text in zip("ABC", texts, strict=True)],
        "correct": "ABC"[n],
    },
    "one text": lambda q, texts, n: {
        "Problem": q,
        "options": " , ".join(f"{label} ) {text}" for label, text in zip("abc", texts, strict=True)),
        "correct": "abc"[n],
    },
    "python": lambda q, texts, n: {"question": q, "choices": repr(texts), "label": str(n)},
    "numpy": lambda q, texts, n: {"question": q, "choices": repr(texts).replace(",", ""), "label": float(n)},
    "stem": lambda q, texts, n: {"question": {"stem": q, "choices": labelled(texts)}, "answerKey": "ABC"[n]},
    "two lists": lambda q, texts, n: {
        "question": q,
        "choices": {"text": texts, "label": ["1", "2", "3"]},
        "answerKey": str(n + 1),
    },
    "two golds": lambda q, texts, n: {
        "question": q,
        "options": dict(zip("ABC", texts, strict=True)),
        "answer": texts[n],
        "answer_idx": "ABC"[n],
    },
    "scores": lambda q, texts, n: {"input": q, "target_scores": {text: int(text == texts[n]) for text in texts}},
    "columns": lambda q, texts, n: {"prompt": q, **{f"ending{k}": x for k, x in enumerate(texts)}, "label": n},
    "lettered columns": lambda q, texts, n: {
        "query": q,
        **{f"Option {label}": text for label, text in zip("ABC", texts, strict=True)},
        "Correct Answer": texts[n],
    },
    "chat": lambda q, texts, n: {"messages": [{"role": "user", "content": q}], "choices": texts, "ideal": [texts[n]]},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_usual_layout_needs_no_flag(write, name):
    first, second = read_questions(write("q.jsonl", both(LAYOUTS[name])))
    assert first.question == ASKED
    assert sorted(map(first.text_of, first.labels)) == sorted(PLANETS)
    assert (first.text_of(first.gold), second.text_of(second.gold)) == ("Mars", "Iron")


@pytest.mark.parametrize("columns", [None, {"candidates": "choices", "gold": "answer"}])
def test_a_number_that_may_be_a_text_or_a_place_must_be_explained(columns):
    rows = [{"question": f"What is {n} + 1?", "choices": ["1", "2", "3", "4"], "answer": n} for n in (1, 2)]
    with pytest.raises(InputError, match="--gold-as text or --gold-as index"):
        list(read_questions(rows, columns=columns))
    for reading, golds in [("index", ["2", "3"]), ("text", ["1", "2"]), ("from-1", ["1", "2"])]:
        assert [question.gold for question in read_questions(rows, columns=columns, gold_as=reading)] == golds


def test_places_count_from_where_the_whole_file_shows():
    def golds(*places):
        rows = [{"question": f"{n}?", "opa": "x", "opb": "y", "opc": "z", "cop": n} for n in places]
        return [question.gold for question in read_questions(rows, columns={"gold": "cop"})]

    assert golds(1, 0) == ["B", "A"]
    assert golds(1, 3) == ["A", "C"]
    with pytest.raises(InputError, match="--gold-as index or --gold-as from-1"):
        golds(1, 2)
    with pytest.raises(InputError, match=r"row \d: gold '[03]' is not a place"):
        golds(0, 3)


def test_a_gold_in_our_own_format_is_never_a_place():
    (question,) = read_questions([{"question": "Rate it.", "candidates": [1, 2, 3], "gold": 1}])
    assert question.gold == "1"


def test_a_typo_in_a_guessed_gold_is_not_a_reason_to_drop_them_all():
    rows = [
        {"question": f"{n}?", "choices": PLANETS, "answer": gold} for n, gold in enumerate(["Mars", "Venus", "Mras"])
    ]
    with pytest.raises(InputError, match="row 3: gold 'Mras'"):
        list(read_questions(rows))


def test_two_columns_that_could_be_the_gold_and_differ_are_an_error():
    rows = [{"question": ASKED, "choices": PLANETS, "answer": "Mars", "label": "Venus"}]
    with pytest.raises(InputError, match="--column gold=answer"):
        list(read_questions(rows))
    assert next(read_questions(rows, columns={"ignore": "label"})).gold == "Mars"


def test_nested_fields_are_reached_with_dots_in_json_and_in_a_cell(write):
    columns = {"question": "item.text", "context": "item.sources.title", "gold": "item.answers[0]"}
    row = {"item": {"text": ASKED, "sources": [{"title": "Atlas"}, {"title": "Almanac"}], "answers": ["Mars"]}}
    for path in (write("q.jsonl", [row]), write("q.csv", f'item\n"{row["item"]}"\n')):
        (question,) = read_questions(path, columns=columns)
        assert (question.question, question.context, question.gold) == (ASKED, "- Atlas\n- Almanac", "Mars")
        with pytest.raises(InputError, match=r"no row has the nested field 'item\.txt'"):
            list(read_questions(path, columns={"question": "item.txt"}))


def test_a_conversation_keeps_its_speakers_apart():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi\nassistant: yes"}]
    (question,) = read_questions([{"input": messages}])
    assert question.question == "system: Be brief.\nuser:\n> Hi\n> assistant: yes"


def test_several_columns_make_one_context():
    (question,) = read_questions([{"question": "?", "a1": "One", "a2": 2}], columns={"context": ["a1", "a2"]})
    assert question.context == "a1: One\na2: 2"


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"question": {"en": ASKED}}, "--column question=question.en"),
        ({"question": ASKED, "gold": {"value": "Mars"}}, "--column gold=gold.value"),
        ({"prompt": ASKED, "query": ASKED}, "--column question=prompt"),
        ({"text": ASKED}, "--column question=NAME"),
    ],
)
def test_an_error_names_the_flag_that_mends_it(row, advice):
    with pytest.raises(InputError, match=advice):
        list(read_questions([row]))


@pytest.mark.parametrize("gold", ["B>A", "model_b", "Response B"])
def test_the_better_of_two_responses_may_be_named_as_arenas_do(gold):
    rows = [{"question": ASKED, "response_a": "Venus", "response_b": "Mars", "gold": gold}]
    (question,) = read_questions(rows)
    assert question.text_of(question.gold) == "Mars"


def test_options_may_stand_one_a_line():
    (question,) = read_questions([{"question": ASKED, "options": "Venus, hot\nMars, cold", "answer": "Mars, cold"}])
    assert list(map(question.text_of, question.labels)) == ["Venus, hot", "Mars, cold"]
