"""The speed and memory of local models, beside the fastest peers in the same run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product, starmap
from pathlib import Path

import numpy as np

from eval.common import (
    PEERS_PYTHON,
    REPOSITORY_ROOT,
    create_argument_parser,
    install_peers,
    print_table,
    run_with_peak_memory,
    time_call,
)
from eval.testbeds import compute_ndcg_from_scores, load_testbed
from llmrank import Query
from llmrank.backends import hub
from llmrank.core.environment import get_cache_directory
from llmrank.stages.cross_encoder import CrossEncoder

PARTS = ["minilm", "others", "default", "start", "flan_t5", "colbert"]
parser = create_argument_parser(__doc__, PARTS)
parser.add_argument("--avx2", action="store_true", help="hide AVX-512, VNNI and bfloat16")
parser.add_argument("--queries", type=int, default=43, help="the number to time of each set")
parser.add_argument("--student", help="a student of MiniLM, to time beside it")
parser.add_argument("--models", nargs="*", default=[hub.SECOND_CROSS_ENCODER], help="for `others`")
parser.add_argument("--sets", nargs="+", default=["dl19", "esci"], help="for `default`")
parser.add_argument("--release", type=Path, help="another checkout, to time beside this one")
ARGS = parser.parse_args()
QUERIES, QRELS = load_testbed(ARGS.data, "dl19", query_indices=range(ARGS.queries))
BENCHMARK_DIRECTORY = get_cache_directory() / "benchmarks"

Scores = list[list[float]]

# Runs in a subprocess, on either release. It prints the seconds of each query.
_RERANK_SCRIPT = """
import json, sys, time
from llmrank import Reranker, read_queries
input_path, model, depth, *query_indices = sys.argv[1:]
queries, reranker = list(read_queries(input_path)), Reranker(model)
reranker.rerank("a first call", ["Warm up.", "And again."])
for query in (queries[int(index)] for index in query_indices):
    start_time = time.perf_counter()
    reranker.rerank(query.text, query.documents[: int(depth)])
    print(time.perf_counter() - start_time)
"""


def hide_newer_instructions() -> None:
    """Re-execute this process with avx2_only.c preloaded. Child processes inherit it."""
    library = BENCHMARK_DIRECTORY / "avx2_only.so"
    if os.environ.get("LD_PRELOAD") != str(library):
        source = REPOSITORY_ROOT / "eval" / "avx2_only.c"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": str(library)})


def time_scoring(score_query: Callable[[Query], Sequence[float]]) -> tuple[float, Scores]:
    score_query(Query("warm", "warm up", QUERIES[0].documents[:8]))
    scores, seconds = time_call(lambda: [list(score_query(query)) for query in QUERIES])
    return seconds, scores


def time_llmrank(model: str) -> tuple[str, tuple[float, Scores]]:
    reranker = CrossEncoder(model).warm_up()

    def score_query(query: Query) -> list[float]:
        hits = sorted(reranker.rerank(query.text, query.documents), key=lambda hit: hit.index)
        return [hit.score for hit in hits]

    return f"llmrank ({reranker.backend.kind})", time_scoring(score_query)


def time_sentence_transformers(model: str) -> tuple[float, Scores]:
    import torch
    from sentence_transformers import CrossEncoder as ReferenceCrossEncoder

    reference_model = ReferenceCrossEncoder(
        str(hub.resolve_model_directory(model)), model_kwargs={"dtype": torch.float32}
    )
    return time_scoring(
        lambda query: reference_model.predict(
            [(query.text, document.text) for document in query.documents]
        )
    )


def print_speed_table(title: str, results: dict[str, tuple[float, Scores]]) -> None:
    """Print `results`, whose first entry is the float32 reference and whose last is llmrank."""
    from scipy.stats import spearmanr

    (_, reference_scores), *_, (llmrank_seconds, _) = results.values()
    pair_count = sum(map(len, reference_scores))

    def format_row(name: str) -> list:
        seconds, scores = results[name]
        correlation = np.mean(
            [spearmanr(*score_pair)[0] for score_pair in zip(scores, reference_scores, strict=True)]
        )
        ndcg = np.mean(list(map(partial(compute_ndcg_from_scores, qrels=QRELS), QUERIES, scores)))
        return [
            name,
            f"{pair_count / seconds:.0f}",
            f"{seconds / llmrank_seconds:.2f}x",
            f"{correlation:.4f}",
            f"{ndcg:.4f}",
        ]

    header = ["System", "Pairs a second", "llmrank's speed-up", "Rank correlation with float32"]
    print_table(title, [*header, "nDCG@10"], map(format_row, results))


def export_for_peers() -> Path:
    """Export MiniLM as optimum does, quantize it with ONNX Runtime, and return the directory."""
    export_directory = BENCHMARK_DIRECTORY / "minilm"
    model_directory = hub.resolve_model_directory(hub.DEFAULT_CROSS_ENCODER)
    if not (export_directory / "int8.onnx").exists():
        import torch
        from onnxruntime.quantization import quantize_dynamic
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        shutil.copytree(model_directory, export_directory, dirs_exist_ok=True)
        names = ["input_ids", "attention_mask", "token_type_ids"]
        example = AutoTokenizer.from_pretrained(model_directory)(
            ["a", "b c"], ["d", "e"], padding=True
        )
        torch.onnx.export(
            AutoModelForSequenceClassification.from_pretrained(
                model_directory, attn_implementation="eager"
            ),
            (),
            export_directory / "float32.onnx",
            kwargs={name: torch.tensor(example[name]) for name in names},
            input_names=names,
            output_names=["logits"],
            dynamic_axes={name: {0: "pairs", 1: "tokens"} for name in names},
            opset_version=17,
            dynamo=False,
        )
        quantize_dynamic(
            export_directory / "float32.onnx", export_directory / "int8.onnx", per_channel=True
        )
    texts = [(query.text, [document.text for document in query.documents]) for query in QUERIES]
    (export_directory / "queries.json").write_text(json.dumps(texts))
    return export_directory


def benchmark_minilm() -> None:
    install_peers()
    script, model = (
        REPOSITORY_ROOT / "eval" / "peers" / "onnx_rerankers.py",
        hub.DEFAULT_CROSS_ENCODER,
    )
    output, _ = run_with_peak_memory([PEERS_PYTHON, script, export_for_peers()])
    results = {"sentence-transformers": time_sentence_transformers(model)}
    results |= json.loads(output.splitlines()[-1])
    if ARGS.student:
        name, result = time_llmrank(ARGS.student)
        results[f"A student on {name}"] = result
    print_speed_table("ms-marco-MiniLM-L6-v2", results | dict([time_llmrank(model)]))


def benchmark_other_models() -> None:
    for model in ARGS.models:
        print_speed_table(
            model,
            {"sentence-transformers": time_sentence_transformers(model)}
            | dict([time_llmrank(model)]),
        )


def time_subprocess(
    model: str,
    depth: int,
    query_indices: Sequence[int],
    checkout: Path = REPOSITORY_ROOT,
    dataset: str = "dl19",
) -> tuple[list, float]:
    """Return each query's seconds and the peak MB, in a subprocess that imports `checkout`."""
    code = f"import sys; sys.path.insert(0, {str(checkout.resolve())!r})\n{_RERANK_SCRIPT}"
    input_path = next((ARGS.data / dataset).glob("bm25.jsonl*")).resolve()
    output, peak_memory = run_with_peak_memory(
        [sys.executable, "-c", code, input_path, model, depth, *query_indices]
    )
    return list(map(float, output.split())), peak_memory


