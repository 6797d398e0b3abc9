"""The interface of every reranker."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from llmrank.backends.batcher import share_query_queue
from llmrank.core.concurrency import run_concurrently
from llmrank.core.context import DEFAULT_TOP_K, CallPolicy, JobScope, QueryContext
from llmrank.core.conversation import convert_conversation
from llmrank.core.deadline import QueryDeadline
from llmrank.core.documents import (
    Document,
    Query,
    convert_documents,
    list_items,
    replace_surrogates,
    validate_query,
)
from llmrank.core.errors import FatalError, InputError, LLMRankError, check_count
from llmrank.core.fingerprint import Fingerprint
from llmrank.core.loop import run_async, run_blocking
from llmrank.core.options import QueryKeywords, QueryOptions
from llmrank.core.ranking import Ranking, create_no_estimates_error
from llmrank.core.status import HitStatus
from llmrank.core.telemetry import start_query_span
from llmrank.core.threads import run_in_new_thread
from llmrank.core.trace import Trace
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.stages.deduplication import find_distinct_documents
from llmrank.stages.result import StageResult, build_ranking
from llmrank.stages.subqueries import rank_subqueries

if TYPE_CHECKING:
    from llmrank.stages.evidence import EvidenceExtractor

QueryLike = str | Sequence[Any]  # a text, or chat messages

logger = logging.getLogger("llmrank")


@dataclass(frozen=True)
class Submission:
    """A validated query: its `context`, and the caller's own document objects as `originals`."""

    context: QueryContext
    originals: Sequence[object]


