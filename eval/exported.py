"""Measure the parity, nDCG@10 and speed of float32 and int8 exports in each runtime, on DL19.

The reference is the original model in sentence-transformers. Every runtime uses all cores, and
scores one query's candidates at a time, in batches of `--batch-size`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit

from eval.common import create_argument_parser, print_table, time_call
from llmrank import evaluate, export_model, read_queries
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER, resolve_model_directory
from llmrank.backends.onnx.session import get_cpu_count, import_onnxruntime
from llmrank.files.trec import read_qrels

ScorePairs = Callable[[list[tuple[str, str]]], np.ndarray]
RUNTIMES = ("sentence-transformers", "onnxruntime", "fastembed")

parser = create_argument_parser(__doc__, RUNTIMES)
parser.add_argument("--model", default=DEFAULT_CROSS_ENCODER, help="a cross-encoder or a student")
parser.add_argument("--every", type=int, default=1, help="use every nth query")
parser.add_argument("--depth", type=int, default=100, help="candidates for each query")
parser.add_argument("--batch-size", type=int, default=8)
ARGS = parser.parse_args()
QUERIES = list(read_queries(ARGS.data / "dl19" / "bm25.jsonl"))[:: ARGS.every]
QRELS = read_qrels(ARGS.data / "dl19" / "qrels.txt")


def load_sentence_transformers(directory: Path, is_original: bool = False) -> ScorePairs:
    import torch
    from sentence_transformers import CrossEncoder

    options = {"activation_fn": torch.nn.Sigmoid()} if is_original else {}
    model = CrossEncoder(str(directory), device="cpu", **options)
    return partial(model.predict, batch_size=ARGS.batch_size)


def load_onnxruntime(directory: Path) -> ScorePairs:
    from tokenizers import Tokenizer

    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_cpu_count()
    session = onnxruntime.InferenceSession(directory / "onnx" / "model.onnx", options)
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))

    def score_pairs(pairs: list[tuple[str, str]]) -> np.ndarray:
        logits, order = np.zeros(len(pairs)), np.argsort([len(passage) for _, passage in pairs])
        for start in range(0, len(pairs), ARGS.batch_size):
            indices = order[start : start + ARGS.batch_size]
            encodings = tokenizer.encode_batch([pairs[index] for index in indices])
            feed = {
                "input_ids": [encoding.ids for encoding in encodings],
                "attention_mask": [encoding.attention_mask for encoding in encodings],
            }
            logits[indices] = session.run(["logits"], feed)[0][:, 0]
        return expit(logits)

    return score_pairs


def load_fastembed(directory: Path) -> ScorePairs:
    from fastembed.common.model_description import ModelSource
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    name = f"local/{directory.name}"
    TextCrossEncoder.add_custom_model(name, sources=ModelSource(hf=name))
    model = TextCrossEncoder(name, specific_model_path=str(directory), threads=get_cpu_count())
    return lambda pairs: expit(list(model.rerank_pairs(pairs, batch_size=ARGS.batch_size)))


def measure_runtime(score_pairs: ScorePairs) -> tuple[np.ndarray, float, float]:
    """Return the score of every candidate, the nDCG@10, and the pairs scored in a second."""
    score_pairs([("warm", "up")])
    run, total_seconds = {}, 0.0
    for query in QUERIES:
        documents = query.documents[: ARGS.depth]
        pairs = [(query.text, document.text) for document in documents]
        scores, seconds = time_call(partial(score_pairs, pairs))
        run[query.id] = dict(zip([doc.id for doc in documents], scores.tolist(), strict=True))
        total_seconds += seconds
    all_scores = np.array([score for scores in run.values() for score in scores.values()])
    evaluation = evaluate({query_id: QRELS[query_id] for query_id in run}, run, ["nDCG@10"])
    return all_scores, evaluation["nDCG@10"], len(all_scores) / total_seconds


def load_runtimes(directory: Path) -> Iterator[tuple[str, str, ScorePairs]]:
    """Yield each runtime's name, its model's description and its scorer, the reference first."""
    original_directory = resolve_model_directory(ARGS.model)
    yield RUNTIMES[0], "original", load_sentence_transformers(original_directory, is_original=True)
    loaders = load_sentence_transformers, load_onnxruntime, load_fastembed
    for precision in ("float32", "int8"):
        path = export_model(ARGS.model, directory / precision, int8=precision == "int8").path
        for runtime, load_runtime in zip(RUNTIMES, loaders, strict=True):
            if runtime in ARGS.only and (precision == "float32" or runtime != RUNTIMES[0]):
                yield runtime, precision, load_runtime(path)


def measure_runtimes(directory: Path) -> Iterator[list[str]]:
    expected_scores = None
    for runtime, description, score_pairs in load_runtimes(directory):
        scores, ndcg, pairs_per_second = measure_runtime(score_pairs)
        expected_scores = scores if expected_scores is None else expected_scores
        errors = np.abs(scores - expected_scores)
        figures = f"{errors.mean():.2g}", f"{errors.max():.2g}", f"{ndcg:.4f}"
        yield [runtime, description, *figures, f"{pairs_per_second:.0f}"]


with TemporaryDirectory() as temporary_directory:
    print_table(
        f"{ARGS.model} on {len(QUERIES)} DL19 queries, BM25's top {ARGS.depth}",
        ["Runtime", "Model", "Mean score error", "Largest", "nDCG@10", "Pairs a second"],
        measure_runtimes(Path(temporary_directory)),
    )
