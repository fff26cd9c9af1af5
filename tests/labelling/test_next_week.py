"""The labels from a page find their rows again, though it names neither ids nor systems."""

from council.grading.sample import sample
from tests.grading.conftest import read_csv
from tests.labelling.conftest import answers, filled, truth


def test_they_survive_sorting_and_other_columns_but_not_a_changed_answer(graded, tmp_path):
    rows = answers(6)
    council, page = graded(rows)
    golds = filled(page, tmp_path / "ann.csv", lambda text, ask: truth(text["passages"][0]))
    later = [row | {"ms": 7, "day": "friday"} for row in reversed(rows)]
    for row in later[:2]:
        row["note"] += ", improved"
    summary = council.decide(later, tmp_path / "later.csv", golds=golds).summary
    assert [row["gold"] for row in read_csv(tmp_path / "later.csv")] == ["", "", *(truth(x["case"]) for x in later[2:])]
    told = " ".join(notice.message for notice in summary.notices)
    assert "2 rows have changed since they were labelled" in told
    assert "it is 'note'" in told
    assert "id alone" not in told


def test_those_of_two_runs_survive_a_new_column(graded, tmp_path):
    old = [{"id": f"q{n}", "case": f"number {n}", "note": f"first {n}"} for n in range(6)]
    new = [row | {"note": f"second {n}"} if n < 4 else row for n, row in enumerate(old)]
    council, page = graded(old)
    drawn = sample(council.decide(new), page, against=tmp_path / "graded.csv")
    golds = filled(page, tmp_path / "ann.csv", lambda text, ask: truth(text["passages"][0]))
    later = council.decide([row | {"day": "friday"} for row in new])
    assert (drawn.of, sample(later, page, against=tmp_path / "graded.csv", golds=golds).of) == (8, 0)