class Stage:
    """A reranker, or a part of one.

    Subclasses implement `get_fingerprint` and `_rank_documents`. One that only passes the query on
    to other stages overrides `run` instead of `_rank_documents`.

    Attributes:
        default_options: The per-query options that apply unless a call overrides them.
        needs_estimates: Whether the previous stage must estimate relevance.
        reads_text: If so, a document with no text is ranked last, and no model receives it.
    """

    default_options = QueryOptions()
    needs_estimates = False
    reads_text = True

    def __setattr__(self, name: str, value: object) -> None:
        # A user's subclass may have an attribute of its own with an option's name.
        is_option = name == "top_k" or name in QueryOptions.__dataclass_fields__
        if is_option and type(self).__module__.startswith("llmrank."):
            raise AttributeError(f"{name} cannot be assigned: pass it to rerank")
        super().__setattr__(name, value)

    async def run(self, context: QueryContext) -> StageResult:
        """Return the order of `context.documents`. It runs on llmrank's background event loop.

        A failed judgment is reported in the result's `failure`, and is not raised.
        """
        empty_statuses = {
            index: HitStatus.EMPTY
            for index, document in enumerate(context.documents)
            if self.reads_text
            and not (document.rendered_fields is None and document.text.strip())
            and not document.passage.strip()
        }
        if not empty_statuses:
            return await self._rank_documents(context)
        indices = [index for index in range(len(context.documents)) if index not in empty_statuses]
        result = await self._rank_documents(context.select_documents(indices))
        return result.expand_subset(indices, empty_statuses)

    async def _rank_documents(self, context: QueryContext) -> StageResult:
        """Return the order of `context.documents`, from which `run` has removed the empty ones."""
        raise NotImplementedError

    def get_fingerprint(self) -> Fingerprint:
        """Return whatever decides the result, once `prepare` has run. It keys stored results."""
        raise NotImplementedError

    def get_scale_id(self) -> str:
        """Return what decides the scores besides the fingerprint, which a calibration checks."""
        return ""

    def get_child_stages(self) -> list["Stage"]:
        """Return the stages that this one is made of. The methods below delegate to them."""
        return []

    def get_final_stage(self) -> "Stage":
        """Return the innermost stage that decides the order when nothing fails."""
        children = self.get_child_stages()
        return children[-1].get_final_stage() if children else self

    def compute_key_inputs(self, documents: Sequence[Document]) -> list[float | None]:
        """Return values besides the text and metadata of `documents` that decide their order."""
        children = self.get_child_stages()
        return [value for child in children for value in child.compute_key_inputs(documents)]

    async def prepare(self) -> None:
        """Load the models that every query needs. It is idempotent."""
        for child in self.get_child_stages():
            await child.prepare()

    def get_clients(self) -> list[ClientPipeline]:
        """Return the clients that the stage may call and pay for, fallbacks included."""
        return [model for child in self.get_child_stages() for model in child.get_clients()]

    @property
    def max_concurrent_queries(self) -> int:
        """How many queries to keep in flight when there are many."""
        return max((child.max_concurrent_queries for child in self.get_child_stages()), default=8)

    @property
    def estimates_relevance(self) -> bool:
        """Whether the scores are relevance estimates."""
        return all(child.estimates_relevance for child in self.get_child_stages())

    @property
    def supports_threshold(self) -> bool:
        """Whether the hits have estimates: the scores, or those of a cascade's earlier stage."""
        return self.estimates_relevance or any(
            child.supports_threshold and not child.estimates_relevance
            for child in self.get_child_stages()
        )

    @property
    def takes_instruction(self) -> bool:
        """Whether a model of the stage reads the `instruction` option."""
        return any(child.takes_instruction for child in self.get_child_stages())

    def iter_stages(self) -> Iterator["Stage"]:
        """Yield this stage and all its descendants, fallbacks included, depth first."""
        yield self
        for child in self.get_child_stages():
            yield from child.iter_stages()

    async def prepare_all(self) -> None:
        """Like `prepare`, but also load the fallbacks."""
        for stage in self.iter_stages():
            await stage.prepare()
        await self.evidence_extractor.warm_up(preload=self.default_options.needs_evidence)

    @cached_property
    def evidence_extractor(self) -> "EvidenceExtractor":
        """The step that gives the hits their excerpts. `Reranker` sets one for its options."""
        from llmrank.stages.evidence import EvidenceExtractor  # its models are stages

        return EvidenceExtractor()

    def warm_up(self) -> Self:
        """Download and load the models now, fallbacks included, and return this reranker.

        Raises:
            FatalError: A model cannot be downloaded or loaded.
        """
        run_blocking(self.prepare_all())
        return self

    def rerank(
        self,
        query: QueryLike,
        documents: Iterable[Any],
        top_k: int | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> Ranking:
        """Order `documents` by their relevance to `query`.

        Args:
            query: A string, or a list of chat messages.
            documents: Strings, mappings, or objects with a text.
            top_k: How many hits to return. By default all are, each with its estimate if the model
                gives estimates, and the first ten are optimized.
            min_score: Keep only the hits whose estimated relevance is at least this.
            **options: The other fields of `QueryOptions`. Each overrides the reranker's default.

        Returns:
            The hits, best first.

        Raises:
            InputError: An argument is invalid. No call has been made.
            RerankError: A judgment failed. The error's `ranking` holds the partial result.
        """
        query_options = self.default_options.apply_overrides(min_score=min_score, **options)
        submission = self.create_submission(query, documents, top_k, query_options)
        return run_blocking(self._execute_and_warn(submission))

    async def arerank(
        self,
        query: QueryLike,
        documents: Iterable[Any],
        top_k: int | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> Ranking:
        """Like `rerank`, with the same arguments, result and errors, from any event loop."""
        query_options = self.default_options.apply_overrides(min_score=min_score, **options)
        submission = self.create_submission(query, documents, top_k, query_options)
        return await run_async(self._execute_and_warn(submission))

    def rerank_many(
        self,
        queries: Iterable[tuple[QueryLike, Iterable[Any]] | Query],
        top_k: int | None = None,
        min_score: float | None = None,
        **options: Unpack[QueryKeywords],
    ) -> list[Ranking]:
        """Rerank several queries concurrently.

        Args:
            queries: (query, documents) pairs, or `Query` objects.
            top_k: As in `rerank`.
            min_score: As in `rerank`.
            **options: As in `rerank`. Each query's time budget starts when the query does.

        Returns:
            A ranking for each query, in the order of `queries`.

        Raises:
            InputError: An argument is invalid. No call has been made.
            RerankError: A query failed. The others still ran, unless the error is a `FatalError`,
                and the error's `rankings` holds all the results.
        """
        query_options = self.default_options.apply_overrides(min_score=min_score, **options)
        check_count("top_k", 1 if top_k is None else top_k)
        if not isinstance(queries, Iterable):
            raise InputError(f"queries must be an iterable, not {type(queries).__name__}")
        submissions = [
            self.create_query_submission(query, top_k, query_options)
            if isinstance(query, Query)
            else self.create_submission(*_unpack_pair(query), top_k, query_options)
            for query in queries
        ]
        rankings: list[Any] = [None] * len(submissions)
        errors: dict[int, LLMRankError] = {}

        async def rank_query(index: int) -> None:
            submission, time_budget = submissions[index], query_options.time_budget
            context = submission.context.replace_policy(
                deadline=QueryDeadline(time_budget), is_interactive=time_budget is not None
            )
            try:
                rankings[index] = await self._execute_and_warn(replace(submission, context=context))
            except LLMRankError as error:
                rankings[index], errors[index] = getattr(error, "ranking", None), error
                if isinstance(error, FatalError):
                    raise

        try:
            run_blocking(
                run_concurrently(range(len(submissions)), rank_query, self.max_concurrent_queries)
            )
        except BaseException as error:  # Ctrl-C included: paid results are not discarded
            vars(error)["rankings"] = rankings
            raise
        if errors:
            index, first_error = min(errors.items())
            summary = f"{len(errors)} of {len(rankings)} queries failed"
            first_error.args = (f"{summary}; query {index}: {first_error}",)
            first_error.rankings = rankings
            raise first_error
        return rankings

    def create_submission(
        self,
        query: QueryLike,
        documents: Iterable[Any],
        top_k: int | None = None,
        options: QueryOptions | None = None,
        job: JobScope | None = None,
    ) -> Submission:
        """Validate a query before anything is paid for, and start its time budget.

        `query`, `documents` and `top_k` are those of `rerank`. `options` replace the stage's
        defaults, and `job` is the job that the query belongs to. Raises `InputError`.
        """
        options = options or self.default_options
        deadline = QueryDeadline(options.time_budget)
        check_count("top_k", 1 if top_k is None else top_k)
        top_k = top_k and int(top_k)  # a NumPy integer cannot be written into a JSON schema
        self.check_options(options)
        if options.instruction:
            options = replace(options, instruction=replace_surrogates(options.instruction))
        conversation = None
        if isinstance(query, list | tuple):
            query, conversation = map(validate_query, convert_conversation(query))
        originals = list_items(documents)
        context = QueryContext(
            validate_query(query),
            convert_documents(originals, options.fields),
            options,
            CallPolicy(deadline, Trace() if options.trace else None, job, job is None),
            top_k=top_k or DEFAULT_TOP_K,
            limit=top_k,
            conversation=conversation,
        )
        return Submission(context, originals)

    def create_query_submission(
        self,
        query: Query,
        top_k: int | None = None,
        options: QueryOptions | None = None,
        job: JobScope | None = None,
    ) -> Submission:
        """Like `create_submission`, for the text, the documents and the subqueries of `query`."""
        options = (options or self.default_options).apply_overrides(subqueries=query.subqueries)
        submission = self.create_submission(query.text, query.documents, top_k, options, job)
        return replace(submission, context=replace(submission.context, query_id=query.id))

    def check_options(self, options: QueryOptions) -> None:
        """Raise `InputError` if `options` sets something that this stage would ignore."""
        if options.min_score is not None and not self.supports_threshold:
            raise create_no_estimates_error(self)
        if options.instruction and not self.takes_instruction:
            raise InputError(
                f"instruction is for LLMs whose prompt shows it, and does not apply to {self}"
            )

    async def execute_submission(self, submission: Submission) -> Ranking:
        """Run `submission`, and return its ranking. Raises `RerankError` if a judgment failed."""
        context = submission.context
        with start_query_span(context) as record_ranking, share_query_queue():
            result = await self._rank_distinct_documents(context)
            ranking = build_ranking(result, context, submission.originals)
            if context.options.needs_evidence:
                ranking = await self.evidence_extractor.attach_evidence(ranking, context)
            record_ranking(ranking)
        return ranking

    async def _rank_distinct_documents(self, context: QueryContext) -> StageResult:
        """Rank `context` by its subqueries, if any. With `deduplicate`, near copies are omitted."""
        if not context.options.deduplicate:
            return await rank_subqueries(self.run, context)
        query = " ".join([context.query, *(context.options.subqueries or ())])
        indices = await run_in_new_thread(find_distinct_documents, context.documents, query)
        result = await rank_subqueries(self.run, context.select_documents(indices))
        return result.expand_subset(indices, {})

    async def _execute_and_warn(self, submission: Submission) -> Ranking:
        ranking = await self.execute_submission(submission)
        if ranking.degraded:
            logger.warning("degraded ranking: %s", ranking.problems[0])
        return ranking


def _unpack_pair(query: object) -> tuple[Any, Any]:
    """Return the query and the documents of an element of `queries`. Raises `InputError`."""
    is_sequence = isinstance(query, Iterable) and not isinstance(query, str | bytes | Mapping)
    if is_sequence and len(pair := tuple(cast(Iterable[Any], query))) == 2:
        return pair
    raise InputError(
        "each element of queries must be a (query, documents) pair or a Query, "
        f"not this {type(query).__name__}"
    )
