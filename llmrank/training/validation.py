"""The held-out queries on which a student is evaluated. They never influence its training."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from statistics import fmean, median
from typing import Literal

import numpy as np

from llmrank.backends.cached_embedder import clear_embedding_caches
from llmrank.core.documents import Query
from llmrank.evaluation.measures import evaluate
from llmrank.files.trec import Qrels
from llmrank.stages.base import Stage
from llmrank.training.baseline import rank_documents
from llmrank.training.examples import TrainingExample, convert_to_logits, create_arbitrary_ranks
from llmrank.training.split import compute_duplicate_key

VerdictBasis = Literal["qrels", "sources", "agreement"]
CalibrationTarget = Literal["grades", "qrels", "ranks"]

_GAIN_RESOLUTION = 1000  # converts a teacher's gain to an integer grade


@dataclass(frozen=True)
class ValidationMetrics:
    """A model's results on a validation set.

    Attributes:
        scores: For each query, nDCG@10 if there are qrels, and otherwise the agreement.
        agreements: The pairwise agreement with the teacher, for each query that it judged.
        median_seconds: The median latency per query.
        orders: For each query, the indices of its documents, best first.
    """

    scores: list[float]
    agreements: list[float]
    median_seconds: float
    orders: Sequence[Sequence[int]] = ()

    @property
    def mean_score(self) -> float:
        """The mean of `scores`."""
        return fmean(self.scores)


@dataclass(frozen=True)
class ValidationSet:
    """Held-out queries, and the ground truth for them.

    Attributes:
        basis: The kind of ground truth.
        queries: The queries, with their candidates.
        qrels: Their grades. It is empty if `basis` is "agreement".
        examples: The teacher's judgments, one per query, or none if it did not label them.
        tied_examples: Held-out queries whose documents all have one grade. Only a calibration
            uses them.
        is_sampled: Whether the teacher saw only a sample of each query's candidates.
    """

    basis: VerdictBasis
    queries: list[Query]
    qrels: Qrels
    examples: list[TrainingExample]
    tied_examples: Sequence[TrainingExample] = ()
    is_sampled: bool = False

    @property
    def has_teacher_rankings(self) -> bool:
        """Whether the documents of each query are in the order that the teacher would serve."""
        return bool(self.examples) and not self.is_sampled

    def evaluate_models(self, *rerankers: Stage) -> list[ValidationMetrics]:
        """Return the metrics of each of `rerankers`, which rank each query as in production.

        They alternate, and start in turn, so that a change in the machine's load affects all alike.
        """
        results: list[list[tuple[list[int], float]]] = [[] for _ in rerankers]
        turns = list(zip(rerankers, results, strict=True))
        for query, input_ranks in zip(self.queries, self._list_input_ranks(), strict=True):
            for reranker, reranker_results in turns:
                reranker_results.append(_rank_query(reranker, query, input_ranks))
            turns.reverse()
        return list(map(self._compute_metrics, results))

    def compute_teacher_score(self) -> float | None:
        """Return the teacher's mean nDCG@10, or None unless there are qrels and its rankings."""
        if not (self.qrels and self.has_teacher_rankings):
            return None
        return fmean(self.compute_ndcg([range(len(query.documents)) for query in self.queries]))

    def compute_ndcg(self, orders: Sequence[Sequence[int]]) -> list[float]:
        """Return nDCG@10 for each query's order, against `qrels` or else the teacher's gains."""
        if self.qrels:
            qrels, docids = self.qrels, [_list_docids(query) for query in self.queries]
        else:  # ids may repeat, so indices stand for them
            docids = [list(map(str, range(len(query.documents)))) for query in self.queries]
            qrels = {
                str(qid): {
                    str(index): round(_GAIN_RESOLUTION * gain)
                    for index, gain in enumerate(example.gains)
                }
                for qid, example in enumerate(self.examples)
            }
        run = {
            qid: list(dict.fromkeys(ids[index] for index in order))
            for qid, ids, order in zip(qrels, docids, orders, strict=True)
        }
        ndcg_by_query = evaluate(qrels, run, ["nDCG@10"]).by_query["nDCG@10"]
        return [ndcg_by_query[qid] for qid in run]

    def select_queries(self, is_selected: Sequence[bool]) -> "ValidationSet":
        """Return a copy with only the queries whose entry in `is_selected` is true."""
        queries = list(compress(self.queries, is_selected))
        qrels = {query.id: self.qrels[query.id] for query in queries if self.qrels}
        examples = list(compress(self.examples, is_selected))
        return replace(self, queries=queries, qrels=qrels, examples=examples)

    def exclude_duplicates(self, training_examples: Sequence[TrainingExample]) -> "ValidationSet":
        """Return a copy without the near-duplicates of `training_examples` or of other queries."""
        seen_keys = {compute_duplicate_key(example.query.text) for example in training_examples}
        is_kept = []
        for query in self.queries:
            is_kept.append((key := compute_duplicate_key(query.text)) not in seen_keys)
            seen_keys.add(key)
        return self.select_queries(is_kept)

    def select_calibration_examples(self) -> tuple[CalibrationTarget, list[TrainingExample]]:
        """Return the best available targets for a calibration, and the examples that hold them."""
        examples = [example for example in self.examples if example.is_graded]
        if examples:
            return "grades", [*examples, *self.tied_examples]
        if not self.qrels:
            return "ranks", self.examples
        top_grade = max(1, *(grade for grades in self.qrels.values() for grade in grades.values()))
        for query, input_ranks in zip(self.queries, self._list_input_ranks(), strict=True):
            grades = [self.qrels[query.id].get(docid, 0) for docid in _list_docids(query)]
            logits = convert_to_logits([max(grade, 0) / top_grade for grade in grades], True)
            examples.append(TrainingExample(query, logits, True, input_ranks=input_ranks))
        return "qrels", examples

    def _list_input_ranks(self) -> list[list[int]]:
        """Return the first-stage rank of each document of each query."""
        sizes = [len(query.documents) for query in self.queries]
        if self.examples:
            return [
                example.get_input_ranks()[:size]
                for example, size in zip(self.examples, sizes, strict=True)
            ]
        if self.basis == "sources":  # each list starts with its answer
            return list(map(create_arbitrary_ranks, sizes))
        return [list(range(size)) for size in sizes]

    def _compute_metrics(self, results: Sequence[tuple[list[int], float]]) -> ValidationMetrics:
        orders, latencies = zip(*results, strict=True)
        agreements = list(map(_compute_agreement, self.examples, orders))
        scores = self.compute_ndcg(orders) if self.qrels else agreements
        return ValidationMetrics(scores, agreements, median(latencies), orders)


def _list_docids(query: Query) -> list[str]:
    return [str(document.id) for document in query.documents]


def _rank_query(
    reranker: Stage, query: Query, input_ranks: Sequence[int]
) -> tuple[list[int], float]:
    """Return the indices of the documents of `query`, best first, and the seconds that it took."""
    input_order = sorted(range(len(input_ranks)), key=input_ranks.__getitem__)
    clear_embedding_caches()  # or one reranker would be timed on another's embeddings
    start_time = time.perf_counter()
    order = rank_documents(reranker, query.text, [query.documents[index] for index in input_order])
    return [input_order[index] for index in order], time.perf_counter() - start_time


def _compute_agreement(example: TrainingExample, order: Sequence[int]) -> float:
    """Return the fraction of pairs that `order` ranks as the teacher does. Random gives 0.5.

    Each pair is weighted by its difference in gain, so the order of irrelevant passages has little
    effect.
    """
    gains = np.array(example.gains)[[index for index in order if index < len(example.logits)]]
    # For each rank, the number of ranks below it minus the number above it.
    coefficients = np.arange(len(gains) - 1, -len(gains), -2)
    return float(1 + gains @ coefficients / (np.sort(gains)[::-1] @ coefficients)) / 2
