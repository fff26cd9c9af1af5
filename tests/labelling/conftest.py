import json
import re
from pathlib import Path

import pytest

from council.grading.sample import sample
from tests.grading.conftest import grader, write_csv  # noqa: F401
from tests.provider import gold_of, propose

SYSTEMS = ("kestrel-9b", "osprey-70b")


def data_in(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(page).read_text(), re.S)[1])


def answers(prompts=20):
    return [
        {
            "id": f"q{n}/{system}",
            "model": system,
            "case": f"number {n}",
            "note": f"the {['first', 'second'][side]} reply to {n}",
            "ms": 100 + n,
            "gold": None,
        }
        for n in range(prompts)
        for side, system in enumerate(SYSTEMS)
    ]


def truth(text):
    return gold_of(int(re.search(r"number (\d+)", text)[1]))


def filled(page, path, choose, rater="ann"):
    """The file that the page saves, if `choose` gives each question's gold. The browser's tests use the real one."""
    lines = []
    for row in data_in(page)["rows"]:
        own = [line | {"rater": rater} for line in row["lines"]]
        for ask in row["asks"]:
            own[ask["line"]][ask["column"]] = choose(row["texts"][ask["text"]], ask)
        lines += own
    return write_csv(path, lines)


@pytest.fixture
def graded(grader, tmp_path):  # noqa: F811
    """Decides rows into graded.csv, and draws sheet.html from it."""

    def graded(rows, settings=None, **keywords):
        council = grader(settings, **({"a": propose("A"), "b": propose("B")} if "pair" in (settings or {}) else {}))
        council.decide(rows, tmp_path / "graded.csv")
        sample(tmp_path / "graded.csv", tmp_path / "sheet.html", **keywords)
        return council, tmp_path / "sheet.html"

    return graded
