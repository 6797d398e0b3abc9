"""The timeout of one attempt."""

import asyncio

from llmrank.core.context import Call, Send
from llmrank.core.errors import TransientError
from llmrank.core.loop import get_time
from llmrank.core.operations import Response


class Timeout:
    """Middleware that marks an attempt as sent, and cancels it after `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def __call__(self, call: Call, send: Send) -> Response:
        """Return the response to `call`, or raise `TransientError` if it times out."""
        call.attempt.sent_at = get_time()
        try:
            with call.policy.deadline.count_active_time():
                async with asyncio.timeout(self._seconds):
                    return await send(call)
        except TimeoutError:
            message = f"no reply from {call.client.name} within the timeout of {self._seconds:g} s"
            raise TransientError(message, billed=True, timed_out=True) from None
