"""Terminal output. Results go to standard output, and everything else to standard error."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from llmrank.core.errors import JobError

if TYPE_CHECKING:
    from llmrank.core.documents import Query
    from llmrank.core.trace import Trace
    from llmrank.jobs.task import Report

_MAX_LISTED_FAILURES = 10
_MIN_TEXT_COLUMN_WIDTH = 30
_BAR_INTERVAL_SECONDS = 0.1
_LOG_INTERVAL_SECONDS = 30  # between progress lines, if standard error is not a terminal


class StderrLogHandler(logging.Handler):
    """Prints llmrank's log records to standard error."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print `record`, unless it is about a single call: a job reports those as totals."""
        if record.name != "llmrank.calls":
            prefix = "warning: " if record.levelno >= logging.WARNING else ""
            print_notice(prefix + record.getMessage())


def sanitize_text(text: str) -> str:
    """Return `text` without control characters, which a terminal would interpret, or surrogates."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def print_notice(text: str) -> None:
    """Print `text` as one sanitized line on standard error."""
    print(sanitize_text(text), file=sys.stderr)


def show_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table on standard output.

    Args:
        title: A line to print above it, unless it is empty.
        header: The column names. Only a last column named "text" is truncated to fit the terminal.
        rows: The cells, which are printed literally, without markup.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console, cells = Console(markup=False), [[sanitize_text(cell) for cell in row] for row in rows]
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    widths = [max(map(len, column)) + 3 for column in zip(header, *cells, strict=True)]
    fixed_width = sum(width for name, width in zip(header, widths, strict=True) if name != "text")
    text_width = max(console.width - fixed_width, _MIN_TEXT_COLUMN_WIDTH)
    console.width = fixed_width + text_width
    for row in cells:
        texts = list(map(Text, row))
        if header[-1] == "text":
            texts[-1].truncate(text_width, overflow="ellipsis")
        table.add_row(*texts)
    if title:
        console.print(Text(sanitize_text(title), style="bold"))
    console.print(table)
    console.print()


def show_trace(query: "Query", trace: "Trace", include_replies: bool) -> None:
    """Print `query` and the prompts in its `trace`, and with `include_replies` also the replies."""
    calls = (
        str(call) if include_replies else f"{call.system}\n\n{call.prompt}".strip()
        for call in trace
    )
    text = "\n\n".join([f"=== {query.id}: {query.text}", *calls])
    print("\n".join(map(sanitize_text, text.split("\n"))), end="\n\n")


def run_with_progress(
    run_job: Callable[..., "Report"], job_options: dict[str, Any], unit: str = "queries"
) -> "Report":
    """Run a job with a progress bar, and then print its calls, tokens and cost.

    Args:
        run_job: Runs the job, given `progress` and `job_options` as keywords.
        job_options: The values of the command's job options.
        unit: The plural noun for the job's items.

    Returns:
        The job's report.

    Raises:
        JobError: Some queries failed. The first few have been printed.
    """
    latest_report: list[Report] = []  # empty until the job first reports progress
    try:
        with _track_progress(unit, latest_report) as progress:
            latest_report[:] = [run_job(progress=progress, **{"keep_state": False} | job_options)]
    except JobError as error:
        for qid, cause in list(error.report.failures.items())[:_MAX_LISTED_FAILURES]:
            print_notice(f"failed: {qid}: {cause}")
        print_notice("Run the same command again to retry only those that failed.")
        raise
    finally:
        if latest_report:
            print_notice(_format_summary(latest_report[0], unit, job_options["dry_run"]))
    return latest_report[0]


def _format_summary(report: "Report", unit: str, dry_run: bool) -> str:
    if dry_run:
        estimate = f"Estimate for {report.queries - report.resumed:,} {unit}: {report.usage}"
        min_cost, max_cost = report.cost_range or (0, 0)
        cost_range = f". With reasoning, the cost may be from ${min_cost:.4f} to ${max_cost:.4f}"
        return estimate + (cost_range if max_cost > min_cost else "")
    counts = {
        "done earlier": report.resumed,
        "unrefined": report.unrefined,
        "degraded": report.degraded,
        "failed": report.failed,
    }
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    progress = f"{report.done:,} of {report.queries:,} {unit}"
    return f"{progress} ({details}): {report.usage}" if details else f"{progress}: {report.usage}"


@contextmanager
def _track_progress(
    unit: str, latest_report: list["Report"]
) -> Iterator[Callable[["Report"], None]]:
    """Yield a job's progress callback, which appends the job's report to `latest_report` once."""
    from rich import progress
    from rich.console import Console

    is_terminal = sys.stderr.isatty()
    interval_seconds = _BAR_INTERVAL_SECONDS if is_terminal else _LOG_INTERVAL_SECONDS
    columns = progress.BarColumn(), progress.TextColumn("{task.description}")
    bar = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
    )
    task_id, start_time, last_update_time = bar.add_task(""), 0.0, 0.0

    def update_progress(report: "Report") -> None:
        nonlocal start_time, last_update_time
        now, finished_count = time.monotonic(), report.done + report.failed
        if not latest_report:
            latest_report.append(report)
            start_time = now
            if is_terminal:
                bar.start()
        if now - max(last_update_time, 0 if is_terminal else start_time) >= interval_seconds:
            last_update_time = now
            rate = (finished_count - report.resumed) / max(now - start_time, 1e-6)
            eta_seconds = round((report.queries - finished_count) / rate) if rate else None
            cost = "" if report.usage.cost is None else f", ${report.usage.cost:.4f}"
            eta = "" if eta_seconds is None else f", {timedelta(seconds=eta_seconds)} left"
            line = f"{finished_count:,}/{report.queries:,} {unit}, {rate:.2f}/s{cost}{eta}"
            line += f", {report.failed:,} failed" if report.failed else ""
            bar.update(task_id, total=report.queries, completed=finished_count, description=line)
            if not is_terminal:
                print_notice(line)

    try:
        yield update_progress
    finally:
        if bar.live.is_started:
            bar.stop()
