"""The whole funnel on Cranfield, and learning to rank on LETOR features and simulated clicks."""

import random
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean

from eval.common import create_argument_parser, print_table, time_call
from eval.testbeds import format_paired_difference, measure_ranker
from llmrank import Reranker, Retriever, evaluate
from llmrank.files.texts import read_topics
from llmrank.files.trec import read_qrels
from llmrank.local_models import DEFAULT_CROSS_ENCODER
from llmrank.ltr import Examples, FeatureRanker, from_candidates, from_clicks, read_letor

_SESSIONS_PER_QUERY = 100
_RERANK_DEPTH = 30
_TEST_QUERY_STRIDE = 5


def benchmark_cranfield(data_directory: Path) -> None:
    """Evaluate each stage on every fifth query. The other queries train LambdaMART."""
    directory = data_directory / "cranfield"
    topics, qrels = read_topics(directory), read_qrels(directory)
    test_qids = list(topics)[::_TEST_QUERY_STRIDE]

    def iter_rows():
        for method in ("bm25", "dense", "hybrid"):
            retriever, setup_seconds = time_call(partial(Retriever, directory, method))
            queries, seconds = time_call(lambda: list(retriever.search_many(topics, _RERANK_DEPTH)))  # noqa: B023
            run = {query.id: [document.id for document in query.documents] for query in queries}
            ndcg_by_qid = evaluate(qrels, run, ["nDCG@10"]).by_query["nDCG@10"]
            retriever_values = [ndcg_by_qid[qid] for qid in test_qids]
            yield [
                method,
                f"{fmean(ndcg_by_qid.values()):.4f}",
                f"{fmean(retriever_values):.4f}",
                "",
                f"{seconds / len(queries):.4f}",
                f"{setup_seconds:.1f}",
            ]
        # From here on, `queries` and `retriever_values` are those of the hybrid retriever.
        cross_encoder = Reranker(DEFAULT_CROSS_ENCODER)
        features = {
            "bm25": "bm25",
            "dense": "dense",
            "score": "score",
            "cross-encoder": cross_encoder,
        }
        training_queries = [query for query in queries if query.id not in test_qids]
        lambdamart, training_seconds = time_call(
            lambda: FeatureRanker.train(
                from_candidates(training_queries, features, qrels=qrels),
                num_leaves=7,
                learning_rate=0.05,
            )
        )
        rerankers = {
            "cross-encoder": cross_encoder,
            "ColBERT": Reranker("colbert:colbert-ir/colbertv2.0"),
            "the default reranker": Reranker(),
            "LambdaMART": lambdamart,
        }
        for name, reranker in rerankers.items():
            values, seconds = measure_ranker(reranker, queries[::_TEST_QUERY_STRIDE], qrels)
            yield [
                f"hybrid, then {name}",
                "",
                f"{fmean(values):.4f}",
                format_paired_difference(values, retriever_values),
                f"{seconds:.2f}",
                f"{training_seconds:.1f}" if reranker is lambdamart else "",
            ]

    header = ["Stage", "225 queries", "45 test queries", "Against hybrid"]
    print_table("Cranfield, nDCG@10", [*header, "Seconds per query", "Setup, s"], iter_rows())


def compute_mean_ndcg(ranker: FeatureRanker, test_set: Examples) -> float:
    return fmean(compute_per_query_ndcg(ranker, test_set))


def compute_per_query_ndcg(ranker: FeatureRanker, test_set: Examples) -> list[float]:
    """Return the nDCG@10 of `ranker`, with exponential gain, for each query of `test_set`."""
    qrels, run = {}, {}
    for (qid, docid), grade, score in zip(
        test_set.ids, test_set.labels, ranker.predict(test_set), strict=True
    ):
        qrels.setdefault(qid, {})[docid], run.setdefault(qid, {})[docid] = int(grade), score
    return list(evaluate(qrels, run, ["nDCG@10"], "exponential").by_query["nDCG@10"].values())


def run_click_experiment(
    training_set: Examples, test_set: Examples, seed: int
) -> tuple[float, float]:
    """Return the nDCG@10 after training on simulated clicks, unweighted and propensity-weighted.

    Results are ordered by one random feature. Position p is examined with probability 1/p, and an
    examined document is clicked with a probability from 0.1 to 1 that increases with its grade.
    """
    rng, log, rows, ids = random.Random(seed), [], training_set.rows, training_set.ids
    column = rng.choice([index for index, values in enumerate(rows.T) if values.all()] or [0])
    for qid, row_indices in groupby(range(len(ids)), lambda index: ids[index][0]):
        ranked_indices = sorted(row_indices, key=lambda index: (-rows[index, column], rng.random()))
        for position, index in enumerate(ranked_indices, 1):
            click_rate = (0.1 + 0.9 * (2 ** training_set.labels[index] - 1) / 15) / position
            impression = {"qid": qid, "docid": ids[index][1], "position": position}
            log += [
                impression | {"clicked": rng.random() < click_rate}
                for _ in range(_SESSIONS_PER_QUERY)
            ]
    unweighted_ndcg, weighted_ndcg = (
        compute_mean_ndcg(FeatureRanker.train(from_clicks(training_set, log, propensity)), test_set)
        for propensity in (lambda position: 1, lambda position: 1 / position)
    )
    return unweighted_ndcg, weighted_ndcg


def benchmark_letor(data_directory: Path) -> None:
    """Compare the four training methods, and training on clicks with and without weighting."""
    training_set = read_letor(data_directory / "letor" / "rank.train")
    test_set = read_letor(data_directory / "letor" / "rank.test", len(training_set.features))
    lambdamart_values = compute_per_query_ndcg(FeatureRanker.train(training_set), test_set)
    rows = [["lambdamart", f"{fmean(lambdamart_values):.4f}", ""]]
    for method, seed_count in {"gbdt": 1, "ranksvm": 1, "dcn": 5}.items():
        values_by_seed = [
            compute_per_query_ndcg(FeatureRanker.train(training_set, method, seed), test_set)
            for seed in range(seed_count)
        ]
        values = list(map(fmean, zip(*values_by_seed, strict=True)))
        means = sorted(map(fmean, values_by_seed))
        seed_range = (
            f" ({means[0]:.4f} to {means[-1]:.4f} over {seed_count} seeds)"
            if seed_count > 1
            else ""
        )
        rows.append(
            [
                method,
                f"{fmean(values):.4f}{seed_range}",
                format_paired_difference(values, lambdamart_values),
            ]
        )
    unweighted, weighted = zip(
        *(run_click_experiment(training_set, test_set, seed) for seed in range(10)), strict=True
    )
    rows += [
        ["lambdamart, simulated clicks, unweighted", f"{fmean(unweighted):.4f}", ""],
        [
            "lambdamart, simulated clicks, weighted",
            f"{fmean(weighted):.4f}",
            format_paired_difference(weighted, unweighted),
        ],
    ]
    header = ["Model", "nDCG@10", "Against the first row with the same labels"]
    print_table("LETOR, nDCG@10 with exponential gain", header, rows)


BENCHMARKS = {"cranfield": benchmark_cranfield, "letor": benchmark_letor}

if __name__ == "__main__":
    args = create_argument_parser(__doc__, list(BENCHMARKS)).parse_args()
    for part in args.only:
        BENCHMARKS[part](args.data)
