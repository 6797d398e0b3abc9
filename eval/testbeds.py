"""The public test collections as llmrank's types, and the measures that the benchmarks share."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import log2
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import stats

from eval.common import time_call
from llmrank import Query, Retriever, evaluate, read_queries
from llmrank.files.texts import read_topics
from llmrank.files.trec import Qrels, read_qrels
from llmrank.stages.base import Stage

T = TypeVar("T")


@cache
def load_testbed(
    data_directory: Path, name: str, first_stage: str = "bm25", query_indices: range | None = None
) -> tuple[list[Query], Qrels]:
    """Return the queries of a data set, with their candidates, and their qrels.

    Args:
        data_directory: The benchmark data, laid out as docs/benchmarks.md describes.
        name: The data set's subdirectory.
        first_stage: The stem of the candidates file. Cranfield has none, and gets BM25's top 20.
        query_indices: The queries to load. The default is all, or for Cranfield every fifth.
    """
    directory = data_directory / name
    if name == "cranfield":
        topics = _select_range(
            list(read_topics(directory).items()), query_indices or range(0, 225, 5)
        )
        queries = list(Retriever(directory).search_many(dict(topics), 20))
        qrels = read_qrels(directory)
    else:
        path = next(directory.glob("data.json" if name == "noveleval" else f"{first_stage}.jsonl*"))
        queries = _select_range(list(read_queries(path)), query_indices)
        qrels = read_qrels(directory / "qrels.txt")
    return queries, {query.id: qrels[query.id] for query in queries}


def _select_range(items: list[T], indices: range | None) -> list[T]:
    return items[indices.start : indices.stop : indices.step] if indices else items


def get_min_relevant_grade(name: str) -> int:
    """Return the lowest grade that counts as relevant in the data set `name`."""
    if name == "esci":
        return 3
    return 2 if name.startswith(("dl", "antique")) else 1


def compute_dcg(grades: Sequence[int], cutoff: int = 10) -> float:
    """Return the discounted cumulative gain at `cutoff` of a ranking with these `grades`."""
    return sum(grade / log2(rank + 2) for rank, grade in enumerate(grades[:cutoff]))


def compute_ndcg(docids: Sequence[str], grades: Mapping[str, int], cutoff: int = 10) -> float:
    """Return trec_eval's nDCG at `cutoff` of `docids` under `grades`, without its start-up cost."""
    ranked_grades = [grades.get(docid, 0) for docid in docids[:cutoff]]
    ideal_grades = sorted(grades.values(), reverse=True)
    return compute_dcg(ranked_grades, cutoff) / compute_dcg(ideal_grades, cutoff)


def compute_ndcg_from_scores(query: Query, scores: Sequence[float], qrels: Qrels) -> float:
    """Return the nDCG@10 of `query`'s documents, sorted by `scores`. Ties keep the input order."""
    order = np.argsort(np.negative(scores), kind="stable")
    return compute_ndcg([query.documents[index].id for index in order], qrels[query.id])


def format_paired_difference(values: Sequence[float], baseline: Sequence[float]) -> str:
    """Format the mean of per-query `values` minus `baseline`, and half its 95% t interval."""
    differences = np.subtract(values, baseline)
    margin = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{differences.mean():+.4f} ± {margin:.4f}"


def compute_ndcg_by_query(run: Mapping[str, Any], qrels: Qrels) -> list[float]:
    """Return nDCG@10 under `qrels` for each query of `run`."""
    evaluation = evaluate({qid: qrels[qid] for qid in run}, run, ["nDCG@10"])
    return list(evaluation.by_query["nDCG@10"].values())


def measure_ranker(ranker: Stage, queries: list[Query], qrels: Qrels) -> tuple[list[float], float]:
    """Run `ranker` on `queries` sequentially. Return nDCG@10 by query, and seconds per query."""
    ranker.warm_up()
    rankings, seconds = time_call(
        lambda: {query.id: ranker.rerank(query.text, query.documents) for query in queries}
    )
    return compute_ndcg_by_query(rankings, qrels), seconds / len(queries)
