"""uvicorn, with deadlines that keep a stalled client from holding a connection or the process."""

import asyncio

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

SECONDS_FOR_HEADERS = 15.0


class _Connection(H11Protocol):
    """A connection with a deadline for headers. uvicorn's own starts only after a reply, and stops at any byte."""

    _headers_due: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_headers()

    def on_response_complete(self) -> None:
        self._headers_due.cancel()
        self._expect_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._headers_due.cancel()
        super().connection_lost(exc)

    def _expect_headers(self) -> None:
        self._headers_due = self.loop.call_later(SECONDS_FOR_HEADERS, self._close_unless_answering)

    def _close_unless_answering(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()


def http_server(app: ASGIApp, grace: int) -> uvicorn.Server:
    """A uvicorn server. On shutdown, requests under way have `grace` seconds before they are cancelled."""
    return uvicorn.Server(uvicorn.Config(app, http=_Connection, timeout_graceful_shutdown=grace, log_level="warning"))
