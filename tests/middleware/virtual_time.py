"""Virtual time, so that tests of timing are deterministic and never sleep."""

import asyncio
import selectors
from concurrent.futures import Future

import pytest

from eval.provider import ReceivedPrompt, count_tokens
from llmrank import Client, Reply
from llmrank.core import deadline as deadline_module
from llmrank.core import loop as loop_module
from llmrank.core.loop import Runtime, get_time
from llmrank.middleware import hedge
from tests.helpers import answer_as_oracle

_HEDGE_TOKENS_PER_CALL = hedge._HEDGE_TOKENS_PER_CALL
_TICK_SECONDS = 1e-6  # each loop iteration takes this long, so that no polling loop can stall


class VirtualSelector(selectors.DefaultSelector):
    """Advances `now` instead of waiting for a timeout. With no timer, it blocks."""

    now = 1000.0

    def select(self, timeout=None):
        events = super().select(None if timeout is None else 0)
        self.now += _TICK_SECONDS + (0 if events else timeout or 0)
        return events


class VirtualRuntime(Runtime):
    """Runs each blocking call on the test's thread. No time passes between those calls.

    Time skips ahead while another thread works, so use async clients, and no sockets.
    """

    def __init__(self):
        self._selector = VirtualSelector()
        self.loop = asyncio.SelectorEventLoop(self._selector)
        self.loop.time = self.get_time

    def get_time(self):
        return self._selector.now

    def submit_coroutine(self, coroutine):
        if self.loop.is_running():
            return asyncio.run_coroutine_threadsafe(coroutine, self.loop)
        future = Future()
        future.set_result(self.loop.run_until_complete(coroutine))
        return future

    def run_timed(self, function, *arguments, **keywords):
        """Return the result of a blocking `function`, and the virtual seconds that it took."""
        started_at = self.get_time()
        return function(*arguments, **keywords), self.get_time() - started_at

    def advance_time(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))

    def close_loop(self):
        for task in (tasks := asyncio.all_tasks(self.loop)):
            task.cancel()
        if tasks:
            self.loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        self.loop.close()


@pytest.fixture
def virtual_time(monkeypatch):
    """Run llmrank on a `VirtualRuntime`, with hedging enabled."""
    runtime = VirtualRuntime()
    monkeypatch.setattr(loop_module, "runtime", runtime)
    monkeypatch.setattr(deadline_module, "_reserved_expiry_slots", set())
    monkeypatch.setattr(hedge, "_HEDGE_TOKENS_PER_CALL", _HEDGE_TOKENS_PER_CALL)
    yield runtime
    runtime.close_loop()


class FakeClient(Client):
    """An in-process model that answers like the mock provider.

    Attributes:
        latency: Seconds per call, or a function of the call's index and its `ReceivedPrompt`.
        error: What every call raises after its latency, if anything.
        send_times: When each call arrived.
    """

    name = "fake"

    def __init__(self, latency=0.1, error=None):
        self.latency, self.error = latency, error
        self.send_times = []

    async def complete(self, request):
        prompt, call_index = ReceivedPrompt({"messages": request.messages}), len(self.send_times)
        self.send_times.append(get_time())
        is_constant = not callable(self.latency)
        await asyncio.sleep(self.latency if is_constant else self.latency(call_index, prompt))
        if self.error:
            raise self.error
        return Reply(answer_as_oracle(prompt), count_tokens(prompt.text), 10)
