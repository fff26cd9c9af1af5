"""`council serve`."""

import os
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from council.cli.options import Config

TOKEN_VARIABLE = "COUNCIL_TOKEN"


def serve(
    config: Config,
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8080,
    host: Annotated[
        str, typer.Option(help=f"Any address but loopback needs a token in ${TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    traces: Annotated[Path | None, typer.Option(help="Where traces are appended. Default: NAME.served.jsonl.")] = None,
    max_body: Annotated[int, typer.Option(min=1, help="The largest request, in bytes.")] = 1_000_000,
    max_queue: Annotated[int, typer.Option(min=1, help="The most deliberations under way at once.")] = 256,
    grace: Annotated[int, typer.Option(min=0, help="Seconds that requests under way get on shutdown.")] = 25,
) -> None:
    """Serve the council over HTTP, also as an OpenAI model."""
    from council.base.errors import CouncilError

    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise CouncilError("serving needs the `serve` extra: pip install 'bda-council[serve]'")
    import socket

    from council.api import Council
    from council.cli.terminal import warn
    from council.files.trace_log import TraceLog
    from council.server.app import create_app
    from council.server.connections import http_server
    from council.server.gate import is_loopback

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not token and not is_loopback(host):
        raise CouncilError(f"serving on {host} needs a bearer token: set {TOKEN_VARIABLE}")
    council = Council.from_yaml(config)
    with ExitStack() as stack:
        try:
            log = stack.enter_context(TraceLog(traces or config.with_suffix(".served.jsonl")))
            log.create()
        except CouncilError as error:
            raise CouncilError(f"the server can't keep its traces: {error}; name another file with --traces") from None
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = stack.enter_context(socket.create_server((host, port), family=family))
        earlier = sum(1 for _ in log.recover())
        check = council.check(call=False)
        warn(check.warnings if check.calibrated else [f"not calibrated: {'; '.join(check.warnings)}"])
        warn(f"seat {seat.seat}: {seat.detail}" for seat in check.seats if not seat.ok)
        address = f"[{host}]" if ":" in host else host
        print(f"Serving http://{address}:{listener.getsockname()[1]}; {log.path} holds {earlier:,} traces.", flush=True)
        app = create_app(council, log, token, max_body, max_queue)
        http_server(app, grace).run([listener])
