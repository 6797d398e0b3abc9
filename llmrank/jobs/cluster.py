"""A job on Ray Data, with one copy of the model for each worker.

The workers share one actor, which runs on the driver's node because it opens the job's SQLite
files. So `max_cost` is one limit, and a killed worker's successor finds the answers that it stored.
The driver keeps the job's lock, and receives each result from the actor as soon as it is complete.

The pending queries are spooled to a file, from which the actor serves one chunk at a time, and the
queue of results is bounded. So no process holds the whole input or output in memory.
"""

import asyncio
import os
import pickle
import shutil
import site
import sqlite3
import sys
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import Any, cast

from llmrank.core import secrets
from llmrank.core.context import JobScope
from llmrank.core.environment import require_extra
from llmrank.core.errors import FatalError
from llmrank.core.ledger import CostLedger
from llmrank.core.loop import run_blocking
from llmrank.core.usage import Usage
from llmrank.jobs.state import SPOOL_FILE_NAME, JobState
from llmrank.jobs.task import JobTask, QueryResult, ResultHandler, process_queries
from llmrank.middleware.budget import CostLimiter

_MAX_CHUNK_QUERY_COUNT = 256
_CHUNKS_PER_WORKER = 4
_MAX_QUEUED_RESULTS = 64
# Every run rebuilds the spool, so it needs no durability.
_SPOOL_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS queries (position INTEGER PRIMARY KEY, chunk_index INTEGER, query BLOB);
CREATE INDEX IF NOT EXISTS queries_by_chunk ON queries (chunk_index)"""


def run_on_ray(
    task: JobTask, state: JobState, worker_count: int, handle_result: ResultHandler, usage: Usage
) -> None:
    """Process a job's pending queries on Ray Data.

    It uses the cluster that Ray is connected to, or RAY_ADDRESS, or else starts a local one.

    Args:
        task: What to do with each query. It is pickled for the workers, without its secrets.
        state: The job's state.
        worker_count: The number of worker actors.
        handle_result: Called once for each query, on one background thread of this process.
        usage: Where the billed calls, tokens and cost of each result are added.

    Raises:
        FatalError: A worker had to stop the job.
    """
    require_extra("ray", "ray")
    if not state.count_pending():
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if "RAY_ADDRESS" not in os.environ and "ray" not in sys.modules:
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # listen on loopback only
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    def receive_results() -> None:
        results = iter(lambda: ray.get(actor.take_result.remote()), None)
        try:
            for position, result in results:
                usage.add_in_place(result.usage.select_billing())
                handle_result(position, result)
        finally:  # if a callback raised, the workers must neither keep paying nor block forever
            ray.get(actor.stop_job.remote())
            deque(results, maxlen=0)

    with _connect_to_cluster() as environment, ExitStack() as cleanup:
        pickled_task = ray.cloudpickle.dumps(task)  # this registers the task's secrets
        cleanup.callback((state.directory / SPOOL_FILE_NAME).unlink, missing_ok=True)
        chunk_count = _spool_queries(state, worker_count)
        driver_node = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), False)
        actor = ray.remote(num_cpus=0, scheduling_strategy=driver_node)(_JobActor).remote(
            state.directory.absolute(), state.ledger.max_cost, state.shared_ledger_path
        )
        cleanup.callback(ray.kill, actor)  # the cluster may be the user's, and outlive the job
        # Not a constructor argument, since Ray stores those.
        ray.get(actor.set_secrets.remote(secrets.secret_registry))
        receiver = cleanup.enter_context(ThreadPoolExecutor(1)).submit(receive_results)
        try:
            worker_arguments = pickled_task, actor, state.ledger.max_cost, worker_count, environment
            _map_chunks(task, chunk_count, worker_count, worker_arguments)
        finally:
            error = ray.get(actor.close.remote())
            receiver.result()
        if error:
            raise error


def _open_spool(job_directory: Path) -> sqlite3.Connection:
    path = job_directory / SPOOL_FILE_NAME
    spool = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    return spool.executescript(_SPOOL_SCHEMA).connection


def _spool_queries(state: JobState, worker_count: int) -> int:
    """Write the pending queries of `state` to a new spool file, and return the number of chunks."""
    from ray import cloudpickle  # metadata may be of a class that the workers cannot import

    query_count = state.count_pending()
    chunk_size = query_count // (_CHUNKS_PER_WORKER * worker_count)
    chunk_size = max(1, min(chunk_size, _MAX_CHUNK_QUERY_COUNT))
    rows = (
        (position, index // chunk_size, cloudpickle.dumps(query))
        for index, (position, query) in enumerate(state.iter_pending())
    )
    (state.directory / SPOOL_FILE_NAME).unlink(missing_ok=True)  # left by a killed run
    with closing(_open_spool(state.directory)) as spool:
        spool.executemany("INSERT INTO queries VALUES (?, ?, ?)", rows)
    return ceil(query_count / chunk_size)


def _map_chunks(
    task: JobTask, chunk_count: int, worker_count: int, worker_arguments: tuple[object, ...]
) -> None:
    import ray.data

    context, resources = ray.data.DataContext.get_current(), ray.cluster_resources()
    context.enable_progress_bars = context.print_on_execution_start = False
    gpu_count = resources.get("GPU", 0) if task.has_local_model else 0
    rows = [{"chunk_index": index} for index in range(chunk_count)]
    ray.data.from_items(rows, override_num_blocks=chunk_count).map_batches(
        _Worker,
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(size=worker_count),
        fn_constructor_args=worker_arguments,
        num_cpus=resources["CPU"] // worker_count or 0.01,
        num_gpus=1 / ceil(worker_count / gpu_count) if gpu_count else 0,  # a share lies on one GPU
    ).materialize()


@contextmanager
def _connect_to_cluster() -> Iterator[dict[str, str]]:
    """Connect to Ray for the block, and yield the environment variables that workers must restore.

    A starting cluster probes cloud metadata addresses, even with its usage reports off, unless its
    home directory has a cluster config. So it is started in a temporary home that has one.
    """
    import ray

    if ray.is_initialized():
        yield {}
        return
    address, user_home = os.environ.get("RAY_ADDRESS", "local"), Path.home()
    home_variables = dict.fromkeys(("HOME", "USERPROFILE"), str(user_home))
    with tempfile.TemporaryDirectory() as temporary_home:
        Path(temporary_home, "ray_bootstrap_config.yaml").write_text("max_workers: 0")
        _copy_auth_token(user_home, Path(temporary_home))
        overrides = dict.fromkeys(home_variables, temporary_home)
        overrides["PYTHONUSERBASE"] = site.getuserbase()
        with _override_environment(overrides if address == "local" else {}):
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level="error")
        _copy_auth_token(Path(temporary_home), user_home)
        try:
            yield home_variables if address == "local" else {}
        finally:
            ray.shutdown()


@contextmanager
def _override_environment(overrides: Mapping[str, str]) -> Iterator[None]:
    """Set `overrides` for the block, and then undo every change, including the block's own."""
    original = dict(os.environ)
    os.environ.update(overrides)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)


