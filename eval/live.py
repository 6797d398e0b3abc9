"""Live requests: tail latency, time budgets, outages, forked workers, and a recorded judge.

The latencies are simulated, by a server in a separate process.
"""

import asyncio
import logging
import multiprocessing
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from statistics import fmean
from typing import NamedTuple
from zlib import crc32

import httpx2
import numpy as np

from eval.common import REPOSITORY_ROOT, create_argument_parser, print_table, time_call
from eval.provider import MockError, MockProviderServer, ReceivedPrompt, count_tokens
from eval.testbeds import compute_ndcg, load_testbed
from llmrank import Query, Ranking, Reranker, RerankError, Scorer
from llmrank.files.trec import read_qrels, read_run
from llmrank.judges.text import sanitize_passage

FORK_CONTEXT = multiprocessing.get_context("fork")
HOSTED_MODEL = "openai:gpt-6-luna"
MINILM = "cross-encoder:cross-encoder/ms-marco-MiniLM-L6-v2"
WARM_UP_QUERY_COUNT = 60
BURST_SIZE = 64


def answer_by_hash(prompt: ReceivedPrompt) -> str:
    """Rank by a hash of each passage: a consistent judge with no notion of relevance."""
    scores = [crc32(text.encode()) / 2**32 for text in prompt.passages]
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    return prompt.format_ranking(order, [int(10 * score**3) for score in scores])


def make_slow_tail_handler() -> Callable:
    """Return a handler with log-normal latency, in which one call in 20 is ten times slower."""
    rng = random.Random(0)

    async def answer_after_delay(prompt: ReceivedPrompt) -> str:
        reply = answer_by_hash(prompt)
        delay = 0.4 + 20e-6 * len(prompt.text) / 4.5 + 0.01 * count_tokens(reply)
        delay *= rng.lognormvariate(0, 0.25) * (10 if rng.random() < 0.05 else 1)
        await asyncio.sleep(delay)
        return reply

    return answer_after_delay


@contextmanager
def serve_in_subprocess(handler: Callable) -> Iterator[str]:
    """Yield the URL of a mock provider whose CPU time is not counted as llmrank's."""

    def run_server() -> None:
        with MockProviderServer(handler, keep_prompts=False) as server:
            child_connection.send(server.url)
            time.sleep(1e6)

    parent_connection, child_connection = FORK_CONTEXT.Pipe()
    (process := FORK_CONTEXT.Process(target=run_server, daemon=True)).start()
    try:
        yield parent_connection.recv()
    finally:
        process.kill()


def make_distinct_queries(count: int) -> list[Query]:
    """Repeat DL21's queries with a numeric suffix, so that no two calls are identical."""
    queries = (load_testbed(ARGS.data, "dl21")[0] * count)[:count]
    return [
        Query(query.id, f"{query.text} {index}", query.documents)
        for index, query in enumerate(queries)
    ]


def rerank_concurrently(
    reranker: Reranker, queries: list[Query], client_count: int
) -> list[tuple[Ranking | None, float]]:
    """Return each query's ranking (None if it failed) and latency, in order of completion."""
    results, query_iterator = [], iter(queries)

    async def run_client() -> None:
        for query in query_iterator:
            started_at, ranking = time.perf_counter(), None
            with suppress(RerankError):
                ranking = await reranker.arerank(query.text, query.documents, 10)
            results.append((ranking, time.perf_counter() - started_at))

    async def run_clients() -> None:
        await asyncio.gather(*(run_client() for _ in range(client_count)))

    asyncio.run(run_clients())
    return results


