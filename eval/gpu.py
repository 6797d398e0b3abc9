"""The speed and numerical accuracy of local models on a CUDA device, on DL19's BM25 candidates.

A model is a Hugging Face name, a directory, or a name in `eval.shapes.SHAPES`. A shape has random
weights, which measure speed and not quality, so its accelerator's parity check is turned off.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from itertools import islice, product
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
from jinja2 import Template
from sentence_transformers import CrossEncoder
from transformers import AutoModelForCausalLM, AutoTokenizer

from eval.common import create_argument_parser, print_table, time_call
from eval.shapes import SHAPES, save_random_model
from eval.testbeds import compute_ndcg_from_scores, load_testbed
from llmrank import Query, Reranker, distill
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER
from llmrank.judges.templates import load_template

parser = create_argument_parser(__doc__, ["cross_encoder", "llm", "distill"])
parser.add_argument("--device", default="cuda")
parser.add_argument(
    "--cross-encoders", nargs="+", default=[DEFAULT_CROSS_ENCODER, "xlm-roberta-large"]
)
parser.add_argument("--llm", default="smollm3-3b")
parser.add_argument("--batch-sizes", nargs="+", type=int, default=[32, 64, 128, 256, 512])
parser.add_argument("--queries", type=int, default=43)
parser.add_argument("--repeats", type=int, default=3, help="the timed passes after a warm-up")
ARGS = parser.parse_args()
QUERIES, QRELS = load_testbed(ARGS.data, "dl19")
del QUERIES[ARGS.queries :]

# Returns a score for each document of the queries, on the host, which synchronizes the device.
ScoreFunction = Callable[[Sequence[Query]], Sequence[float]]


@contextmanager
def open_model(model: str) -> Iterator[str]:
    """Yield `model`, or for a shape a temporary directory with random weights."""
    if model not in SHAPES:
        yield model
        return
    with TemporaryDirectory() as directory, patch("llmrank.backends.parity.check_parity"):
        save_random_model(model, Path(directory), ARGS.device)
        yield directory


def list_pairs(queries: Sequence[Query]) -> list[tuple[str, str]]:
    """Return the text of each of `queries` with each of its passages."""
    return [(query.text, document.passage) for query in queries for document in query.documents]


def score_with_reranker(reranker: Reranker, queries: Sequence[Query]) -> list[float]:
    """A `ScoreFunction` that ranks through the public interface."""
    rankings = reranker.rerank_many(
        [(query.text, [document.passage for document in query.documents]) for query in queries]
    )
    return [hit.score for hits in rankings for hit in sorted(hits, key=lambda hit: hit.index)]


def measure_throughput(score_queries: ScoreFunction, repeats: int = ARGS.repeats) -> float:
    """Return the median pairs a second of `score_queries`, over `repeats` passes."""
    durations = [time_call(partial(score_queries, QUERIES))[1] for _ in range(repeats + 1)]
    return len(list_pairs(QUERIES)) / median(durations[1:])


def measure_latency(score_queries: ScoreFunction) -> float:
    """Return the median milliseconds of `score_queries` for one query, after a warm-up."""
    durations = [time_call(partial(score_queries, [query]))[1] for query in QUERIES * 2]
    return 1000 * median(durations[len(QUERIES) :])


def evaluate_scores(score_queries: ScoreFunction) -> float:
    """Return the mean nDCG@10 of `score_queries`."""
    scores = iter(score_queries(QUERIES))
    return fmean(
        compute_ndcg_from_scores(query, list(islice(scores, len(query.documents))), QRELS)
        for query in QUERIES
    )


def print_comparison(model: str, systems: dict[str, ScoreFunction]) -> None:
    """Print a row for each of `systems`, which run `model`."""

    def measure_row(name: str) -> list[str]:
        score_queries = systems[name]
        return [
            name,
            f"{measure_throughput(score_queries):,.0f}",
            f"{measure_latency(score_queries):.1f}",
            "" if model in SHAPES else f"{evaluate_scores(score_queries):.4f}",
        ]

    header = ["System", "Pairs a second", "Median ms for one query", "nDCG@10"]
    print_table(f"{model}, {len(list_pairs(QUERIES)):,} pairs", header, map(measure_row, systems))


def benchmark_cross_encoder() -> None:
    """Compare with sentence-transformers at each half precision and batch size."""

    def score_with_peer(
        peer: CrossEncoder, batch_size: int, queries: Sequence[Query]
    ) -> np.ndarray:
        identity = torch.nn.Identity()
        return peer.predict(list_pairs(queries), batch_size=batch_size, activation_fn=identity)

    for model in ARGS.cross_encoders:
        with open_model(model) as name:
            reranker = Reranker(f"cross-encoder:{name}", device=ARGS.device)
            peers = {
                dtype: CrossEncoder(name, device=ARGS.device, model_kwargs={"dtype": dtype})
                for dtype in ("float32", "float16", "bfloat16")
            }
            settings = [("float32", 128), *product(("float16", "bfloat16"), ARGS.batch_sizes)]
            systems = {
                f"sentence-transformers, {dtype}, batches of {batch_size}": partial(
                    score_with_peer, peers[dtype], batch_size
                )
                for dtype, batch_size in settings
            }
            print_comparison(model, {"llmrank": partial(score_with_reranker, reranker), **systems})


def benchmark_llm() -> None:
    """Compare yes-no scoring with transformers, on the same prompts in sorted, padded batches."""

    @torch.inference_mode()
    def score_with_peer(batch_size: int, queries: Sequence[Query]) -> np.ndarray:
        chats = [
            [
                {"role": "system", "content": template.system},
                {"role": "user", "content": render_prompt(query=query, passage=passage)},
            ]
            for query, passage in list_pairs(queries)
        ]
        texts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        order, batch_logits = np.argsort(list(map(len, texts))), []
        for start in range(0, len(order), batch_size):
            batch = [texts[index] for index in order[start : start + batch_size]]
            inputs = tokenizer(batch, padding=True, return_tensors="pt").to(ARGS.device)
            batch_logits.append(
                peer(**inputs, logits_to_keep=1, use_cache=False).logits[:, 0, labels]
            )
        no_logits, yes_logits = torch.cat(batch_logits).float().cpu().numpy().T
        return (yes_logits - no_logits)[order.argsort()]

    with open_model(ARGS.llm) as name:
        template = load_template("yes-no")
        render_prompt = Template(template.user, trim_blocks=True).render
        tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
        labels = [tokenizer.encode(label)[0] for label in template.labels]
        peer = AutoModelForCausalLM.from_pretrained(name, dtype="bfloat16").to(ARGS.device)
        reranker = Reranker(f"hf:{name}", method="yes-no", device=ARGS.device)
        systems = {
            f"transformers, bfloat16, batches of {size}": partial(score_with_peer, size)
            for size in ARGS.batch_sizes
        }
        print_comparison(ARGS.llm, {"llmrank": partial(score_with_reranker, reranker), **systems})


def benchmark_distill() -> None:
    """Time a whole `distill` call on GPT-4o's grades, with loading, validation and saving."""
    labels = ARGS.data / "antique" / "judges" / "gpt-4o.qrels"
    queries = load_testbed(ARGS.data, "antique")[0][1::2]
    with TemporaryDirectory() as directory:
        result, seconds = time_call(
            partial(
                distill, labels, Path(directory, "student"), queries=queries, device=ARGS.device
            )
        )
    row = [f"{seconds:.1f}", f"{result.base_score:.4f}", f"{result.student_score:.4f}"]
    header = ["Seconds", "Base's agreement", "Student's agreement"]
    print_table(f"distill from {len(queries)} ANTIQUE queries", header, [row])


PACKAGES = ["torch", "transformers", "sentence-transformers"]
DEVICE_NAME = torch.cuda.get_device_name(ARGS.device) if "cuda" in ARGS.device else ARGS.device
print_table("Environment", ["Device", *PACKAGES], [[DEVICE_NAME, *map(version, PACKAGES)]])
for part in ARGS.only:
    globals()[f"benchmark_{part}"]()
