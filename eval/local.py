"""The ranking quality of local models. eval/local_speed.py measures their speed.

The default's own quality is in eval/fit_default.py.
"""

import asyncio
import gc
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache, partial
from statistics import fmean
from unittest.mock import patch

from eval.common import (
    PEERS_PYTHON,
    REPOSITORY_ROOT,
    create_argument_parser,
    install_peers,
    print_table,
    run_with_peak_memory,
    time_call,
)
from eval.default_scores import DATASETS, sample_queries
from eval.testbeds import (
    compute_ndcg_by_query,
    format_paired_difference,
    load_testbed,
    measure_ranker,
)
from llmrank import Query, Request, Reranker
from llmrank.backends.cross_encoder.onnx_backend import OnnxBackend
from llmrank.backends.hub import SECOND_CROSS_ENCODER
from llmrank.core.loop import run_blocking
from llmrank.files.trec import Qrels
from llmrank.local_models import DEFAULT_LLM
from llmrank.stages.base import Stage
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.strategies import Heapsort, Heats, Sliding, Swiss

PARTS = ["high_effort", "int8", "llm_rankers", "llm_alone", "causal", "schedules"]
INT8_MODELS = [SECOND_CROSS_ENCODER, DEFAULT_LLM, "colbert:colbert-ir/colbertv2.0"]
parser = create_argument_parser(__doc__, PARTS)
parser.add_argument("--sets", nargs="+", default=DATASETS, help="for the high_effort part")
parser.add_argument(
    "--most", dest="max_queries", type=int, default=1000, help="queries from each larger data set"
)
parser.add_argument("--models", nargs="+", default=INT8_MODELS, help="for the int8 part")
parser.add_argument("--queries", type=int, default=8, help="for the causal and schedules parts")
ARGS = parser.parse_args()


def truncate_candidates(queries: list[Query], depth: int) -> list[Query]:
    return [replace(query, documents=query.documents[:depth]) for query in queries]


def evaluate_input_order(queries: list[Query], qrels: Qrels) -> list[float]:
    input_run = {query.id: [document.id for document in query.documents] for query in queries}
    return compute_ndcg_by_query(input_run, qrels)


def memoize_pair_scores() -> None:
    """Score each (query, passage) pair once, because the compared systems share models."""
    score_pairs = OnnxBackend.score
    score_pair = cache(lambda backend, pair: score_pairs(backend, [pair])[0])
    OnnxBackend.score = lambda backend, pairs: [score_pair(backend, pair) for pair in pairs]


def benchmark_high_effort() -> None:
    memoize_pair_scores()
    rankers = Reranker(), Reranker(effort="high")

    def create_row(name: str) -> list[object]:
        queries, qrels = sample_queries(ARGS.data, name, ARGS.max_queries)
        default, high = (measure_ranker(ranker, queries, qrels)[0] for ranker in rankers)
        return [
            name,
            f"{fmean(default):.4f}",
            f"{fmean(high):.4f}",
            format_paired_difference(high, default),
        ]

    header = ["Data", "Reranker()", "High effort", "Difference"]
    print_table("High effort", header, map(create_row, ARGS.sets))


def benchmark_int8() -> None:
    """Compare each model with and without int8 quantization, on BM25's top 20 for DL19."""
    queries, qrels = load_testbed(ARGS.data, "dl19")
    disable_onnx = patch("llmrank.backends.registry.ACCELERATORS", ())
    disable_bfloat16 = patch("llmrank.backends.hardware.has_bfloat16", lambda device: False)

    def evaluate_ranker(
        create_ranker: Callable[[], Stage], override: AbstractContextManager[object] | None = None
    ) -> list[float]:
        gc.collect()  # otherwise the model that was loaded under another override is reused
        with override or nullcontext():
            return measure_ranker(create_ranker(), truncate_candidates(queries, 20), qrels)[0]

    def create_row(model: str) -> list[object]:
        if model.startswith(("hf:", "colbert:")):
            overrides = (None, disable_bfloat16) if model[0] == "h" else (disable_onnx, None)
            exact, quantized = (
                evaluate_ranker(partial(Reranker, model), override) for override in overrides
            )
        else:
            exact, quantized = (
                evaluate_ranker(partial(CrossEncoder, model, backend=backend))
                for backend in ("torch", "auto")
            )
        return [
            model,
            f"{fmean(exact):.4f}",
            f"{fmean(quantized):.4f}",
            format_paired_difference(quantized, exact),
        ]

    header = ["Model", "Without", "With", "Difference"]
    print_table("nDCG@10 with and without int8", header, map(create_row, ARGS.models))


