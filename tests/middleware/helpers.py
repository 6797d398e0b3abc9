"""A fake for the rest of the chain, so that each middleware is tested alone."""

import asyncio

from llmrank import JudgementError, Reply, Request
from llmrank.core.context import Call, CallPolicy
from llmrank.core.loop import get_time, run_blocking
from llmrank.core.trace import CallRecord
from llmrank.core.usage import Usage
from tests.middleware.virtual_time import FakeClient

VALID_REPLY = Reply("valid", 10, 2)


def validate_reply(reply):
    if reply.text != "valid":
        raise JudgementError("invalid reply")


def price_per_token(request, reply):
    return reply.input_tokens + reply.output_tokens


def make_call(prompt="p", client=None, **policy_fields):
    return Call(
        client or FakeClient(),
        Request(prompt, max_tokens=100),
        validate_reply,
        CallPolicy(**policy_fields),
        Usage(),
        CallRecord("fake"),
        price_per_token,
    )


def make_calls(count, **policy_fields):
    return [make_call(**policy_fields) for _ in range(count)]


class FakeNextHandler:
    """Returns or raises each of `outcomes`, and then `VALID_REPLY`. A float is a latency."""

    def __init__(self, *outcomes):
        self.outcomes, self.calls, self.send_times = list(outcomes), [], []
        self.in_flight_count = self.max_in_flight_count = 0

    async def __call__(self, call):
        self.calls.append(call)
        self.send_times.append(get_time())
        call.start_attempt().attempt.sent_at = get_time()
        outcome = self.outcomes.pop(0) if self.outcomes else VALID_REPLY
        self.in_flight_count += 1
        self.max_in_flight_count = max(self.max_in_flight_count, self.in_flight_count)
        try:
            await asyncio.sleep(outcome if isinstance(outcome, float) else 0)
        finally:
            self.in_flight_count -= 1
        if isinstance(outcome, Exception):
            raise outcome
        return VALID_REPLY if isinstance(outcome, float) else outcome


def send_concurrently(middleware, next_handler, *calls):
    """Return the response or the error of each of `calls`."""

    async def gather_outcomes():
        sends = (middleware(call, next_handler) for call in calls)
        return await asyncio.gather(*sends, return_exceptions=True)

    return run_blocking(gather_outcomes())


def send_call(middleware, next_handler, call):
    return send_concurrently(middleware, next_handler, call)[0]


def send_sequentially(middleware, next_handler, *calls):
    return [send_call(middleware, next_handler, call) for call in calls]
