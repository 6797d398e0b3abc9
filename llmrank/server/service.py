"""The limits, the ranking and the metrics of a request, for every transport."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from math import inf
from typing import Any, TypeVar

import prometheus_client as prometheus

from llmrank.core.deadline import QueryDeadline
from llmrank.core.errors import InputError, RerankError, check_count, check_positive
from llmrank.core.fields import FieldNames
from llmrank.core.loop import get_time, run_async
from llmrank.core.option_types import check_option_type
from llmrank.core.ranking import Ranking
from llmrank.core.status import EVIDENCE_METHOD, Status
from llmrank.core.threads import run_in_new_thread
from llmrank.server.schema import HTTPError, RerankRequest
from llmrank.stages.base import Stage, Submission
from llmrank.stages.empty_context import check_evidence_kept_hits
from llmrank.stages.fallback import FallbackStage

T = TypeVar("T")

_MAX_INLINE_BODY_BYTES = 16_000  # a larger body is parsed and rendered off the event loop
_FALLBACK_DEADLINE_FRACTION = 0.9  # of `request_deadline`, by which a fallback must have finished
_USAGE_METRICS = ("calls", "input_tokens", "output_tokens", "cost")

logger = logging.getLogger("llmrank")


@dataclass(frozen=True)
class ServerLimits:
    """The server's limits on requests.

    Attributes:
        max_body_bytes: The maximum size of a request body. A larger one gets status 413.
        max_documents: The maximum documents in a request. More get status 413. For this limit and
            `max_body_bytes`, a request counts once for each of its `subqueries`.
        max_requests: The maximum requests that are queued or being ranked. More get status 429.
        request_deadline: The seconds after its arrival at which a request gets status 504.

    Raises:
        InputError: A limit is not positive.
    """

    max_body_bytes: int = 16_000_000
    max_documents: int = 1000
    max_requests: int = 128
    request_deadline: float = 120.0

    def __post_init__(self) -> None:
        for name in ("max_body_bytes", "max_documents", "max_requests"):
            check_count(name, getattr(self, name))
        check_positive("request_deadline", self.request_deadline or 0)


async def run_step(body_size: int, step: Callable[..., T], *arguments: object) -> T:
    """Return `step(*arguments)`, called in a thread if the request's `body_size` is large."""
    is_small = body_size <= _MAX_INLINE_BODY_BYTES
    return step(*arguments) if is_small else await run_in_new_thread(step, *arguments)


