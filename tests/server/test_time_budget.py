"""What a client receives when time runs out, on virtual time."""

import httpx2
import pytest

from llmrank import Reranker
from llmrank.server import ServerLimits, create_app
from tests.helpers import THREE_PASSAGES, make_passages
from tests.middleware.virtual_time import FakeClient, virtual_time  # noqa: F401

# Each window has more relevant passages than the first round grades.
RELEVANT_PASSAGES = [f"worth {70 + index % 9}, number {index}" for index in range(100)]


@pytest.fixture
def post_rerank(virtual_time):  # noqa: F811
    """A function that sends a body to a new app, and returns the JSON response."""

    def post_body(reranker, body, **limits):
        transport = httpx2.ASGITransport(create_app(reranker, limits=ServerLimits(**limits)))
        client = httpx2.AsyncClient(transport=transport, base_url="http://localhost")
        request = client.post("/rerank", json={"query": "q", **body})
        return virtual_time.loop.run_until_complete(request).json()

    return post_body


@pytest.fixture
def one_round_reranker():
    """A reranker whose time budget ends during its second round."""
    return Reranker(FakeClient(latency=1), time_budget=1.5)


def test_time_budget_gives_marked_partial_ranking(post_rerank):
    model = FakeClient(lambda index, prompt: 3600 * ("worth 0" in prompt.passages))
    body = post_rerank(Reranker(model), {"documents": make_passages(40), "time_budget": 3})
    assert body["degraded"] is True
    assert body["status"] == "out_of_time"
    assert sum(result.get("judged") is False for result in body["results"]) == 20


def test_fallback_replaces_hung_provider_before_request_deadline(post_rerank):
    reranker = Reranker(FakeClient(latency=3600), fallback=FakeClient())
    body = post_rerank(reranker, {"documents": THREE_PASSAGES}, request_deadline=4)
    assert body["status"] == "replaced"


def test_result_without_estimate_degrades_ranking(post_rerank, one_round_reranker):
    body = post_rerank(one_round_reranker, {"documents": RELEVANT_PASSAGES})
    assert body["status"] == "out_of_time"
    assert "have no estimate" in body["meta"]["warnings"][0]
    for result in body["results"]:
        assert result.get("judged", True) == (result["relevance_score"] > 0.5)


def test_tei_entry_without_estimate_is_marked(post_rerank, one_round_reranker):
    entry = post_rerank(one_round_reranker, {"texts": RELEVANT_PASSAGES})[-1]
    assert entry["degraded"] is True
    assert entry["judged"] is False


def test_unrefined_top_results_are_not_degraded(post_rerank, one_round_reranker):
    body = post_rerank(one_round_reranker, {"documents": RELEVANT_PASSAGES, "top_n": 10})
    assert body["status"] == "unrefined"
