"""The `subqueries` option, which ranks each part of a question and merges the rankings."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

from llmrank.core.context import QueryContext
from llmrank.core.usage import Usage
from llmrank.stages.result import StageResult

_DEFAULT_THRESHOLD = 0.5


class _Placement(NamedTuple):
    """A document's `rank` and `score` in the `result` of one subquery."""

    rank: int
    score: float
    result: StageResult


async def rank_subqueries(
    run_stage: Callable[[QueryContext], Awaitable[StageResult]], context: QueryContext
) -> StageResult:
    """Apply `run_stage` to each subquery of `context` concurrently, or else to its query."""
    if not (subqueries := context.options.subqueries):
        return await run_stage(context)
    shared_context = replace(
        context.replace_options(subqueries=None), conversation=None, query_id=None
    )
    # One error cancels no other subquery, so that a batch job queues the requests of all at once.
    outcomes = await asyncio.gather(
        *(run_stage(replace(shared_context, query=subquery)) for subquery in subqueries),
        return_exceptions=True,
    )
    results = []
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
        results.append(outcome)
    return merge_results(results, context.options.min_score, context.limit)


def merge_results(
    results: Sequence[StageResult], min_score: float | None, limit: int | None
) -> StageResult:
    """Merge the `results` of several subqueries, so that each has its share of the top ranks.

    A document has the score of the subquery that it answers best. The documents that reach
    `min_score`, or 0.5 without one, are interleaved by their ranks, and the others follow by score.
    The first `limit` include each subquery's best document, unless that fails `min_score`.
    """
    threshold = _DEFAULT_THRESHOLD if min_score is None else min_score
    placements = _collect_placements(results)
    best = {
        index: max(options, key=lambda placement: (placement.score, -placement.rank))
        for index, options in placements.items()
    }

    def get_sort_key(index: int) -> tuple[float, float, int]:
        passing_ranks = (rank for rank, score, _ in placements[index] if score >= threshold)
        return min(passing_ranks, default=inf), -best[index].score, best[index].rank

    order = sorted(placements, key=get_sort_key)
    if limit and min_score is None:
        leaders = {result.order[0] for result in results if result.order and not result.failure}
        selected = set(sorted(order, key=lambda index: index not in leaders)[:limit])
        order.sort(key=lambda index: index not in selected)
    return _combine_results(results, order, best)


def _collect_placements(results: Sequence[StageResult]) -> dict[int, list[_Placement]]:
    """Return each document's placements. A result that only ranks scores those it judged as 1."""
    placements: dict[int, list[_Placement]] = {index: [] for index in results[0].order}
    for result in results:
        for rank, index in enumerate(result.order):
            score = result.relevance[rank] if result.relevance else 1.0
            score = score if result.is_judged(index) else -inf
            placements[index].append(_Placement(rank, score, result))
    return placements


def _combine_results(
    results: Sequence[StageResult], order: list[int], best: dict[int, _Placement]
) -> StageResult:
    """Return a result in this `order`, with each document's details from its `best` placement."""
    answered = [result for result in results if result.relevance or not result.incomplete]
    has_scores = bool(answered) and all(result.relevance is not None for result in answered)
    estimate_maps = [result.get_estimates() for result in results]
    estimates: dict[int, float] = {}
    for index, estimate in (item for items in estimate_maps for item in (items or {}).items()):
        estimates[index] = max(estimate, estimates.get(index, 0.0))
    usage = sum((result.usage for result in results), Usage())
    return replace(
        (answered or results)[0],
        order=order,
        relevance=[max(best[index].score, 0.0) for index in order] if has_scores else None,
        estimates=None if all(items is None for items in estimate_maps) else estimates,
        statuses={i: p.result.statuses[i] for i, p in best.items() if i in p.result.statuses},
        weights={i: p.result.weights[i] for i, p in best.items() if i in p.result.weights},
        settled=min(result.settled for result in results),
        stages=tuple(dict.fromkeys(report for result in results for report in result.stages)),
        usage=replace(usage, rounds=max(result.usage.rounds for result in results)),
        failure=next(filter(None, (result.failure for result in results)), None),
    )
