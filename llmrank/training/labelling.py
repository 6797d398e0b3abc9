"""Distillation that also labels its data: generated queries, or the user's queries."""

import logging
import random
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from llmrank.core.documents import Query
from llmrank.core.errors import InputError, JobError, check_count
from llmrank.core.ledger import open_ledger
from llmrank.files.candidates import read_queries
from llmrank.files.sources import Source, get_source_name
from llmrank.files.texts import read_topics
from llmrank.files.trec import Qrels
from llmrank.jobs.generation import generate
from llmrank.jobs.ranking import label
from llmrank.jobs.task import Report
from llmrank.migrations.jobs import migrate_spending
from llmrank.migrations.training import (
    compute_legacy_held_out_count,
    has_legacy_labelling,
    select_legacy_candidates,
)
from llmrank.retrieval import Retriever
from llmrank.stages.base import Stage
from llmrank.training.baseline import rank_documents
from llmrank.training.config import TrainingConfig, TrainingOptions
from llmrank.training.examples import TrainingExample
from llmrank.training.mining import (
    filter_generated_queries,
    sample_labeling_candidates,
    select_validation_candidates,
)
from llmrank.training.pilot import PILOT_QUERY_COUNT, check_teacher
from llmrank.training.pipeline import DistillationPipeline
from llmrank.training.readers import read_examples
from llmrank.training.result import Distilled
from llmrank.training.split import compute_duplicate_key, select_validation_keys
from llmrank.training.validation import VerdictBasis
from llmrank.training.validation_split import Split, create_validation_split, read_validation_data

_JobOptions = Mapping[str, object]
Job = Callable[..., Report]
JobRunner = Callable[[Job, dict[str, object]], Report]

_MAX_FAILURE_RATE = 0.1  # up to this fraction of a job's queries may fail, and are left out

logger = logging.getLogger("llmrank")


def _run_without_progress(job: Job, options: _JobOptions) -> Report:
    return job(**options)


def distill_corpus(
    teacher: Stage,
    corpus: Source,
    out: str | Path,
    *,
    count: int = 3000,
    candidates: int = 4,
    writer: Stage | None = None,
    pilot: bool = True,
    student: str | None = None,
    qrels: Source | None = None,
    validation: Source | None = None,
    device: str | None = None,
    job: _JobOptions | None = None,
    run: JobRunner = _run_without_progress,
    **options: Unpack[TrainingOptions],
) -> Distilled:
    """Generate queries for a corpus, have `teacher` label their candidates, and train a student.

    Every step resumes after an interruption. The queries and the labels are kept in `out`.job.

    Args:
        teacher: The reranker that labels the candidates.
        corpus: The documents.
        out: The output directory. A better student that is already there is kept.
        count: How many passages to generate a query for.
        candidates: How many passages the teacher judges for each query.
        writer: The LLM reranker that generates the queries. The default is `teacher`.
        pilot: Whether to test the teacher on a few queries first.
        student: The base model, as for `distill`.
        qrels: Human grades for `validation`. Without them, the verdict is based on the rank of
            each held-out query's source passage.
        validation: Queries with candidates to evaluate against `qrels`.
        device: The torch device. The default is the best one available.
        job: Options of `run_job`. `max_cost` covers generation and labelling, over all reruns.
        run: Called with each job and its options, to run it. The command line uses it to show
            progress.
        **options: `loss`, `epochs`, `learning_rate`, `seed` and `fusion`.

    Returns:
        The verdict on the student, and which model `out` holds.

    Raises:
        PilotError: The pilot showed that the teacher is no better than the base.
        BudgetError: `max_cost` was reached.
        JobError: More than a tenth of a job's queries failed.
        InputError: As for `distill`, or too few generated queries are usable.
    """
    pipeline = DistillationPipeline(out, student, device, TrainingConfig(**options))
    check_count("count", count)
    check_count("candidates", candidates, 2)
    if (qrels is None) != (validation is None):
        raise InputError(
            "`qrels` and `validation` must be set together, because generated queries have no qrels"
        )
    grades, validation_queries = read_validation_data(qrels, validation)
    jobs, retriever = _TeacherJobs(pipeline.job_directory, job or {}, run), Retriever(corpus)

    def generate_queries(query_count: int) -> list[Query]:
        path = pipeline.job_directory / "queries.jsonl"
        generation = partial(generate, "queries", writer or teacher, retriever.documents, path)
        jobs.run_job(partial(generation, count=query_count))
        texts = read_topics(path)
        queries = list(filter_generated_queries(retriever, texts))
        logger.info("%d of %d generated queries passed the filters", len(queries), len(texts))
        if not queries:
            raise InputError(f"no generated query is usable: see {path}, and try another `writer`")
        return queries

    def sample_candidates(queries: Sequence[Query]) -> list[Query]:
        return [sample_labeling_candidates(query, candidates) for query in queries]

    def label_examples(queries: Sequence[Query]) -> list[TrainingExample]:
        return _read_shuffled_examples(jobs.label_queries(teacher, sample_candidates(queries)))

    earlier_examples = jobs.read_earlier_examples()  # the pilot overwrites them
    if pilot and min(count, len(retriever.documents)) >= 2 * PILOT_QUERY_COUNT:
        pilot_queries = sample_candidates(generate_queries(PILOT_QUERY_COUNT))
        _, baseline = pipeline.load_baseline(pilot_queries)
        check_teacher(jobs.label_queries(teacher, pilot_queries), pilot_queries, baseline)
    queries = generate_queries(count)
    pipeline.load_baseline(queries)  # raises on an unsupported script before labels are paid for
    if validation_queries is None:
        split = _split_generated_queries(pipeline, queries, label_examples, earlier_examples)
    else:
        split = pipeline.split_examples(label_examples(queries), grades, validation_queries)
    return pipeline.train_and_evaluate(*split, jobs.read_total_cost())


