"""The manual's code and commands are run, against a scripted provider."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest
import yaml

from council import Council, read_questions, read_traces
from council.config.schema import CouncilConfig, SeatConfig
from council.models.policy import POLICIES, Retry
from council.protocols.records import FailureKind
from tests import command_reference
from tests.provider import honest, liar, propose
from tests.serving import serving

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Each step of these pages builds on the one before, so their blocks are run in order, in one folder.
# What their `console` blocks show is checked against what is printed.
WALKTHROUGHS = ["tutorial", "adversaries", "cost", "checkpoints", "alarms", "method"]
# tests/server/test_recipes.py runs this page, with the real clients.
RECIPES = "graders"
RUNNABLE = ("python", "sh", "yaml", "json", "csv")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)


BLOCKS = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(blocks(page))
    if page.stem not in (*WALKTHROUGHS, RECIPES) and language in RUNNABLE and "venv" not in code
]


@pytest.fixture
def served(users_folder, tmp_path):
    with serving(Council.from_yaml(tmp_path / "council.yaml"), tmp_path / "served.jsonl") as address:
        yield address


def assert_shown(shown, printed):
    """Each line that a page shows was printed, in order. Spacing may differ, and `...` stands for any text."""
    lines = iter(" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if line.strip(" ."):
            assert any(re.fullmatch(pattern, found) for found in lines), f"{line!r} is not in:\n{printed}"


@pytest.fixture
def follow(users_folder, with_scripted_seats, cli, write, monkeypatch, request):
    """Do what a block tells the reader to do. Python blocks share their names."""
    names = {}

    def shell(line, shown=""):
        command, _, target = line.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            return
        assert program == "council"
        ran = cli(*arguments)
        assert ran.code == int("error: " in shown), ran.err
        assert_shown(shown, (ran.out + ran.err).replace("openai/local/", "local/"))
        if target:
            Path(target).write_text(ran.out)

    def follow(language, code):
        if language == "python":
            exec(code.replace("127.0.0.1:8080", request.getfixturevalue("served")) if "8080" in code else code, names)
            assert names.keys() - {"__builtins__"}
        elif language == "sh":
            for line in code.splitlines():
                shell(line)
        elif language == "console":
            for step in re.split(r"^\$ ", code, flags=re.M)[1:]:
                shell(*step.split("\n", 1))
        elif language == "diff":
            old, new = (with_scripted_seats(line[1:]) for line in code.splitlines())
            config = Path("council.yaml")
            assert old in config.read_text()
            config.write_text(config.read_text().replace(old, new))
        elif language == "yaml":
            assert Council.from_yaml(write("block.yaml", code)).config.seats
        elif language in ("json", "csv"):
            path = write(f"block.{language}{'l' * (language == 'json')}", code)
            is_questions = language == "json" and "question" in json.loads(code.splitlines()[0])
            assert list(read_questions(path) if is_questions else read_traces(path))

    return follow


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_block(language, code, follow):
    follow(language, code)


def two_seats_turn(provider, write):
    """The story that the guide to alarms begins with."""

    def seat(name, script):
        return provider.seat(name, lambda request: script(request) if "number" in request.text else propose("yes"))

    seats = [seat(name, honest) for name in "abc"]
    council = Council.from_yaml(write("council.yaml", {"seats": seats, "protocol": {"rounds": 1}}))
    council.calibrate("labelled.jsonl")
    for number in range(100, 155):
        if number == 140:
            seat("b", liar)
            seat("c", liar)
        council.deliberate(f"Question number {number}?", ["yes", "no"])


@pytest.mark.parametrize("name", WALKTHROUGHS)
def test_a_walkthrough(name, follow, provider, write):
    if name == "alarms":
        two_seats_turn(provider, write)
    for language, code in blocks(ROOT / f"docs/{name}.md"):
        if "venv" not in code:
            follow(language, code)
    if name == "checkpoints":  # After the swap, the old seats are asked nothing but the check.
        assert sum(request.model.endswith("flan-t5-large") for request in provider.requests) == 30 + 1


def test_the_readmes_command_gives_the_result_that_it_shows(follow):
    found = blocks(ROOT / "README.md")
    follow("sh", re.search(r"\.venv/bin/(council decide .*)", found[0][1])[1])
    follow("console", next(code for language, code in found if language == "console").replace(".venv/bin/", ""))


def test_the_tutorial_shows_the_examples_council():
    shown = next(code for language, code in blocks(ROOT / "docs/tutorial.md") if language == "yaml")
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "examples/grade_rag/council.yaml").read_text())


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    remedy = "docs/commands.md is out of date: run `python -m tests.command_reference`"
    assert command_reference.PAGE.read_text() == command_reference.render(), remedy


def test_the_table_of_failures_is_the_one_that_the_code_follows():
    assert set(POLICIES) == set(get_args(FailureKind))
    page = (ROOT / "docs/failures.md").read_text()
    for kind, policy in POLICIES.items():
        wait = "" if policy.retry is Retry.NEVER else "as asked"
        against = "yes" if policy.counts_against_seat else "no"
        cells = [f"`{kind}`", policy.cause, policy.remedy or policy.retry.value, wait, against, policy.stops_run.value]
        assert f"| {' | '.join(cells)} |" in page


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in (*CouncilConfig.model_fields, *SeatConfig.model_fields) if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "examples/grade_rag/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
