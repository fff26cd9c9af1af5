"""Write docs/commands.md from each command's --help: python -m tests.command_reference"""

from pathlib import Path

from typer.testing import CliRunner

from council.cli import app

PAGE = Path(__file__).parent.parent / "docs" / "commands.md"
HEAD = """\
# Commands

Generated from `--help`. A failure is one line on stderr; `COUNCIL_DEBUG=1` shows its traceback.
`council --version` prints the version.
"""


def render():
    def section(name):
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="council", catch_exceptions=False)
        return f"\n## {name}\n\n```text\n{shown.stdout}```\n"

    return HEAD + "".join(section(command.callback.__name__) for command in app.registered_commands)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
