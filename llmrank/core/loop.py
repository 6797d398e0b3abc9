"""The background event loop that runs all of llmrank's coroutines, and its time source.

Connections, limits and locks live on it, so a reranker can be shared by threads, by other loops
and by a notebook's sync calls.
"""

import asyncio
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any, TypeVar

from llmrank.core.errors import InputError
from llmrank.core.fork import per_process

T = TypeVar("T")

_LOOP_THREAD_NAME = "llmrank-loop"

# The loop on which `arerank` was awaited. The user's sessions and locks belong to that loop.
caller_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("caller_loop", default=None)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run `coroutine` on the background loop, and block until its result or error is available.

    Ctrl-C cancels it, and waits up to 10 seconds for its cleanup.

    Raises:
        InputError: The caller is on the background loop, where blocking would deadlock.
    """
    if threading.current_thread().name == _LOOP_THREAD_NAME:
        coroutine.close()
        raise InputError("a blocking call inside a stage would deadlock: await `arerank` instead")
    finished = threading.Event()

    async def run_and_signal() -> T:
        caller_loop.set(None)
        try:
            return await coroutine
        finally:
            finished.set()

    future = runtime.submit_coroutine(run_and_signal())
    try:
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        finished.wait(10)
        raise


async def run_async(coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` on the background loop, from any loop. Cancellation propagates to it."""
    token = caller_loop.set(asyncio.get_running_loop())
    try:
        future = runtime.submit_coroutine(coroutine)
    finally:
        caller_loop.reset(token)
    return await asyncio.wrap_future(future)


def get_time() -> float:
    """Return the runtime's monotonic time in seconds. Any thread may call it."""
    return runtime.get_time()


class Runtime:
    """The background event loop, and the time source that agrees with its timers.

    Replace `runtime` by a subclass to run llmrank on virtual time.
    """

    def get_time(self) -> float:
        """Return the monotonic time in seconds."""
        return time.monotonic()  # not `loop.time()`: uvloop's is stale while the loop is idle

    def submit_coroutine(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Schedule `coroutine` on the event loop from any thread, and return its future."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    @per_process
    def _loop(self) -> asyncio.AbstractEventLoop:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name=_LOOP_THREAD_NAME, daemon=True).start()
        return loop


runtime = Runtime()