def benchmark_tail_latency() -> None:
    def measure_row(options: dict) -> list:
        with serve_in_subprocess(make_slow_tail_handler()) as url:
            reranker = Reranker(HOSTED_MODEL, base_url=url, concurrency=512, **options).warm_up()
            queries = make_distinct_queries(ARGS.queries + WARM_UP_QUERY_COUNT)
            results = rerank_concurrently(reranker, queries, 30)[WARM_UP_QUERY_COUNT:]
        p50, p90, p99 = np.percentile([seconds for _, seconds in results], [50, 90, 99])
        hedge_count = sum(ranking.usage.hedges for ranking, _ in results)
        original_count = sum(ranking.usage.calls for ranking, _ in results) - hedge_count
        figures = (f"{figure:.2f}" for figure in (p50, p90, p99, p99 / p50))
        return [options or "The default", *figures, f"{hedge_count / original_count:.1%}"]

    header = ["Options", "p50", "p90", "p99", "p99 / p50", "More calls"]
    rows = map(measure_row, [{}, {"hedge": False}])
    print_table("One call in 20 is ten times slower (simulated)", header, rows)


def benchmark_time_budget() -> None:
    def measure_row(time_budget: float, behavior: str) -> list:
        hangs = behavior == "hangs"
        handler = (lambda _: asyncio.sleep(99)) if hangs else make_slow_tail_handler()
        with serve_in_subprocess(handler) as url:
            reranker = Reranker(HOSTED_MODEL, base_url=url, time_budget=time_budget).warm_up()
            results = []
            for burst_number in range(1, 6):
                queries = make_distinct_queries(BURST_SIZE * burst_number)[-BURST_SIZE:]
                results += rerank_concurrently(reranker, queries, BURST_SIZE)
                time.sleep(0.5)
        overruns = np.array([seconds - time_budget for _, seconds in results])
        statuses = [ranking.status if ranking else "failed" for ranking, _ in results]
        status_shares = (
            f"{statuses.count(status) / len(statuses):.0%}"
            for status in ("complete", "unrefined", "out_of_time", "failed")
        )
        overrun_figures = f"{(overruns <= 0.05).mean():.1%}", f"{1000 * overruns.max():.0f}"
        return [behavior, time_budget, *overrun_figures, *status_shares]

    header = ["Server", "Budget, s", "Within 50 ms", "Latest, ms"]
    header += ["Complete", "Unrefined", "Partial", "Failed"]
    cases = [(1.0, "slow tail"), (1.5, "slow tail"), (2.5, "slow tail"), (1.0, "hangs")]
    rows = (measure_row(*case) for case in cases)
    print_table("Five bursts of 64 queries at once (simulated)", header, rows)


def benchmark_outage() -> None:
    def measure_latency(reranker: Reranker, query: Query) -> float:
        return time_call(lambda: reranker.rerank(query.text, query.documents, 10))[1]

    def measure_row(behavior: str, options: dict) -> list:
        is_down = FORK_CONTEXT.Value("b", True)

        async def answer_unless_down(prompt: ReceivedPrompt) -> object:
            await asyncio.sleep(999 * (is_down.value and behavior == "hangs"))
            return MockError(503) if is_down.value else answer_by_hash(prompt)

        fallback, queries = Reranker(MINILM).warm_up(), make_distinct_queries(25)
        with serve_in_subprocess(answer_unless_down) as url:
            reranker = Reranker(HOSTED_MODEL, base_url=url, fallback=fallback, **options).warm_up()
            overheads = [
                measure_latency(reranker, query) - measure_latency(fallback, query)
                for query in queries
            ]
            is_down.value, restored_at = False, time.perf_counter()
            while reranker.rerank("back", ["a", "b"]).degraded:
                time.sleep(0.05)
        return [
            behavior,
            options or "",
            ", ".join(f"{overhead:.2f}" for overhead in overheads[:5]),
            f"{1000 * np.median(overheads[5:]):.0f}",
            f"{time.perf_counter() - restored_at:.1f}",
        ]

    header = ["The provider", "Options", "Seconds added to the first five", "Then, ms"]
    header.append("Recovery, s")
    cases = [("is down", {}), ("hangs", {"timeout": 3}), ("hangs", {"time_budget": 1})]
    print_table(
        "An outage, with MiniLM as the fallback", header, (measure_row(*case) for case in cases)
    )


class RecordedScorer(Scorer):
    """Replays MiniLM's recorded `logits`, by query text and document id."""

    def __init__(self, logits: dict[str, dict[str, float]]) -> None:
        self._logits = logits

    async def score(self, context, usage):
        return [self._logits[context.query][document.id] for document in context.documents]


