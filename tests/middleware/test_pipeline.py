"""The whole chain of middleware, on virtual time."""

import asyncio

from llmrank import Reranker, label
from tests.helpers import make_passages, write_queries
from tests.middleware.virtual_time import FakeClient


class SingleSlotClient(FakeClient):
    """Answers one call at a time, as Ollama does."""

    def __init__(self, latency):
        super().__init__(latency)
        self._slot, self.call_count = asyncio.Lock(), 0

    async def complete(self, request):
        self.call_count += 1
        async with self._slot:
            return await super().complete(request)


def test_rate_limit_wait_does_not_count_towards_deadline():
    reranker = Reranker(FakeClient(), rpm=60, deadline=0.8)
    assert not reranker.rerank("q", make_passages(25)).degraded


def test_concurrency_is_capped_and_identical_calls_are_deduplicated():
    reranker = Reranker(client := FakeClient(latency=1), method="grade", concurrency=3)
    ranking = reranker.rerank("q", make_passages(9) * 2)
    send_seconds = [round(send_time - client.send_times[0]) for send_time in client.send_times]
    assert send_seconds == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert ranking.usage.cached == 9


def test_job_finishes_on_single_slot_server(tmp_path):
    client, source = SingleSlotClient(latency=5), write_queries(tmp_path / "in.jsonl", 60)
    assert label(Reranker(client, timeout=60), source, tmp_path / "out.jsonl").done == 60
    assert client.call_count < 130
