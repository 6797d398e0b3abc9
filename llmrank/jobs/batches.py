"""A job on a provider's Batch API.

Every pass replays the stored answers into each query's strategy, up to the first round that has
none. Those rounds are pooled and submitted, and the next pass starts when they are answered.

An unsupported parameter fails every request of a batch, hours later. So the first request is sent
live unless the profile is known to be right, and so is a request that a batch has rejected.
"""

import asyncio
import logging
import re
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from math import inf

from llmrank.core.context import Call, JobScope
from llmrank.core.errors import (
    BudgetError,
    ContextLengthExceededError,
    FatalError,
    ForbiddenError,
    JudgementError,
    RequestRejectedError,
    TransientError,
)
from llmrank.core.keys import compute_answer_key, dump_response, load_response
from llmrank.core.operations import Request, Response
from llmrank.core.usage import Usage
from llmrank.jobs.batch_store import Batch, BatchStore
from llmrank.jobs.state import JobState
from llmrank.jobs.task import DeferredError, JobTask, ResultHandler, process_queries
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.providers.batch import (
    BatchAPI,
    BatchRejectedError,
    BatchResult,
    QueueFullError,
    create_batch_api,
)
from llmrank.providers.capability_detection import adopt_stated_context
from llmrank.providers.profiles import is_verified_model

_INITIAL_DELAY_SECONDS, _MAX_DELAY_SECONDS = 0.2, 60.0  # between polls, and between retries
_MAX_CONSECUTIVE_FAILURES = 12
_MAX_LIVE_REQUEST_COUNT = 3  # a request may fail for its own text, so one is not always enough
_LARGE_BATCH_REQUEST_COUNT = 100  # beside this many requests, one live call's cost is negligible

logger = logging.getLogger("llmrank")


def create_batch_apis(models: list[ClientPipeline]) -> dict[str, BatchAPI]:
    """Return the Batch API of each hosted model in `models`, by client identity.

    Raises `InputError` if a provider has none.
    """
    clients = (model.client for model in models if not model.client.profile.in_process)
    return {client.identity: create_batch_api(client) for client in clients}


