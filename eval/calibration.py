"""How well `calibrate` holds on other queries: its probabilities, thresholds and grades.

The local default's scores are computed once and cached. They, and an LLM's recorded grades, are
replayed for each random split.
"""

import logging
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np

from eval.common import create_argument_parser, print_table
from eval.default_scores import DATASETS, DEFAULT_SCORES_PATH, load_default_rankings, sample_queries
from eval.provider import MockProviderServer, ReceivedPrompt
from eval.testbeds import get_min_relevant_grade
from llmrank import Document, Query, Reranker, Scorer, calibrate, label
from llmrank.calibration.metrics import Predictions
from llmrank.core.context import QueryContext
from llmrank.core.logits import logit
from llmrank.core.usage import Usage
from llmrank.evaluation.agreement import agreement
from llmrank.files.trec import Qrels, read_qrels

Rankings = dict[str, list[tuple[str, float]]]  # by query id: (document id, estimate), best first

JUDGES = ("antique:gpt-4o", "dl19:gpt-4o", "dl21:gpt-4o")
FIT_QUERY_COUNT, JUDGE_FIT_QUERY_COUNT, MIN_HELD_OUT_COUNT = 40, 25, 10
TARGET_RECALL, MIN_RECALL, TOP_K = 0.9, 0.85, 10


class ReplayScorer(Scorer):
    """Reads each document's estimate from its text."""

    name = "replay"

    async def score(self, context: QueryContext, usage: Usage) -> Sequence[float]:
        return [logit(float(document.text)) for document in context.documents]


def iter_splits(
    queries: list[Query], fit_count: int, split_count: int
) -> Iterator[tuple[list[Query], list[Query]]]:
    """Yield `split_count` random choices of `fit_count` queries, each with the other queries."""
    for seed in range(split_count):
        shuffled = random.Random(seed).sample(queries, len(queries))
        yield shuffled[:fit_count], shuffled[fit_count:]


def predict_relevance(
    ranker: Reranker, queries: list[Query], qrels: Qrels, min_grade: int, top_k: int | None
) -> Predictions:
    """Return the estimates of `ranker` for the first `top_k` results of `queries`."""
    rows = [
        (index, hit.relevance, qrels[query.id].get(hit.id, 0) >= min_grade)
        for index, query in enumerate(queries)
        for hit in ranker.rerank(query.text, query.documents, top_k)
    ]
    return Predictions(*map(np.array, zip(*rows, strict=True)))


def measure_splits(rankings: Rankings, qrels: Qrels, min_grade: int, count: int) -> np.ndarray:
    """Return a row for each of `count` splits, with the columns of the table.

    The noise floor is the error of the same probabilities on labels that are drawn from them.
    """
    queries = [
        Query(qid, qid, [Document(repr(float(estimate)), docid) for docid, estimate in ranking])
        for qid, ranking in rankings.items()
    ]
    rows, rng = [], np.random.default_rng(0)
    for fit_queries, others in iter_splits(queries, FIT_QUERY_COUNT, count):
        fit_qrels = {query.id: qrels[query.id] for query in fit_queries}
        calibration = calibrate(ReplayScorer(), fit_qrels, fit_queries, min_grade)
        ranker = Reranker(ReplayScorer(), calibration=calibration)
        before = predict_relevance(Reranker(ReplayScorer()), others, qrels, min_grade, TOP_K)
        top = predict_relevance(ranker, others, qrels, min_grade, TOP_K)
        drawn_labels = rng.random(len(top.probabilities)) < top.probabilities
        ideal = Predictions(top.query_indices, top.probabilities, drawn_labels)
        row = [part.compute_calibration_error() for part in (before, top, ideal)]
        row.append(calibration.get_top_predictions().estimate_calibration_error().value)
        complete = predict_relevance(ranker, others, qrels, min_grade, None)
        for top_k, predictions in ((None, complete), (TOP_K, top)):
            threshold = calibration.find_threshold(recall=TARGET_RECALL, top_k=top_k)
            _, precision, recall, _ = predictions.measure_threshold(threshold)
            is_met = np.nan if np.isnan(recall.value) else recall.value >= MIN_RECALL
            row += [recall.value, is_met, precision.value, predictions.is_relevant.mean()]
        rows.append(row)
    return np.array(rows, dtype=float)


