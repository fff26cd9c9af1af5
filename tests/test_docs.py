"""The manual's code and commands are run, against a scripted provider."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

from council import Council, read_questions, read_traces
from council.cli import app
from council.config.schema import CouncilConfig, SeatConfig
from council.models.policy import POLICIES, Retry
from council.protocols.records import FailureKind
from tests.serving import serving

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, (language, code) in enumerate(re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M))
    if language in ("python", "sh", "yaml", "json", "csv") and "venv" not in code
]


@pytest.fixture
def served(users_folder, tmp_path):
    with serving(Council.from_yaml(tmp_path / "council.yaml"), tmp_path / "served.jsonl") as address:
        yield address


@pytest.mark.parametrize(("language", "code"), BLOCKS)
def test_a_block(language, code, users_folder, cli, write, request):
    if language == "python":
        names = {}
        exec(code.replace("127.0.0.1:8080", request.getfixturevalue("served")) if "8080" in code else code, names)
        assert names.keys() - {"__builtins__"}
    elif language == "sh":
        for line in code.splitlines():
            command, _, target = line.partition(" > ")
            ran = cli(*shlex.split(command, comments=True)[1:])
            assert ran.code == 0, ran.err
            write(target or "stdout", ran.out)
    elif language == "yaml":
        assert Council.from_yaml(write("block.yaml", code)).config.seats
    else:
        path = write(f"block.{language}{'l' * (language == 'json')}", code)
        is_questions = language == "json" and "question" in json.loads(code.splitlines()[0])
        assert list(read_questions(path) if is_questions else read_traces(path))


def test_the_command_reference_is_current(cli):
    helps = [cli(command.callback.__name__, "--help").out for command in app.registered_commands]
    expected = "# Commands\n\nGenerated from `--help`. "
    expected += "A failure is one line on stderr; `COUNCIL_DEBUG=1` shows its traceback.\n"
    expected += "`council --version` prints the version.\n"
    expected += "".join(f"\n## {text.split()[2]}\n\n```text\n{text}```\n" for text in helps)
    page = ROOT / "docs/commands.md"
    current = page.read_text()
    if current != expected:
        page.write_text(expected)
    assert current == expected, "docs/commands.md was out of date, and has now been rewritten"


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], anchor
