"""A rerank API's size limits: the request is split or truncated, for that query only."""

import pytest

from eval.provider import MockError
from llmrank import RerankError
from tests.helpers import make_mock_reranker, make_passages, parse_relevance

DOCUMENTS = [f"{passage} {'word ' * 100}".strip() for passage in make_passages(8)]
PAIR_ERROR = MockError(500, "input is too large to process. increase the physical batch size")
VOYAGE_MESSAGE = (
    "Request to model 'rerank-2.5' failed. The max allowed tokens per submitted batch is 300. "
    "Your batch has 824 tokens after truncation. Please lower the number of tokens in the batch."
)
REQUEST_ERRORS = {
    "voyage": MockError(400, body={"detail": VOYAGE_MESSAGE}),
    "proxy": MockError(413, body=""),
    "context": MockError(400, "This model's maximum context length is 300 tokens."),
    "count": MockError(422, "too many documents"),
}


def serve_with_limits(provider, pair_limit=512, request_limit=10**6, request_error=None):
    """Limit the words of each query-document pair, and of a request. Return the accepted bodies."""
    accepted_bodies = []

    def answer(prompt):
        query, documents = prompt.body["query"], prompt.body["documents"]
        sizes = [len(f"{query} {document}".split()) for document in documents]
        if max(sizes) > pair_limit:
            return PAIR_ERROR
        if sum(sizes) > request_limit:
            return request_error
        accepted_bodies.append(prompt.body)
        scores = enumerate(parse_relevance(document) / 10 for document in documents)
        return {"results": [{"index": i, "relevance_score": score} for i, score in scores]}

    provider.answer = answer
    return accepted_bodies


@pytest.mark.parametrize(
    ("query", "documents"),
    [("long " * 600, DOCUMENTS), ("long " * 450, DOCUMENTS), ("q", ["worth 1 " + "a " * 600])],
    ids=["query over the limit", "query near the limit", "document over the limit"],
)
def test_limit_from_one_query_does_not_truncate_the_next(provider, query, documents):
    accepted_bodies = serve_with_limits(provider)
    reranker = make_mock_reranker(provider, "cohere:m", on_error="keep")
    reranker.rerank(query, documents)
    long_documents = [f"{document} {'word ' * 350}".strip() for document in DOCUMENTS]
    reranker.rerank("q", long_documents)
    assert accepted_bodies[-1]["documents"] == long_documents


def test_long_query_is_truncated_and_counted(provider):
    accepted_bodies = serve_with_limits(provider)
    ranking = make_mock_reranker(provider, "cohere:m").rerank("long " * 600, DOCUMENTS)
    assert accepted_bodies[-1]["documents"] == DOCUMENTS
    assert ranking.usage.cuts == 1


@pytest.mark.parametrize("error", REQUEST_ERRORS.values(), ids=REQUEST_ERRORS)
def test_request_limit_splits_without_truncation(provider, error):
    serve_with_limits(provider, request_limit=300, request_error=error)
    ranking = make_mock_reranker(provider, "voyage:rerank-2.5").rerank("q", DOCUMENTS)
    assert [parse_relevance(hit.text) for hit in ranking] == list(range(7, -1, -1))
    assert ranking.usage.cuts == 0


def test_both_limits_truncate_only_the_long_document(provider):
    serve_with_limits(provider, 200, 300, REQUEST_ERRORS["voyage"])
    documents = [*DOCUMENTS, "worth 9 " + "word " * 400]
    assert make_mock_reranker(provider, "voyage:m").rerank("q", documents).usage.cuts == 1


def test_server_that_rejects_every_size_fails_the_query(provider):
    serve_with_limits(provider, pair_limit=0)
    with pytest.raises(RerankError, match="too large"):
        make_mock_reranker(provider, "cohere:m").rerank("q", DOCUMENTS)


def test_other_rejection_is_not_retried(provider):
    provider.answer = lambda prompt: MockError(400, "unknown field `top_n`")
    with pytest.raises(RerankError):
        make_mock_reranker(provider, "cohere:m").rerank("q", DOCUMENTS)
    assert provider.calls == 1
