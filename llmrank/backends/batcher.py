"""Short batches for a local model, filled round-robin from the waiting queries."""

import asyncio
import os
import threading
import time
import traceback
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from llmrank.backends.hardware import is_cuda_fork_error, is_out_of_memory
from llmrank.core.errors import FatalError, JudgementError, LLMRankError
from llmrank.core.fork import per_process

Item = TypeVar("Item")
Result = TypeVar("Result")

_COALESCING_INTERVAL_SECONDS = 0.001
_MAX_COALESCING_INTERVALS = 10

_queue_key: ContextVar[object | None] = ContextVar("queue_key", default=None)
_batch_futures: ContextVar[Sequence[Future[Any]]] = ContextVar("batch_futures", default=())


@contextmanager
def share_query_queue() -> Iterator[None]:
    """Put everything that the block and its tasks submit to a `Batcher` into one queue."""
    token = _queue_key.set(object())
    try:
        yield
    finally:
        _queue_key.reset(token)


def is_batch_cancelled() -> bool:
    """Return whether every caller of the batch that runs in this thread has been cancelled."""
    futures = _batch_futures.get()
    return bool(futures) and all(future.cancelled() for future in futures)


@dataclass
class _Job(Generic[Item, Result]):
    """The items of one call, and their results by index."""

    items: Sequence[Item]
    next_index: int = 0
    results: dict[int, Result] = field(default_factory=dict)
    future: Future[list[Result]] = field(default_factory=Future)


class _Queues(Generic[Item, Result]):
    """A queue of jobs for each query, with the least recently served query first."""

    def __init__(self) -> None:
        self.lock, self.worker_count, self.submission_count = threading.Lock(), 0, 0
        self.by_query: OrderedDict[object, deque[_Job[Item, Result]]] = OrderedDict()


