"""Measure students against their base model, `Reranker()` and their teacher.

No test query is trained on. Students and scores are stored in the directory `work`, so an
interrupted run resumes, and several processes can share the work by `--sets` or `--seeds`.
"""

import json
import logging
import random
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import numpy as np

from eval.common import create_argument_parser, print_table, time_call
from eval.default_scores import DEFAULT_SCORES_PATH, RawScorer
from eval.distill_sets import DATASETS, Fold, load_folds
from eval.distill_teachers import SimulatedTeacher, record_traffic
from eval.testbeds import compute_ndcg, format_paired_difference, load_testbed
from llmrank import Reranker, distill, distill_corpus, read_queries, training_data
from llmrank.backends.hub import DEFAULT_CROSS_ENCODER
from llmrank.files.texts import read_topics
from llmrank.files.trec import read_qrels
from llmrank.stages.cross_encoder import CrossEncoder
from llmrank.stages.default_formula import SHIPPED_PARAMETERS
from llmrank.training import Distilled

PARTS = ["sets", "antique", "corpus", "guessing", "triplets"]
FAST_BASE = "cross-encoder/ms-marco-MiniLM-L4-v2"

parser = create_argument_parser(__doc__, PARTS)
parser.add_argument("work", type=Path, help="the directory for students and scores")
parser.add_argument("--sets", nargs="+", choices=DATASETS, default=DATASETS)
parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
parser.add_argument("--count", type=int, default=500, help="the queries to generate for a corpus")
parser.add_argument("--scores", type=Path, default=DEFAULT_SCORES_PATH, help="Reranker()'s cache")
ARGS = parser.parse_args()
logging.basicConfig(format="%(message)s")
logging.getLogger("llmrank").setLevel(logging.INFO)

Run = dict[str, dict[str, float]]  # the estimate of each document, best first, by query
# Called with a fold, the output directory and `seed`.
TrainFunction = Callable[..., Distilled]


def load_or_compute(name: str, compute_value: Callable[[], object]):
    """Return the JSON value stored under `name`, after storing `compute_value()` if none is."""
    path = ARGS.work / f"{name}.json"
    if not path.exists():
        ARGS.work.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute_value()))
    return json.loads(path.read_text())


def run_model(fold: Fold, model: str | Path, use_fusion: bool = True) -> Run:
    """Return the rankings that the cross-encoder `model` gives to the test queries of `fold`."""
    ranker = CrossEncoder(str(model), use_fusion=use_fusion)
    return {
        query.id: {hit.id: hit.relevance for hit in ranker.rerank(query.text, query.documents)}
        for query in fold.test_queries
    }


def evaluate_run(fold: Fold, run: Run) -> list[float]:
    """Return the nDCG@10 of `run` on each test query of `fold`."""
    return [compute_ndcg(list(estimates), fold.qrels[qid]) for qid, estimates in run.items()]


def run_base(fold: Fold) -> Run:
    """Like `run_model`, for the default base."""
    return load_or_compute(f"{fold.name}-base", partial(run_model, fold, DEFAULT_CROSS_ENCODER))


def evaluate_base(fold: Fold) -> list[float]:
    """Like `evaluate_run`, for the default base."""
    return evaluate_run(fold, run_base(fold))


def evaluate_default(fold: Fold) -> list[float]:
    """Like `evaluate_run`, for `Reranker()`."""

    def compute_scores() -> Iterator[float]:
        scorer = RawScorer(ARGS.scores)
        for query in fold.test_queries:
            documents = [document for document in query.documents if document.passage.strip()]
            signals = scorer.score_query(replace(query, documents=documents))
            order = SHIPPED_PARAMETERS.compute_order(signals, is_banded=True)
            yield compute_ndcg([documents[index].id for index in order], fold.qrels[query.id])

    return load_or_compute(f"{fold.name}-default", lambda: list(compute_scores()))


def evaluate_recorded_teacher(fold: Fold) -> list[float]:
    """Like `evaluate_run`, for the grades in `fold.labels`. The base breaks their ties."""
    grades = read_qrels(fold.labels)
    return [
        compute_ndcg(sorted(docids, key=grades[qid].__getitem__, reverse=True), fold.qrels[qid])
        for qid, docids in run_base(fold).items()
    ]


