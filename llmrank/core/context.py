"""The context of one query, which stages receive, and of one call, which middleware receives."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from llmrank.core.client import Client
from llmrank.core.deadline import QueryDeadline
from llmrank.core.documents import Document
from llmrank.core.loop import get_time
from llmrank.core.operations import Operation, Response
from llmrank.core.options import QueryOptions
from llmrank.core.trace import CallRecord, Trace
from llmrank.core.usage import Usage

DEFAULT_TOP_K = 10


class AnswerStore(Protocol):
    """A key-value store of serialized responses."""

    def get(self, key: str) -> str | None:
        """Return the response that is stored under `key`, or None."""

    def put(self, key: str, model: str, answer: str) -> None:
        """Store the response `answer` of `model` under `key`."""


@dataclass(frozen=True)
class JobScope:
    """The state that all calls of one job share.

    Attributes:
        answers: The job's own store, for a reranker that has no cache.
        cost_limiter: The middleware that enforces the job's cost cap.
        transport: Receives calls instead of the model: a Batch API, or a dry run.
        dry_run: Whether the responses are synthetic, so that none is stored.
        batch: Whether hosted calls are priced as a Batch API's.
        billed_usage: The billed usage so far.
        reused_usage: What the answers that came from a store had cost, when they were paid for.
    """

    answers: AnswerStore | None = None
    cost_limiter: Middleware | None = None
    transport: Send | None = None
    dry_run: bool = False
    batch: bool = False
    billed_usage: Usage = field(default_factory=Usage)
    reused_usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class CallPolicy:
    """How the calls of one query are sent. It is all that middleware knows of the query.

    Attributes:
        deadline: The query's time limits.
        trace: Where calls are recorded, if the caller asked for that.
        job: The job that the query belongs to, if any.
        is_interactive: Whether a caller waits for this one query, so that latency matters more
            than cost.
        has_fallback: Whether another stage ranks the query if these calls fail.
        is_fallback: Whether the stage replaces one that failed, so it must not wait for a download.
        is_evaluation: Whether the query measures the reranker, so it must not become training data.
    """

    deadline: QueryDeadline = field(default_factory=QueryDeadline)
    trace: Trace | None = None
    job: JobScope | None = None
    is_interactive: bool = False
    has_fallback: bool = False
    is_fallback: bool = False
    is_evaluation: bool = False


@dataclass(frozen=True)
class QueryContext:
    """One query, as a stage receives it.

    Attributes:
        query: The query's text.
        documents: The candidates that this stage ranks.
        options: The caller's per-query options.
        policy: How model calls are sent.
        top_k: The rank cutoff that the stage optimizes.
        limit: How many hits the caller takes, or None for all.
        ranks_all: Whether every rank matters, as it does for labels.
        prior: For each document, the previous stage's logit of relevance.
        positions: For each document, its index in the caller's list, if that differs.
        conversation: The query with the chat messages before it, for an LLM.
        first_pass_done: If set, the stage signals it once every candidate has been judged.
        next_depth: How many of the stage's results a cascade needs, or None for all.
        query_id: The caller's id for `query`, if there is one.
        input_documents: The caller's whole list, if `documents` is a selection from it.
    """

    query: str
    documents: Sequence[Document]
    options: QueryOptions = QueryOptions()
    policy: CallPolicy = field(default_factory=CallPolicy)
    top_k: int = DEFAULT_TOP_K
    limit: int | None = None
    ranks_all: bool = False
    prior: Sequence[float] | None = None
    positions: Sequence[int] | None = None
    conversation: str | None = None
    first_pass_done: asyncio.Event | None = None
    next_depth: int | None = None
    query_id: str | None = None
    input_documents: Sequence[Document] | None = None

    @property
    def deadline(self) -> QueryDeadline:
        """The query's time limits."""
        return self.policy.deadline

    def get_position(self, index: int) -> int:
        """Return the index in the caller's list of `documents[index]`."""
        return index if self.positions is None else self.positions[index]

    def get_input_documents(self) -> Sequence[Document]:
        """Return the caller's whole list, to which `get_position` refers."""
        return self.input_documents or self.documents

    def select_documents(self, indices: Sequence[int]) -> QueryContext:
        """Return a copy with only the documents at `indices`, in that order."""
        return replace(
            self,
            documents=[self.documents[index] for index in indices],
            prior=self.prior and [self.prior[index] for index in indices],
            positions=list(map(self.get_position, indices)),
            input_documents=self.get_input_documents(),
        )

    def replace_options(self, **changes: Any) -> QueryContext:
        """Return a copy whose `options` have these `changes`."""
        return replace(self, options=replace(self.options, **changes))

    def replace_policy(self, **changes: Any) -> QueryContext:
        """Return a copy whose `policy` has these `changes`."""
        return replace(self, policy=replace(self.policy, **changes))


@dataclass(slots=True)
class Attempt:
    """One transmission of a call. Each retry, hedge and probe is an attempt of its own.

    Attributes:
        sent_at: When it left llmrank's queues for the model, or None if it has not.
        cost: The price of its response in US dollars, or None if that is unknown.
    """

    sent_at: float | None = None
    cost: float | None = 0.0


@dataclass(frozen=True)
class Call:
    """One request to a model, as middleware receives it. Modify it with `dataclasses.replace`.

    Attributes:
        client: The model.
        request: What is sent.
        validate_response: Raises `JudgementError` unless a response holds an answer.
        policy: How the calls of its query are sent.
        usage: The usage of its stage, to which middleware adds.
        record: Its entry in the trace, which middleware only writes to.
        compute_cost: Returns the US dollars for a request and its response, or None if unknown.
        original_request: For a format retry, the request under whose key it is cached.
        attempt: The current attempt, for the middleware that runs once per attempt.
        attempts: All its attempts so far. Copies of the call share this list.
    """

    client: Client
    request: Operation
    validate_response: Callable[[Response], object]
    policy: CallPolicy
    usage: Usage
    record: CallRecord
    compute_cost: Callable[[Operation, Response], float | None]
    original_request: Operation | None = None
    attempt: Attempt = field(default_factory=Attempt)
    attempts: list[Attempt] = field(default_factory=list)

    def start_attempt(self) -> Call:
        """Return a copy of this call with a new `attempt`, which is appended to `attempts`."""
        self.attempts.append(attempt := Attempt())
        call = object.__new__(Call)  # `dataclasses.replace` is several times slower
        vars(call).update(vars(self), attempt=attempt)
        return call

    def measure_latency(self, first_index: int) -> float | None:
        """Return the seconds since the last send in `attempts[first_index:]`, or None."""
        send_times = [
            attempt.sent_at
            for attempt in self.attempts[first_index:]
            if attempt.sent_at is not None
        ]
        return get_time() - max(send_times) if send_times else None

    def mark_cached(self) -> None:
        """Count this call as answered without an attempt of its own."""
        self.usage.cached += 1
        self.record.cached = True


Send = Callable[[Call], Awaitable[Response]]
Middleware = Callable[[Call, Send], Awaitable[Response]]
