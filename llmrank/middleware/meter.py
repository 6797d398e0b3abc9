"""The middleware that counts each response's tokens and cost, once."""

from llmrank.core.context import Call, Send
from llmrank.core.operations import Response
from llmrank.core.usage import Usage


async def meter_usage(call: Call, send: Send) -> Response:
    """Pass `call` to `send`, and return the response with its token counts, which are recorded."""
    response = call.client.fill_token_usage(call.request, await send(call))
    call.attempt.cost = record_usage(call, response)
    return response


def record_usage(call: Call, response: Response) -> float | None:
    """Add `response` to the usage of `call` and of its job, and return its cost, if known."""
    cost = call.compute_cost(call.request, response)
    billed_usage = Usage(1, 0, 0, response.input_tokens, response.output_tokens, cost)
    call.usage.add_in_place(billed_usage)
    if call.policy.job:
        call.policy.job.billed_usage.add_in_place(billed_usage)
    call.record.cost = None if cost is None else (call.record.cost or 0.0) + cost
    return cost
