"""Round-robin batching of concurrent queries."""

import asyncio
import threading

import pytest

from llmrank.backends.batcher import Batcher, is_batch_cancelled, share_query_queue
from llmrank.core.errors import JudgementError


class BlockingModel:
    """Converts items to upper case. Its first batch blocks until `released` is set."""

    def __init__(self):
        self.batches, self.cancelled_flags = [], []
        self.started, self.released = threading.Event(), threading.Event()
        self.batcher = Batcher(self.process_batch, get_cost=len, batch_cost=2)

    def process_batch(self, items):
        self.started.set()
        assert self.released.wait(10)
        self.batches.append("".join(items))
        self.cancelled_flags.append(is_batch_cancelled())
        if "!" in items:
            raise ValueError("invalid item")
        return [item.upper() for item in items]

    async def start_tasks(self, first_call, *later_calls):
        """Start `first_call`, and then `later_calls` while its first batch is blocked."""
        tasks = [asyncio.ensure_future(first_call)]
        await asyncio.to_thread(self.started.wait)
        tasks += map(asyncio.ensure_future, later_calls)
        await run_ready_callbacks()
        return tasks


async def run_ready_callbacks():
    for _ in range(10):
        await asyncio.sleep(0)


def test_batcher_interleaves_small_query_with_large_query():
    async def run_scenario():
        model = BlockingModel()
        tasks = await model.start_tasks(model.batcher.map("a" * 100), model.batcher.map("xy"))
        model.released.set()
        assert await asyncio.gather(*tasks) == [["A"] * 100, ["X", "Y"]]
        assert model.batches[:3] == ["aa", "ax", "ay"]

    asyncio.run(run_scenario())


def test_batcher_puts_calls_of_one_query_in_one_queue():
    async def submit_query(model, items):
        with share_query_queue():
            return await asyncio.gather(*map(model.batcher.submit, items))

    async def run_scenario():
        model = BlockingModel()
        tasks = await model.start_tasks(submit_query(model, "a" * 100), submit_query(model, "xy"))
        model.released.set()
        await asyncio.gather(*tasks)
        assert model.batches[1:3] == ["ax", "ay"]

    asyncio.run(run_scenario())


def test_batcher_drops_cancelled_query_after_running_batch():
    async def run_scenario():
        model = BlockingModel()
        [large_query] = await model.start_tasks(model.batcher.map("a" * 100))
        large_query.cancel()
        await run_ready_callbacks()
        model.released.set()
        assert await model.batcher.map("x") == ["X"]
        assert model.batches == ["aa", "x"]
        assert model.cancelled_flags == [True, False]

    asyncio.run(run_scenario())


def test_batcher_fails_only_query_with_invalid_item():
    async def run_scenario():
        model = BlockingModel()
        valid, invalid = await model.start_tasks(model.batcher.map("aaaa"), model.batcher.map("!"))
        model.released.set()
        assert await valid == ["A"] * 4
        with pytest.raises(JudgementError, match="invalid item"):
            await invalid
        assert "a!" in model.batches

    asyncio.run(run_scenario())
