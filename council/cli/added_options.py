"""The options that are added to the commands: `-v` to all, and `--plugin` to those that may meet a rule's name."""

import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Verbose = Annotated[
    int, typer.Option("--verbose", "-v", count=True, show_default=False, help="Log to stderr; twice for every call.")
]
Plugin = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", help="Run this file, and use its rules and protocols by name. Repeatable."),
]


class _PlainFormatter(logging.Formatter):
    """Strips control characters, since a log line can quote a provider or a model that would drive the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        from council.base.terminal import plain

        return plain(super().format(record))


def log_to_stderr(verbose: int) -> None:
    if not verbose:
        return
    handler = logging.StreamHandler()
    handler.setFormatter(_PlainFormatter("%(asctime)s %(levelname)s %(message)s", "%H:%M:%S"))
    logger = logging.getLogger("council")
    logger.handlers = [handler]
    logger.setLevel(logging.INFO if verbose == 1 else logging.DEBUG)


def with_verbose(command: Callable[..., None]) -> Callable[..., None]:
    def run(*, verbose: int = 0, **arguments: Any) -> None:
        log_to_stderr(verbose)
        command(**arguments)

    return _with_option(command, run, "verbose", Verbose, 0)


def with_plugin(command: Callable[..., None]) -> Callable[..., None]:
    def run(*, plugin: list[Path] | None = None, **arguments: Any) -> None:
        from council.base.terminal import stdout_reserved

        # A plugin may print, whether it is a file or installed, and JSON and MCP must stay whole.
        with stdout_reserved():
            if plugin:
                from council.config.plugins import load_plugins

                load_plugins(plugin)
            command(**arguments)

    return _with_option(command, run, "plugin", Plugin, None)


def _with_option(
    command: Callable[..., None], run: Callable[..., None], name: str, annotation: Any, default: object
) -> Callable[..., None]:
    """`run`, which typer will take for `command` with one more option."""
    signature = inspect.signature(command)
    option = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    functools.update_wrapper(run, command)
    run.__annotations__ = command.__annotations__ | {name: annotation}
    run.__dict__["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), option])
    return run
