"""A scripted OpenAI-compatible server on the loopback address, for real litellm to call."""

import contextlib
import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    status: int = 200
    body: object = ""
    headers: dict = field(default_factory=dict)
    drip: bool = False
    reset: bool = False


@dataclass
class Received:
    body: dict
    headers: dict
    at: float
    path: str = ""
    #: The one that the caller connected from.
    port: int = 0

    @property
    def model(self):
        """Gemini's is in the path."""
        return self.body.get("model") or re.search(r"models/([^:]+)", self.path)[1]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def moves(self):
        """The transcript that the seat was shown."""
        return [json.loads(line) for line in self.text.splitlines() if line.startswith('{"id"')]

    @property
    def number(self):
        """The N of a question worded "Question number N"."""
        return int(re.search(r"number (\d+)", self.text)[1])


def completion(text, finish="stop"):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return Http(body={"id": "x", "object": "chat.completion", "created": 1, "choices": [choice], "usage": usage})


def error(status, message="refused", **headers):
    return Http(status, {"error": {"message": message}}, {k.replace("_", "-"): v for k, v in headers.items()})


def claude_says(text, stop_reason="end_turn"):
    message = {"id": "x", "type": "message", "role": "assistant", "model": "claude", "stop_reason": stop_reason}
    usage = {"input_tokens": 100, "output_tokens": 10}
    return Http(body=message | {"content": [{"type": "text", "text": text}], "usage": usage})


def gemini_says(text, finish="STOP"):
    candidate = {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return Http(body={"candidates": [candidate], "usageMetadata": usage})


def ollama_says(text):
    counts = {"prompt_eval_count": 100, "eval_count": 10}
    return Http(body={"model": "m", "message": {"role": "assistant", "content": text}, "done": True, **counts})


def coded_error(status, message, /, **fields):
    return Http(status, {"error": {"message": message, **fields}})


def moves(*items):
    return json.dumps({"moves": list(items)})


def propose(answer, argument="Because."):
    return moves({"force": "propose", "answer": answer, "argument": argument})


def gold_of(number):
    return "yes" if number % 2 else "no"


def honest(request):
    return propose(gold_of(request.number))


def liar(request):
    return propose(gold_of(request.number + 1))


def numbered(count, start=0):
    return [
        {"id": f"q{n}", "question": f"Question number {n}?", "candidates": ["yes", "no"], "gold": gold_of(n)}
        for n in range(start, start + count)
    ]


class Provider(ThreadingHTTPServer):
    """A script is a reply, a function of the request, or a list of either whose last entry repeats."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripts, self.requests, self.lock = {}, [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def seat(self, name, script, **settings):
        self.scripts[f"model-{name}"] = list(script) if isinstance(script, list) else [script]
        return {"name": name, "model": f"openai/model-{name}", "api_base": self.url, **settings}

    def native(self, model, script, **settings):
        """A seat that litellm speaks to in the way of the provider that `model` names."""
        self.scripts[model.partition("/")[2]] = list(script) if isinstance(script, list) else [script]
        return {"name": "native", "model": model, "api_base": self.url.removesuffix("/v1"), **settings}

    def to(self, name):
        return [request for request in self.requests if request.model == f"model-{name}"]

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            script = self.scripts[request.model]
            step = script.pop(0) if len(script) > 1 else script[0]
        reply = step(request) if callable(step) else step
        return completion(reply) if isinstance(reply, str) else reply

    def handle_error(self, request, client_address):
        pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.answer(Received(body, headers, time.monotonic(), self.path, self.client_address[1]))
        if reply.reset:
            self.close_connection = True
            return
        is_text = isinstance(reply.body, str)
        payload = (reply.body if is_text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "text/html" if is_text else "application/json", "Content-Length": len(payload)}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        with contextlib.suppress(OSError):
            for piece in [payload[i : i + 1] for i in range(len(payload))] if reply.drip else [payload]:
                self.wfile.write(piece)
                time.sleep(0.2 * reply.drip)

    def log_message(self, *args):
        pass
