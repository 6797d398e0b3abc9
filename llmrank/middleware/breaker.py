"""A circuit breaker, so that the fallback answers immediately while a provider is down."""

import asyncio
import logging
from dataclasses import replace
from math import inf

from llmrank.core.concurrency import discard_exception
from llmrank.core.context import Call, Send
from llmrank.core.deadline import QueryDeadline
from llmrank.core.errors import BudgetError, FatalError, JudgementError, TransientError
from llmrank.core.loop import get_time
from llmrank.core.operations import Response
from llmrank.core.trace import CallRecord
from llmrank.core.usage import Usage

_FAILED_QUERY_THRESHOLD = 3
_EXPIRY_TOLERANCE_FACTOR = 1.25  # a time budget may expire a fifth early
_INITIAL_PROBE_INTERVAL_SECONDS = 1.0
_MAX_PROBE_INTERVAL_SECONDS = 8.0

logger = logging.getLogger("llmrank")


class CircuitBreaker:
    """Middleware that fails fast after three queries have failed with no response in between.

    While the circuit is open, it rejects the calls that have a fallback, and periodically sends a
    copy of one as a background probe. Other calls are still sent. Any response closes the circuit.

    An error or a timeout counts against every caller. A query that ended at its own time limit
    shows only that the provider needs longer than that, so it counts only against callers with no
    more time. The probes have no such limit: they time out if the provider hangs.
    """

    def __init__(self) -> None:
        # By query, which its deadline object identifies: the seconds in which no response came.
        self._failed_queries: dict[QueryDeadline, float] = {}
        self._last_response_at = self._next_probe_at = self._mean_latency = 0.0
        self._probe_interval = _INITIAL_PROBE_INTERVAL_SECONDS
        self._outage_cause = ""
        self._probe_tasks: set[asyncio.Task[Response]] = set()

    @property
    def _is_open(self) -> bool:
        return len(self._failed_queries) >= _FAILED_QUERY_THRESHOLD

    def _should_reject(self, call: Call) -> bool:
        return (
            call.policy.has_fallback
            and self._is_open
            and call.policy.deadline.remaining_seconds <= min(self._failed_queries.values())
        )

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`, or raise `JudgementError` if the circuit rejects it."""
        if not self._should_reject(call):
            return await self._send_and_observe(call, send)
        if get_time() >= self._next_probe_at:
            self._schedule_probe(min(1.5 * self._probe_interval, _MAX_PROBE_INTERVAL_SECONDS))
            if call.policy.job:  # a background probe could outlive the job's cost budget
                return await self._send_and_observe(call, send)
            self._start_probe(call, send)
        raise JudgementError(f"{call.client.name} {self._outage_cause}")

    def _schedule_probe(self, interval: float) -> None:
        self._probe_interval, self._next_probe_at = interval, get_time() + interval

    def _start_probe(self, call: Call, send: Send) -> None:
        policy = replace(call.policy, deadline=QueryDeadline(), trace=None, is_interactive=False)
        record = CallRecord(call.client.name)
        probe = replace(call, policy=policy, usage=Usage(), record=record, attempts=[])
        self._probe_tasks.add(task := asyncio.ensure_future(self._send_and_observe(probe, send)))
        task.add_done_callback(self._probe_tasks.discard)
        task.add_done_callback(discard_exception)

    async def _send_and_observe(self, call: Call, send: Send) -> Response:
        first_index = len(call.attempts)
        try:
            response = await send(call)
        except (TransientError, FatalError) as error:
            if not isinstance(error, BudgetError):
                self._record_failure(call, first_index, inf, f"is down ({error})")
            raise
        except asyncio.CancelledError:
            # An expired query indicates a hang only if the call had twice the mean latency.
            elapsed, deadline = call.measure_latency(first_index) or 0.0, call.policy.deadline
            if deadline.expired.done() and elapsed > 2 * self._mean_latency:
                seconds = min(_EXPIRY_TOLERANCE_FACTOR * elapsed, deadline.time_budget or inf)
                cause = f"has not been responding within {seconds:.2g} s"
                self._record_failure(call, first_index, seconds, cause)
            raise
        if self._is_open:
            logger.warning("%s has recovered: closing its circuit breaker", call.client.name)
        self._failed_queries.clear()
        self._last_response_at = get_time()
        latency = call.measure_latency(first_index) or 0.0
        self._mean_latency += (latency - self._mean_latency) / (8 if self._mean_latency else 1)
        return response

    def _record_failure(self, call: Call, first_index: int, seconds: float, cause: str) -> None:
        """Count the query of `call` as failed, unless a response came after `call` was sent.

        The failure counts against the callers that have at most `seconds` left.
        """
        elapsed = call.measure_latency(first_index) or 0.0
        if self._last_response_at > get_time() - elapsed:
            return
        failures, deadline, was_open = self._failed_queries, call.policy.deadline, self._is_open
        failures[deadline] = max(seconds, failures.get(deadline, 0.0))
        if len(failures) > _FAILED_QUERY_THRESHOLD:
            del failures[min(failures, key=failures.__getitem__)]
        if seconds >= max(failures.values()):
            self._outage_cause = cause
        if self._is_open and not was_open:
            self._schedule_probe(_INITIAL_PROBE_INTERVAL_SECONDS)
            if call.policy.has_fallback:
                logger.warning(
                    "%s appears to be down or slow: using its fallback", call.client.name
                )
