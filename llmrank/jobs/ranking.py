"""Jobs that rerank or label a file."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from llmrank.core.context import JobScope
from llmrank.core.documents import Document, Query, convert_documents
from llmrank.core.errors import InputError, check_count
from llmrank.core.fingerprint import Fingerprint, Parameter
from llmrank.core.ranking import Ranking
from llmrank.core.status import Status
from llmrank.core.storage import check_output_path, format_json_line
from llmrank.files.candidates import read_queries
from llmrank.files.labels import build_label_record
from llmrank.files.output import format_native_line, format_trec_lines
from llmrank.files.sources import Source, annotate_error_location, get_suffix
from llmrank.files.trec import DEGRADED_TAG, check_trec_ids
from llmrank.jobs.runner import JobOptions, run_job
from llmrank.jobs.state import STATE_FILE_NAME, JobState, get_job_directory
from llmrank.jobs.task import QueryResult, Report
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.migrations.jobs import get_legacy_defaults, upgrade_ranking_record
from llmrank.reranker import Reranker
from llmrank.stages.base import Stage
from llmrank.stages.local_scorer import LocalScorer
from llmrank.strategies import GradedHeats

# These attribute names are also the keys of stored records.
_STORED_RANKING_FIELDS = (
    "score_kind",
    "model",
    "method",
    "prompt_hash",
    "settled",
    "problems",
    "status",
)
_STORED_USAGE_FIELDS = ("repairs", "cuts", "comparisons", "echoes")


def rerank_file(
    reranker: Stage,
    source: Source,
    out: str | Path,
    *,
    top_k: int | None = None,
    queries: Source | None = None,
    corpus: Source | None = None,
    **job: Unpack[JobOptions],
) -> Report:
    """Rerank every query of a file, as a resumable job.

    Args:
        reranker: Ranks each query.
        source: Queries with their candidates, or a run if `queries` and `corpus` are set.
        out: The output, a .jsonl or .trec file.
        top_k: How many hits to write for each query. By default, all.
        queries: The query texts of a run.
        corpus: The documents of a run.
        **job: Options of `run_job`, such as `max_cost`, `dry_run`, `batch` and `workers`.

    Returns:
        The run's report.

    Raises:
        InputError: An argument or the input is invalid. No call has been made.
        JobError: Some queries failed. A rerun retries only these.
        FatalError: The job had to stop, for example at `max_cost`. A rerun resumes it.
    """
    task = _RerankTask(
        "rerank-job", _apply_legacy_defaults(reranker, out), top_k, get_suffix(out) == ".trec"
    )
    check_output_path(out, (".jsonl", ".trec"), source, queries, corpus)
    return run_job(task, read_queries(source, queries, corpus), out, **job)


def label(
    reranker: Stage,
    source: Source,
    out: str | Path,
    *,
    top_k: int | None = None,
    queries: Source | None = None,
    corpus: Source | None = None,
    **job: Unpack[JobOptions],
) -> Report:
    """Write training labels for every query of a file, as a resumable job.

    Args:
        reranker: The teacher. It must have no `min_score` or `time_budget`.
        source: Queries with their candidates, or a run if `queries` and `corpus` are set.
        out: The output, a .jsonl file.
        top_k: Truncates an ordering. Grades are all kept, since each was paid for.
        queries: The query texts of a run.
        corpus: The documents of a run.
        **job: Options of `run_job`, such as `max_cost`, `dry_run`, `batch` and `workers`.

    Returns:
        The run's report.

    Raises:
        InputError: An argument or the input is invalid. No call has been made.
        JobError: Some queries failed. A rerun retries only these.
        FatalError: The job had to stop, for example at `max_cost`. A rerun resumes it.
    """
    options = reranker.default_options
    for name, value in options.get_explicit_values().items():
        if not options.get_specs()[name].applies_to_labeling:
            raise InputError(f"labels need every judgment, so a teacher takes no {name}={value!r}")
    check_output_path(out, (".jsonl",), source, queries, corpus)
    task = _LabelTask("label-job", _apply_legacy_defaults(reranker, out), top_k)
    return run_job(task, read_queries(source, queries, corpus), out, **job)


def _apply_legacy_defaults(reranker: Stage, out: str | Path) -> Stage:
    """Return `reranker` with the defaults that its stored job began with, to keep paid results."""
    directory = get_job_directory(out)
    if not (isinstance(reranker, Reranker) and (directory / STATE_FILE_NAME).exists()):
        return reranker
    strategy = getattr(reranker.get_final_stage(), "strategy", None)
    is_graded = isinstance(strategy, GradedHeats) and not isinstance(reranker.config.model, Stage)
    with closing(JobState(directory)) as state:
        options = reranker.config.get_explicit_values()
        changes = get_legacy_defaults(state.database, options, is_graded)
    return reranker.from_config(replace(reranker.config, **changes)) if changes else reranker


@dataclass(frozen=True)
class _RankingTask:
    """What the `JobTask`s of `rerank_file` and `label` share."""

    fingerprint_id: str
    reranker: Stage
    top_k: int | None
    is_trec: bool = False

    def __post_init__(self) -> None:
        check_count("top_k", 1 if self.top_k is None else self.top_k)

    @property
    def max_concurrent_queries(self) -> int:
        """The reranker's limit on concurrent queries."""
        return self.reranker.max_concurrent_queries

    @property
    def has_local_model(self) -> bool:
        """Whether a stage has a local encoder or a local LLM."""
        has_encoder = any(isinstance(stage, LocalScorer) for stage in self.reranker.iter_stages())
        return has_encoder or any(model.client.profile.in_process for model in self.get_clients())

    def get_clients(self) -> list[ClientPipeline]:
        """Return the reranker's clients."""
        return self.reranker.get_clients()

    async def prepare(self) -> None:
        """Load the models, and any fallback too if a time budget would leave no time for that."""
        options = self.reranker.default_options
        await (self.reranker.prepare_all() if options.time_budget else self.reranker.prepare())
        if options.needs_evidence:
            await self.reranker.evidence_extractor.prepare()

    def get_fingerprint(self) -> Fingerprint:
        """Return `top_k` and the fingerprints of the reranker and of any evidence."""
        parameters: dict[str, Parameter] = {
            "top_k": self.top_k,
            "reranker": self.reranker.get_fingerprint(),
        }
        if self.reranker.default_options.needs_evidence:
            parameters["evidence"] = self.reranker.evidence_extractor.get_fingerprint()
        return Fingerprint(self.fingerprint_id, parameters)

    def get_key_texts(self, query: Query) -> list[str]:
        """Return the passages of `query`, and whatever else the reranker reads of its documents."""
        if self.is_trec:
            check_trec_ids(query)
        documents = self._render_documents(query)
        key_inputs = self.reranker.compute_key_inputs(documents)
        return [*(document.passage for document in documents), *map(repr, key_inputs)]

    def _render_documents(self, query: Query) -> list[Document]:
        if not (fields := self.reranker.default_options.fields):
            return query.documents
        with annotate_error_location(f"query {query.id}"):
            return convert_documents(query.documents, fields)

    def _create_result(self, ranking: Ranking) -> QueryResult:
        record: dict[str, Any] = {
            "order": [hit.index for hit in ranking],
            "scores": [hit.score for hit in ranking],
            "unjudged": [hit.index for hit in ranking if not hit.judged],
            "graded": ranking.max_grade is not None,
        }
        if record["graded"]:
            record |= {"grades": [hit.grade for hit in ranking], "max_grade": ranking.max_grade}
        if self.reranker.default_options.needs_evidence:
            record["evidence"] = [{"spans": hit.spans, "excerpt": hit.excerpt} for hit in ranking]
        record |= {name: getattr(ranking, name) for name in _STORED_RANKING_FIELDS}
        record |= {name: getattr(ranking.usage, name) for name in _STORED_USAGE_FIELDS}
        problem = next(iter(ranking.problems), None)
        return QueryResult(
            record, problem, ranking.usage, ranking.trace, ranking.status is Status.UNREFINED
        )


