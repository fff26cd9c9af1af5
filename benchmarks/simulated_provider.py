"""A simulated provider on the loopback address, in a process of its own. The model's name says how it behaves."""

import asyncio
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

REPLY = json.dumps({"moves": [{"force": "propose", "answer": "yes", "argument": "It follows from the facts. " * 12}]})


@contextmanager
def running() -> Iterator[str]:
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


async def serve() -> None:
    dice, arrivals, bodies = random.Random(0), [], []

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        arrivals.append(time.monotonic())
        if body["model"] == "recorded":
            bodies.append(body)
        if body["model"] == "slow":
            await asyncio.sleep(1)
        if body["model"] == "faulty" and dice.random() < 0.2:
            fault = dice.choice([429, 500, "reset", "hang", "garbage"])
            if fault == "reset":
                request.transport.abort()
            if fault == "hang":
                await asyncio.sleep(30)
            return web.Response(status=fault if isinstance(fault, int) else 200, text="<html>Oops</html>")
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": REPLY}}
        return web.json_response(
            {"id": "x", "choices": [choice], "usage": {"prompt_tokens": 500, "completion_tokens": 80}}
        )

    async def drain(request: web.Request) -> web.Response:
        response = web.json_response({"arrivals": arrivals, "bodies": bodies})
        arrivals.clear()
        bodies.clear()
        return response

    app = web.Application()
    app.add_routes([web.post("/chat/completions", complete), web.get("/log", drain)])
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.sleep(3600)


if __name__ == "__main__":
    asyncio.run(serve())
