"""What `record` adds to a query's latency, and how many records a signal loses.

The LLM is simulated in the process, with a fixed latency, so that only llmrank's work varies.
"""

import asyncio
import json
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import quantiles

import aiohttp

from eval.common import REPOSITORY_ROOT, create_argument_parser, print_table
from llmrank import Client, Reply, Request, Reranker
from llmrank.files.label_files import list_label_files
from llmrank.files.labels import read_labels

parser = create_argument_parser(__doc__, ["latency", "losses"], data=False)
parser.add_argument("--sizes", type=int, nargs="+", default=[20, 1000], help="candidate counts")
parser.add_argument("--rounds", type=int, default=50, help="for each row of `latency`")
parser.add_argument("--trials", type=int, default=5, help="for each row of `losses`")
parser.add_argument("--serve", nargs=2, metavar=("PORT", "DIRECTORY"), help="internal")
ARGS = parser.parse_args()
LLM_LATENCY_SECONDS = 0.05
PASSAGE_CHARACTERS = 500
BURST_SIZE = 16
QUERY_NUMBERS = count()

SendQuery = Callable[[str, list[str]], Awaitable[object]]


class SimulatedLLM(Client):
    name = "simulated"

    async def complete(self, request: Request) -> Reply:
        await asyncio.sleep(LLM_LATENCY_SECONDS)
        prompt = request.messages[-1]["content"]
        labels = re.findall(r"^\[(\d+)\] ", prompt, re.MULTILINE)[::-1]
        if not (match := re.search(r"JSON object of at most (\d+)", prompt)):
            return Reply(" > ".join(f"[{label}]" for label in labels))
        grades = {label: max(9 - rank, 0) for rank, label in enumerate(labels[: int(match[1])])}
        return Reply(json.dumps(grades))


def create_reranker(directory: str) -> Reranker:
    return Reranker(SimulatedLLM(), record=directory or None, hedge=False, concurrency=1000)


def create_passages(size: int) -> list[str]:
    filler = "The tide follows the Moon. " * PASSAGE_CHARACTERS
    return [f"{index} {filler}"[:PASSAGE_CHARACTERS] for index in range(size)]


@contextmanager
def run_server(directory: str) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "eval.recording", "--serve", str(port), directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, cwd=REPOSITORY_ROOT) as process:
        try:
            next(line for line in process.stderr if b"running on" in line)
            yield f"http://127.0.0.1:{port}/rerank", process
        finally:
            process.terminate()
            process.communicate()


@asynccontextmanager
async def connect_to_server(url: str) -> AsyncIterator[SendQuery]:
    async def post_query(query: str, passages: list[str]) -> object:
        body = {"query": query, "documents": passages, "top_n": 10}
        async with session.post(url, json=body) as response:
            return await response.read()

    async with aiohttp.ClientSession(raise_for_status=True) as session:
        yield post_query


@asynccontextmanager
async def open_interface(name: str, directory: str) -> AsyncIterator[SendQuery]:
    if name == "Python":
        reranker = create_reranker(directory)
        yield lambda query, passages: reranker.arerank(query, passages, top_k=10)
    else:
        with run_server(directory) as (url, _):
            async with connect_to_server(url) as send_query:
                yield send_query


async def time_query(send_query: SendQuery, passages: list[str]) -> float:
    start_time = time.perf_counter()
    await send_query(f"question {next(QUERY_NUMBERS)}", passages)
    return time.perf_counter() - start_time


async def measure_latency(interface: str, size: int, burst_size: int) -> list[object]:
    """Alternate bursts with and without recording, with a pause in which the writer finishes."""
    passages, latencies = create_passages(size), ([], [])
    with tempfile.TemporaryDirectory() as directory:
        async with open_interface(interface, "") as off, open_interface(interface, directory) as on:
            for _ in range(ARGS.rounds + 1):
                for send_query, samples in zip((off, on), latencies, strict=True):
                    queries = (time_query(send_query, passages) for _ in range(burst_size))
                    samples.extend(await asyncio.gather(*queries))
                    await asyncio.sleep(0.1)
        byte_count = sum(Path(path).stat().st_size for path in list_label_files(directory))
    off_cuts, on_cuts = (quantiles(samples[burst_size:], n=20) for samples in latencies)
    cells = [f"{1000 * cuts[index]:.1f}" for index in (9, 18) for cuts in (off_cuts, on_cuts)]
    return [interface, size, burst_size, *cells, f"{byte_count / len(latencies[1]) / 1000:.1f}"]


async def count_losses(size: int, client_count: int, signal_number: int) -> tuple[int, int]:
    """Signal a busy server, and return how many queries it answered, and how many lack a record."""
    passages, answered_queries = create_passages(size), set()

    async def run_client() -> None:
        with suppress(aiohttp.ClientError):
            while True:
                query = f"question {next(QUERY_NUMBERS)}"
                await send_query(query, passages)
                answered_queries.add(query)
                if len(answered_queries) == signal_at_count:  # the worst moment: just after a reply
                    process.send_signal(signal_number)

    signal_at_count = random.randint(3 * client_count, 6 * client_count)
    with tempfile.TemporaryDirectory() as directory:
        with run_server(directory) as (url, process):
            async with connect_to_server(url) as send_query:
                await asyncio.gather(*(run_client() for _ in range(client_count)))
            process.wait()
        recorded_queries = {record["query"] for record in read_labels(directory)}
    return len(answered_queries), len(answered_queries - recorded_queries)


def measure_losses(signal_number: signal.Signals, size: int, client_count: int) -> list[object]:
    trials = [
        asyncio.run(count_losses(size, client_count, signal_number)) for _ in range(ARGS.trials)
    ]
    answered_counts, lost_counts = zip(*trials, strict=True)
    return [signal_number.name, size, client_count, sum(answered_counts), max(lost_counts)]


def main() -> None:
    if ARGS.serve:
        from llmrank.server import serve

        serve(create_reranker(ARGS.serve[1]), port=int(ARGS.serve[0]))
        return
    loads = [(size, burst_size) for size in ARGS.sizes for burst_size in (1, BURST_SIZE)]
    if "latency" in ARGS.only:
        columns = ["p50 off", "p50 on", "p95 off", "p95 on", "kB a query"]
        print_table(
            f"Milliseconds a query, with a simulated LLM that takes {LLM_LATENCY_SECONDS} s a call",
            ["Interface", "Candidates", "Queries at once", *columns],
            (
                asyncio.run(measure_latency(interface, *load))
                for interface in ("Python", "Server")
                for load in loads
            ),
        )
    if "losses" in ARGS.only:
        print_table(
            f"Records that the server loses, in {ARGS.trials} trials",
            ["Signal", "Candidates", "Clients", "Queries answered", "Most lost in a trial"],
            (
                measure_losses(signal_number, *load)
                for signal_number in (signal.SIGKILL, signal.SIGTERM)
                for load in loads
            ),
        )


if __name__ == "__main__":
    main()
