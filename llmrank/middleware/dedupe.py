"""Request coalescing: identical calls that are in flight together are sent once."""

import asyncio

from llmrank.core.context import Call, Send
from llmrank.core.deadline import TimeBudgetExceededError
from llmrank.core.errors import JudgementError
from llmrank.core.operations import Operation, Response

# None means that the first call ended for a reason of its own, so a duplicate is sent instead.
_SharedOutcome = Response | JudgementError | None


class Deduplicator:
    """Middleware that gives a duplicate call the response or the error of the first one."""

    def __init__(self) -> None:
        self._in_flight: dict[tuple[int, bool, Operation], asyncio.Future[_SharedOutcome]] = {}

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`, which is sent only if no identical call is in flight."""
        # Jobs have their own budgets and transports, and a call with a fallback is retried less.
        key = id(call.policy.job), call.policy.has_fallback, call.request
        while key in self._in_flight:
            with call.policy.deadline.count_active_time():
                outcome = await asyncio.shield(self._in_flight[key])
            if isinstance(outcome, JudgementError):
                raise outcome
            if outcome:
                call.mark_cached()
                return outcome
        self._in_flight[key] = shared_outcome = asyncio.get_running_loop().create_future()
        outcome = None
        try:
            outcome = await send(call)
            return outcome
        except JudgementError as error:
            # With a fallback, a call is not retried beyond its own time budget.
            is_budget_limited = isinstance(error, TimeBudgetExceededError) or (
                call.policy.has_fallback and call.policy.deadline.time_budget
            )
            outcome = None if is_budget_limited else error
            raise
        finally:
            del self._in_flight[key]
            shared_outcome.set_result(outcome)