def benchmark_default() -> None:
    def measure_row(dataset: str, name: str) -> list:
        seconds, peak_memory = time_subprocess(
            "local", 100, range(ARGS.queries), get_checkouts()[name], dataset
        )
        statistics = np.mean(seconds), *np.quantile(seconds, [0.5, 0.9])
        return [dataset, name, *(f"{value:.2f}" for value in statistics), f"{peak_memory:,.0f}"]

    header = ["Data", "Checkout", "Mean seconds", "Median", "90th percentile", "Peak MB"]
    print_table("Reranker()", header, starmap(measure_row, product(ARGS.sets, get_checkouts())))


def benchmark_start() -> None:
    def measure_row(name: str) -> list:
        ((seconds, peak_memory), total_seconds) = time_call(
            partial(time_subprocess, "local", 100, range(3))
        )
        return [name, f"{total_seconds - sum(seconds):.1f}", f"{peak_memory:,.0f}"]

    header = ["Run", "Seconds to start", "Peak MB"]
    default_cache_directory = get_cache_directory()
    with tempfile.TemporaryDirectory() as os.environ["LLMRANK_CACHE_DIR"]:
        print_table(
            "Starting Reranker()",
            header,
            map(measure_row, ["The first, which converts the models", "Later"]),
        )
    os.environ["LLMRANK_CACHE_DIR"] = str(default_cache_directory)


def get_checkouts() -> dict[str, Path]:
    return ({ARGS.release.name: ARGS.release} if ARGS.release else {}) | {"Now": REPOSITORY_ROOT}


def benchmark_flan_t5() -> None:
    def measure_row(name: str) -> list:
        seconds, peak_memory = time_subprocess(
            f"hf:{hub.DEFAULT_LLM}", 20, [0, 1], get_checkouts()[name]
        )
        return [name, f"{np.mean(seconds):.2f}", f"{peak_memory:,.0f}"]

    print_table(
        "flan-t5-large",
        ["Release", "Seconds for 20 passages", "Peak MB"],
        map(measure_row, get_checkouts()),
    )


def benchmark_colbert() -> None:
    def measure_row(name: str) -> list:
        seconds, _ = time_subprocess(
            "colbert:colbert-ir/colbertv2.0", 100, [0, 0], get_checkouts()[name]
        )
        return [name, *(f"{value:.2f}" for value in seconds)]

    header = ["Release", "Seconds for 100 new passages", "For 100 that it has read"]
    print_table("ColBERTv2", header, map(measure_row, get_checkouts()))


BENCHMARKS = {
    "minilm": benchmark_minilm,
    "others": benchmark_other_models,
    "default": benchmark_default,
    "start": benchmark_start,
    "flan_t5": benchmark_flan_t5,
    "colbert": benchmark_colbert,
}
BENCHMARK_DIRECTORY.mkdir(parents=True, exist_ok=True)
if ARGS.avx2:
    hide_newer_instructions()
for part in ARGS.only:
    BENCHMARKS[part]()
