"""A reranker that was used before a fork."""

import multiprocessing
import pickle
import subprocess
import sys

import pytest

from llmrank import Reranker
from tests.helpers import (
    THREE_PASSAGES,
    delay_responses,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
)

RANKERS = {}


def get_top_relevance(seed):
    return parse_relevance(
        RANKERS["hosted"].rerank(f"q{seed}", make_passages(5 + seed % 15, seed))[0].text
    )


def rank_sample_query(ranker):
    return get_ranked_indices(ranker.rerank("q", THREE_PASSAGES))


def test_parent_and_forked_children_get_correct_answers(provider, tmp_path):
    provider.answer = delay_responses(0.002)
    RANKERS["hosted"] = make_mock_reranker(provider, cache=tmp_path / "answers.sqlite", retries=0)
    RANKERS["hosted"].rerank_many([(f"warm {index}", THREE_PASSAGES) for index in range(4)])
    expected = [4 + seed % 15 for seed in range(120)]
    with multiprocessing.get_context("fork").Pool(3) as pool:
        child_results = pool.map_async(get_top_relevance, range(60), 1)
        parent_results = list(map(get_top_relevance, range(60, 120)))
        assert child_results.get(60) + parent_results == expected
    provider.calls = 0
    assert list(map(get_top_relevance, range(120))) == expected
    assert provider.calls == 0


def test_pickle_omits_secrets_but_workers_receive_them(provider):
    url = provider.url.replace("://", "://user:hunter2@")
    by_password = Reranker("openai:m", base_url=url)
    by_key = make_mock_reranker(provider, api_key="sk-hidden")
    assert b"hunter2" not in pickle.dumps(by_password)
    assert b"sk-hidden" not in pickle.dumps(by_key)
    rank_sample_query(pickle.loads(pickle.dumps(by_key)))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(rank_sample_query, [by_key]) == [1, 0, 2]
    assert [prompt.headers["Authorization"] for prompt in provider.prompts] == [
        "Bearer sk-hidden"
    ] * 2


def test_pickle_omits_secret_headers(provider):
    ranker = make_mock_reranker(provider, extra_headers={"X-Api-Key": "hidden", "X-Team": "search"})
    assert b"hidden" not in pickle.dumps(ranker)
    rank_sample_query(pickle.loads(pickle.dumps(ranker)))
    assert provider.prompts[0].headers["X-Api-Key"] == "hidden"


@pytest.mark.parametrize(
    "options",
    [
        {"base_url": "https://user:hunter2@gateway.example/v1"},
        {"base_url": "https://gateway.example/v1?api-key=hunter2"},
        {"extra_headers": {"Authorization": "Bearer hunter2"}},
    ],
)
def test_haystack_pipeline_with_secret_is_not_saved(options):
    from llmrank.adapters.haystack import LLMRankRanker

    with pytest.raises(ValueError, match="environment"):
        LLMRankRanker("openai:m", options=options).to_dict()


def test_hung_client_does_not_block_interpreter_exit():
    code = """
import threading, llmrank
stuck = lambda request: threading.Event().wait()
ranker = llmrank.Reranker(stuck, timeout=0.1, retries=0, on_error="keep")
assert ranker.rerank("q", ["a", "b"]).degraded
"""
    assert subprocess.run([sys.executable, "-c", code], timeout=20).returncode == 0
