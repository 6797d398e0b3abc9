"""Retries of transient errors, with exponential backoff and jitter."""

from __future__ import annotations

import asyncio
import logging
import random
from typing import TYPE_CHECKING, cast

from llmrank.core.context import Call, Send
from llmrank.core.errors import TransientError
from llmrank.core.operations import Response

if TYPE_CHECKING:
    from tenacity import RetryCallState

MAX_RETRY_AFTER_SECONDS = 120.0  # an error with a longer Retry-After is not retried
INITIAL_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 20.0
_OVERLOAD_RETRY_FACTOR = 3

_jitter_rng = random.SystemRandom()  # tenacity's own jitter would advance the user's global RNG

logger = logging.getLogger("llmrank.calls")


class Retry:
    """Middleware that resends a call after a `TransientError`.

    It retries `max_retries` times, or three times as often while the provider is overloaded. A
    call that has a fallback is not retried if that is unlikely to succeed in time.
    """

    def __init__(self, max_retries: int) -> None:
        self._max_retries = max_retries
        self._success_count = 0

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`, or raise the error of its last attempt."""
        initial_success_count = self._success_count
        try:
            response = await send(call)
        except TransientError as error:
            response = await self._retry_call(call, send, error, initial_success_count)
        self._success_count += 1
        return response

    async def _retry_call(
        self, call: Call, send: Send, first_error: TransientError, initial_success_count: int
    ) -> Response:
        """Continue `call` under tenacity, with `first_error` replayed as its first attempt.

        Importing tenacity and building its state take CPU time, which only a failed call pays.
        """
        import tenacity

        exponential_backoff = tenacity.wait_exponential(
            INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS
        )

        def compute_delay(state: RetryCallState) -> float:
            half_backoff = exponential_backoff(state) / 2
            retry_after = _get_error(state).retry_after
            min_delay = half_backoff if retry_after is None else retry_after
            return min_delay + _jitter_rng.uniform(0, half_backoff)

        def record_retry(state: RetryCallState) -> None:
            cause = _describe_error(_get_error(state))
            logger.info(
                "retry %d of a call to %s: %s", state.attempt_number, call.client.name, cause
            )
            call.usage.retries += 1
            call.record.retries += 1

        async def sleep_within_deadline(seconds: float) -> None:
            with call.policy.deadline.count_active_time():
                await asyncio.sleep(seconds)

        async def send_attempt() -> Response:
            if retrying.statistics["attempt_number"] == 1:
                raise first_error
            return await send(call)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(TransientError),
            wait=compute_delay,
            stop=lambda state: self._should_stop(
                call, state, self._success_count > initial_success_count
            ),
            before_sleep=record_retry,
            sleep=sleep_within_deadline,
            reraise=True,
        )
        return await retrying(send_attempt)

    def _should_stop(self, call: Call, state: RetryCallState, other_calls_succeeded: bool) -> bool:
        error = _get_error(state)
        if (error.retry_after or 0) > MAX_RETRY_AFTER_SECONDS:
            return True
        is_too_slow = (
            error.timed_out or state.upcoming_sleep > call.policy.deadline.remaining_budget_seconds
        )
        if call.policy.has_fallback and is_too_slow and not other_calls_succeeded:
            return True
        # A 429 or a timeout while other calls succeed indicates overload, not an outage.
        is_overloaded = other_calls_succeeded and (error.status == 429 or error.timed_out)
        retry_limit = self._max_retries * (_OVERLOAD_RETRY_FACTOR if is_overloaded else 1)
        return state.attempt_number > retry_limit


def _get_error(state: RetryCallState) -> TransientError:
    return cast(TransientError, state.outcome and state.outcome.exception())


def _describe_error(error: TransientError) -> str:
    """Describe `error` for a log. The server's message is omitted, as it may quote a document."""
    if error.status:
        return f"status {error.status}"
    return "timeout" if error.timed_out else "no response"