def benchmark_recorded_judge() -> None:
    def measure_row(dataset: str) -> list:
        queries, human_qrels = load_testbed(ARGS.data, dataset)
        judge_qrels = read_qrels(ARGS.data / dataset / "judges" / "gpt-4o.qrels")
        logits = read_run(ARGS.data / dataset / "runs" / "minilm.trec")
        prefilter = RecordedScorer({query.text: logits[query.id] for query in queries})
        grades_by_passage = {}

        def replay_grades(prompt: ReceivedPrompt) -> str:
            grades = [3 * grades_by_passage[text] for text in prompt.passages]
            order = sorted(range(len(grades)), key=lambda index: -grades[index])
            return prompt.format_ranking(order, grades)

        ndcg_values, call_counts, is_empty = [], [], []
        returned_count = relevant_count = true_positive_count = 0
        with MockProviderServer(replay_grades, keep_prompts=False) as server:
            options = {"base_url": server.url, "context": 128_000, "passage_tokens": 4096}
            options |= {"prefilter": 100, "prefilter_model": prefilter}
            groupwise = Reranker("openai:gpt-4o", method="groupwise", **options)
            thresholded = Reranker("openai:gpt-4o", min_score=0.5, **options)
            for query in queries:
                judge_grades, human_grades = judge_qrels.get(query.id, {}), human_qrels[query.id]
                documents = [doc for doc in query.documents if doc.id in judge_grades]
                passages = [sanitize_passage(doc.passage) for doc in documents]
                grades_by_passage = {
                    passage: judge_grades[doc.id]
                    for passage, doc in zip(passages, documents, strict=True)
                }
                ranking = groupwise.rerank(query.text, documents, 10)
                ndcg_values.append(compute_ndcg([hit.id for hit in ranking], human_grades))
                call_counts.append(ranking.usage.calls)
                relevant_ids = {doc.id for doc in documents if human_grades.get(doc.id, 0) >= 2}
                returned_ids = {hit.id for hit in thresholded.rerank(query.text, documents)}
                returned_count += len(returned_ids)
                relevant_count += len(relevant_ids)
                true_positive_count += len(relevant_ids & returned_ids)
                negatives = [
                    doc
                    for passage, doc in zip(passages, documents, strict=True)
                    if grades_by_passage[passage] < 2
                ]
                is_empty.append(not thresholded.rerank(query.text, negatives))
        precision = true_positive_count / returned_count
        recall = true_positive_count / relevant_count
        figures = (f"{figure:.3f}" for figure in (fmean(ndcg_values), precision, recall))
        return [dataset, max(call_counts), *figures, f"{sum(is_empty)} of {len(is_empty)}"]

    header = ["Data", "Most calls", "One round, nDCG@10", "Precision at 0.5", "Recall at 0.5"]
    header.append("Empty, when GPT-4o grades nothing 2 or more")
    rows = map(measure_row, ("dl19", "dl21"))
    print_table("GPT-4o's recorded grades, with MiniLM as the prior", header, rows)


@cache
def get_rerankers(url: str, cache_path: str) -> dict[str, Reranker]:
    """Return three rerankers by name. Each has ranked a query, so a fork inherits live state."""
    rerankers = {
        "hosted": Reranker(HOSTED_MODEL, base_url=url, cache=cache_path),
        "cross-encoder": Reranker(MINILM),
        "flan": Reranker("hf:google/flan-t5-small", method="yes-no"),
    }
    for reranker in rerankers.values():
        reranker.rerank("first", ["a", "b"])
    return rerankers


def create_preloaded_app(url: str, cache_path: str) -> object:
    """Return the application that gunicorn preloads: llmrank's server, once per reranker."""
    from starlette.applications import Starlette
    from starlette.routing import Mount

    from llmrank.server import create_app

    rerankers = get_rerankers(url, cache_path)
    return Starlette(routes=[Mount(f"/{name}", create_app(rerankers[name])) for name in rerankers])


class WorkerRequest(NamedTuple):
    url: str
    cache_path: str
    reranker_name: str
    query: str
    texts: list[str]


