"""A real llama.cpp server with one slot, and llmrank's default settings."""

import json

import pytest

from eval.llama_cpp import convert_to_gguf, find_server, run_llama_server
from llmrank import Reranker, label
from llmrank.strategies import METHODS
from tests.helpers import MINILM, SMOL, get_ranked_indices, read_jsonl

pytestmark = pytest.mark.skipif(
    not find_server(), reason="llama-server is not on PATH, and LLAMA_SERVER does not name it"
)

QUERY = "what causes tides"
DOCUMENTS = ["Bananas are yellow.", "The Moon's gravity causes the tides.", "Trains run on rails."]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    model_path = tmp_path_factory.mktemp("gguf") / "chat.gguf"
    convert_to_gguf(SMOL.partition(":")[2], model_path)
    # One thread, because a second would spin while another test worker has its core.
    with run_llama_server(model_path, "-c", 2048, "-np", 1, "-t", 1) as url:
        yield url
    model_path.unlink()


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"decisions"}))
def test_every_method_ranks(url, method):
    ranking = Reranker("llamacpp:smol", base_url=url, method=method).rerank(QUERY, DOCUMENTS)
    assert sorted(get_ranked_indices(ranking)) == [0, 1, 2]
    assert ranking.degraded is False


@pytest.mark.parametrize("method", [None, "listwise", "yes-no"])
def test_unknown_server_ranks(url, method):
    reranker = Reranker("openai:smol", base_url=f"{url}/v1", method=method)
    assert not reranker.rerank(QUERY, DOCUMENTS).degraded


@pytest.mark.parametrize("model", ["llamacpp:smol", "openai:smol"])
@pytest.mark.parametrize(("method", "field"), [(None, "grades"), ("listwise", "ranking")])
def test_first_reply_follows_schema(url, model, method, field):
    reranker = Reranker(model, base_url=f"{url}/v1", method=method, trace=True, on_error="keep")
    assert list(json.loads(reranker.rerank(QUERY, DOCUMENTS).trace[0].reply)) == [field]


def test_job_with_more_queries_than_slots_finishes(url, tmp_path):
    queries = [(f"{QUERY} {index}", DOCUMENTS[:2]) for index in range(12)]
    label(Reranker("llamacpp:smol", base_url=url), queries, tmp_path / "labels.jsonl")
    assert len(read_jsonl(tmp_path / "labels.jsonl")) == 12


@pytest.mark.parametrize("model", ["llamacpp:smol", "openai:smol"])
def test_long_window_is_truncated_to_fit(url, model):
    documents = [f"{text} " * 150 for text in DOCUMENTS * 3]
    ranking = Reranker(model, base_url=f"{url}/v1").rerank(QUERY, documents, top_k=2)
    assert ranking.degraded is False
    assert ranking.usage.cuts >= 9


def test_rerank_api_matches_cohere_client(tmp_path):
    with run_llama_server(
        convert_to_gguf(MINILM.partition(":")[2], tmp_path / "minilm.gguf"), "--rerank"
    ) as url:
        llamacpp_ranking = Reranker("llamacpp:minilm", base_url=url, method="rerank").rerank(
            QUERY, DOCUMENTS
        )
        cohere_reranker = Reranker("cohere:minilm", base_url=url)
        assert cohere_reranker.rerank(QUERY, DOCUMENTS).hits == llamacpp_ranking.hits
        assert cohere_reranker.rerank(QUERY, [*DOCUMENTS, "word " * 2000]).usage.cuts == 1
    assert get_ranked_indices(llamacpp_ranking)[0] == 1
