"""The job runner."""

import logging
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypedDict

from llmrank.core.context import JobScope
from llmrank.core.documents import Query
from llmrank.core.errors import FatalError, InputError, JobError, check_count
from llmrank.core.loop import run_blocking
from llmrank.core.operations import Reply, Request
from llmrank.core.trace import Trace
from llmrank.jobs.batches import BatchRunner, create_batch_apis
from llmrank.jobs.cluster import run_on_ray
from llmrank.jobs.dry_run import estimate_usage
from llmrank.jobs.output import write_output
from llmrank.jobs.state import JobState, get_job_directory
from llmrank.jobs.task import JobTask, QueryResult, Report, process_queries
from llmrank.middleware.budget import CostLimiter
from llmrank.middleware.pipeline import ClientPipeline

_MAX_LOGGED_PROBLEMS = 5
_ECHO_WARNING_FRACTION = 0.9  # of comparisons
_MIN_COMPARISONS_FOR_WARNING = 3

logger = logging.getLogger("llmrank")


class JobOptions(TypedDict, total=False):
    """The keywords that every job takes. `run_job` describes them."""

    max_cost: float | None
    ledger_path: Path | None
    dry_run: bool
    batch: bool
    workers: int | None
    keep_state: bool
    progress: Callable[[Report], object]
    preview: Callable[[str], object] | None
    explain: Callable[[Query, Trace], object] | None


def run_job(
    task: JobTask,
    queries: Iterable[Query],
    out: str | Path,
    *,
    max_cost: float | None = None,
    ledger_path: Path | None = None,
    dry_run: bool = False,
    batch: bool = False,
    workers: int | None = None,
    keep_state: bool = True,
    progress: Callable[[Report], object] = lambda report: None,
    preview: Callable[[str], object] | None = None,
    explain: Callable[[Query, Trace], object] | None = None,
) -> Report:
    """Run `task` on every query, and write the results. Running it again resumes it.

    Args:
        task: What to do with each query.
        queries: The input.
        out: The output file. The job's state is in the directory `out`.job.
        max_cost: A hard limit in US dollars, over all runs until the job has nothing left to redo.
        ledger_path: A cost ledger that several jobs share. `max_cost` then limits their total.
        dry_run: Make no call and write nothing, and report the expected usage.
        batch: Use the provider's Batch API, at half the price.
        workers: Run on Ray Data, with this many actors.
        keep_state: Whether to keep the job's state once nothing is left to redo.
        progress: Called with the report so far.
        preview: Called with each query's output as soon as it is done.
        explain: Called with each query and its calls, if the reranker keeps a trace. A dry run
            calls it for one query.

    Returns:
        The run's report.

    Raises:
        InputError: An option or a query is invalid. No call has been made.
        JobError: Some queries failed. A rerun retries only these. The rest are in `report.output`.
        FatalError: The job had to stop, and its finished queries are in NAME.partial.EXT.
        OSError: The state or the output cannot be written.
    """
    output_path = Path(out).expanduser()
    _check_options(task, output_path, max_cost, batch, workers)
    directory = get_job_directory(output_path)
    delete_state = not directory.exists()  # a new job that never starts leaves no files
    state = JobState(directory, max_cost, ledger_path and ledger_path.absolute())

    def show_result(query: Query, result: QueryResult) -> None:
        if explain:
            explain(query, result.trace)
        if preview and result.record is not None and not dry_run:
            preview(task.format_output(query, result.record))

    def handle_result(position: int, result: QueryResult) -> None:
        if preview or explain:
            show_result(state.get_query(position), result)
        _record_result(state, report, position, result)
        progress(report)

    try:
        run_blocking(task.prepare())
        report = Report(state.load_input(queries, task.get_fingerprint(), task.get_key_texts))
        if not report.queries:
            raise InputError("the input holds no queries")
        report.resumed = report.done = report.queries - state.count_pending()
        if dry_run:
            report.usage, report.cost_range = run_blocking(
                estimate_usage(task, state, batch, show_result)
            )
            return report
        delete_state = False
        progress(report)
        scope = JobScope(
            state.answers, CostLimiter(state.ledger), batch=batch, billed_usage=report.usage
        )
        try:
            if workers:
                run_on_ray(task, state, workers, handle_result, report.usage)
            elif batch:
                run_blocking(BatchRunner(task, state, scope, handle_result).process_pending())
            else:
                run_blocking(process_queries(task, state.iter_pending(), scope, handle_result))
        except FatalError as error:
            write_output(task, state, report, output_path, is_stopped=True)
            error.args = (f"{error}{_describe_partial_output(report, output_path)}",)
            raise
        _warn_of_echoes(state, report)
        write_output(task, state, report, output_path, is_stopped=False)
        if report.failures:
            qid, cause = next(iter(report.failures.items()))
            raise JobError(
                f"{report.failed:,} of {report.queries:,} queries failed, the first ({qid}) with: "
                f"{cause}{_describe_partial_output(report, output_path)}",
                report,
            )
        report.total_cost = state.ledger.total_cost
        is_complete = not (report.degraded or report.unrefined)
        delete_state = is_complete and not keep_state
        if is_complete and not ledger_path:
            state.ledger.reset_total()
        return report
    except sqlite3.OperationalError as error:
        raise OSError(
            f"cannot save the job in {directory}: {error}. Run it again to resume"
        ) from None
    finally:
        state.close(delete_state)


