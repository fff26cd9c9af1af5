"""The server, in a thread, on a free loopback port."""

import socket
import threading
from contextlib import contextmanager

from council.files.trace_log import TraceLog
from council.server.app import create_app
from council.server.connections import http_server


@contextmanager
def serving(council, log, token=None, max_queue=256):
    app = create_app(council, TraceLog(log), token, 10_000, max_queue)
    listener = socket.create_server(("127.0.0.1", 0))
    server = http_server(app, grace=25)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
