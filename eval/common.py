"""Helpers that the benchmark scripts share."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

REPOSITORY_ROOT = Path(__file__).parents[1]
PEERS_PYTHON = REPOSITORY_ROOT / ".venv-peers" / "bin" / "python"


def disable_telemetry() -> None:
    """Turn off every library's telemetry and update checks, here and in child processes."""
    os.environ.update(
        DO_NOT_TRACK="1",
        HAYSTACK_TELEMETRY_ENABLED="false",
        HF_HUB_DISABLE_PROGRESS_BARS="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        LANGSMITH_TRACING="false",
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        ORT_DISABLE_TELEMETRY="1",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
        TRANSFORMERS_VERBOSITY="error",
    )


def create_argument_parser(
    description: str | None, parts: Sequence[str] = (), data: bool = True
) -> argparse.ArgumentParser:
    """Disable telemetry, and return a benchmark's argument parser.

    `parts` are the choices of `--only`. With `data`, the data directory is a required argument.
    """
    disable_telemetry()
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the benchmark data: see docs/benchmarks.md")
    if parts:
        parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    return parser


def install_peers() -> None:
    """Install the other rerankers into their own virtual environment, if they are missing."""
    subprocess.run(["make", "--silent", "peers"], cwd=REPOSITORY_ROOT, check=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def run_with_peak_memory(command: Sequence[object]) -> tuple[str, float]:
    """Run `command`, and return its standard output and its peak resident memory in MB."""
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, cwd=REPOSITORY_ROOT
    )
    output = process.stdout.read()
    _, wait_status, resource_usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return output, resource_usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def time_call(function: Callable[[], T]) -> tuple[T, float]:
    """Call `function`, and return its result and the elapsed seconds."""
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time
