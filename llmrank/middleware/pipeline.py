"""A client together with its chain of middleware."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar

from llmrank.core.client import Client
from llmrank.core.context import (
    AnswerStore,
    Call,
    CallPolicy,
    JobScope,
    Middleware,
    QueryContext,
    Send,
)
from llmrank.core.fork import per_process
from llmrank.core.operations import DecisionRequest, Operation, Request, Response
from llmrank.core.trace import CallRecord
from llmrank.core.usage import Usage
from llmrank.middleware.adapt import adapt_request
from llmrank.middleware.breaker import CircuitBreaker
from llmrank.middleware.budget import apply_job_cost_limit
from llmrank.middleware.cache import Cache
from llmrank.middleware.dedupe import Deduplicator
from llmrank.middleware.hedge import Hedge
from llmrank.middleware.meter import meter_usage
from llmrank.middleware.rate import RateLimiter
from llmrank.middleware.retry import Retry
from llmrank.middleware.timeout import Timeout
from llmrank.middleware.trace import record_response, trace_call
from llmrank.middleware.truncation import TruncationCheck
from llmrank.providers.refusals import check_not_blocked

T = TypeVar("T")

_BURST_CONCURRENCY = 512  # for queries with a time budget, unless `concurrency` is set


@dataclass(frozen=True)
class MiddlewareOptions:
    """The reranker's options that configure the middleware. None selects the model's default.

    Attributes:
        concurrency: The maximum number of calls in flight.
        rpm: Requests per minute.
        tpm: Tokens per minute.
        retries: The maximum number of retries of a call.
        timeout: Seconds for one attempt.
        hedge: Whether slow calls of interactive queries are hedged.
        prices: US dollars per million input tokens, and per million output tokens.
    """

    concurrency: int | None = None
    rpm: float | None = None
    tpm: float | None = None
    retries: int = 4
    timeout: float | None = None
    hedge: bool = True
    prices: tuple[float, float] | None = None


class ClientPipeline:
    """A client behind the middleware that caches, retries, limits and meters its calls.

    Args:
        client: The model.
        limits: The middleware's options.
        cache: The answer cache, if any.
        user_middleware: The user's middleware, outermost first. It runs next to the client.

    Attributes:
        worker_count: How many processes share the rate limits. Set it before the first call.
    """

    def __init__(
        self,
        client: Client,
        limits: MiddlewareOptions,
        cache: AnswerStore | None = None,
        user_middleware: tuple[Middleware, ...] = (),
    ) -> None:
        self.client, self.limits = client, limits
        self._cache, self._user_middleware = cache, user_middleware
        self.worker_count = 1

    @property
    def concurrency(self) -> int:
        """The maximum number of calls in flight."""
        return self.limits.concurrency or self.client.profile.concurrency

    def compute_cost(
        self, request: Operation, response: Response, batch: bool = False
    ) -> float | None:
        """Return the US dollars for `request` and `response`, or None if the price is unknown.

        With `batch`, a hosted model is priced at the Batch API's discount.
        """
        batch = batch and not self.client.profile.in_process
        if self.limits.prices is None:
            return self.client.cost(request, response, batch)
        input_price, output_price = self.limits.prices
        cost = (input_price * response.input_tokens + output_price * response.output_tokens) / 1e6
        return cost / 2 if batch else cost

    async def send_request(
        self,
        request: Operation,
        parse_response: Callable[[Response], T],
        context: QueryContext,
        usage: Usage,
        record: CallRecord | None = None,
        original_request: Operation | None = None,
    ) -> T:
        """Send `request` through the middleware, and return its parsed response.

        Args:
            request: What to send.
            parse_response: Raises `JudgementError` for an invalid response, which is not cached.
            context: The query that the call belongs to.
            usage: Receives the call's tokens, cost and counts.
            record: The call's trace record. The default has only the model's name.
            original_request: For a format retry, the request under whose key it is cached.

        Raises:
            JudgementError: The call gave no valid response.
            FatalError: No call to this model can succeed, or the job's cost cap is reached.
        """
        parsed_responses: list[T] = []

        def validate_response(response: Response) -> None:
            record_response(call, response)
            check_not_blocked(self.client.name, request, response)
            parsed_responses.append(parse_response(response))

        policy = context.policy
        compute_cost = partial(self.compute_cost, batch=bool(policy.job and policy.job.batch))
        record = record or CallRecord(self.client.name)
        call = Call(
            self.client,
            request,
            validate_response,
            policy,
            usage,
            record,
            compute_cost,
            original_request,
        )
        await self._chain(call)
        return parsed_responses[-1]

    async def send_live_request(self, request: Operation, job: JobScope) -> Response:
        """Send `request` to the model now, at the full price and within the cost cap of `job`.

        The response is neither validated nor cached. Raises as `send_request` does.
        """
        policy, record = CallPolicy(job=job), CallRecord(self.client.name)
        return await self._live_chain(
            Call(self.client, request, lambda _: None, policy, Usage(), record, self.compute_cost)
        )

    @per_process
    def _chain(self) -> Send:
        """The composed middleware."""
        outermost_first: list[Middleware] = [
            trace_call,
            Cache(self._cache),
            Deduplicator(),
            _route_to_job_transport,
        ]
        return reduce(_bind_middleware, reversed(outermost_first), self._live_chain)

    @per_process
    def _live_chain(self) -> Send:
        """The middleware of a live call. It is built once the client's profile is known."""
        limits, profile = self.limits, self.client.profile
        timeout = limits.timeout or profile.timeout
        # An in-process model schedules queries fairly, which a FIFO queue here would defeat.
        concurrency = limits.concurrency or (
            sys.maxsize if profile.in_process else self.concurrency
        )
        burst = concurrency if limits.concurrency or profile.self_hosted else _BURST_CONCURRENCY
        limiter = RateLimiter(
            concurrency, burst, timeout, limits.rpm, limits.tpm, self.worker_count
        )
        outermost_first: list[Middleware] = [
            Retry(limits.retries),
            *([] if profile.in_process else [CircuitBreaker()]),
            adapt_request,
            TruncationCheck(),
            *([Hedge(limiter.is_saturated)] if limits.hedge and not profile.self_hosted else []),
            lambda call, send: send(call.start_attempt()),  # the rest runs once per attempt
            limiter,
            apply_job_cost_limit,
            meter_usage,
            Timeout(timeout),
            *self._user_middleware,
        ]
        innermost: Send = _send_to_client
        return reduce(_bind_middleware, reversed(outermost_first), innermost)


def _bind_middleware(send: Send, middleware: Middleware) -> Send:
    return lambda call: middleware(call, send)


def _route_to_job_transport(call: Call, send: Send) -> Awaitable[Response]:
    job = call.policy.job
    if job and job.transport and (job.dry_run or not call.client.profile.in_process):
        return job.transport(call)
    return send(call)


async def _send_to_client(call: Call) -> Response:
    if isinstance(call.request, Request):
        return await call.client.complete(call.request)
    if isinstance(call.request, DecisionRequest):
        return await call.client.decide(call.request)
    return await call.client.score(call.request)
