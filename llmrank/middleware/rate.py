"""Limits on the concurrency and the rate of calls."""

import asyncio
from collections import deque
from math import inf

from llmrank.core.context import Call, Send
from llmrank.core.errors import TransientError
from llmrank.core.loop import get_time
from llmrank.core.operations import Response
from llmrank.middleware.retry import MAX_RETRY_AFTER_SECONDS

_TARGET_UTILIZATION = 0.98  # of a rate limit, to allow for jitter between client and server
_MAX_CATCH_UP_SECONDS = 0.1  # how much unused allowance carries over
_MAX_RESERVED_OUTPUT_TOKENS = 256  # providers count max_tokens, but a large one is seldom reached
_QUEUEING_TIMEOUT_FRACTION = 0.25  # a slower call may have been queued at the server
_SATURATION_SECONDS = 10  # how long a decrease of the concurrency limit counts as saturation


class RateLimiter:
    """Middleware that admits calls in FIFO order, evenly paced under the per-minute limits.

    The concurrency limit is adaptive (AIMD). It decreases after a 429 or a timeout, and when calls
    queue at the server, and it increases with successes. The rate limits that a 429 states are
    adopted, and three consecutive 429s pause every call for the Retry-After.

    Args:
        concurrency: The maximum number of calls in flight.
        burst_concurrency: That maximum, for the calls of a query with a time budget.
        timeout: The timeout of an attempt, in seconds.
        rpm: Requests per minute, or None for no limit.
        tpm: Tokens per minute, or None for no limit.
        worker_count: How many processes share the per-minute limits.
    """

    def __init__(
        self,
        concurrency: int,
        burst_concurrency: int,
        timeout: float,
        rpm: float | None = None,
        tpm: float | None = None,
        worker_count: int = 1,
    ) -> None:
        self._concurrency, self._burst_concurrency = concurrency, burst_concurrency
        self._adaptive_limit, self._last_decrease_at = float(burst_concurrency), -inf
        rate_limits = {"requests": rpm, "tokens": tpm}
        self._rate_limits = {unit: limit for unit, limit in rate_limits.items() if limit}
        self._worker_count = worker_count
        self._available_at = {"requests": 0.0, "tokens": 0.0, "retry_after": 0.0}
        self._tokens_per_character = 1 / 3
        self._in_flight_count = self._consecutive_429_count = 0
        self._queueing_threshold = _QUEUEING_TIMEOUT_FRACTION * timeout
        self._latencies: deque[float] = deque(maxlen=256)
        self._admission_lock, self._slot_available = asyncio.Lock(), asyncio.Event()

    def is_saturated(self) -> bool:
        """Return whether calls are queued here, or the server was recently overloaded."""
        was_overloaded = get_time() - self._last_decrease_at < _SATURATION_SECONDS
        return self._admission_lock.locked() or was_overloaded

    async def __call__(self, call: Call, send: Send) -> Response:
        """Send `call` once it is admitted. If its time budget has ended by then, raise that."""
        deadline, character_count = call.policy.deadline, len(call.request.text)
        max_concurrency = (
            self._concurrency if deadline.time_budget is None else self._burst_concurrency
        )
        async with self._admission_lock:
            while self._in_flight_count >= min(int(self._adaptive_limit), max_concurrency):
                self._slot_available.clear()
                await self._slot_available.wait()
            while (delay := max(self._available_at.values()) - get_time()) > 0:
                await asyncio.sleep(delay)
            if deadline.time_budget:
                await asyncio.sleep(0)  # one call per loop iteration, so a burst delays no timer
                if deadline.expired.done():
                    raise deadline.expired.result()
            admitted_at, estimated_tokens = get_time(), character_count * self._tokens_per_character
            if self._rate_limits:
                reserved_output_tokens = min(call.request.max_tokens, _MAX_RESERVED_OUTPUT_TOKENS)
                self._consume_allowance("requests", 1)
                self._consume_allowance("tokens", estimated_tokens + reserved_output_tokens)
            self._in_flight_count += 1
        try:
            response = await send(call)
            self._record_latency(get_time() - admitted_at)
        except TransientError as error:
            if error.status == 429:
                self._handle_rate_limit_error(error, admitted_at)
            elif error.timed_out:
                self._decrease_limit(0.5, admitted_at)
            raise
        finally:
            self._in_flight_count -= 1
            self._slot_available.set()
        self._consecutive_429_count = 0
        extra_tokens = max(response.output_tokens - _MAX_RESERVED_OUTPUT_TOKENS, 0)
        self._consume_allowance("tokens", response.input_tokens - estimated_tokens + extra_tokens)
        observed_ratio = response.input_tokens / character_count
        self._tokens_per_character += (observed_ratio - self._tokens_per_character) / 4
        return response

    def _consume_allowance(self, unit: str, amount: float) -> None:
        if unit in self._rate_limits:
            start_time = max(self._available_at[unit], get_time() - _MAX_CATCH_UP_SECONDS)
            per_second = self._rate_limits[unit] * _TARGET_UTILIZATION / self._worker_count / 60
            self._available_at[unit] = start_time + amount / per_second

    def _record_latency(self, latency: float) -> None:
        """Adapt the limit. Only three consecutive slow calls indicate a queue at the server."""
        history = self._latencies
        history.append(latency)
        if latency <= self._queueing_threshold:
            increased_limit = self._adaptive_limit + 0.25 / self._adaptive_limit
            self._adaptive_limit = min(increased_limit, self._burst_concurrency)
        elif len(history) > 3 and min(history[-3], history[-2], latency) > 1.8 * min(history):
            self._decrease_limit(max(self._queueing_threshold / latency, 0.5), inf)

    def _decrease_limit(self, factor: float, admitted_at: float) -> None:
        """Multiply the limit by `factor`, unless it was already decreased after `admitted_at`."""
        if admitted_at >= self._last_decrease_at:
            current_concurrency = min(self._adaptive_limit, self._in_flight_count)
            self._adaptive_limit = max(1.0, factor * current_concurrency)
            self._last_decrease_at = get_time()

    def _handle_rate_limit_error(self, error: TransientError, admitted_at: float) -> None:
        for unit, limit in error.limits.items():
            self._rate_limits[unit] = min(limit, self._rate_limits.get(unit, limit))
        self._decrease_limit(0.75, admitted_at)
        self._consecutive_429_count += 1
        retry_after = error.retry_after or inf
        if self._consecutive_429_count >= 3 and retry_after <= MAX_RETRY_AFTER_SECONDS:
            self._available_at["retry_after"] = get_time() + retry_after
