"""Helpers for running and cancelling asyncio tasks."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def run_concurrently(
    items: Iterable[T], handler: Callable[[T], Awaitable[object]], max_concurrency: int
) -> None:
    """Await `handler` for each of `items`, at most `max_concurrency` at a time.

    `items` is consumed lazily. The first error cancels the other handlers, and is raised without
    an `ExceptionGroup` around it.
    """
    iterator = iter(items)

    async def run_worker() -> None:
        for item in iterator:
            await handler(item)
            await asyncio.sleep(0)  # cached work never suspends, which would block cancellation

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(max_concurrency):
                group.create_task(run_worker())
    except ExceptionGroup as errors:
        first_error = errors.exceptions[0]
        raise first_error from first_error.__cause__


async def cancel_and_wait(tasks: Sequence[asyncio.Task[T]]) -> None:
    """Cancel `tasks`, and wait until they have cleaned up. Their errors are discarded."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def discard_exception(task: asyncio.Future[T]) -> None:
    """Mark the exception of `task` as retrieved, if it has one, so that asyncio logs nothing."""
    if task.done() and not task.cancelled():
        task.exception()