def _check_options(
    task: JobTask, output_path: Path, max_cost: float | None, batch: bool, workers: int | None
) -> None:
    if output_path.is_dir():
        raise InputError(f"out must be a file, and {output_path} is a directory")
    if workers is not None:
        check_count("workers", workers)
        if batch:
            raise InputError(f"batch=True runs at the provider, and cannot use workers={workers}")
    if batch and not create_batch_apis(task.get_clients()):
        raise InputError("batch=True requires an 'openai:' or 'anthropic:' model")
    check_max_cost(max_cost, task.get_clients())


def check_max_cost(max_cost: float | None, models: Iterable[ClientPipeline]) -> None:
    """Raise `InputError` unless `max_cost` is None, or is valid and all `models` have prices."""
    if max_cost is None:
        return
    if isinstance(max_cost, bool | str) or not max_cost >= 0:
        raise InputError(f"max_cost must be 0 or more, not {max_cost!r}")
    for model in models:
        if model.compute_cost(Request(""), Reply("", 1, 1)) is None:
            raise InputError(
                f"{model.client.name} has no known price, so max_cost={max_cost} cannot be "
                "enforced: set prices (--prices IN OUT), in US dollars per million tokens"
            )


def _record_result(state: JobState, report: Report, position: int, result: QueryResult) -> None:
    if result.record is None:
        state.store_failure(position, str(result.problem))
        report.failed += 1
    else:
        # `time_budget` is not in the result's key, so a run without it would reuse a final result.
        state.store_result(position, result.record, not (result.problem or result.is_unrefined))
        report.done += 1
        report.degraded += bool(result.problem)
        report.unrefined += result.is_unrefined
    if result.problem and report.degraded + report.failed <= _MAX_LOGGED_PROBLEMS:
        logger.warning("query number %d: %s", position + 1, result.problem)
    report.usage.add_in_place(result.usage.exclude_billing())


def _warn_of_echoes(state: JobState, report: Report) -> None:
    echo_count, comparison_count = state.count_echoes()
    if (
        comparison_count >= _MIN_COMPARISONS_FOR_WARNING
        and echo_count >= _ECHO_WARNING_FRACTION * comparison_count
    ):
        report.warnings.append(
            f"in {echo_count:,.0f} of {comparison_count:,.0f} answers the model only repeated the "
            "order shown, so the results may be only the input order. Check it with `diagnose`"
        )
        logger.warning(report.warnings[-1])


def _describe_partial_output(report: Report, output_path: Path) -> str:
    if report.output in (None, output_path):
        return ""
    return f". The {report.done:,} finished queries are in {report.output}"
