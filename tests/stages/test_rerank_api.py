"""Rerank APIs, each as its own documentation or source describes it."""

import pytest

from eval.provider import MockError
from llmrank import FatalError, Reranker, RerankError
from tests.helpers import (
    THREE_PASSAGES,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    script_responses,
)


def make_response(*scores, **extra_fields):
    results = [{"index": index, "relevance_score": score} for index, score in enumerate(scores)]
    return {"results": results, **extra_fields}


def score_by_relevance(texts, score_field="relevance_score"):
    return [
        {"index": index, score_field: parse_relevance(text) / 1000}
        for index, text in enumerate(texts)
    ]


def test_cohere_retries_rate_limit_and_sends_documented_request(provider):
    provider.answer = script_responses(MockError(429), make_response(0.2, 0.9))
    ranking = make_mock_reranker(provider, "cohere:rerank-x", api_key="secret").rerank(
        "q", ["a", "b"]
    )
    assert get_ranked_indices(ranking) == [1, 0]
    assert [hit.score for hit in ranking] == pytest.approx([0.9, 0.2])
    request = provider.prompts[0]
    assert request.path == "/v1/rerank"
    assert request.headers["Authorization"] == "Bearer secret"
    assert request.body == {"model": "rerank-x", "query": "q", "documents": ["a", "b"], "top_n": 2}


def test_rerank_api_raises_on_missing_score(provider):
    provider.answer = script_responses(make_response(0.1))
    with pytest.raises(RerankError, match="without a score"):
        make_mock_reranker(provider, "cohere:m").rerank("q", ["a", "b"])


def test_rerank_api_raises_fatal_error_on_invalid_key(provider):
    provider.answer = script_responses(MockError(401))
    with pytest.raises(FatalError):
        make_mock_reranker(provider, "cohere:m", api_key="invalid").rerank("q", ["a", "b"])


def test_rerank_api_keeps_stored_method_name(provider):
    provider.answer = script_responses(make_response(0.2, 0.9))
    assert make_mock_reranker(provider, "cohere:m").rerank("q", ["a", "b"]).method == "Remote"


def test_rerank_api_preserves_order_of_tiny_scores(provider):
    provider.answer = script_responses(make_response(1e-28, 1e-20, 1e-24))
    assert get_ranked_indices(
        make_mock_reranker(provider, "cohere:m").rerank("q", THREE_PASSAGES)
    ) == [1, 2, 0]


@pytest.mark.parametrize("other_score", [0.1, -3, 7])
def test_rerank_api_score_is_independent_of_other_scores(provider, other_score):
    provider.answer = script_responses(make_response(0.9, other_score))
    ranking = make_mock_reranker(provider, "cohere:m").rerank("q", ["a", "b"])
    assert {hit.index: hit.score for hit in ranking}[0] == pytest.approx(0.9)


def test_rerank_api_propagates_llmrank_server_status(provider, tmp_path):
    reranker = make_mock_reranker(provider, "cohere:m", cache=tmp_path / "answers.sqlite")
    provider.answer = script_responses(
        make_response(1, 0.6, 0.3, score_kind="rank", degraded=True, meta={"warnings": ["x"]}),
        make_response(1, 0.6, 0.3, score_kind="rank", degraded=False),
    )
    ranking = reranker.rerank("q", THREE_PASSAGES)
    assert ranking.score_kind == "rank"
    assert ranking.degraded
    assert not reranker.rerank("q", THREE_PASSAGES).degraded  # the degraded response was not cached
    with pytest.raises(RerankError, match="no relevance estimates"):
        reranker.rerank("q", THREE_PASSAGES, min_score=0.5)


def test_voyage_uses_its_wire_format_and_key(provider, monkeypatch):
    def answer_as_voyage(prompt):
        assert prompt.body.keys() <= {"query", "documents", "model", "top_k", "truncation"}
        results = score_by_relevance(prompt.body["documents"])
        return {"object": "list", "data": results, "usage": {"total_tokens": 9}}

    monkeypatch.setenv("VOYAGE_API_KEY", "voyage-key")
    provider.answer = answer_as_voyage
    ranking = Reranker("voyage:rerank-2.5", base_url=provider.root_url).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert provider.prompts[0].path == "/v1/rerank"
    assert provider.prompts[0].headers["Authorization"] == "Bearer voyage-key"


def test_tei_receives_batches_of_32(provider):
    def answer_as_tei(prompt):
        count = len(prompt.body["texts"])
        if count > 32:
            return MockError(
                413, body={"error": f"batch size {count} > maximum allowed batch size 32"}
            )
        return score_by_relevance(prompt.body["texts"], "score")

    provider.answer = answer_as_tei
    ranking = Reranker("tei:any", base_url=provider.root_url).rerank("q", make_passages(70))
    assert [parse_relevance(hit.text) for hit in ranking] == list(range(69, -1, -1))
    assert provider.calls == 3


def answer_as_llama_cpp(prompt):
    """It has no /v2 route, returns logits, and rejects a long document."""
    if prompt.path not in ("/rerank", "/v1/rerank"):
        return MockError(404, "File Not Found")
    if max(map(len, prompt.body["documents"])) > 2000:
        return MockError(500, "input (2005 tokens) is too large to process.")
    return make_response(0, 2, -2)


def test_llama_cpp_converts_logits_and_truncates_rejected_document(provider):
    provider.answer = answer_as_llama_cpp
    documents = ["worth 2 " + "word " * 2000, *THREE_PASSAGES[1:]]
    ranking = Reranker("llamacpp:m", method="rerank", base_url=provider.root_url).rerank(
        "q", documents
    )
    assert [hit.score for hit in ranking] == pytest.approx([0.881, 0.5, 0.119], abs=1e-3)
    assert ranking.usage.cuts == 1


@pytest.mark.parametrize("path", ["", "/rerank"])
def test_cohere_client_works_without_v2_route(provider, path):
    provider.answer = answer_as_llama_cpp
    assert get_ranked_indices(
        Reranker("cohere:m", base_url=provider.root_url + path).rerank("q", THREE_PASSAGES)
    ) == [
        1,
        0,
        2,
    ]


def answer_strictly(prompt):
    """It limits the document count, requires `top_n`, and rejects blank documents."""
    documents = prompt.body["documents"]
    if len(documents) > 500:
        return MockError(400, "at most 500 documents are allowed")
    if not any(map(str.strip, documents)):
        return MockError(400, "all documents are blank")
    return {"results": score_by_relevance(documents)[: prompt.body.get("top_n", 0)]}


def test_rerank_api_splits_rejected_batch(provider):
    provider.answer = answer_strictly
    assert (
        parse_relevance(
            make_mock_reranker(provider, "jina:m").rerank("q", make_passages(700))[0].text
        )
        == 699
    )
    assert [len(prompt.body["documents"]) for prompt in provider.prompts] == [700, 500, 200]


def test_rerank_api_omits_blank_documents(provider):
    provider.answer = answer_strictly
    assert get_ranked_indices(make_mock_reranker(provider, "jina:m").rerank("q", ["", " "])) == [
        0,
        1,
    ]