def _copy_auth_token(source_home: Path, target_home: Path) -> None:
    """Copy Ray's access token, which it creates once in the home directory and then caches."""
    source, target = (home / ".ray" / "auth_token" for home in (source_home, target_home))
    with suppress(OSError):
        if source.exists() and not target.exists():
            target.parent.mkdir(mode=0o700, exist_ok=True)
            shutil.copy2(source, target)


class _JobActor:
    """The input, the stored answers and the cost ledger of a job, and its queue of results."""

    def __init__(
        self, job_directory: Path, max_cost: float | None, shared_ledger_path: Path | None
    ) -> None:
        if not (job_directory / SPOOL_FILE_NAME).exists():  # a new state would have a new ledger
            raise FatalError(f"Ray's processes on the driver's node cannot see {job_directory}")
        self._state = JobState(job_directory, max_cost, shared_ledger_path, exclusive=False)
        self._spool = _open_spool(job_directory)
        self._results = asyncio.Queue[tuple[int, QueryResult] | None](_MAX_QUEUED_RESULTS)
        self._is_stopped = False
        self._error: Exception | None = None

    def set_secrets(self, secrets_by_handle: dict[str, str]) -> None:
        """Keep `secrets_by_handle` in memory, for the workers."""
        secrets.secret_registry.update(secrets_by_handle)

    def get_secrets(self) -> dict[str, str]:
        """Return the secrets that the pickled task refers to, by handle."""
        return secrets.secret_registry

    def get_answer(self, key: str) -> str | None:
        """Forward to `AnswerCache.get`."""
        return self._state.answers.get(key)

    def put_answer(self, key: str, model: str, answer: str) -> None:
        """Forward to `AnswerCache.put`."""
        self._state.answers.put(key, model, answer)

    def reserve_cost(self, amount: float) -> bool:
        """Forward to `CostLedger.reserve_cost`."""
        return self._state.ledger.reserve_cost(amount)

    def settle_cost(self, reserved_cost: float, actual_cost: float | None) -> None:
        """Forward to `CostLedger.settle_cost`."""
        self._state.ledger.settle_cost(reserved_cost, actual_cost)

    def get_pending_queries(self, chunk_index: int) -> list[tuple[int, bytes]]:
        """Return the positions and pickled queries in chunk `chunk_index` that have no result."""
        statement = "SELECT position, query FROM queries WHERE chunk_index = ? ORDER BY position"
        return [] if self._is_stopped else list(self._spool.execute(statement, [chunk_index]))

    async def add_result(self, position: int, result: QueryResult) -> bool:
        """Queue the first `result` for `position`, and return whether the job continues."""
        if self._spool.execute("DELETE FROM queries WHERE position = ?", [position]).rowcount:
            await self._results.put((position, result))
        return not self._is_stopped

    async def take_result(self) -> tuple[int, QueryResult] | None:
        """Wait for the next position and its result. After `close`, the last item is None."""
        return await self._results.get()

    def stop_job(self, error: Exception | None = None) -> None:
        """Make the workers stop at their next result. Only the first `error` is kept."""
        self._is_stopped, self._error = True, self._error or error

    async def close(self) -> Exception | None:
        """Close the files and end the queue. Return the error that stopped the job, if any."""
        self._state.close()
        self._spool.close()
        await self._results.put(None)
        return self._error


