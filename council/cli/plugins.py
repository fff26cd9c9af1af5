"""`--plugin`, which every command takes that may have to know a rule or a protocol by its name."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, TextIO, cast

import typer

from council.cli.options import with_option

Plugin = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, and use its rules and protocols by name. Repeatable."),
]


class _Stdout:
    """Standard output, except to a plugin and whatever it calls. They get stderr, so that JSON and MCP stay whole."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout

    def __getattr__(self, name: str) -> Any:
        from council.base.names import PLUGIN_PREFIX

        callers = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(inspect.currentframe()))
        return getattr(sys.stderr if any(x.startswith(PLUGIN_PREFIX) for x in callers) else self._stdout, name)


@contextmanager
def _using(paths: list[Path] | None) -> Iterator[None]:
    if not paths:
        yield
        return
    from council.config.plugins import load_plugins

    with redirect_stdout(sys.stderr):
        load_plugins(paths)
    with redirect_stdout(cast(TextIO, _Stdout(sys.stdout))):
        yield


def with_plugin(command: Callable[..., None]) -> Callable[..., None]:
    def run(*, plugin: list[Path] | None = None, **arguments: Any) -> None:
        with _using(plugin):
            command(**arguments)

    return with_option(command, run, "plugin", Plugin, None)
