"""What a request must pass before it is parsed: the token, and the limit on its size."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from council.server.errors import error_response

_OPEN_PATHS = ("/health", "/docs", "/openapi.json")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Gate:
    def __init__(self, app: ASGIApp, token: str | None, max_body: int) -> None:
        self._app = app
        self._token = token
        self._max_body = max_body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._require_small(received)
            return message

        try:
            if scope["type"] == "http" and scope["path"] not in _OPEN_PATHS:
                self._admit(Headers(scope=scope))
        except HTTPException as refusal:
            response = error_response(refusal.status_code, refusal.detail, headers=refusal.headers)
            await response(scope, receive, send)
        else:
            await self._app(scope, counted, send)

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
            raise HTTPException(413, f"the body may have at most {self._max_body:,} bytes")


def _is_local_request(headers: Headers) -> bool:
    host = headers.get("host", "")
    origin = headers.get("origin", "//localhost")
    return _names_loopback(f"//{host}") and _names_loopback(origin)


def _names_loopback(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False