def make_worker_requests(url: str, cache_path: str) -> list[WorkerRequest]:
    """Return 1,000 requests, mixed over the rerankers, the same on every call."""
    rng, queries = random.Random(0), make_distinct_queries(700)
    names = rng.choices(["hosted", "cross-encoder", "flan"], [6, 3, 1], k=1000)
    requests = []
    for name, query in zip(names, rng.choices(queries, k=1000), strict=True):
        texts = [document.text for document in query.documents[: 25 if name == "hosted" else 3]]
        requests.append(WorkerRequest(url, cache_path, name, query.text, texts))
    return requests


def rerank_in_process(request: WorkerRequest) -> dict[int, float]:
    """Return each document's score by its index, in ranked order."""
    reranker = get_rerankers(request.url, request.cache_path)[request.reranker_name]
    return {hit.index: hit.score for hit in reranker.rerank(request.query, request.texts)}


def rerank_with_gunicorn(requests: list[WorkerRequest], cache_path: str) -> list[dict[int, float]]:
    """Like `rerank_in_process` for each of `requests`, through four preloaded workers."""

    def post_request(request: WorkerRequest) -> dict[int, float]:
        body = {"query": request.query, "documents": request.texts}
        response = http.post(f"http://127.0.0.1:{port}/{request.reranker_name}/rerank", json=body)
        return {result["index"]: result["relevance_score"] for result in response.json()["results"]}

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        command = [sys.executable, "-m", "gunicorn", "--preload", "-w", "4", "-t", "300"]
        command += ["-k", "uvicorn.workers.UvicornWorker", "-b", f"fd://{listener.fileno()}"]
        command.append(f"eval.live:create_preloaded_app({requests[0].url!r}, {cache_path!r})")
        server = subprocess.Popen(command, pass_fds=[listener.fileno()], cwd=REPOSITORY_ROOT)
        try:
            limits = httpx2.Limits(max_keepalive_connections=0)  # so that every worker gets some
            with httpx2.Client(timeout=300, limits=limits) as http, ThreadPoolExecutor(8) as pool:
                return list(pool.map(post_request, requests))
        finally:
            server.terminate()
            server.wait()


def benchmark_forked_workers() -> None:
    def compare_results(name: str, actual_results: list[dict[int, float]]) -> list:
        pairs = list(zip(actual_results, expected_results, strict=True))
        same_order_count = sum(list(actual) == list(expected) for actual, expected in pairs)
        max_difference = max(
            abs(actual[index] - expected[index]) for actual, expected in pairs for index in actual
        )
        return [name, f"{same_order_count:,} of {len(pairs):,}", f"{max_difference:.2g}"]

    with serve_in_subprocess(answer_by_hash) as url, tempfile.TemporaryDirectory() as directory:
        requests = make_worker_requests(url, f"{directory}/single.sqlite")
        expected_results = list(map(rerank_in_process, requests))
        get_rerankers(url, pool_cache_path := f"{directory}/pool.sqlite")
        with FORK_CONTEXT.Pool(4) as pool:
            pool_results = pool.map(
                rerank_in_process, make_worker_requests(url, pool_cache_path), 1
            )
        gunicorn_results = rerank_with_gunicorn(requests, f"{directory}/web.sqlite")
    rows = [
        compare_results("multiprocessing.Pool", pool_results),
        compare_results("gunicorn --preload", gunicorn_results),
    ]
    header = ["Four workers", "The same order as one process", "The greatest difference in a score"]
    print_table("Rerankers that were used before a fork", header, rows)


BENCHMARKS = {
    "recorded": benchmark_recorded_judge,
    "tail": benchmark_tail_latency,
    "budget": benchmark_time_budget,
    "outage": benchmark_outage,
    "forks": benchmark_forked_workers,
}

if __name__ == "__main__":
    parser = create_argument_parser(__doc__, list(BENCHMARKS))
    parser.add_argument("--queries", type=int, default=700, help="for the slow tail")
    ARGS = parser.parse_args()
    logging.getLogger("llmrank").setLevel(logging.ERROR)
    for benchmark_name in ARGS.only:
        BENCHMARKS[benchmark_name]()
