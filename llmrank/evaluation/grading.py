"""Grading a pool of results with a judge. Each query-passage pair is paid for once."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from llmrank.core.answer_cache import AnswerCache
from llmrank.core.documents import Document, Query, convert_documents
from llmrank.core.environment import get_cache_directory
from llmrank.core.errors import InputError, RerankError
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.loop import run_blocking
from llmrank.evaluation.grades import MAX_MODEL_GRADE, rescale_grade
from llmrank.files.sources import read_text_lines
from llmrank.files.trec import Qrels
from llmrank.jobs.ranking import label
from llmrank.jobs.state import get_job_directory
from llmrank.jobs.task import Report
from llmrank.migrations.grades import migrate_grades, parse_stored_grade
from llmrank.reranker import Reranker
from llmrank.stages.base import Stage
from llmrank.stages.calibrated import find_calibrated_stage
from llmrank.stages.llm import LLMReranker
from llmrank.strategies.graded import GradedHeats

GradeKeys = dict[tuple[str, str], str]  # by query id and document id; "" for an empty passage


class Grader:
    """Runs the `label` job on the query-passage pairs that have no stored grade.

    A call contains several passages, so its cached answer is useless once the pool changes. Each
    grade is therefore stored separately in the answer cache, under a hash of the judge, the query
    and the passage.

    Args:
        judge: A reranker that estimates relevance.
        use_cache: Whether grades persist in the answer cache. If not, they last for one call.
        run_job: Called with the job function and its options. The CLI uses it to show progress.
        **job_options: Options of `label`, such as `max_cost` and `batch`.

    Attributes:
        model_name: The name of the judge's model.
        max_grade: The top of the grades' scale: 3, or that of the judge's calibration.

    Raises:
        InputError: `judge` does not estimate relevance, or a job option is invalid.
    """

    def __init__(
        self,
        judge: Stage,
        use_cache: bool = True,
        run_job: Callable[..., Report] = lambda job, options: job(**options),
        **job_options: Any,
    ) -> None:
        if not isinstance(judge, Stage):
            raise InputError(f"`judge` must be a Reranker, not {judge!r:.60}")
        if job_options.get("batch") and not use_cache:
            raise InputError(
                "`batch=True` requires the answer cache: remove `--no-cache` or `--batch`"
            )
        judge = _disable_final_round(judge)
        run_blocking(judge.prepare())
        if not judge.estimates_relevance:
            raise InputError(f"`judge` must grade, but {judge} only ranks: remove its `method`")
        with TemporaryDirectory() as directory:  # a dry run validates the options before any call
            dry_run_options: dict[str, Any] = job_options | {"dry_run": True}
            label(
                judge,
                [("a query", ["a passage"])],
                Path(directory, "dry-run.jsonl"),
                **dry_run_options,
            )
        self._judge, self._use_cache = judge, use_cache
        self._run_job, self._job_options = run_job, job_options
        self._fingerprint = judge.get_fingerprint()
        self._key_prefix = Fingerprint("stored-grade", {"judge": self._fingerprint}).to_json()
        client_names = [pipeline.client.name for pipeline in judge.get_clients()]
        scorer_names = [stage.name for stage in judge.iter_stages() if hasattr(stage, "name")]
        self.model_name: str = (client_names or scorer_names or [repr(judge)])[0]
        stage = find_calibrated_stage(judge)
        self.max_grade = max(stage.calibration.grade_mapping.grades) if stage else MAX_MODEL_GRADE

    def grade_pool(self, pool: Sequence[Query], max_cost: float | None = None) -> Qrels:
        """Return the judge's grade, from 0 to `max_grade`, for each document of `pool`.

        An empty passage has grade 0. A passage that an answer omits is requested again. Grades
        obtained before an error stay stored for the next call. After a dry run, some are absent.

        Args:
            pool: The queries with their documents.
            max_cost: If set, it replaces the job option of that name.

        Raises:
            BudgetError: The job reached `max_cost`.
            JobError: A query failed.
            RerankError: A fallback answered instead of the judge, or a passage got no grade.
        """
        pairs = {
            (query.id, document.id): (
                query.text,
                document.passage,
                self._judge.compute_key_inputs([document]),
                self._compute_key(query, document),
            )
            for query in pool
            for document in convert_documents(query.documents, self._judge.default_options.fields)
        }
        keys = {ids: key for ids, (*_, key) in pairs.items()}
        # A resumed job has the same name, and therefore the same cost ledger and pending batches.
        job_name = _compute_hash(self._key_prefix, *keys.values())[:24]
        with TemporaryDirectory() as temporary_directory:
            directory = get_cache_directory() if self._use_cache else Path(temporary_directory)
            output_path = directory / "grading" / f"{job_name}.jsonl"
            with closing(AnswerCache(directory / "answers.sqlite")) as store:
                migrate_grades(
                    self._fingerprint,
                    self.model_name,
                    list(pairs.values()),
                    store,
                    get_job_directory(output_path),
                )
                self._grade_missing_pairs(pool, keys, store, output_path, max_cost)
                grades: Qrels = {query.id: {} for query in pool}
                for (qid, docid), key in keys.items():
                    if (grade := parse_stored_grade(store.get(key)) if key else 0) is not None:
                        grades[qid][docid] = grade
        return grades

    def _compute_key(self, query: Query, document: Document) -> str:
        """Return the key of the pair's grade, or "" for an empty passage, which needs no call."""
        return document.passage.strip() and _compute_hash(
            self._key_prefix,
            query.text,
            document.passage,
            *self._judge.compute_key_inputs([document]),
        )

    def _grade_missing_pairs(
        self,
        pool: Sequence[Query],
        keys: GradeKeys,
        store: AnswerCache,
        output_path: Path,
        max_cost: float | None,
    ) -> None:
        """Run `label` until `store` has a grade for every pair of `pool`, under one `max_cost`."""
        max_cost = self._job_options.get("max_cost") if max_cost is None else max_cost
        queries = _select_ungraded(pool, keys, store)
        while queries:
            report = self._run_label_job(queries, keys, store, output_path, max_cost)
            if self._job_options.get("dry_run"):
                return
            if max_cost is not None:
                max_cost = max(max_cost - (report.total_cost or 0.0), 0.0)
            requested_count = sum(len(query.documents) for query in queries)
            queries = _select_ungraded(queries, keys, store)
            if sum(len(query.documents) for query in queries) == requested_count:
                raise RerankError(
                    f"`judge` gave no grade to {requested_count:,} results, such as document "
                    f"{queries[0].documents[0].id} of query {queries[0].id}"
                )

    def _run_label_job(
        self,
        queries: list[Query],
        keys: GradeKeys,
        store: AnswerCache,
        output_path: Path,
        max_cost: float | None,
    ) -> Report:
        def store_grades(line: str) -> None:
            record = json.loads(line)
            if record["fallback"] or record["score_kind"] != "relevance":
                return
            for candidate in record["candidates"]:
                if candidate["judged"]:
                    if "grade" in candidate:
                        grade = rescale_grade(
                            candidate["grade"], self.max_grade, record["max_grade"]
                        )
                    else:  # a relevance estimate from 0 to 1, as from a cross-encoder
                        grade = round(self.max_grade * candidate["score"])
                    store.put(keys[record["qid"], candidate["docid"]], self.model_name, str(grade))

        options = self._job_options | {
            "keep_state": False,
            "preview": store_grades,
            "max_cost": max_cost,
        }
        report = self._run_job(partial(label, self._judge, queries, output_path), options)
        if report.resumed and output_path.exists():  # the cache may have been cleared in between
            for line in read_text_lines(output_path):
                store_grades(line)
        output_path.unlink(missing_ok=True)  # it contains user text, which the cache never stores
        if report.degraded:
            raise RerankError(
                f"a fallback replaced `judge` on {report.degraded:,} queries, and its grades "
                "cannot be mixed with the judge's: run the comparison again"
            )
        return report


def _compute_hash(*parts: str | float | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _select_ungraded(pool: Sequence[Query], keys: GradeKeys, store: AnswerCache) -> list[Query]:
    """Reduce `pool` to the first document for each key that has no grade in `store`."""
    first_ids_by_key = {key: ids for ids, key in reversed(keys.items()) if key}
    ungraded_ids = {
        ids for key, ids in first_ids_by_key.items() if parse_stored_grade(store.get(key)) is None
    }
    return [
        replace(query, documents=documents)
        for query in pool
        if (
            documents := [
                document for document in query.documents if (query.id, document.id) in ungraded_ids
            ]
        )
    ]


def _disable_final_round(judge: Stage) -> Stage:
    """Return `judge` without the final round of `GradedHeats`, which pays for passages again."""
    if not isinstance(judge, Reranker) or isinstance(judge.config.model, Stage):
        return judge
    stage = judge.get_final_stage()
    if not isinstance(stage, LLMReranker) or not isinstance(stage.strategy, GradedHeats):
        return judge
    strategy = replace(stage.strategy, final=False)
    return judge.from_config(replace(judge.config, method=strategy, effort=None))