class RerankService:
    """Answers requests with `reranker`, within `limits`. A failed request raises `HTTPError`.

    Attributes:
        limits: The limits on requests. By default, `ServerLimits()`.
        registry: The Prometheus metrics.

    Raises:
        InputError: An argument has the wrong type.
    """

    def __init__(self, reranker: Stage, limits: ServerLimits | None = None) -> None:
        if not isinstance(reranker, Stage):
            raise InputError(
                f"reranker must be a `Reranker`, not of type {type(reranker).__name__}"
            )
        check_option_type("limits", limits, "ServerLimits | None")
        self._reranker, self.limits = reranker, limits or ServerLimits()
        self._in_flight_count, self._are_models_loaded = 0, False
        self._has_fallback = any(
            isinstance(stage, FallbackStage) for stage in reranker.iter_stages()
        )
        self.registry = prometheus.CollectorRegistry()
        metric_options: dict[str, Any] = {"namespace": "llmrank", "registry": self.registry}
        self._request_counter = prometheus.Counter(
            "requests", "Rerank requests.", ["status"], **metric_options
        )
        self._work_counter = prometheus.Counter(
            "work", "Documents, calls, tokens, dollars.", ["unit"], **metric_options
        )
        self._latency_histogram = prometheus.Histogram(
            "request_seconds", "Time to a ranking.", **metric_options
        )
        in_flight_gauge = prometheus.Gauge(
            "requests_in_hand", "Requests queued or ranked.", **metric_options
        )
        in_flight_gauge.set_function(lambda: self._in_flight_count)

    async def load_models(self) -> None:
        """Load the models, unless an earlier call has. Raises `FatalError` if that fails."""
        if not self._are_models_loaded:
            await run_async(self._reranker.prepare_all())
            self._are_models_loaded = True

    @asynccontextmanager
    async def enforce_deadline(self) -> AsyncIterator[None]:
        """Cancel the block, and raise `HTTPError`, once it has taken `request_deadline`."""
        try:
            async with asyncio.timeout(self.limits.request_deadline):
                yield
        except TimeoutError:
            raise HTTPError(504, f"no ranking within {self.limits.request_deadline:g} s") from None

    def check_capacity(self) -> None:
        """Raise `HTTPError` if `max_requests` requests are in flight."""
        if self._in_flight_count >= self.limits.max_requests:
            raise HTTPError(429, f"the queue is full (max_requests={self.limits.max_requests})")

    @contextmanager
    def reserve_capacity(self) -> Iterator[None]:
        """Count the block as a request in flight. Raises `HTTPError` if there are too many."""
        self.check_capacity()
        self._in_flight_count += 1
        try:
            yield
        finally:
            self._in_flight_count -= 1

    async def answer_request(
        self,
        request_type: type[RerankRequest],
        values: dict[str, Any],
        body_size: int,
        start_time: float,
        create_response: Callable[[Any, Ranking], T],
    ) -> T:
        """Rank the documents of one request.

        Args:
            request_type: The request's format.
            values: Its JSON.
            body_size: Its size in bytes.
            start_time: When its time budget started, by `get_time`.
            create_response: A function of the response's JSON and the ranking.

        Returns:
            The result of `create_response`.

        Raises:
            HTTPError: The request is invalid or too large, or a judgment failed.
        """

        def render_response() -> T:
            fields = submission.context.options.fields
            warnings = list(fields.warnings.values()) if isinstance(fields, FieldNames) else []
            return create_response(request.build_response_body(ranking, warnings), ranking)

        try:
            request, submission = await run_step(
                body_size, self._parse_request, request_type, values, body_size
            )
            ranking = await self._rank_documents(submission, start_time)
        except InputError as error:
            raise HTTPError(request_type.invalid_status, str(error)) from None
        except RerankError as error:
            raise HTTPError(request_type.failure_status, str(error)) from None
        response = await run_step(body_size, render_response)
        self._record_metrics(ranking, len(request.documents), get_time() - start_time)
        return response

    def record_error(self, status: int) -> None:
        """Count a request that failed with the HTTP `status`."""
        self._request_counter.labels(status).inc()
        if status >= 500:  # the cause may quote a document, so only the client gets it
            logger.warning("a request ended with status %d", status)

    def _parse_request(
        self, request_type: type[RerankRequest], values: dict[str, Any], body_size: int
    ) -> tuple[RerankRequest, Submission]:
        try:
            request = request_type.parse_values(values)
            request.check_input(self._reranker, self.limits.max_documents)
            options = request.resolve_options(self._reranker.default_options, body_size)
            self._check_total_size(len(options.subqueries or ()), len(request.documents), body_size)
            top_k = request.top_n or request.top_k or None
            return request, self._reranker.create_submission(
                request.query, request.documents, top_k, options
            )
        except RecursionError:
            raise InputError("the query or a document is nested too deeply") from None

    def _check_total_size(self, subquery_count: int, document_count: int, body_size: int) -> None:
        """Each subquery ranks every document, so the size limits apply to the product."""
        for name, size in (("max_documents", document_count), ("max_body_bytes", body_size)):
            if size * max(subquery_count, 1) > (limit := getattr(self.limits, name)):
                factor = f" times {subquery_count} subqueries" if subquery_count > 1 else ""
                raise HTTPError(413, f"the request exceeds {name}={limit:,}: {size:,}{factor}")

    async def _rank_documents(self, submission: Submission, start_time: float) -> Ranking:
        time_budget = requested_budget = submission.context.deadline.time_budget
        # Without a time budget, a provider that hangs would leave no time for the fallback.
        if requested_budget or self._has_fallback:
            time_budget = min(
                requested_budget or inf, _FALLBACK_DEADLINE_FRACTION * self.limits.request_deadline
            )
        context = submission.context.replace_policy(deadline=QueryDeadline(time_budget, start_time))
        ranking = await run_async(
            self._reranker.execute_submission(replace(submission, context=context))
        )
        ranking = ranking.flag_incomplete_scores()
        # Only a time budget permits a partial ranking, regardless of `on_error`.
        allows_partial = requested_budget and ranking.status is Status.OUT_OF_TIME
        # A client would take an empty list to mean that nothing is relevant.
        check_evidence_kept_hits(ranking)
        methods = {(stage.model, stage.method) for stage in ranking.stages}
        has_earlier_stage = sum(method != EVIDENCE_METHOD for _, method in methods) > 1
        has_judgments = any(hit.judged or has_earlier_stage for hit in ranking)
        if ranking.incomplete and not (allows_partial and has_judgments):
            raise RerankError(ranking.problems[-1])
        return ranking

    def _record_metrics(
        self, ranking: Ranking, document_count: int, elapsed_seconds: float
    ) -> None:
        self._request_counter.labels(200).inc()
        self._latency_histogram.observe(elapsed_seconds)
        amounts = {name: getattr(ranking.usage, name) for name in _USAGE_METRICS}
        amounts |= {"documents": document_count, "fallbacks": ranking.status is Status.REPLACED}
        for unit, amount in amounts.items():
            self._work_counter.labels(unit).inc(amount or 0)
