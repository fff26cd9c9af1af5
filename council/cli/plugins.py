"""`--plugin`, which every command takes that may have to know a rule or a protocol by its name."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from council.cli.options import with_option

Plugin = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, and use its rules and protocols by name. Repeatable."),
]


def with_plugin(command: Callable[..., None]) -> Callable[..., None]:
    def run(*, plugin: list[Path] | None = None, **arguments: Any) -> None:
        from council.base.terminal import stdout_reserved

        # A plugin may print, whether it is a file or installed, and JSON and MCP must stay whole.
        with stdout_reserved():
            if plugin:
                from council.config.plugins import load_plugins

                load_plugins(plugin)
            command(**arguments)

    return with_option(command, run, "plugin", Plugin, None)
