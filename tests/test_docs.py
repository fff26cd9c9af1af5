"""The manual's code and commands are run against a scripted provider, and must print what it shows."""

import json
import re
import shlex
import tomllib
from pathlib import Path
from typing import get_args

import pytest
import typer
import uvicorn
import yaml

from council import Council, Question, read_questions, read_traces
from council.cli import app
from council.config.schema import CouncilConfig, SeatConfig
from council.models.policy import POLICIES, Retry
from council.protocols.parsing.replies import read_moves
from council.protocols.records import FailureKind
from council.studies.experiment.grid import Grid
from tests import command_reference
from tests.manual import assert_shown, blocks, run_python
from tests.provider import honest, liar, propose
from tests.server.test_recipes import RECIPES
from tests.serving import serving

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/**/*.md"))
# Each step of these pages builds on the one before, so their blocks are run in order, in one folder.
WALKTHROUGHS = [
    "README",
    "tutorial",
    "gate",
    "adversaries",
    "cost",
    "checkpoints",
    "alarms",
    "method",
    "criteria",
    "agreement",
]
WHOLE = {page.stem: page for page in PAGES if page.stem in WALKTHROUGHS}
# tests/server/test_recipes.py runs the recipes, with the real clients. The command reference is compared as a whole.
BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in (*PAGES, *EXAMPLES)
    if page not in (*WHOLE.values(), command_reference.PAGE)
    for number, block in enumerate(blocks(page.read_text()))
    if block.code not in RECIPES.values()
]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.fixture
def served(users_folder, tmp_path):
    with serving(Council.from_yaml(tmp_path / "council.yaml"), tmp_path / "served.jsonl") as address:
        yield address


def check_json(code, write):
    """A host's MCP settings, a seat's reply, or lines of questions or votes."""
    first, _ = json.JSONDecoder().raw_decode(code)
    if "mcpServers" in first:
        name, *arguments = first["mcpServers"]["council"]["args"]
        arguments = [argument.removeprefix("/path/to/") for argument in arguments]
        typer.main.get_command(app).commands[name].make_context(name, arguments)
    elif "answer" in first:
        moves = [(move.force, move.target or move.answer) for move in read_moves(code, Question(question="?"))]
        challenges = [("challenge", challenge["target"]) for challenge in first.get("challenges", [])]
        assert sorted(moves) == sorted([("propose", first["answer"]), *challenges])
    else:
        assert list((read_questions if "question" in first else read_traces)(write("block.jsonl", code)))


@pytest.fixture
def shell(cli, monkeypatch):
    """Run a line of commands. `shown` is what it prints, if the page says."""

    def council(arguments, shown, target):
        if arguments[0] == "serve":  # It starts on a free port, and stops at once.
            monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: None)
            arguments = ["0" if argument == "8080" else argument for argument in arguments]
        ran = cli(*arguments)
        assert ran.code == int("error: " in (shown or "")), ran.err
        if target:
            Path(target).write_text(ran.out)
        printed = ("" if target else ran.out) + ran.err
        return re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8080", printed).replace("openai/local/", "local/")

    def shell(line, shown=None):
        printed = ""
        for command in re.split(r" && |; ", re.sub(r"(^| )# .*", "", line)):
            command, _, target = command.partition(" > ")
            match shlex.split(command.removeprefix(".venv/bin/")):
                case ["council", *arguments]:
                    printed += council(arguments, shown, target)
                case ["cd", folder]:
                    monkeypatch.chdir(folder)
                case ["pip", "install", *_]:
                    assert set(re.findall(r"\w+", "".join(re.findall(r"\[.*?\]", command)))) <= set(EXTRAS)
                case [] | ["python3", "-m", "venv", ".venv"] | ["pytest"]:  # What led to this test.
                    pass
                case _:
                    pytest.fail(f"no check knows the command {command!r}")
        if shown is not None:
            assert_shown(shown, printed)

    return shell


