"""Write docs/commands.md from each command's --help: python -m tests.command_reference"""

import re
from collections import Counter
from pathlib import Path

import typer

from council.cli import JOBS, app

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
HEAD = """\
# Commands

This page is generated from `--help`. Every command takes `--help`, and `-v` to log to stderr (`-vv` for every call).
A failure is one line on stderr; `COUNCIL_DEBUG=1` shows its traceback. `council --version` prints the version.
"""
SHARED_BY = 3
PLAIN_TYPE = re.compile(r" <(str|path|list\[\w+\])>| range(?=>)")


def help_of(command, kind):
    """The name and the help of each of a command's arguments, or of its options."""
    context = typer.Context(command)
    return [x.get_help_record(context) for x in command.params if x.param_type_name == kind and x.name != "verbose"]


def table(records):
    rows = [[f"`{PLAIN_TYPE.sub('', name)}`", " ".join(text.split())] for name, text in records]
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join(["| Argument | Meaning |", "|---|---|", *lines]) if rows else ""


def render():
    commands = typer.main.get_command(app).commands
    uses = Counter(option for command in commands.values() for option in help_of(command, "option"))
    shared = [option for option, times in uses.items() if times >= SHARED_BY]
    parts = [HEAD.strip()]
    for job, functions in JOBS.items():
        parts.append(f"## {job}")
        for command in (commands[function.__name__] for function in functions):
            options = help_of(command, "option")
            own = [*help_of(command, "argument"), *(option for option in options if option not in shared)]
            flags = ", ".join(f"`{name.split()[0]}`" for name, text in options if (name, text) in shared)
            also = f"[Shared flags](#shared-flags): {flags}." if flags else ""
            parts += [f"### {command.name}", " ".join(command.help.split()), table(own), also]
    parts += ["## Shared flags", table(sorted(shared))]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
