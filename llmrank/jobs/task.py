"""What a job does with each query, and what it reports."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from llmrank.core.concurrency import run_concurrently
from llmrank.core.context import JobScope
from llmrank.core.documents import Query
from llmrank.core.errors import FatalError, InputError, JudgementError, RerankError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.trace import Trace
from llmrank.core.usage import Usage
from llmrank.middleware.pipeline import ClientPipeline

StoredRecord = Any  # a JSON value, whose shape each task defines


@dataclass(frozen=True)
class QueryResult:
    """The outcome of one query.

    Attributes:
        record: What the job stores, or None if the query failed.
        problem: Why the query failed, or why its record is degraded.
        usage: The query's calls, tokens and cost.
        trace: The query's calls, if the reranker records them.
        is_unrefined: Whether a time budget ended before the ranking was refined.
    """

    record: StoredRecord = None
    problem: str | None = None
    usage: Usage = field(default_factory=Usage)
    trace: Trace = field(default_factory=Trace)
    is_unrefined: bool = False


ResultHandler = Callable[[int, QueryResult], None]  # receives a query's position and its result


class JobTask(Protocol):
    """What a job does with each query. It must be picklable, to run on Ray."""

    @property
    def max_concurrent_queries(self) -> int:
        """The number of queries to process concurrently."""

    @property
    def has_local_model(self) -> bool:
        """Whether the task may run a model in its own process, and so can use a GPU."""

    def get_clients(self) -> list[ClientPipeline]:
        """Return the clients that the task calls."""

    async def prepare(self) -> None:
        """Load the task's models."""

    def get_fingerprint(self) -> Fingerprint:
        """Return whatever determines a record, besides its query."""

    def get_key_texts(self, query: Query) -> list[str]:
        """Return what stages read of the documents. Raises `InputError` if `query` is invalid."""

    async def process_query(self, query: Query, scope: JobScope) -> QueryResult:
        """Return the result of `query`, whose calls go through `scope`. Raises `LLMRankError`."""

    def format_output(self, query: Query, record: StoredRecord) -> str:
        """Return the lines of the output file for `query` and its `record`."""


@dataclass
class Report:
    """A job's progress, and then its outcome.

    Attributes:
        queries: The number of queries in the input.
        resumed: Those that an earlier run finished.
        done: Those that have a result, including the resumed, degraded and unrefined ones.
        degraded: Those whose result lacks judgments, or came from a fallback. A rerun redoes them.
        failed: Those that have no result. A rerun retries them.
        failures: The cause of each failure, by query id. It is filled in when the run ends.
        usage: The calls, tokens and cost of this run.
        output: The file that the results were written to, if any.
        warnings: Reasons to distrust the results.
        cost_range: For a dry run, the cost in US dollars with no reasoning and with the maximum.
        unrefined: The queries whose refinement a time budget cut short. A rerun completes them.
        total_cost: What counted towards `max_cost` over all runs, once a run ends without an error.
    """

    queries: int = 0
    resumed: int = 0
    done: int = 0
    degraded: int = 0
    failed: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    output: Path | None = None
    warnings: list[str] = field(default_factory=list)
    cost_range: tuple[float, float] | None = None
    unrefined: int = 0
    total_cost: float | None = None


class DeferredError(Exception):
    """A query waits for a batch, and stays pending until a later pass."""


async def process_queries(
    task: JobTask,
    queries: Iterable[tuple[int, Query]],
    scope: JobScope,
    handle_result: ResultHandler,
) -> None:
    """Run `task` on `queries` concurrently. A failed query is a result, and stops no other.

    Args:
        task: What to do with each query.
        queries: Each query with its position in the input. They are read lazily.
        scope: What the calls of the job share.
        handle_result: Called as each query ends, unless it was deferred.

    Raises:
        FatalError: The job cannot continue.
    """

    async def process_item(item: tuple[int, Query]) -> None:
        with suppress(DeferredError):
            handle_result(item[0], await _try_query(task, item[1], scope))

    await run_concurrently(queries, process_item, task.max_concurrent_queries)


async def _try_query(task: JobTask, query: Query, scope: JobScope) -> QueryResult:
    try:
        return await task.process_query(query, scope)
    except FatalError:
        raise
    except (RerankError, JudgementError, InputError) as error:
        if isinstance(error, RerankError) and error.ranking is not None:
            return QueryResult(None, str(error), error.ranking.usage, error.ranking.trace)
        return QueryResult(None, str(error))
