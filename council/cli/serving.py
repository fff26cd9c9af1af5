"""`council serve` and `council mcp`."""

import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from council.cli.options import AuditLogFile, Config

if TYPE_CHECKING:
    from council.server.service import Service

TOKEN_VARIABLE = "COUNCIL_TOKEN"
MAX_QUEUE = 256

Cap = Annotated[
    float | None,
    typer.Option(min=0, help="Refuse once this many dollars are spent, over restarts and all servers on that log."),
]


def serve(
    config: Config,
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8080,
    host: Annotated[
        str, typer.Option(help=f"Any address but loopback needs a token in ${TOKEN_VARIABLE}.")
    ] = "127.0.0.1",
    traces: AuditLogFile = None,
    budget: Cap = None,
    max_body: Annotated[int, typer.Option(min=1, help="The largest request, in bytes.")] = 1_000_000,
    max_queue: Annotated[int, typer.Option(min=1, help="The most deliberations under way at once.")] = MAX_QUEUE,
    grace: Annotated[int, typer.Option(min=0, help="Seconds that requests under way get on shutdown.")] = 25,
) -> None:
    """Serve the council over HTTP, also as an OpenAI model."""
    from council.base.extras import require_extra

    require_extra("serve", "the server", "fastapi", "fastapi_offline", "prometheus_client", "uvicorn")
    import socket

    from council.base.errors import CouncilError
    from council.base.terminal import say, warn
    from council.server.app import create_app
    from council.server.connections import http_server
    from council.server.gate import is_loopback

    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if not token and not is_loopback(host):
        raise CouncilError(f"serving on {host} needs a bearer token: set {TOKEN_VARIABLE}")
    service, held = _service(config, traces, budget, max_queue)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        check = service.council.check(call=False)
        warn(check.warnings if check.calibrated else [f"not calibrated: {'; '.join(check.warnings)}"])
        warn(f"seat {seat.seat}: {seat.detail}" for seat in check.seats if not seat.ok)
        address = f"[{host}]" if ":" in host else host
        say(f"Serving http://{address}:{listener.getsockname()[1]}; {held}")
        http_server(create_app(service, token, max_body), grace).run([listener])


def mcp(config: Config, traces: AuditLogFile = None, budget: Cap = None) -> None:
    """Offer the council as MCP tools, over stdin and stdout."""
    from council.base.extras import require_extra

    require_extra("mcp", "the MCP server", "mcp")
    from council.base.terminal import stdout
    from council.server.mcp_tools import mcp_server

    service, _ = _service(config, traces, budget, MAX_QUEUE)
    with redirect_stdout(stdout()):
        mcp_server(service).run("stdio")


def _service(config: Path, traces: Path | None, budget: float | None, max_queue: int) -> tuple["Service", str]:
    """The service for a council file, and a sentence on what its log holds."""
    from council.api import Council
    from council.base.errors import CouncilError
    from council.files.audit_log import AuditLog, audit_log_of
    from council.server.service import Service

    council = Council.from_yaml(config)
    log = AuditLog(traces or audit_log_of(config))
    try:
        earlier = log.open()
    except (CouncilError, OSError) as error:
        raise CouncilError(f"the server can't keep its traces: {error}; name another file with --traces") from None
    return Service(council, log, max_queue, budget), f"{log.path} holds {earlier:,} traces."
