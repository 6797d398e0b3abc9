"""`compare`: the quality, statistical significance and cost of several systems."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from llmrank.core.environment import require_extra
from llmrank.core.errors import InputError
from llmrank.evaluation.experiment import Experiment
from llmrank.evaluation.grading import Grader
from llmrank.evaluation.measures import Gain
from llmrank.evaluation.reranking import RerankerRuns
from llmrank.files.sources import Source
from llmrank.stages.base import Stage

if TYPE_CHECKING:
    from llmrank.evaluation.table import Comparison

logger = logging.getLogger("llmrank")


def compare(
    systems: Mapping[str, Stage | Source],
    qrels: Source | None,
    candidates: Source | None = None,
    *,
    baseline: str | None = None,
    measures: Sequence[str] = ("nDCG@10",),
    gain: Gain = "linear",
    judge: Stage | None = None,
    depth: int | None = None,
    correct_bias: bool = True,
    max_cost: float | None = None,
    batch: bool = False,
    queries: Source | None = None,
    corpus: Source | None = None,
) -> "Comparison":
    """Compare rerankers and runs on the same queries.

    If an error interrupts the comparison, its `systems` attribute holds the rankings made so far.

    Args:
        systems: Rerankers and runs, by name.
        qrels: Human grades. They may be None if there is a `judge`.
        candidates: The queries that the rerankers rank, one at a time. Their input order is
            evaluated too, as the first row.
        baseline: The name of the system that the others are tested against. The default is the
            first row.
        measures: ir-measures names. The statistics are computed for the first.
        gain: nDCG's gain: the grade if "linear", or 2^grade - 1 if "exponential".
        judge: A reranker that grades the systems' top results where `qrels` has no grade.
        depth: The number of results pooled from each system. The default is the measures' cutoff.
        correct_bias: If `qrels` covers only some queries, have `judge` grade those in full too, and
            correct every mean and interval by the difference between the two sets of grades.
        max_cost: A hard limit in US dollars on every call: those of the rerankers, their fallbacks
            and `judge`. A comparison that it stops resumes when it is run with a higher limit.
        batch: Whether `judge` uses its provider's Batch API.
        queries: The query texts for `judge` and the report, if the runs contain none.
        corpus: The document texts for `judge` and the report, if the runs contain none.

    Returns:
        A DataFrame with one row per system: its means, a 95% interval, a paired t-test against
        `baseline` with Holm's correction, and its mean usage per query. Tokens and cost include
        the answers that came from a cache, and the latency is NaN if there were any.

    Raises:
        InputError: An argument or an input file is invalid, or `max_cost` is set and a model has
            no known price.
        RerankError: A reranker failed on every query, or a fallback replaced `judge`.
        BudgetError: The next call could exceed `max_cost`.
        JobError: `judge` failed on a query.
    """
    require_extra("plot", "pandas")
    from llmrank.evaluation.table import Comparison

    if batch and judge is None:
        raise InputError("batch=True requires a `judge`: rerankers are timed, so they run live")
    grader = None if judge is None else Grader(judge, max_cost=max_cost, batch=batch)
    experiment = Experiment(
        systems,
        qrels,
        candidates,
        measures=measures,
        gain=gain,
        baseline=baseline,
        has_judge=grader is not None,
        depth=depth,
        correct_bias=correct_bias,
        queries=queries,
        corpus=corpus,
    )
    runs = RerankerRuns(experiment.rerankers, experiment.candidates, max_cost)
    with runs.keep_results_on_error("comparison"):
        runs.rank_queries()
        for name, rankings in runs.rankings.items():
            experiment.add_rankings(name, rankings, runs.usage[name])
        if grader:
            grades = grader.grade_pool(experiment.list_queries_to_grade(), runs.remaining_cost)
            results = experiment.compute_results(grades, grader.model_name, grader.max_grade)
        else:
            results = experiment.compute_results()
    for note in results.iter_notes():
        logger.warning("%s", note)
    return Comparison.from_results(results, runs.rankings)
