"""Writing a job's output, so that a worse output never destroys a better one."""

import hashlib
import json
from pathlib import Path

from llmrank.core.storage import open_text_output, write_atomically
from llmrank.jobs.state import JobState
from llmrank.jobs.task import JobTask, Report


def write_output(
    task: JobTask, state: JobState, report: Report, output_path: Path, is_stopped: bool
) -> None:
    """Write the results of a run atomically, and list its failures in NAME.EXT.failures.jsonl.

    A stopped job writes NAME.partial.EXT. So does one with failed queries, if `output_path` holds
    anything but an earlier output of this job with no more queries. A degraded output does replace
    `output_path`, which is kept as NAME.previous.EXT.

    Args:
        task: Formats each result.
        state: Holds the results and the failures.
        report: The run's report, whose `output` and `failures` are set.
        output_path: The file that the user asked for.
        is_stopped: Whether a fatal error ended the run.

    Raises:
        OSError: A file cannot be written.
    """
    partial_path = _insert_infix(output_path, "partial")
    earlier_count = _count_incomplete_output(state, output_path)
    is_replaceable = not output_path.exists() or (
        earlier_count is not None and earlier_count <= report.done
    )
    is_partial = is_stopped or (report.failed and not is_replaceable)
    target_path = partial_path if is_partial else output_path
    if report.done:
        with write_atomically(target_path) as temporary_path:
            with open_text_output(temporary_path) as file:
                file.writelines(task.format_output(*result) for result in state.iter_results())
            if not is_partial and report.degraded and not is_replaceable:
                output_path.replace(_insert_infix(output_path, "previous"))
        report.output = target_path
        if is_partial or report.failed or report.degraded:
            state.record_incomplete_output(target_path.name, _hash_file(target_path), report.done)
        if not is_partial and _count_incomplete_output(state, partial_path) is not None:
            partial_path.unlink()
    report.failures = state.get_failures()
    failures_path = output_path.with_name(f"{output_path.name}.failures.jsonl")
    if report.failures:
        with (
            write_atomically(failures_path) as temporary_path,
            open_text_output(temporary_path) as file,
        ):
            rows = ({"qid": qid, "cause": cause} for qid, cause in report.failures.items())
            file.writelines(json.dumps(row) + "\n" for row in rows)
    elif not is_stopped:
        failures_path.unlink(missing_ok=True)


def _insert_infix(path: Path, infix: str) -> Path:
    suffix = "".join(path.suffixes[-2:] if path.suffix.lower() == ".gz" else path.suffixes[-1:])
    return path.with_name(f"{path.name.removesuffix(suffix)}.{infix}{suffix}")


def _count_incomplete_output(state: JobState, path: Path) -> int | None:
    """Return the query count of `path`, if it is an unmodified incomplete output of this job."""
    digest, query_count = state.get_incomplete_output(path.name) or (None, None)
    return query_count if digest and path.is_file() and _hash_file(path) == digest else None


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
