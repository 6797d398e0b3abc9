"""The middleware that keeps live calls under a cost ledger's `max_cost`."""

import asyncio

from llmrank.core.context import Call, Send
from llmrank.core.errors import LLMRankError, TransientError
from llmrank.core.ledger import CostLedger
from llmrank.core.operations import Response


class CostLimiter:
    """Middleware that reserves each call's worst-case cost in `ledger`, and settles it afterwards.

    A call whose reservation does not fit waits for the calls in flight, which may release enough.
    """

    def __init__(self, ledger: CostLedger) -> None:
        self._ledger, self._in_flight_count = ledger, 0
        self._admission_lock, self._call_settled = asyncio.Lock(), asyncio.Event()

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`. Raises `BudgetError` if it could exceed `max_cost`."""
        reserved_cost = self._ledger.compute_reservation(
            call.client, call.request, call.compute_cost
        )
        actual_cost: float | None = reserved_cost  # a cancelled call may still be billed
        async with self._admission_lock:
            while reserved_cost and not self._ledger.reserve_cost(reserved_cost):
                if not self._in_flight_count:
                    raise self._ledger.create_budget_error()
                self._call_settled.clear()
                await self._call_settled.wait()
            self._in_flight_count += 1
        try:
            response = await send(call)
            actual_cost = call.attempt.cost
            return response
        except LLMRankError as error:
            actual_cost = reserved_cost if isinstance(error, TransientError) and error.billed else 0
            raise
        finally:
            self._in_flight_count -= 1
            self._call_settled.set()
            if actual_cost != reserved_cost:
                self._ledger.settle_cost(reserved_cost, actual_cost)


async def apply_job_cost_limit(call: Call, send: Send) -> Response:
    """Pass `call` to `send` through its job's cost limiter, which all the job's models share."""
    job = call.policy.job
    return await (job.cost_limiter(call, send) if job and job.cost_limiter else send(call))
