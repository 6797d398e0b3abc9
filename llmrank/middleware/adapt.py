"""Adaptation of requests to a model's capabilities, which are detected from its rejections."""

from dataclasses import replace

from llmrank.core.context import Call, Send
from llmrank.core.errors import RequestRejectedError
from llmrank.core.operations import Response, ScoreRequest
from llmrank.providers.capability_detection import ProfileSearch


async def adapt_request(call: Call, send: Send) -> Response:
    """Pass `call` to `send` with its final output limit, and after a rejection with other options.

    A call tries those options on a private profile. Other calls get them only after it succeeds,
    so one invalid input changes nothing for them.

    Raises:
        RequestRejectedError: The server rejected the request with every option that was tried.
        FatalError: The server rejected an option that the user set.
    """
    if isinstance(call.request, ScoreRequest):  # its stage adapts it, by splitting it
        return await send(call)
    profile, request = call.client.profile, call.client.finalize_request(call.request)
    try:
        response = await send(call if request is call.request else replace(call, request=request))
    except RequestRejectedError as error:
        search = ProfileSearch(call.client, call.request, profile)
        client = search.select_next_client(error)
    else:
        call.client.accepted_profile = profile
        return response
    while True:
        request = client.finalize_request(call.request)
        try:
            response = await send(replace(call, client=client, request=request))
        except RequestRejectedError as error:
            client = search.select_next_client(error)
        else:
            search.share_profile()
            return response