def _read_shuffled_examples(labels_path: Path) -> list[TrainingExample]:
    """The candidates were shuffled, so their order could teach only the teacher's position bias."""
    return [replace(example, input_ranks=None) for example in read_examples(labels_path)]


def _split_generated_queries(
    pipeline: DistillationPipeline,
    queries: list[Query],
    label_examples: Callable[[Sequence[Query]], list[TrainingExample]],
    earlier_examples: list[TrainingExample],
) -> Split:
    """Label the `queries` that are not held out, and validate on the sources of the others.

    `earlier_examples` are the labels of the previous run. They show, at no cost, whether release
    0.2.0 began this training, in which case its split by position stays.
    """

    def build_validation(held_out: Collection[Query]) -> tuple[Qrels, list[Query], VerdictBasis]:
        qrels = {query.id: {query.id: 1} for query in held_out}
        return qrels, list(map(select_validation_candidates, held_out)), "sources"

    legacy_count = len(queries) - compute_legacy_held_out_count(len(queries))
    legacy_validation = build_validation(queries[legacy_count:])
    if pipeline.find_legacy_split(earlier_examples, *legacy_validation):
        examples = label_examples(queries[:legacy_count])
        if split := pipeline.find_legacy_split(examples, *legacy_validation):
            return split
    held_out_keys = select_validation_keys(queries, None)
    training_queries, held_out_by_key = [], {}
    for query in queries:
        if (key := compute_duplicate_key(query.text)) in held_out_keys:
            held_out_by_key[key] = query
        else:
            training_queries.append(query)
    return create_validation_split(
        label_examples(training_queries), *build_validation(held_out_by_key.values())
    )