class BatchRunner:
    """Sends the hosted calls of a job in batches. Models in this process are called directly.

    Args:
        task: What to do with each query.
        state: The job's state, which records each batch before it is submitted.
        scope: What the calls of the job share.
        handle_result: Called as each query ends.
    """

    def __init__(
        self, task: JobTask, state: JobState, scope: JobScope, handle_result: ResultHandler
    ) -> None:
        self._task, self._state, self._handle_result = task, state, handle_result
        self._scope, self._store = replace(scope, transport=self._replay_call), BatchStore(state)
        self._models = {model.client.identity: model for model in task.get_clients()}
        self._apis = create_batch_apis(task.get_clients())
        self._failure_count = 0  # since the last successful poll
        self._queue_token_limits = dict.fromkeys(self._apis, inf)  # until a rejection shows one
        self._unchecked_identities = set(self._apis)

    async def process_pending(self) -> None:
        """Process every pending query. Raises `FatalError` if the job has to stop."""
        await self._retry_with_backoff(self._collect_batches)  # those of an earlier run
        self._store.delete_queued()  # the input may have changed since that run
        while True:
            queries = self._state.iter_pending()
            await process_queries(self._task, queries, self._scope, self._handle_result)
            if not self._state.count_pending():
                break
            await self._check_profiles()
            await self._retry_with_backoff(self._submit_and_collect)
        # The answers are cached by now, and a rerun must repeat the requests that failed.
        self._store.delete_unbatched()

    async def _replay_call(self, call: Call) -> Response:
        """Return or raise the stored outcome of `call`. With none, queue it for the next batch."""
        if not isinstance(call.request, Request):
            raise FatalError("the Batch API does not support Decisions: run without batch=True")
        key = compute_answer_key(call.client.identity, call.request)
        outcome = self._store.get_outcome(key)
        if outcome is None:
            self._store.queue_request(key, call.client.identity, call.request)
            raise DeferredError
        if isinstance(outcome, Exception):
            raise outcome
        return load_response(call.request, outcome)

    async def _check_profiles(self) -> None:
        """Send a live request to each model before its first batch, if its profile may be wrong."""
        for identity in list(self._unchecked_identities):
            client = self._apis[identity].client
            queued_requests = dict(self._store.iter_queued(identity, _LARGE_BATCH_REQUEST_COUNT))
            has_user_options = client.reasoning or client.extra_body
            is_large = len(queued_requests) == _LARGE_BATCH_REQUEST_COUNT
            if queued_requests and (
                is_large or has_user_options or not is_verified_model(client.model)
            ):
                await self._send_live_request(identity, queued_requests)

    async def _send_live_request(self, identity: str, requests: dict[str, Request]) -> bool:
        """Send the first of `requests` that succeeds live, which corrects the model's profile.

        Each outcome is stored. Returns False if the server rejected all that were sent.
        """
        model = self._models[identity]
        initial_profile = model.client.profile
        self._unchecked_identities.discard(identity)
        for key, request in islice(requests.items(), _MAX_LIVE_REQUEST_COUNT):
            try:
                reply = await model.send_live_request(request, self._scope)
            except (TransientError, BudgetError):  # a batch has other limits and a lower price
                return True
            except (JudgementError, ForbiddenError) as error:
                self._store.store_error(key, error)
            else:
                self._store.store_reply(key, dump_response(reply), 0.0)  # it is in the ledger
                if model.client.profile != initial_profile:
                    self._store.delete_queued()  # the next pass renders them for the new profile
                return True
        return False

    async def _retry_with_backoff(self, step: Callable[[], Awaitable[None]]) -> None:
        """Run `step`, which resumes from the stored state, and repeat it after transient errors."""
        import tenacity  # only batch jobs pay for the import

        def count_failure(_: tenacity.RetryCallState) -> None:
            self._failure_count += 1

        # A step can last for hours, so tenacity's own attempt count would add up unrelated outages.
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            after=count_failure,
            wait=lambda _: min(_INITIAL_DELAY_SECONDS * 2**self._failure_count, _MAX_DELAY_SECONDS),
            stop=lambda _: self._failure_count > _MAX_CONSECUTIVE_FAILURES,
            reraise=True,
        )
        try:
            await retrying(step)
        except JudgementError as error:
            raise FatalError(f"{error}. Run the job again to resume") from None

    async def _submit_and_collect(self) -> None:
        await self._recover_batch_ids()
        for identity in self._apis:
            while await self._submit_next_batch(identity):
                pass
        if self._store.has_queued() and not self._list_open_batches():
            raise self._state.ledger.create_budget_error()
        await self._collect_batches()

    async def _submit_next_batch(self, identity: str) -> bool:
        """Submit the queued requests that fit all limits, and return whether there were any."""
        api, model, token = self._apis[identity], self._models[identity], uuid.uuid4().hex
        client, ledger = api.client, self._state.ledger
        compute_cost = partial(model.compute_cost, batch=True)
        open_batches = [
            batch for batch in self._list_open_batches() if batch.client_identity == identity
        ]
        if (remaining_tokens := self._queue_token_limits[identity]) < inf:
            remaining_tokens -= sum(map(self._count_tokens, open_batches))
        lines: dict[str, bytes] = {}
        byte_count, reserved_cost = 0, 0.0
        with self._state.begin_transaction():  # before the submission, so a crash cannot lose it
            for key, stored_request in self._store.iter_queued(identity, api.max_request_count):
                request = client.apply_output_limit(stored_request)
                line = api.encode_request(key, client.build_body(request))
                if remaining_tokens < inf:
                    remaining_tokens -= client.tokenizer.count(request.text)
                new_cost = reserved_cost + ledger.compute_reservation(client, request, compute_cost)
                if (
                    (lines and byte_count + len(line) > api.max_bytes)
                    or (remaining_tokens < 0 and (lines or open_batches))
                    or not ledger.can_reserve(new_cost)
                ):
                    break
                lines[key], byte_count, reserved_cost = line, byte_count + len(line) + 1, new_cost
            if not (lines and ledger.reserve_cost(reserved_cost)):
                return False
            self._store.open_batch(token, identity, list(lines), reserved_cost)
        try:
            batch_id = await api.submit_batch(list(lines.values()), token)
        except RequestRejectedError:
            self._store.close_batch(token, was_attempted=False)
            raise
        self._store.set_batch_id(token, batch_id)
        logger.info("submitted the batch %s, of %d requests", batch_id, len(lines))
        return True

    async def _recover_batch_ids(self) -> None:
        """Look up each batch whose id was never received, or else requeue its requests."""
        for batch in self._list_open_batches():
            if batch.id is None:
                known_ids, api = self._store.get_batch_ids(), self._apis[batch.client_identity]
                if batch_id := await api.find_batch(
                    batch.token, batch.created_at, batch.request_count, known_ids
                ):
                    self._store.set_batch_id(batch.token, batch_id)
                else:
                    self._store.close_batch(batch.token, was_attempted=False)

    async def _collect_batches(self) -> None:
        await self._recover_batch_ids()
        delay_seconds = _INITIAL_DELAY_SECONDS
        while True:
            for batch in self._list_open_batches():
                await self._poll_batch(batch)
            if not self._list_open_batches():
                return
            await asyncio.sleep(delay_seconds)
            delay_seconds = min(1.5 * delay_seconds, _MAX_DELAY_SECONDS)

    async def _poll_batch(self, batch: Batch) -> None:
        try:
            items = await self._apis[batch.client_identity].fetch_results(str(batch.id))
        except BatchRejectedError as error:
            token_count = self._count_tokens(batch)
            self._store.close_batch(batch.token, was_attempted=False)
            if not isinstance(error, QueueFullError):
                raise
            self._lower_queue_limit(batch, token_count, str(error))
            return
        self._failure_count = 0
        if items is not None:
            await self._store_batch_results(batch, items)

    async def _store_batch_results(self, batch: Batch, items: AsyncIterator[BatchResult]) -> None:
        """Store `items` and close `batch`. Its rejected requests are requeued if one works live."""
        errors: dict[str, FatalError | RequestRejectedError] = {}
        requests: dict[str, Request] = {}
        async for key, status, body in items:
            request = self._store.get_unanswered_request(batch.token, key)
            if request and (error := self._store_batch_result(batch, request, (key, status, body))):
                errors[key], requests[key] = error, request
        self._store.close_batch(batch.token, was_attempted=True)
        for error in errors.values():
            if isinstance(error, FatalError):
                raise error
        if errors and not await self._send_live_request(batch.client_identity, requests):
            for key, error in islice(errors.items(), _MAX_LIVE_REQUEST_COUNT, None):
                self._store.store_error(key, error)

    def _lower_queue_limit(self, batch: Batch, token_count: int, server_message: str) -> None:
        """Adopt the limit that `server_message` states, or else half of `token_count`.

        If `batch` was within the stated limit, other jobs share the account's queue.
        """
        match = re.search(r"[Ll]imit\D{0,8}(\d[\d,]*)", server_message)
        stated_limit = 0.95 * int(match[1].replace(",", "")) if match else inf
        limit = min(stated_limit, self._queue_token_limits[batch.client_identity])
        is_queue_shared = token_count <= limit and not self._list_open_batches()
        if is_queue_shared and batch.request_count == 1:
            raise TransientError(server_message)
        if is_queue_shared or not match:
            limit = min(limit, token_count / 2)
        self._queue_token_limits[batch.client_identity] = limit

    def _count_tokens(self, batch: Batch) -> int:
        tokenizer = self._apis[batch.client_identity].client.tokenizer
        requests = self._store.iter_batch_requests(batch.token)
        return sum(tokenizer.count(request.text) for request in requests)

    def _list_open_batches(self) -> list[Batch]:
        """Return the open batches of the clients that this run uses."""
        batches = self._store.list_open_batches()
        return [batch for batch in batches if batch.client_identity in self._apis]

    def _store_batch_result(
        self, batch: Batch, request: Request, item: BatchResult
    ) -> FatalError | RequestRejectedError | None:
        """Store the reply or the error in `item`, or leave `request` to be requeued.

        An error that may concern every request is returned. It is not raised, so that the batch's
        other paid replies are stored.
        """
        (key, status, body), client = item, self._apis[batch.client_identity].client
        try:
            if status != 200:
                raise client.create_http_error(status, body, prompt=request.text)
            reply = client.fill_token_usage(request, client.parse_response(request, body))
        except TransientError:
            pass
        except ContextLengthExceededError as error:
            adopt_stated_context(client, error)
            self._store.store_error(key, error)
        except RequestRejectedError as error:
            return error
        except (JudgementError, ForbiddenError) as error:
            self._store.store_error(key, error)
        except FatalError as error:
            return error
        else:
            cost = self._models[batch.client_identity].compute_cost(request, reply, batch=True)
            self._store.store_reply(key, dump_response(reply), cost)
            self._scope.billed_usage.add_in_place(
                Usage(1, 0, 0, reply.input_tokens, reply.output_tokens, cost)
            )
        return None
