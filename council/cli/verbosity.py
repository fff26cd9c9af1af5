"""`-v`, which every command takes."""

import logging
from collections.abc import Callable
from typing import Annotated, Any

import typer

from council.cli.options import with_option

Verbose = Annotated[
    int, typer.Option("--verbose", "-v", count=True, show_default=False, help="Log to stderr; twice for every call.")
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

    return with_option(command, run, "verbose", Verbose, 0)
