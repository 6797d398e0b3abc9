"""The two retries that change a request: a format retry, and a shorter prompt.

Middleware retries a request unchanged. These are plain loops, since each attempt depends on the
previous reply and none waits.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar, cast

from llmrank.core.client import Client
from llmrank.core.context import QueryContext
from llmrank.core.errors import ContextLengthExceededError, ResponseParseError
from llmrank.core.operations import Operation, Reply, Request, Response
from llmrank.core.trace import CallRecord
from llmrank.core.usage import Usage
from llmrank.formats.echo import EchoError
from llmrank.judges.output_limit import get_output_limit_state
from llmrank.judges.prompts import PromptVariant
from llmrank.middleware.pipeline import ClientPipeline
from llmrank.providers.capability_detection import shorten_context

T = TypeVar("T")

_FORMAT_REMINDER = "\n\nAnswer in exactly the form asked for, with nothing else."


async def request_answer(
    model: ClientPipeline,
    render: Callable[[PromptVariant], Awaitable[Operation]],
    parse: Callable[[Response, Operation], T],
    context: QueryContext,
    usage: Usage,
    round_number: int = 1,
    positions: tuple[int, ...] = (),
) -> T:
    """Return one parsed answer from `model`.

    Args:
        model: The client, behind its middleware.
        render: Returns a variant of the request.
        parse: Returns the answer in a response to a request, or raises `ResponseParseError`.
        context: The query that the call belongs to.
        usage: Counts the calls and the retries.
        round_number: The strategy's round, for the trace.
        positions: The input positions of the presented documents, for the trace.

    Raises:
        ResponseParseError: The reply to the format retry did not parse either.
        ContextLengthExceededError: The prompt exceeds the context, and cannot be shortened.
    """
    responses: list[Response] = [Reply()]
    state = get_output_limit_state(model)

    def send_request(request: Operation, first_try: Operation | None = None) -> Awaitable[T]:
        def record_and_parse(response: Response) -> T:
            responses.append(response)
            return parse(response, request)

        shift = isinstance(request, Request) and request.is_rotated
        record = CallRecord(model.client.name, round_number, positions[shift:] + positions[:shift])
        return model.send_request(request, record_and_parse, context, usage, record, first_try)

    async def send_with_format_retry(request: Operation, client: Client) -> T:
        """Retry once with a reminder, and with a reasoning budget if the reply was truncated."""
        if not isinstance(request, Request):
            return await send_request(request)
        try:
            return await send_request(
                _build_first_request(request, model.client, state.needs_long_replies)
            )
        except ResponseParseError as error:
            is_echo = isinstance(error, EchoError)
        usage.retries += 1
        was_truncated = isinstance(responses[-1], Reply) and responses[-1].truncated
        retry = request
        if is_echo or was_truncated:
            retry = cast(Request, await render(PromptVariant(client, was_truncated, is_echo)))
            retry = replace(retry, is_rotated=is_echo)
        allow_reasoning = was_truncated or state.needs_long_replies
        answer = await send_request(_build_retry(retry, model.client, allow_reasoning), request)
        if was_truncated:
            # The reminder may have shortened this reply, but later first attempts have none.
            state.needs_long_replies = True
            has_shorter_passages = len(retry.text) < len(request.text)
            if has_shorter_passages and responses[-1].output_tokens > request.max_tokens:
                # The reasoning needed their context, so later prompts reserve it too.
                model.client.profile = replace(model.client.profile, always_reasons=True)
        return answer

    client = model.client
    while True:  # each iteration has a shorter context
        request = await render(PromptVariant(client))
        try:
            return await send_with_format_retry(request, client)
        except ContextLengthExceededError:
            # An error that states the context length has lowered `profile.context` already.
            if await render(PromptVariant(client)) == request:
                if not (shorter_client := shorten_context(client, request)):
                    raise
                client = shorter_client
        usage.retries += 1


def _build_first_request(request: Request, client: Client, allow_reasoning: bool) -> Request:
    """Return `request` as it is first sent to `client`. Its cache key does not change."""
    profile, plain = client.profile, request.plain or request
    if request.schema and request.labels and profile.top_logprobs and not profile.self_hosted:
        request = plain  # a bare label takes one token, so the schema is kept for the retry
    if allow_reasoning:
        max_tokens = client.compute_reasoning_token_limit(request)
        return replace(request, max_tokens=max_tokens, plain=plain)
    return request


def _build_retry(request: Request, client: Client, allow_reasoning: bool) -> Request:
    plain = request.plain and _build_retry(request.plain, client, allow_reasoning)
    retry = replace(request, prompt=request.prompt + _FORMAT_REMINDER, second_try=True, plain=plain)
    if allow_reasoning:
        return replace(retry, max_tokens=client.compute_reasoning_token_limit(retry))
    return retry
