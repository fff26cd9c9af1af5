"""One event loop for every model call in the process.

litellm's logging worker and connection pools, and our own limits, belong to one loop. Running that loop in a thread of
its own lets callers come from any thread, and from inside any other loop.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        # By process, because a forked child inherits the loop but not its thread.
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="council-loop", daemon=True).start()
        return _loops[os.getpid()]


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _loop())


def call_soon(callback: Callable[..., object], *arguments: object) -> None:
    _loop().call_soon_threadsafe(callback, *arguments)


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on the shared loop and block until it ends. Ctrl-C cancels it, and waits for it to clean up."""
    finished = threading.Event()

    async def watched() -> T:
        try:
            return await work
        finally:
            finished.set()

    future = submit(watched())
    try:
        return future.result()
    except BaseException:
        if future.cancel():
            finished.wait(timeout=10)
        raise


async def on_shared_loop(work: Coroutine[Any, Any, T]) -> T:
    if asyncio.get_running_loop() is _loop():
        return await work
    return await asyncio.wrap_future(submit(work))


def close_at_exit() -> None:
    """Call after importing litellm: exit handlers run last in, first out, and ours must run before its own."""
    atexit.register(_close)


def _close() -> None:
    async def wind_down() -> None:
        await sys.modules["litellm"].close_litellm_async_clients()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    if loop := _loops.get(os.getpid()):
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(wind_down(), loop).result(timeout=3)
