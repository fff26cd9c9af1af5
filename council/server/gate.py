"""What a request must pass before it is parsed: the token, and the limits on its size and on its time."""

import asyncio
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from council.server.errors import error_response

SECONDS_FOR_BODY = 15.0
#: The script and the style of /docs.
DOCS_FILES = "/docs-files"
_OPEN_PATHS = ("/health", "/docs", "/openapi.json")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Gate:
    """ASGI middleware that checks the token, and limits a body's size and the time that it takes to arrive."""

    def __init__(self, app: ASGIApp, token: str | None, max_body: int) -> None:
        self._app = app
        self._token = token
        self._max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        answering = False

        async def watched(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            if scope["path"] not in _OPEN_PATHS and not scope["path"].startswith(f"{DOCS_FILES}/"):
                self._admit(Headers(scope=scope))
            await self._app(scope, self._limited(receive), watched)
        except HTTPException as refusal:
            await error_response(refusal.status_code, refusal.detail, headers=refusal.headers)(scope, receive, send)
        except asyncio.CancelledError:  # Only a shutdown cancels a request, and uvicorn would report it as a crash.
            if not answering:
                await error_response(503, "the server is shutting down")(scope, receive, send)

    def _limited(self, receive: Receive) -> Receive:
        received = 0
        due: float | None = asyncio.get_running_loop().time() + SECONDS_FOR_BODY

        async def limited() -> Message:
            nonlocal received, due
            try:
                async with asyncio.timeout_at(due):
                    message = await receive()
            except TimeoutError:
                reason = f"the body did not arrive within {SECONDS_FOR_BODY:g} s"
                raise HTTPException(408, reason, {"Connection": "close"}) from None
            if not message.get("more_body"):
                due = None
            received += len(message.get("body", b""))
            self._require_small(received)
            return message

        return limited

    def _admit(self, headers: Headers) -> None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.strip().encode(), self._token.encode()):
                raise HTTPException(401, "a valid bearer token is needed", {"WWW-Authenticate": "Bearer"})
        # Otherwise any web page open on this machine could spend the council's money.
        elif not _is_local_request(headers):
            raise HTTPException(403, "without a token, this server answers only requests made on and to loopback")
        self._require_small(int(headers.get("content-length", 0)))

    def _require_small(self, size: int) -> None:
        if size > self._max_body:
            raise HTTPException(413, f"the body may have at most {self._max_body:,} bytes (--max-body)")


def _is_local_request(headers: Headers) -> bool:
    host = headers.get("host", "")
    origin = headers.get("origin", "//localhost")
    return _names_loopback(f"//{host}") and _names_loopback(origin)


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