@pytest.fixture
def follow(users_folder, with_scripted_seats, shell, write, request):
    """Do what a block tells the reader to do. Python blocks share their names."""
    names = {}

    def follow(block):
        code = block.code
        match block.kind:
            case "python":
                if "8080" in code:
                    code = code.replace("127.0.0.1:8080", request.getfixturevalue("served"))
                run_python(code, names, block.output)
                assert names.keys() - {"__builtins__", "print"}
            case "sh":
                for line in code.splitlines():
                    shell(line)
            case "console":
                before, *steps = re.split(r"^\$ ", code, flags=re.M)
                assert not before, "a console block begins with `$ `"
                for step in steps:
                    shell(*step.split("\n", 1))
            case "diff":
                old, new = (with_scripted_seats(line[1:]) for line in code.splitlines())
                config = Path("council.yaml")
                assert old in config.read_text()
                config.write_text(config.read_text().replace(old, new))
            case "yaml" if code.startswith("council:"):
                assert Grid(write("exp.yaml", code)).conditions
            case "yaml":
                assert Council.from_yaml(write("block.yaml", code)).config.seats
            case "json":
                check_json(code, write)
            case "csv":
                assert list(read_traces(write("block.csv", code)))
            case "toml":
                groups = tomllib.loads(code)["project"]["entry-points"]
                assert set(groups) == {"council.aggregators", "council.protocols"}
            case "indented":
                assert re.match(r"[^$>].* (=|∝|->) ", code), "only a formula or a diagram may go without a fence"
            case "text":
                pytest.fail("a text block is the output of the Python block before it, and this one has none")
            case _:
                pytest.fail(f"no check knows a block of the kind {block.kind!r}")

    return follow


@pytest.mark.parametrize("block", BLOCKS)
def test_a_block(block, follow):
    follow(block)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```python\nx = 1\nprint(x)  # 2\n```", "The page shows"),
        ("```python\nx = 1\nprint(x)\n# 2\n```", "The page shows"),
        ("```python\nx = 1\nprint(\n    x\n)  # 2\n```", "The page shows"),
        ("```python\nx = 1\nprint(x)  # 2\nprint(2)  # 1\n```", "The page shows"),
        ("```python\nx = 1\nif not x:\n    print(x)  # 1\n```", "The page shows"),
        ("```python\nx = 1\nprint(x)\n```\n\nIt prints:\n\n```text\n2\n```", "The page shows"),
        ("```python\nx = 1\nprint(x)\nprint(2)\n```\n```text\n1\n```", "The page shows"),
        ("- In a list:\n\n  ```console\n  $ council --version\n  council 0.0\n  ```", "The page shows"),
        ("```console\n$ council --version\n```", "The page shows"),
        ("```console\ncouncil --version\n```", "begins with"),
        ("```text\nWrote 60 rows\n```", "has none"),
        ("```sh\nls\n```", "no check knows"),
        ("```bash\ncouncil --version\n```", "no check knows"),
        ("~~~\ncouncil --version\n~~~", "no check knows"),
        ("    council --version", "without a fence"),
    ],
    ids=lambda value: value[:30],
)
def test_a_block_that_is_wrong_or_cannot_be_checked_fails(page, complaint, follow):
    [block] = blocks(page)
    with pytest.raises((AssertionError, pytest.fail.Exception), match=complaint):
        follow(block)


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
    for block in blocks(WHOLE[name].read_text()):
        follow(block)
    if name == "checkpoints":  # After the swap, the old seats are asked nothing but the check.
        assert sum(request.model.endswith("flan-t5-large") for request in provider.requests) == 30 + 1


def test_the_tutorial_shows_the_examples_council():
    shown = next(block.code for block in blocks(WHOLE["tutorial"].read_text()) if block.kind == "yaml")
    assert yaml.safe_load(shown) == yaml.safe_load((ROOT / "examples/grade_rag/council.yaml").read_text())


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_command_reference_is_current():
    remedy = "docs/commands.md is out of date: run `python -m tests.command_reference`"
    assert command_reference.PAGE.read_text() == command_reference.render(), remedy


def test_the_table_of_failures_is_the_one_that_the_code_follows():
    assert set(POLICIES) == set(get_args(FailureKind))
    page = (ROOT / "docs/long-runs.md").read_text()
    for kind, policy in POLICIES.items():
        wait = "" if policy.retry is Retry.NEVER else "as asked"
        against = "yes" if policy.counts_against_seat else "no"
        cells = [f"`{kind}`", policy.cause, policy.remedy or policy.retry.value, wait, against, policy.stops_run.value]
        assert f"| {' | '.join(cells)} |" in page


def test_every_setting_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in (*CouncilConfig.model_fields, *SeatConfig.model_fields) if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", [*PAGES, *EXAMPLES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
