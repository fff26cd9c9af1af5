"""The server, in a thread, on a free loopback port."""

import socket
import threading
from contextlib import contextmanager

import uvicorn

from council.files.trace_log import TraceLog
from council.server.app import create_app


@contextmanager
def serving(council, log, token=None, max_queue=256):
    app = create_app(council, TraceLog(log), token, 10_000, max_queue)
    listener, server = socket.create_server(("127.0.0.1", 0)), uvicorn.Server(uvicorn.Config(app, log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