class _RemoteState(CostLedger):
    """A worker's cost ledger and `AnswerStore`, both of which the actor holds."""

    def __init__(self, actor: Any, max_cost: float | None) -> None:
        self._actor, self.max_cost = actor, max_cost

    def reserve_cost(self, amount: float) -> bool:
        """Reserve `amount` in the actor's ledger."""
        return bool(_wait_for_value(self._actor.reserve_cost.remote(amount)))

    def settle_cost(self, reserved_cost: float, actual_cost: float | None) -> None:
        """Settle in the actor's ledger."""
        _wait_for_value(self._actor.settle_cost.remote(reserved_cost, actual_cost))

    def get(self, key: str) -> str | None:
        """Return the answer that the job stored under `key`, or None."""
        return cast(str | None, _wait_for_value(self._actor.get_answer.remote(key)))

    def put(self, key: str, model: str, answer: str) -> None:
        """Store the `answer` of `model` under `key`."""
        _wait_for_value(self._actor.put_answer.remote(key, model, answer))


class _Worker:
    """The callable that Ray Data maps over the chunk indices."""

    def __init__(
        self,
        pickled_task: bytes,
        actor: Any,
        max_cost: float | None,
        worker_count: int,
        environment: dict[str, str],
    ) -> None:
        os.environ.update(environment)
        secrets.secret_registry.update(_wait_for_value(actor.get_secrets.remote()))
        self._actor, state = actor, _RemoteState(actor, max_cost)
        self._task: JobTask = pickle.loads(pickled_task)
        self._scope = JobScope(state, CostLimiter(state))
        for model in self._task.get_clients():
            model.worker_count = worker_count

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """Process the chunk whose index is the only row of `batch`, and return `batch`."""
        chunk_index = int(batch["chunk_index"][0])
        try:
            rows = _wait_for_value(self._actor.get_pending_queries.remote(chunk_index))
            queries = ((position, pickle.loads(query)) for position, query in rows)
            run_blocking(process_queries(self._task, queries, self._scope, self._send_result))
        except (FatalError, sqlite3.Error, OSError) as error:
            cause = getattr(error, "cause", error)  # Ray wraps the errors that the actor raises
            _wait_for_value(self._actor.stop_job.remote(type(cause)(str(cause))))
        return batch

    def _send_result(self, position: int, result: QueryResult) -> None:
        if not _wait_for_value(self._actor.add_result.remote(position, result)):
            raise FatalError("another worker stopped the job")


def _wait_for_value(object_ref: Any) -> Any:
    """Block, even on the event loop: actor calls are short, and each must end before the next."""
    return object_ref.future().result()
