"""Fit the parameters of the local default, and test the fit on one left-out data set at a time.

The fit is coordinate ascent (Metzler and Croft, 2007) on the measures themselves, which
`compute_objective` combines. Every data set has the same weight, and unjudged candidates count as
irrelevant. The models score each candidate once, and those scores are cached. So the second model's
candidates are always those that the shipped parameters select. The script changes no source file.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from eval.common import create_argument_parser, print_table
from eval.default_scores import DATASETS, DEFAULT_SCORES_PATH, RawScorer, sample_queries
from eval.testbeds import compute_dcg, format_paired_difference, get_min_relevant_grade
from llmrank import Query
from llmrank.files.trec import Qrels
from llmrank.stages.default_formula import (
    PREFILTER_PARAMETERS,
    SHIPPED_PARAMETERS,
    FloatArray,
    LocalDefaultParameters,
    Signals,
)

MIN_SCORE = 0.5
CUTOFF = 10
RECALL_FLOOR = 0.45  # the objective penalizes a lower recall
REGULARIZATION = 0.0005  # for each squared step from the initial parameters
UNRELATED_QUERY_COUNT = 15
INITIAL_PARAMETERS = replace(PREFILTER_PARAMETERS, long_query_similarity=0.45, tool_similarity=0.45)
# The step of each fitted parameter. The slopes are not fitted: they set the spread of the
# estimates, which no measure of one threshold determines.
STEPS = {
    "long_query_similarity": 0.04,
    "tool_similarity": 0.04,
    "long_query_order_weight": 1.0,
    "tool_order_weight": 0.5,
    "request_bias": 0.3,
    "code_bias": 0.3,
    "second_pass_bias": 0.2,
    "similarity_offset": 0.03,
    "second_pass_model_weight": 0.08,
    "order_weight": 0.5,
    "similarity_weight": 5.0,
    "gate_midpoint_logit": 1.0,
}


class Measures(NamedTuple):
    """The results on one data set. All but the first are for `MIN_SCORE`.

    Attributes:
        ndcg_by_query: nDCG@10.
        recall: The share of the relevant documents in the top ten that pass.
        precision: The share of the passing documents in the top ten that are relevant, or 0.
        unrelated_rate: The share of other queries' documents that pass.
    """

    ndcg_by_query: FloatArray
    recall: float
    precision: float
    unrelated_rate: float


class ScoredDataset:
    """The signals and the grades of a data set, as matrices with a row for each query.

    Args:
        name: The data set's name.
        signals: Those of each query's candidates.
        grades: Those of each query's candidates, in the same order.
        ideal_dcgs: Each query's highest possible DCG@10.
        unrelated_signals: Those of some queries, each with documents of other queries.
    """

    def __init__(
        self,
        name: str,
        signals: Sequence[Signals],
        grades: Sequence[Sequence[int]],
        ideal_dcgs: Sequence[float],
        unrelated_signals: Sequence[Signals],
    ) -> None:
        self.name, self._ideal_dcgs = name, np.array(ideal_dcgs)
        self._signals = Signals(*map(_stack_rows, zip(*signals, strict=True)))
        self._unrelated = Signals(*map(np.concatenate, zip(*unrelated_signals, strict=True)))
        self._grades = _stack_rows(grades)
        self.first_stage_ndcg = self._compute_ndcg(self._grades[:, :CUTOFF])
        self.measure = cache(self._compute_measures)

    def _compute_measures(self, parameters: LocalDefaultParameters, refine: bool) -> Measures:
        signals, unrelated = self._signals, self._unrelated
        if not refine:
            signals, unrelated = (
                values._replace(second_logits=np.nan) for values in (signals, unrelated)
            )
        top = parameters.compute_order(signals, is_banded=True)[:, :CUTOFF]
        top_signals = Signals(
            *(np.take_along_axis(np.broadcast_to(v, self._grades.shape), top, 1) for v in signals)
        )
        estimates = parameters.compute_estimates(top_signals)
        grades, min_grade = (
            np.take_along_axis(self._grades, top, 1),
            get_min_relevant_grade(self.name),
        )
        relevant = estimates[grades >= min_grade]
        true_positive_count = np.sum(relevant >= MIN_SCORE)
        return Measures(
            self._compute_ndcg(grades),
            true_positive_count / len(relevant),
            true_positive_count / max(np.sum(estimates >= MIN_SCORE), 1),
            np.mean(parameters.compute_estimates(unrelated) >= MIN_SCORE),
        )

    def _compute_ndcg(self, ranked_grades: FloatArray) -> FloatArray:
        discounts = np.log2(np.arange(ranked_grades.shape[1]) + 2)
        return np.nansum(ranked_grades / discounts, axis=1) / self._ideal_dcgs


def _stack_rows(rows: Sequence[Sequence[float]]) -> FloatArray:
    """Return `rows` as a matrix, padded with NaN."""
    matrix = np.full((len(rows), max(map(len, rows))), np.nan)
    for index, row in enumerate(rows):
        matrix[index, : len(row)] = row
    return matrix


def score_dataset(
    name: str, queries: list[Query], qrels: Qrels, scorer: RawScorer
) -> ScoredDataset:
    rng, unrelated_queries = random.Random(0), []
    for query in queries[:UNRELATED_QUERY_COUNT]:
        # Documents of the same collection, which are relevant to another query and not to this one.
        pool = [
            document
            for other in queries
            for document in other.documents
            if qrels[other.id].get(document.id, 0) > 0 >= qrels[query.id].get(document.id, 0)
        ]
        unrelated_queries.append(replace(query, documents=rng.sample(pool, 2)))
    return ScoredDataset(
        name,
        [scorer.score_query(query) for query in queries],
        [[max(qrels[q.id].get(d.id, 0), 0) for d in q.documents] for q in queries],
        [compute_dcg(sorted(qrels[query.id].values(), reverse=True)) for query in queries],
        [scorer.score_query(query) for query in unrelated_queries],
    )


def compute_objective(dataset: ScoredDataset, parameters: LocalDefaultParameters) -> float:
    """Return what the fit maximizes on `dataset`. Low effort counts half as much as the default."""
    total = 0.0
    for refine, weight in (True, 1.0), (False, 0.5):
        measures = dataset.measure(parameters, refine)
        gain = fmean(measures.ndcg_by_query - dataset.first_stage_ndcg)
        ranking = 3 * gain + 10 * min(gain, 0)
        threshold = measures.precision - 5 * max(RECALL_FLOOR - measures.recall, 0)
        total += weight * (ranking + threshold - 0.5 * measures.unrelated_rate)
    return total


def fit_parameters(datasets: Sequence[ScoredDataset]) -> LocalDefaultParameters:
    """Return the parameters that maximize the mean objective, by steps from the initial ones."""

    def evaluate_candidate(parameters: LocalDefaultParameters) -> float:
        distance = sum(
            ((getattr(parameters, name) - getattr(INITIAL_PARAMETERS, name)) / step) ** 2
            for name, step in STEPS.items()
        )
        objectives = (compute_objective(dataset, parameters) for dataset in datasets)
        return fmean(objectives) - REGULARIZATION * distance

    best, previous = INITIAL_PARAMETERS, None
    while best != previous:
        previous = best
        for name, step in STEPS.items():
            values = [round(getattr(best, name) + count * step, 3) for count in (-1, 1, -2, 2)]
            candidates = (replace(best, **{name: value}) for value in values)
            best = max(best, *candidates, key=evaluate_candidate)
    return best


def cross_validate(datasets: Sequence[ScoredDataset]) -> Iterator[LocalDefaultParameters]:
    """Yield, for each of `datasets`, the parameters that are fitted on the others."""
    for dataset in datasets:
        collection = dataset.name.partition(":")[0]  # its other first stages have the same queries
        yield fit_parameters([d for d in datasets if d.name.partition(":")[0] != collection])


def print_measures(
    title: str, datasets: Sequence[ScoredDataset], parameters: Sequence[LocalDefaultParameters]
) -> None:
    """Print the measures of each of `datasets`, under the `parameters` at the same index."""
    rows, numbers = [], []
    for dataset, values in zip(datasets, parameters, strict=True):
        ndcg, *rates = dataset.measure(values, True)
        low_effort_ndcg = dataset.measure(values, False).ndcg_by_query
        numbers.append([*map(fmean, (dataset.first_stage_ndcg, low_effort_ndcg, ndcg)), *rates])
        gain = format_paired_difference(ndcg, dataset.first_stage_ndcg)
        rows.append([dataset.name, len(ndcg), *(f"{n:.3f}" for n in numbers[-1]), gain])
    rows.append(["Mean", "", *(f"{mean:.3f}" for mean in np.mean(numbers, axis=0)), ""])
    header = ["Data", "Queries", "First stage", "Low effort", "Reranker()"]
    print_table(title, [*header, "Recall", "Precision", "Unrelated", "Gain"], rows)


def main() -> None:
    parser = create_argument_parser(__doc__, ["shipped", "fit", "left_out"])
    parser.add_argument("--sets", nargs="+", default=DATASETS, help="NAME or NAME:FIRST_STAGE")
    parser.add_argument("--queries", type=int, default=100, help="the sample of each data set")
    parser.add_argument("--scores", type=Path, default=DEFAULT_SCORES_PATH)
    args = parser.parse_args()
    scorer = RawScorer(args.scores)
    datasets = [
        score_dataset(name, *sample_queries(args.data, name, args.queries), scorer)
        for name in args.sets
    ]
    if "shipped" in args.only:
        print_measures("The shipped parameters", datasets, [SHIPPED_PARAMETERS] * len(datasets))
    if "fit" in args.only:
        parameters = fit_parameters(datasets)
        print_measures("Fitted on all sets", datasets, [parameters] * len(datasets))
        print("", *(f"{name}={value}," for name, value in asdict(parameters).items()), sep="\n")
    if "left_out" in args.only:
        print_measures("Each set left out of its fit", datasets, list(cross_validate(datasets)))


if __name__ == "__main__":
    main()
