"""The server, in a thread, on a free loopback port."""

import socket
import threading
from contextlib import contextmanager

from council.files.audit_log import AuditLog
from council.server.app import create_app
from council.server.connections import http_server
from council.server.service import Service


@contextmanager
def serving(council, log, token=None, max_queue=256, budget=None):
    app = create_app(Service(council, AuditLog(log), max_queue, budget), token, 10_000)
    listener = socket.create_server(("127.0.0.1", 0))
    server = http_server(app, grace=25)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
