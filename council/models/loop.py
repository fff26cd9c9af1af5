"""One event loop for every model call in the process.

litellm's connection pools, and our own limits, belong to one loop. Running that loop in a thread of its own
lets callers come from any thread, and from inside any other loop.
"""

import asyncio
import atexit
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

from council.base.forking import renew_after_fork

T = TypeVar("T")


class _SharedLoop:
    """The process's one event loop, started in a thread of its own on first use."""

    def __init__(self) -> None:
        self.running: asyncio.AbstractEventLoop | None = None
        self._starting = threading.Lock()
        self._inherited: list[object] = []
        renew_after_fork(self)

    def get(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self.running is None:
                self.running = asyncio.new_event_loop()
                threading.Thread(target=self.running.run_forever, name="council-loop", daemon=True).start()
            return self.running

    def renew(self) -> None:
        """Abandon the parent's loop after a fork, since a child inherits the loop but not its thread."""
        if self.running:
            # Collecting the parent's tasks would run their clean-up here.
            self._inherited += [self.running, asyncio.all_tasks(self.running)]
            # Its connections and its selector are still the parent's, and closing them here would leave the parent
            # deaf. aiohttp leaves alone those of a closed loop. Really closing the loop would change the selector too.
            self.running.is_closed = lambda: True  # type: ignore[method-assign]
            self.running.set_exception_handler(lambda loop, context: None)
        self.running = None
        self._starting = threading.Lock()


_shared = _SharedLoop()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(work, _shared.get())


def call_soon(callback: Callable[..., object], *arguments: object) -> None:
    _shared.get().call_soon_threadsafe(callback, *arguments)


def result_of(future: Future[T]) -> T:
    """Wait for a result in short steps: on Windows before Python 3.14, Ctrl-C can't interrupt a wait for a lock."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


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
        return result_of(future)
    except BaseException:
        if future.cancel():
            finished.wait(timeout=10)
        raise


async def on_shared_loop(work: Coroutine[Any, Any, T]) -> T:
    if asyncio.get_running_loop() is _shared.running:
        return await work
    return await asyncio.wrap_future(submit(work))


def close_at_exit() -> None:
    """Register our clean-up. Call after importing litellm: exit handlers run in reverse, and ours must run first."""
    atexit.register(_close)


def _close() -> None:
    async def wind_down() -> None:
        await sys.modules["litellm"].close_litellm_async_clients()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    if loop := _shared.running:
        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(wind_down(), loop).result(timeout=3)