class Batcher(Generic[Item, Result]):
    """Runs a function on batches of items from concurrent queries, in worker threads.

    A batch takes one item from each query in turn, so a small query never waits for the whole of
    a large one. A cancelled caller's items are dropped, and only the running batches finish.
    Workers exit when the queues are empty, so a fork loses none. A batch that runs out of GPU
    memory is halved, and so are the later ones.

    Args:
        process_batch: Returns one result for each item of a batch.
        get_cost: Returns an item's cost, such as its length.
        batch_cost: A batch is full once the cost of its items reaches this value.
        workers: The maximum number of batches that run concurrently.
    """

    def __init__(
        self,
        process_batch: Callable[[list[Item]], Sequence[Result]],
        get_cost: Callable[[Item], int],
        batch_cost: int,
        workers: int = 1,
    ) -> None:
        self._process_batch, self._get_cost = process_batch, get_cost
        self._batch_cost, self._max_workers = batch_cost, workers

    @per_process
    def _queues(self) -> _Queues[Item, Result]:
        return _Queues()

    async def map(self, items: Sequence[Item]) -> list[Result]:
        """Return the result of each of `items`, or raise `JudgementError` if their batch fails."""
        return await self._enqueue_job(items, coalesce=False) if items else []

    async def submit(self, item: Item) -> Result:
        """Like `map` for one `item`, but wait briefly for concurrent calls to share its batch."""
        return (await self._enqueue_job([item], coalesce=True))[0]

    def _enqueue_job(self, items: Sequence[Item], coalesce: bool) -> asyncio.Future[list[Result]]:
        job, queues = _Job[Item, Result](items), self._queues
        with queues.lock:
            queues.by_query.setdefault(_queue_key.get() or job.future, deque()).append(job)
            queues.submission_count += 1
            new_worker_count = min(self._max_workers - queues.worker_count, len(items))
            queues.worker_count += new_worker_count
        for _ in range(new_worker_count):
            threading.Thread(target=self._run_worker, args=[coalesce], name="llmrank-model").start()
        return asyncio.wrap_future(job.future)

    def _run_worker(self, coalesce: bool) -> None:
        queues = self._queues
        for _ in range(_MAX_COALESCING_INTERVALS if coalesce else 0):
            previous_count = queues.submission_count
            time.sleep(_COALESCING_INTERVAL_SECONDS)
            if queues.submission_count == previous_count:
                break
        while True:
            with queues.lock:
                if not (batch := self._dequeue_batch(queues)):
                    queues.worker_count -= 1
                    return
            with _fork_barrier.track_batch():
                self._run_batch(batch)

    def _dequeue_batch(self, queues: _Queues[Item, Result]) -> list[tuple[_Job[Item, Result], int]]:
        batch, total_cost = [], 0
        while queues.by_query and total_cost < self._batch_cost:
            queue_key, jobs = queues.by_query.popitem(last=False)
            job = jobs[0]
            if not job.future.done():
                batch.append((job, job.next_index))
                total_cost += self._get_cost(job.items[job.next_index])
                job.next_index += 1
            if job.future.done() or job.next_index == len(job.items):
                jobs.popleft()
            if jobs:
                queues.by_query[queue_key] = jobs
        return batch

    def _run_batch(self, batch: list[tuple[_Job[Item, Result], int]]) -> None:
        _batch_futures.set([job.future for job, _ in batch])
        try:
            items = [job.items[index] for job, index in batch]
            results = list(zip(batch, self._process_batch(items), strict=True))
        except BaseException as error:  # a Rust panic in a tokenizer is not an Exception
            traceback.clear_frames(error.__traceback__)  # they hold the batch's GPU memory
            self._handle_failure(batch, error)
            return
        for (job, index), result in results:
            job.results[index] = result
            if len(job.results) == len(job.items):
                with suppress(InvalidStateError):  # the job was cancelled
                    job.future.set_result([job.results[key] for key in range(len(job.items))])

    def _handle_failure(
        self, batch: list[tuple[_Job[Item, Result], int]], error: BaseException
    ) -> None:
        """Rerun each job of `batch` alone, so that an invalid item fails only its own job."""
        if is_out_of_memory(error) and len(batch) > 1:
            cost = sum(self._get_cost(job.items[index]) for job, index in batch)
            self._batch_cost = max(1, min(self._batch_cost, cost // 2))
            self._run_batch(batch[::2])
            self._run_batch(batch[1::2])
            return
        jobs = {job.future: job for job, _ in batch}.values()
        if len(jobs) > 1:
            for job in jobs:
                self._run_batch([entry for entry in batch if entry[0] is job])
            return
        if is_cuda_fork_error(error):
            error = FatalError(
                "a model that was loaded on CUDA cannot run in a forked child: create the reranker "
                'after the fork, use the "spawn" start method, or pass device="cpu"'
            )
        elif not isinstance(error, LLMRankError):
            error = JudgementError(f"the local model failed: {error!r}")
        with suppress(InvalidStateError):
            batch[0][0].future.set_exception(error)


class _ForkBarrier:
    """Delays a fork until running batches end, or the child would inherit the locks they hold."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._batch_threads: set[int] = set()
        self._pending_fork_count = 0

    @contextmanager
    def track_batch(self) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: not self._pending_fork_count)
            self._batch_threads.add(threading.get_ident())
        try:
            yield
        finally:
            with self._condition:
                self._batch_threads.discard(threading.get_ident())
                self._condition.notify_all()

    def pause_batches(self) -> None:
        with self._condition:
            self._pending_fork_count += 1
            self._condition.wait_for(lambda: self._batch_threads <= {threading.get_ident()})

    def resume_batches(self) -> None:
        with self._condition:
            self._pending_fork_count -= 1
            self._condition.notify_all()


_fork_barrier = _ForkBarrier()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_fork_barrier.pause_batches,
        after_in_parent=_fork_barrier.resume_batches,
        after_in_child=lambda: _ForkBarrier.__init__(_fork_barrier),
    )
