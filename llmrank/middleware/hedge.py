"""Hedged requests: duplicate a slow call, and use the first response (Dean and Barroso, 2013)."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from statistics import median

from llmrank.core.concurrency import discard_exception
from llmrank.core.context import Call, Send
from llmrank.core.operations import Reply, Response
from llmrank.middleware.meter import record_usage

# A token bucket limits the hedges: each call adds a fraction of a token, and a hedge takes one.
_HEDGE_TOKENS_PER_CALL = 0.078
_MAX_HEDGE_TOKENS = 20.0
_MAX_CONCURRENT_ATTEMPTS = 3

_HEDGE_LATENCY_FACTOR = 1.7  # the threshold, as a multiple of the median latency
_MIN_LATENCY_SAMPLES = 4
_LATENCY_NOISE_FLOOR_SECONDS = 0.04  # a lower median mostly measures local scheduling delays
_DEFAULT_HEDGE_THRESHOLD_SECONDS = 0.6  # applies below the noise floor
_MIN_POLL_INTERVAL_SECONDS = 0.08  # for a call that cannot be hedged yet


class Hedge:
    """Middleware that hedges the slow calls of interactive queries, unless `is_saturated()`."""

    def __init__(self, is_saturated: Callable[[], bool]) -> None:
        self._is_saturated = is_saturated
        self._hedge_tokens = 0.0
        self._latencies: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=101))
        self._in_flight_count = self._hedged_count = 0

    def __call__(self, call: Call, send: Send) -> Awaitable[Response]:
        """Return the first response to `call`. If every attempt fails, raise the first's error."""
        return self._send_hedged(call, send) if call.policy.is_interactive else send(call)

    async def _send_hedged(self, call: Call, send: Send) -> Response:
        self._hedge_tokens = min(self._hedge_tokens + _HEDGE_TOKENS_PER_CALL, _MAX_HEDGE_TOKENS)
        # Latency depends on the response's length, so calls are grouped by their output limit.
        latencies = self._latencies[call.request.max_tokens.bit_length()]
        first_index = len(call.attempts)
        tasks = [asyncio.ensure_future(send(call))]
        pending = tasks.copy()
        succeeded: list[asyncio.Task[Response]] = []
        self._in_flight_count += 1
        try:
            while pending and not succeeded:
                delay = _compute_hedge_delay(call.measure_latency(first_index), latencies)
                if len(tasks) == _MAX_CONCURRENT_ATTEMPTS:
                    await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                elif delay <= 0 and self._acquire_hedge_token(call):
                    self._hedged_count += len(tasks) == 1
                    tasks.append(asyncio.ensure_future(send(call)))
                    await asyncio.sleep(0)  # the new attempt is sent, which resets the latency
                else:
                    timeout = delay if delay > 0 else _MIN_POLL_INTERVAL_SECONDS
                    await asyncio.wait(
                        pending, timeout=timeout, return_when=asyncio.FIRST_COMPLETED
                    )
                pending = [task for task in tasks if not task.done()]
                succeeded = [task for task in tasks if task.done() and not task.exception()]
            response = (succeeded or tasks)[0].result()
            if len(tasks) == 1:
                latencies.append(call.measure_latency(first_index) or 0.0)
            for _ in pending:  # the provider also bills the attempts that are cancelled
                record_usage(call, Reply("", response.input_tokens, response.output_tokens))
            return response
        finally:
            self._in_flight_count -= 1
            self._hedged_count -= len(tasks) > 1
            for task in tasks:
                discard_exception(task)
                if task.cancel():
                    task.add_done_callback(discard_exception)

    def _acquire_hedge_token(self, call: Call) -> bool:
        """Return whether `call` may be hedged now, and if so count the hedge."""
        is_provider_slow = self._hedged_count > 3 + self._in_flight_count / 4
        is_expired = call.policy.deadline.remaining_budget_seconds <= 0
        if self._hedge_tokens < 1 or is_provider_slow or self._is_saturated() or is_expired:
            return False
        self._hedge_tokens -= 1
        call.usage.hedges += 1
        call.record.hedges += 1
        return True


def _compute_hedge_delay(elapsed: float | None, latencies: deque[float]) -> float:
    """Return the seconds until an attempt that was sent `elapsed` seconds ago counts as slow.

    If it is still queued, or `latencies` has too few samples, return a polling interval.
    """
    median_latency = median(latencies or [0.0])
    if elapsed is None or len(latencies) < _MIN_LATENCY_SAMPLES:
        return max(_MIN_POLL_INTERVAL_SECONDS, _HEDGE_LATENCY_FACTOR * median_latency / 2)
    if median_latency > _LATENCY_NOISE_FLOOR_SECONDS:
        return _HEDGE_LATENCY_FACTOR * median_latency - elapsed
    return _DEFAULT_HEDGE_THRESHOLD_SECONDS - elapsed
