"""Position bias, consistency and failure rates of a judge, measured without qrels."""

import random
from dataclasses import dataclass
from itertools import combinations, islice
from math import nan
from statistics import fmean

from llmrank.core.errors import FatalError, InputError, RerankError, check_count
from llmrank.core.usage import Usage
from llmrank.evaluation.agreement import count_descending_pairs
from llmrank.files.candidates import read_queries
from llmrank.files.sources import Source
from llmrank.stages.base import Stage


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose`.

    Attributes:
        position_bias: Kendall's tau between the presented and the returned order. 0 is no bias.
        consistency: Kendall's tau between the results of two shuffles. 1 is the same order.
        repair_rate: The fraction of rankings in which a response needed a repair.
        loss_rate: The fraction of rankings in which a judgment failed.
        usage: The total calls, tokens and cost.
    """

    position_bias: float
    consistency: float
    repair_rate: float
    loss_rate: float
    usage: Usage


def diagnose(
    reranker: Stage,
    candidates: Source,
    *,
    queries: int = 20,
    depth: int = 20,
    shuffles: int = 3,
    seed: int = 0,
) -> Diagnosis:
    """Measure how the input order affects `reranker`, by ranking random permutations.

    Args:
        reranker: The reranker to diagnose. Its `min_score` is not applied.
        candidates: Queries with their documents. A query with fewer than two is skipped.
        queries: The number of queries to use, from the start of `candidates`.
        depth: The number of top candidates to rank per query, at least 2.
        shuffles: The number of permutations per query, at least 2.
        seed: The seed of the permutations.

    Returns:
        The statistics. Both values of Kendall's tau exclude degraded rankings, and are NaN if too
        few rankings remain.

    Raises:
        InputError: An argument is invalid, or no query has two candidates.
        FatalError: The model is unusable, for example because the API key is invalid.
    """
    check_count("queries", queries)
    check_count("depth", depth, 2)
    check_count("shuffles", shuffles, 2)
    rng = random.Random(seed)
    sample = list(
        islice((query for query in read_queries(candidates) if len(query.documents) > 1), queries)
    )
    if not sample:
        raise InputError("`candidates` must contain a query with at least two documents")
    trials = [
        (query, rng.sample(range(size := min(depth, len(query.documents))), size))
        for query in sample
        for _ in range(shuffles)
    ]
    shuffled_queries = [
        (query.text, [query.documents[index] for index in permutation])
        for query, permutation in trials
    ]
    min_score = 0.0 if reranker.default_options.min_score else None  # tau needs the whole order
    try:
        rankings = reranker.rerank_many(shuffled_queries, top_k=depth, min_score=min_score)
    except FatalError:
        raise
    except RerankError as error:
        rankings = [ranking for ranking in error.rankings if ranking is not None]
    biases, orders_by_qid = [], {query.id: list[list[int]]() for query in sample}
    for (query, permutation), ranking in zip(trials, rankings, strict=True):
        if not ranking.degraded:
            biases.append(_compute_kendall_tau([hit.index for hit in ranking]))
            orders_by_qid[query.id].append([permutation[hit.index] for hit in ranking])
    consistencies = [
        _compute_kendall_tau(list(map(first.index, second)))
        for orders in orders_by_qid.values()
        for first, second in combinations(orders, 2)
    ]
    return Diagnosis(
        position_bias=fmean(biases or [nan]),
        consistency=fmean(consistencies or [nan]),
        repair_rate=fmean(ranking.usage.repairs > 0 for ranking in rankings),
        loss_rate=fmean(ranking.degraded for ranking in rankings),
        usage=sum((ranking.usage for ranking in rankings), Usage()),
    )


def _compute_kendall_tau(permutation: list[int]) -> float:
    """Return Kendall's tau between `permutation` and ascending order."""
    inversion_count, pair_count = count_descending_pairs(permutation)
    return 1 - 2 * inversion_count / pair_count