def benchmark_llm_rankers() -> None:
    install_peers()
    script_path = REPOSITORY_ROOT / "eval" / "peers" / "local.py"
    stdout, _ = run_with_peak_memory(
        [PEERS_PYTHON, script_path, ARGS.data / "dl19" / "bm25.jsonl", 1, 8]
    )
    peer_results, ranker = json.loads(stdout.splitlines()[-1]), Reranker(DEFAULT_LLM)
    queries, qrels = load_testbed(ARGS.data, "dl19")
    ranker.rerank(queries[1].text, queries[1].documents[:8])
    client = ranker.get_clients()[0].client

    async def send_pairwise_prompts() -> None:
        for prompts in peer_results["prompts"]:  # two at a time, as a heapsort sends them
            requests = [
                Request(prompt, labels=("A", "B"), lead_in="Passage ") for prompt in prompts
            ]
            await asyncio.gather(*map(client.complete, requests))

    seconds_by_workload = {
        "DL19's first query: its setwise heapsort, llmrank's default": (
            fmean(peer_results["setwise"]),
            measure_ranker(ranker, queries[:1], qrels)[1],
        ),
        "The same 16 pairwise prompts": (
            peer_results["pairwise"],
            time_call(lambda: run_blocking(send_pairwise_prompts()))[1],
        ),
    }
    rows = (
        [workload, f"{peer_seconds:.1f}", f"{seconds:.1f}", f"{peer_seconds / seconds:.1f}x"]
        for workload, (peer_seconds, seconds) in seconds_by_workload.items()
    )
    print_table("flan-t5-large, seconds", ["Workload", "llm-rankers", "llmrank", "Ratio"], rows)


def benchmark_llm_alone() -> None:
    values, seconds = measure_ranker(Reranker(DEFAULT_LLM), *load_testbed(ARGS.data, "dl19"))
    row = [f"{fmean(values):.4f}", f"{seconds:.1f}"]
    print_table("flan-t5-large alone, DL19", ["nDCG@10", "Seconds per query"], [row])


def compare_with_bm25(title: str, rankers: dict[str, Reranker], depth: int) -> None:
    """Print a row for each of `rankers`, which is emptied so that each model is freed after use."""
    queries, qrels = load_testbed(ARGS.data, "dl19")
    queries = truncate_candidates(queries[: ARGS.queries], depth)
    qids, bm25 = [query.id for query in queries], evaluate_input_order(queries, qrels)

    def create_row(name: str) -> list[object]:
        rankings = rankers.pop(name).rerank_many(queries)
        values = compute_ndcg_by_query(dict(zip(qids, rankings, strict=True)), qrels)
        round_count = round(fmean(ranking.usage.rounds for ranking in rankings))
        call_count = round(fmean(ranking.usage.calls for ranking in rankings))
        return [
            name,
            f"{fmean(values):.4f}",
            format_paired_difference(values, bm25),
            round_count,
            call_count,
        ]

    title = f"{title}: {len(queries)} DL19 queries, top {depth} (BM25 {fmean(bm25):.4f})"
    header = ["System", "nDCG@10", "Against BM25", "Rounds", "Calls"]
    print_table(title, header, map(create_row, list(rankers)))


def benchmark_causal() -> None:
    model = "hf:HuggingFaceTB/SmolLM2-{}-Instruct"
    configurations = [("135M", "yes-no"), ("360M", "yes-no"), ("1.7B", "yes-no")]
    rankers = {
        f"{size}, {method}": Reranker(model.format(size), method=method)
        for size, method in [*configurations, ("360M", "listwise")]
    }
    compare_with_bm25("SmolLM2", rankers, 20)


def benchmark_schedules() -> None:
    strategies = {
        "Swiss": Swiss(),
        "Heapsort": Heapsort(),
        "Heats of 4": Heats(4, first_token=True),
        "Sliding 4/2, 5 passes": Sliding(4, 2, 5, first_token=True),
    }
    rankers = {
        name: Reranker("hf:google/flan-t5-base", method=strategy)
        for name, strategy in strategies.items()
    }
    compare_with_bm25("flan-t5-base as the judge", rankers, 30)


for part in ARGS.only:
    globals()[f"benchmark_{part}"]()
