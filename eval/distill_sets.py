"""The data of the distillation benchmarks: a teacher's labels, and test queries that it lacks."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from eval.default_scores import sample_queries
from eval.testbeds import load_testbed
from llmrank import Query, Retriever
from llmrank.files.texts import read_topics
from llmrank.files.trec import Qrels, read_qrels

DATASETS = ["antique", "books", "cosqa", "scifact", "acord", "esci"]
_RECORDED_TEACHERS = {"antique": "gpt-4o.qrels", "books": "gpt-4-scores.trec"}
_TRAINING_QUERY_COUNTS = {"cosqa": 500, "scifact": 300, "acord": 51}  # from each one's train/
_MAX_TEST_QUERY_COUNT = 200


@dataclass(frozen=True)
class Fold:
    """One division of a data set.

    Attributes:
        dataset: The data set's name.
        name: The name of the fold.
        labels: A recorded teacher's file, or human grades for the training queries.
        training_queries: The queries to distill on, with their BM25 candidates.
        test_queries: The other queries.
        qrels: The human grades of `test_queries`.
    """

    dataset: str
    name: str
    labels: Path | Qrels
    training_queries: list[Query]
    test_queries: list[Query]
    qrels: Qrels


@cache
def load_folds(data_directory: Path, dataset: str) -> list[Fold]:
    """Return the fold of the set's own training queries, or else one fold for each half."""
    directory = data_directory / dataset
    if dataset in _TRAINING_QUERY_COUNTS:
        test_queries, qrels = sample_queries(data_directory, dataset, _MAX_TEST_QUERY_COUNT)
        topics = list(read_topics(directory / "train" / "queries.tsv").items())
        search = Retriever(directory / "corpus.jsonl.gz").search_many
        depth = len(test_queries[0].documents)
        queries = list(search(dict(topics[: _TRAINING_QUERY_COUNTS[dataset]]), depth))
        labels = _grade_candidates(queries, read_qrels(directory / "train" / "qrels.txt"))
        return [Fold(dataset, dataset, labels, queries, test_queries, qrels)]
    queries, qrels = load_testbed(data_directory, dataset)
    halves = {"odd": (queries[1::2], queries[::2]), "even": (queries[::2], queries[1::2])}
    teacher_file = _RECORDED_TEACHERS.get(dataset)
    return [
        Fold(
            dataset,
            f"{dataset}-{parity}",
            directory / "judges" / teacher_file if teacher_file else _grade_candidates(half, qrels),
            half,
            other_half,
            qrels,
        )
        for parity, (half, other_half) in halves.items()
    ]


def _grade_candidates(queries: list[Query], qrels: Qrels) -> Qrels:
    """Return a grade for every candidate of `queries`, which is 0 if `qrels` has none."""
    return {
        query.id: {document.id: qrels[query.id].get(document.id, 0) for document in query.documents}
        for query in queries
    }