def iter_threshold_rows(
    data: Path, names: Sequence[str], scores_path: Path, max_queries: int, split_count: int
) -> Iterator[list[object]]:
    """Yield a row of means for each of the sets `names` that has enough queries, and their mean."""
    means = []
    for name in names:
        queries, qrels = sample_queries(data, name, max_queries)
        if len(queries) >= FIT_QUERY_COUNT + MIN_HELD_OUT_COUNT:
            rankings = load_default_rankings(data, name, scores_path, max_queries)
            splits = measure_splits(rankings, qrels, get_min_relevant_grade(name), split_count)
            means.append(np.nanmean(splits, axis=0))
            yield [name, len(rankings) - FIT_QUERY_COUNT, *map("{:.3f}".format, means[-1])]
    yield ["Mean", "", *map("{:.3f}".format, np.mean(means, axis=0))]


def answer_with_recorded_grade(prompt: ReceivedPrompt) -> str:
    """Answer a grading `prompt` with the grade from 0 to 3 that starts each passage."""
    grades = [3 * int(passage[0]) for passage in prompt.passages]
    return prompt.format_ranking(sorted(range(len(grades)), key=lambda i: -grades[i]), grades)


def measure_judge(data: Path, judge_name: str, split_count: int) -> list[object]:
    """Return a row of the agreement of `label` with people, before and after calibration.

    `judge_name` is SET:MODEL. Each query has up to 40 documents that both graded.
    """
    name, model = judge_name.split(":")
    qrels = read_qrels(data / name / "qrels.txt")
    queries = []
    for qid, grades in read_qrels(data / name / "judges" / f"{model}.qrels").items():
        docids = sorted(d for d, grade in grades.items() if d in qrels.get(qid, ()) and grade >= 0)
        docids = random.Random(qid).sample(docids, min(len(docids), 40))
        queries.append(Query(qid, qid, [Document(f"{grades[d]} {d}", d) for d in docids]))
    queries, rows = [query for query in queries if query.documents], []
    with (
        MockProviderServer(answer_with_recorded_grade, keep_prompts=False) as server,
        TemporaryDirectory() as directory,
    ):
        options = {"base_url": server.url, "method": "groupwise", "cache": Path(directory, "cache")}
        judge, labels_path = Reranker(f"openai:{model}", **options), Path(directory, "out.jsonl")
        for fit_queries, others in iter_splits(queries, JUDGE_FIT_QUERY_COUNT, split_count):
            calibration = calibrate(judge, qrels, fit_queries, min_grade=2)
            row = []
            for teacher in (judge, Reranker(f"openai:{model}", calibration=calibration, **options)):
                label(teacher, others, labels_path, keep_state=False)
                metrics = agreement(labels_path, qrels)
                row += [metrics["exact"], metrics["kappa"]]
            rows.append(row)
    means = (f"{fmean(column):.3f}" for column in zip(*rows, strict=True))
    return [name, model, len(queries) - JUDGE_FIT_QUERY_COUNT, *means]


def main() -> None:
    parser = create_argument_parser(__doc__, ["thresholds", "judges"])
    parser.add_argument("--sets", nargs="+", default=DATASETS)
    parser.add_argument("--judges", nargs="+", default=JUDGES, help="each is SET:MODEL")
    parser.add_argument("--queries", type=int, default=100, help="how many to sample from a set")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--scores", type=Path, default=DEFAULT_SCORES_PATH)
    arguments = parser.parse_args()
    logging.getLogger("llmrank").setLevel(logging.ERROR)
    if "thresholds" in arguments.only:
        names = "Recall", f"Splits with {MIN_RECALL}", "Precision", "Precision with no threshold"
        print_table(
            f"The local default on other queries, after calibration on {FIT_QUERY_COUNT}",
            ["Data", "Other queries", "Error before", "Error after", "Noise floor", "Reported"]
            + [*names, *(f"{name}, top {TOP_K}" for name in names)],
            iter_threshold_rows(
                arguments.data,
                arguments.sets,
                arguments.scores,
                arguments.queries,
                arguments.splits,
            ),
        )
    if "judges" in arguments.only:
        print_table(
            f"A judge against people, after calibration on {JUDGE_FIT_QUERY_COUNT} queries",
            ["Data", "Judge", "Other queries", "Exact", "Kappa", "Exact after", "Kappa after"],
            (measure_judge(arguments.data, name, arguments.splits) for name in arguments.judges),
        )


if __name__ == "__main__":
    main()
