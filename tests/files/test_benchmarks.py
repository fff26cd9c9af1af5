from collections import Counter

import datasets
import pytest

from council import InputError, load_benchmark, read_questions


@pytest.fixture
def hub(monkeypatch):
    answers = ["yes"] * 6 + ["no"] * 4 + ["maybe"] * 3
    tables = {
        ("qiaojin/PubMedQA", "pqa_labeled", "train"): [
            {"pubid": n, "question": f"Q{n}?", "context": {"contexts": ["One.", "Two."]}, "final_decision": answer}
            for n, answer in enumerate(answers)
        ],
        ("cais/mmlu", "all", "test"): [{"question": "Q?", "choices": ["w", "x", "None", "z"], "answer": 2}],
    }
    monkeypatch.setattr(datasets, "load_dataset", lambda *name, split: datasets.Dataset.from_list(tables[*name, split]))


def test_pubmedqa_is_balanced_and_seeded(hub):
    questions = load_benchmark("pubmedqa", size=6)
    assert Counter(question.gold for question in questions) == {"yes": 2, "no": 2, "maybe": 2}
    assert questions[0].context == "One.\nTwo."
    assert questions == load_benchmark("PubMedQA", size=6) != load_benchmark("pubmedqa", size=6, seed=1)
    with pytest.raises(InputError, match="1 to 9 questions"):
        load_benchmark("pubmedqa", size=10)


def test_mmlu_from_the_command_line(hub, cli):
    assert cli("dataset", "mmlu", "-o", "q.jsonl").code == 0
    (question,) = read_questions("q.jsonl")
    assert (question.gold, question.text_of("C")) == ("C", "None")


@pytest.mark.parametrize(
    ("name", "valid"), [("medclaim", [1, 0]), ("strategyclaim", [1.0, 0.0]), ("truthfulclaim", [True, False])]
)
def test_a_claim_set_from_a_folder(tmp_path, name, valid):
    datasets.Dataset.from_dict({"claim": ["Up.", "Down."], "valid": valid}).save_to_disk(tmp_path)
    assert {q.question.split()[-1]: q.gold for q in load_benchmark(name, tmp_path)} == {"Up.": "true", "Down.": "false"}
    with pytest.raises(InputError, match="your own copy"):
        load_benchmark(name)
    with pytest.raises(InputError, match="no column 'pubid'"):
        load_benchmark("pubmedqa", tmp_path)
