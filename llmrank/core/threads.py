"""Blocking work, such as loading or running a model, kept off the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from llmrank.core.fork import per_process

T = TypeVar("T")


def start_thread(function: Callable[..., T], *arguments: Any, daemon: bool = False) -> Future[T]:
    """Call `function(*arguments)` in a new thread, and return the future of its result.

    The interpreter waits for the thread before it exits, unless it is a `daemon`.
    """
    future: Future[T] = Future()

    def run_function() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(
        target=contextvars.copy_context().run, args=(run_function,), daemon=daemon
    ).start()
    return future


async def run_in_new_thread(function: Callable[..., T], *arguments: Any, daemon: bool = False) -> T:
    """Return `function(*arguments)`, called in a new thread, which may be a `daemon`.

    A thread pool would be slower: OpenMP keeps a team of workers for every live thread that has run
    torch, and idle teams slow the active one.
    """
    return await asyncio.wrap_future(start_thread(function, *arguments, daemon=daemon))


class AsyncOnce:
    """Awaiting a call runs `load` in a thread, once. After a failure, the next caller retries.

    What was loaded before a fork stays loaded in the child.
    """

    def __init__(self, load: Callable[[], None]) -> None:
        self._load, self._is_done = load, False

    @per_process
    def _attempts(self) -> list[asyncio.Future[None]]:
        return []

    async def __call__(self) -> None:
        """Return once `load` has succeeded, or raise its error."""
        if self._is_done:
            return
        attempts = self._attempts
        if not attempts or (attempts[0].done() and attempts[0].exception()):
            attempts[:] = [asyncio.ensure_future(run_in_new_thread(self._load))]
        await asyncio.shield(attempts[0])
        self._is_done = True
