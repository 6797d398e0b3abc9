"""A dry run: the real prompts of a sample of queries, with synthetic replies."""

import random
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from math import ceil

from llmrank.core.context import Call, JobScope
from llmrank.core.documents import Query
from llmrank.core.operations import DecisionRequest, Request, Response, Scores
from llmrank.core.usage import Usage
from llmrank.formats import get_request_format
from llmrank.jobs.state import JobState
from llmrank.jobs.task import JobTask, QueryResult
from llmrank.middleware.meter import record_usage

_MAX_SAMPLED_QUERIES = 200
_TYPICAL_REASONING_FRACTION = 0.25  # of the reasoning token limit


async def estimate_usage(
    task: JobTask, state: JobState, batch: bool, show_result: Callable[[Query, QueryResult], None]
) -> tuple[Usage, tuple[float, float] | None]:
    """Estimate the usage of a job's remaining queries, without calling a model.

    Args:
        task: Processes one query.
        state: The job's queries and stored answers.
        batch: Whether the Batch API's prices apply.
        show_result: Receives the first sampled query and its result.

    Returns:
        The expected usage, and the minimum and maximum cost in US dollars, or None if a price is
        unknown. The minimum has no reasoning, and the maximum has every call reason to its limit.
    """
    remaining_count, min_usage, max_usage = state.count_pending(), Usage(), Usage()

    async def simulate_call(call: Call) -> Response:
        client, request, reply = call.client, call.request, _create_synthetic_response(call)
        token_limit = (
            client.compute_reasoning_token_limit(request)
            if isinstance(request, Request) and not client.profile.in_process
            else reply.output_tokens
        )
        min_usage.add_in_place(Usage(cost=call.compute_cost(request, reply)))
        longest_reply = replace(reply, output_tokens=token_limit)
        max_usage.add_in_place(Usage(cost=call.compute_cost(request, longest_reply)))
        if client.profile.always_reasons:
            reasoning_tokens = int(_TYPICAL_REASONING_FRACTION * token_limit)
            reply = replace(reply, output_tokens=max(reply.output_tokens, reasoning_tokens))
        record_usage(call, reply)
        return reply

    scope = JobScope(state.answers, transport=simulate_call, dry_run=True, batch=batch)
    total_usage = Usage()
    stride = ceil(remaining_count / _MAX_SAMPLED_QUERIES) or 1
    for index, (_, query) in enumerate(islice(state.iter_pending(), 0, None, stride)):
        result = await task.process_query(query, scope)
        total_usage.add_in_place(result.usage)
        if index == 0:
            show_result(query, result)
    scale = remaining_count / (ceil(remaining_count / stride) or 1)
    for name, value in vars(total_usage).items():
        if value is not None:
            setattr(total_usage, name, value * scale if name == "cost" else round(value * scale))
    if min_usage.cost is None or max_usage.cost is None:
        return total_usage, None
    return total_usage, (min_usage.cost * scale, max_usage.cost * scale)


def _create_synthetic_response(call: Call) -> Response:
    request = call.request
    rng, input_tokens = random.Random(request.text), call.client.tokenizer.count(request.text)
    if isinstance(request, Request):
        if not call.client.profile.self_hosted:  # providers bill the schema as input
            input_tokens += call.client.tokenizer.count(request.schema)
        reply = get_request_format(request).create_synthetic_reply(request, rng)
        return replace(reply, input_tokens=input_tokens)
    scored_items = request.questions if isinstance(request, DecisionRequest) else request.documents
    return Scores(tuple(rng.random() for _ in scored_items), input_tokens)