class _RerankTask(_RankingTask):
    def get_key_texts(self, query: Query) -> list[str]:
        """Return what the reranker reads of the documents of `query`, and its subqueries."""
        return [*super().get_key_texts(query), *(query.subqueries or ())]

    async def process_query(self, query: Query, scope: JobScope) -> QueryResult:
        """Rerank `query`."""
        submission = self.reranker.create_query_submission(query, self.top_k, job=scope)
        return self._create_result(await self.reranker.execute_submission(submission))

    def format_output(self, query: Query, record: dict[str, Any]) -> str:
        """Return TREC run lines, or one JSON line."""
        record = upgrade_ranking_record(record)
        hits = list(zip(record["order"], record["scores"], strict=True))
        if self.is_trec:
            return format_trec_lines(query, hits, DEGRADED_TAG if record["problems"] else "llmrank")
        metadata = {name: record[name] for name in ("model", "method", "score_kind", "problems")}
        metadata |= {"degraded": bool(record["problems"]), "status": record["status"]}
        details = dict(zip(record["order"], record.get("evidence", ()), strict=False))
        for index in record["unjudged"]:
            details[index] = {"judged": False, **details.get(index, {})}
        return format_native_line(query, hits, details, **metadata)


class _LabelTask(_RankingTask):
    async def process_query(self, query: Query, scope: JobScope) -> QueryResult:
        """Rank every candidate of `query`. A missing judgment fails the query."""
        submission = self.reranker.create_submission(query.text, query.documents, job=scope)
        context = replace(submission.context, ranks_all=True, query_id=query.id)
        ranking = await self.reranker.execute_submission(replace(submission, context=context))
        if ranking.incomplete:  # whatever `on_error` says
            return QueryResult(None, ranking.problems[-1], ranking.usage, ranking.trace)
        if ranking.score_kind == "rank":
            if ranking.max_grade is not None:
                problem = f"{ranking.model} was asked for grades, and gave only an order"
                return QueryResult(None, problem, ranking.usage, ranking.trace)
            ranking = replace(ranking, hits=ranking.hits[: self.top_k])
        return self._create_result(ranking)

    def format_output(self, query: Query, record: dict[str, Any]) -> str:
        """Return one line of a label file."""
        passages = [document.passage for document in self._render_documents(query)]
        return format_json_line(build_label_record(query, passages, upgrade_ranking_record(record)))