def distill_queries(
    teacher: Stage,
    queries: Source,
    out: str | Path,
    *,
    candidates: int | None = None,
    student: str | None = None,
    qrels: Source | None = None,
    validation: Source | None = None,
    max_drop: float | None = None,
    device: str | None = None,
    job: _JobOptions | None = None,
    run: JobRunner = _run_without_progress,
    **options: Unpack[TrainingOptions],
) -> Distilled:
    """Have `teacher` label each query's candidates, and train a student.

    Every step resumes after an interruption. The labels are kept in `out`.job.

    Args:
        teacher: The reranker that labels the candidates.
        queries: Queries with their candidates, in the first stage's order.
        out: The output directory. A better student that is already there is kept.
        candidates: How many of a query's candidates the teacher judges, chosen at random. The
            default is all.
        student: The base model, as for `distill`.
        qrels: Human grades, on which the verdict is then based. They are never trained on.
        validation: Queries with candidates to evaluate against `qrels`, instead of holding out
            some of `queries`.
        max_drop: As for `distill`. The teacher then labels every held-out query's whole list.
        device: The torch device. The default is the best one available.
        job: Options of `run_job`. `max_cost` covers all reruns.
        run: Called with the labelling job and its options, to run it.
        **options: `loss`, `epochs`, `learning_rate`, `seed` and `fusion`.

    Returns:
        The verdict on the student, and which model `out` holds.

    Raises:
        BudgetError: `max_cost` was reached.
        JobError: Labelling failed for more than a tenth of the queries.
        InputError: As for `distill`, or no query has two candidates.
    """
    pipeline = DistillationPipeline(out, student, device, TrainingConfig(**options), max_drop)
    check_count("candidates", 2 if candidates is None else candidates, 2)
    grades, validation_queries = read_validation_data(qrels, validation)
    jobs = _TeacherJobs(pipeline.job_directory, job or {}, run)
    full_queries = [query for query in read_queries(queries) if len(query.documents) > 1]
    if not full_queries:
        raise InputError(f"`queries` ({get_source_name(queries)}) has no query with two candidates")
    if validation_queries is None:  # this raises before any label is paid for
        held_out_keys = select_validation_keys(full_queries, grades)
    else:
        held_out_keys = {compute_duplicate_key(query.text) for query in validation_queries}
        if max_drop is not None:
            full_queries = _replace_validation_queries(full_queries, validation_queries)
    _, baseline = pipeline.load_baseline(full_queries)

    def select_candidates(query: Query) -> Query:
        indices = range(len(query.documents))
        if max_drop is not None and compute_duplicate_key(query.text) in held_out_keys:
            return query
        if jobs.is_legacy:
            order = rank_documents(baseline, query.text, query.documents)
            selected = select_legacy_candidates(order, candidates)
        else:
            count = min(candidates or len(indices), len(indices))
            selected = sorted(random.Random(query.text).sample(indices, count))
        return replace(query, documents=[query.documents[index] for index in selected])

    labelled_queries = list(map(select_candidates, full_queries))
    queries_by_id = {query.id: query for query in full_queries}
    examples = [
        _restore_candidates(example, queries_by_id[example.query.id])
        for example in read_examples(jobs.label_queries(teacher, labelled_queries))
    ]
    examples, validation_set = pipeline.split_examples(examples, grades, validation_queries)
    if max_drop is None and labelled_queries != full_queries:
        validation_set = replace(validation_set, is_sampled=True)
    return pipeline.train_and_evaluate(examples, validation_set, jobs.read_total_cost())


def _replace_validation_queries(
    queries: list[Query], validation_queries: list[Query]
) -> list[Query]:
    """Return `queries` with `validation_queries` in place of their near-duplicates."""
    keys = {compute_duplicate_key(query.text) for query in validation_queries}
    return [
        *(query for query in queries if compute_duplicate_key(query.text) not in keys),
        *(replace(query, id=f"validation-{query.id}") for query in validation_queries),
    ]


def _restore_candidates(example: TrainingExample, query: Query) -> TrainingExample:
    """Return `example` with the unlabelled documents of `query` too, and its first-stage ranks."""
    labelled_ids = {document.id for document in example.query.documents}
    unlabelled = [document for document in query.documents if document.id not in labelled_ids]
    documents = example.query.documents + unlabelled
    ranks = {document.id: rank for rank, document in enumerate(query.documents)}
    return replace(
        example,
        query=replace(example.query, documents=documents),
        input_ranks=[ranks[document.id] for document in documents],
    )


class _TeacherJobs:
    """The paid jobs of one distillation, which share one `max_cost`."""

    def __init__(self, job_directory: Path, options: _JobOptions, run: JobRunner) -> None:
        if options.get("dry_run"):
            raise InputError(
                "distillation does not support dry_run=True: limit its cost with max_cost"
            )
        self._job_directory, self._options, self._run = job_directory, dict(options), run
        self._ledger_path = job_directory / "cost.sqlite"
        self._labels_path = job_directory / "labels.jsonl"
        self.is_legacy = has_legacy_labelling(job_directory)

    def label_queries(self, teacher: Stage, queries: Sequence[Query]) -> Path:
        """Have `teacher` label `queries`, and return the path of the labels."""
        self.run_job(partial(label, teacher, queries, self._labels_path))
        return self._labels_path

    def read_earlier_examples(self) -> list[TrainingExample]:
        """Return the examples that the latest job for generated queries wrote, if there are any."""
        with suppress(InputError):
            if self._labels_path.exists():
                return _read_shuffled_examples(self._labels_path)
        return []

    def run_job(self, job: Job) -> None:
        """Run `job`, and add its cost to the ledger. Raises `JobError` on too many failures."""
        migrate_spending(self._job_directory, self._ledger_path)
        try:
            self._run(job, self._options | {"keep_state": True, "ledger_path": self._ledger_path})
        except JobError as error:
            if error.report.failed > _MAX_FAILURE_RATE * error.report.queries:
                raise
            logger.warning("continuing without the failed queries: %s", error)

    def read_total_cost(self) -> float | None:
        """Return the cost of all jobs over all runs, or None if a model has no known price."""
        with open_ledger(self._ledger_path) as ledger:
            return ledger.total_cost