def run_students(
    fold: Fold, recipe: str, train_student: TrainFunction, use_fusion: bool = True
) -> list[Run]:
    """Train a student for each of `--seeds`, and return their runs. `recipe` names their files."""

    directories = {seed: ARGS.work / f"{fold.name}-{recipe}-{seed}" for seed in ARGS.seeds}

    def report_training(seed: int) -> str:
        result, seconds = time_call(partial(train_student, fold, directories[seed], seed=seed))
        print(
            report := f"{directories[seed].name} took {seconds:.0f} s.\n{result}", file=sys.stderr
        )
        return report

    for seed, directory in directories.items():
        load_or_compute(f"{directory.name}-report", partial(report_training, seed))
    return [
        load_or_compute(
            f"{directory.name}-{'test' if use_fusion else 'alone'}",
            partial(run_model, fold, directory, use_fusion),
        )
        for directory in directories.values()
    ]


def evaluate_students(fold: Fold, *student: object) -> list[float]:
    """Return each test query's mean nDCG@10 over `run_students(fold, *student)`."""
    scores = [evaluate_run(fold, run) for run in run_students(fold, *student)]
    return np.mean(scores, axis=0).tolist()


def compute_calibration_errors(fold: Fold, *student: object) -> list[float]:
    """Return each student's mean distance from GPT-4o's grade over 3, within ten score bins."""
    grades, errors = read_qrels(fold.labels), []
    for run in run_students(fold, *student):
        scores, gains = np.transpose(
            [(score, grades[qid][docid] / 3) for qid in run for docid, score in run[qid].items()]
        )
        bin_errors = np.bincount((10 * scores).astype(int), scores - gains)
        errors.append(np.abs(bin_errors).sum() / len(scores))
    return errors


def pool_folds(dataset: str, evaluate_fold: Callable[..., list[float]], *arguments) -> list[float]:
    """Return `evaluate_fold(fold, *arguments)` for every fold of `dataset`, as one list."""
    folds = load_folds(ARGS.data, dataset)
    return [score for fold in folds for score in evaluate_fold(fold, *arguments)]


def distill_labels(fold: Fold, output_directory: Path, **options) -> Distilled:
    """Distill the labels of `fold`."""
    return distill(fold.labels, output_directory, queries=fold.training_queries, **options)


def distill_traffic(fold: Fold, output_directory: Path, seed: int) -> Distilled:
    """Distill only what was recorded while the training queries of `fold` were served."""
    directory = ARGS.work / f"{fold.name}-traffic"
    serve = partial(record_traffic, fold.training_queries, read_qrels(fold.labels), directory)
    load_or_compute(f"{directory.name}-calls", serve)
    return distill(directory, output_directory, seed=seed)


def distill_generated_queries(fold: Fold, output_directory: Path, seed: int) -> Distilled:
    """Have the simulated teacher label queries that FLAN-T5 generates from the corpus."""

    @cache
    def read_generated_queries() -> dict[str, str]:
        return read_topics(f"{output_directory}.job/queries.jsonl")

    def get_source_ids(query: str) -> set[str]:
        return {docid for docid, text in read_generated_queries().items() if text == query}

    return distill_corpus(
        SimulatedTeacher(get_source_ids),
        ARGS.data / fold.dataset / "corpus.jsonl.gz",
        output_directory,
        writer=Reranker("hf:google/flan-t5-base", cache=ARGS.work / "answers.sqlite"),
        count=ARGS.count,
        pilot=False,
        seed=seed,
    )


def format_means(*score_lists: Sequence[float]) -> list[str]:
    """Format the mean of each of `score_lists`."""
    return [f"{fmean(scores):.4f}" for scores in score_lists]


def benchmark_datasets() -> None:
    """Compare a student of each data set's labels with `Reranker()`."""

    def compute_row(dataset: str) -> list:
        scores = pool_folds(dataset, evaluate_students, "labels", distill_labels)
        base, default = (pool_folds(dataset, model) for model in (evaluate_base, evaluate_default))
        means = format_means(base, default, scores)
        return [dataset, len(scores), *means, format_paired_difference(scores, default)]

    header = ["Data", "Test queries", "Base", "Reranker()", "Student", "Gain over Reranker()"]
    print_table("Students against the default", header, map(compute_row, ARGS.sets))


