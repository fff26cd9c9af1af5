import re

import typer

from council import Council
from council.cli import app
from tests.provider import error, honest, liar, numbered, propose


def test_help_imports_nothing_heavy(python):
    ran = python("-X", "importtime", "-m", "council", "--help")
    assert "calibrate" in ran.out
    assert not {"numpy", "pydantic", "litellm", "torch"} & {line.split()[-1] for line in ran.err.splitlines()}


def test_help_lists_every_command_under_one_job_with_a_whole_summary_on_one_line(cli):
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?:  .*\n)+)", cli("--help").out, re.M))
    assert list(sections) == ["Options", "Grade and measure", "Operate", "Research"]
    del sections["Options"]
    listed = [(job, *line.split(maxsplit=1)) for job, lines in sections.items() for line in lines.splitlines()]
    commands = typer.main.get_command(app).commands
    assert sorted(name for _, name, *_ in listed) == sorted(commands)
    assert [
        name for _, name, summary in listed if summary != re.match(r"(?s).*?\.(?!\S)", commands[name].help)[0]
    ] == []
    jobs = {name: job for job, name, _ in listed}
    assert [jobs[name] for name in ("measure", "serve", "stress")] == list(sections)


def test_init_writes_a_valid_file_once(cli):
    assert cli("init").code == 0
    assert len(Council.from_yaml("council.yaml").config.seats) == 3
    assert "already exists" in cli("init").err


def test_check_names_what_is_wrong(cli, provider, write):
    seats = [provider.seat("fine", propose("an elephant")), provider.seat("locked", error(401, "bad key"))]
    ran = cli("check", write("c.yaml", {"seats": seats}))
    assert ran.code == 1
    assert "FAILED locked (openai/model-locked): auth: HTTP 401: bad key" in ran.out
    assert "ok     fine" in ran.out
    assert "there is no fit" in ran.out


def test_calibrate_and_ask(cli, provider, write):
    config = write(
        "c.yaml", {"seats": [provider.seat("a", honest), provider.seat("b", liar)], "protocol": {"rounds": 1}}
    )
    summary = cli("calibrate", config, write("l.jsonl", numbered(16)), "--json").json
    assert (summary["labels"], summary["seats"]["b"]["accuracy"]) == (16, 0)
    assert "Saved" in cli("calibrate", config, "l.jsonl").out
    verdict = cli("ask", config, "Question number 33?", "--candidates", "yes, no", "--json").json
    assert (verdict["answer"], verdict["calibrated"]) == ("yes", True)
    assert {"confidence", "posterior", "warnings", "evidence", "usage", "trace"} <= set(verdict)
    shown = cli("ask", config, "Question number 33?", "--candidates", "yes,no").out
    assert all(part in shown for part in ("proposes yes", "█", "inverted", "Answer: yes", "cost unknown"))


def test_model_text_cannot_drive_the_terminal(cli, provider, write):
    config = write("c.yaml", {"seats": [provider.seat("a", propose("yes", "\x1b[2J[bold]loud[/] :smile:"))]})
    ran = cli("ask", config, "[/red]?", "--candidates", "yes,no")
    assert "\x1b" not in ran.out
    assert "[bold]loud[/] :smile:" in ran.out
    assert ran.err.startswith("warning: not calibrated")


def test_a_failure_is_one_line(cli):
    ran = cli("ask", "missing.yaml", "Well?")
    assert (ran.code, ran.out, ran.err) == (1, "", "error: can't read missing.yaml: No such file or directory\n")