def benchmark_antique() -> None:
    """Compare the gains of several students of GPT-4o with its own lead over the base."""
    base = pool_folds("antique", evaluate_base)
    lead = fmean(pool_folds("antique", evaluate_recorded_teacher)) - fmean(base)
    distill_fast = partial(distill_labels, student=FAST_BASE, fusion=False)
    students = {
        "From every grade": ("labels", distill_labels),
        "Its cross-encoder alone": ("labels", distill_labels, False),
        "From recorded traffic": ("traffic", distill_traffic),
        "MiniLM-L4 with no fusion": ("fast", distill_fast),
    }

    def compute_row(name: str) -> list:
        scores = pool_folds("antique", evaluate_students, *students[name])
        share = f"{(fmean(scores) - fmean(base)) / lead:.0%}"
        errors = pool_folds("antique", compute_calibration_errors, *students[name])
        gain = format_paired_difference(scores, base)
        return [name, *format_means(scores), gain, share, *format_means(errors)]

    title = f"ANTIQUE, where the base scores {fmean(base):.4f} and the teacher leads by {lead:.4f}"
    header = ["Student", "nDCG@10", "Gain over the base", "Share of the lead", "Calibration error"]
    print_table(title, header, map(compute_row, students))


def benchmark_generated_queries() -> None:
    """Compare a student of each corpus alone with its base."""

    def compute_row(dataset: str) -> list:
        scores = pool_folds(dataset, evaluate_students, "corpus", distill_generated_queries)
        base, default = (pool_folds(dataset, model) for model in (evaluate_base, evaluate_default))
        means = format_means(base, default, scores)
        return [dataset, *means, format_paired_difference(scores, base)]

    header = ["Data", "Base", "Reranker()", "Student", "Gain over the base"]
    datasets = [dataset for dataset in ARGS.sets if dataset in ("cosqa", "scifact")]
    print_table("A simulated teacher, from the corpus alone", header, map(compute_row, datasets))


def benchmark_random_teacher() -> None:
    """Distill random grades for 25 ANTIQUE queries of six passages. Odd seeds use human qrels.

    Each query has two near-duplicates with the same grades, as a cached teacher would give them.
    """
    all_queries, qrels = load_testbed(ARGS.data, "antique")

    def compute_verdict(seed: int) -> str:
        rng, queries, labels, human_grades = random.Random(seed), [], {}, {}
        for query in rng.sample(all_queries, 25):
            documents = query.documents[:6]
            grades = {document.id: rng.randrange(4) for document in documents}
            for text in (query.text, f"{query.text.upper()} ?", f"please, {query.text}"):
                qid = str(len(queries))
                queries.append(replace(query, id=qid, text=text, documents=documents))
                labels[qid], human_grades[qid] = grades, qrels[query.id]
        directory = ARGS.work / f"guessing-{seed}"
        options = {"queries": queries, "qrels": human_grades if seed % 2 else None, "seed": seed}
        verdict = distill(labels, directory, **options).verdict
        for path in (directory, f"{directory}.job"):
            shutil.rmtree(path)
        return verdict

    verdicts = [
        load_or_compute(f"guessing-{seed}", partial(compute_verdict, seed)) for seed in range(20)
    ]
    header = ["better", "not shown", "worse"]
    print_table("A random teacher, in 20 runs", header, [map(verdicts.count, header)])


def benchmark_exports() -> None:
    """Check the DL19 exports against NIST's grades. GPT-4o graded only the passages NIST did."""
    directory = ARGS.data / "dl19"
    queries = list(read_queries(directory / "bm25.jsonl"))
    qrels = read_qrels(directory / "qrels.txt")
    human_grades = {
        (query.text, document.passage): qrels[query.id].get(document.id, 0)
        for query in queries
        for document in query.documents
    }

    def compute_row(shape: str, query_column: str) -> list:
        labels_path = directory / "judges" / "gpt-4o.qrels"
        rows = training_data(labels_path, shape, queries=queries, held_out=0)["train"]
        false_positives = [human_grades[row[query_column], row["positive"]] == 0 for row in rows]
        false_negatives = [human_grades[row[query_column], row["negative"]] >= 2 for row in rows]
        return [shape, len(rows), f"{fmean(false_positives):.1%}", f"{fmean(false_negatives):.1%}"]

    header = ["Shape", "Rows", "Positives with no grade above 0", "Negatives graded 2 or more"]
    rows = [compute_row("pairs", "query"), compute_row("triplets", "anchor")]
    print_table("Exports of GPT-4o's grades", header, rows)


BENCHMARKS = {
    "sets": benchmark_datasets,
    "antique": benchmark_antique,
    "corpus": benchmark_generated_queries,
    "guessing": benchmark_random_teacher,
    "triplets": benchmark_exports,
}
for part in ARGS.only:
    BENCHMARKS[part]()
