"""The format of text-embeddings-inference (TEI).

The expected values follow `RerankRequest` and `Rank` in router/src/http/types.rs, and `rerank` and
the statuses of `ErrorType` in router/src/http/server.rs, of huggingface/text-embeddings-inference.
"""

from math import exp

import pytest

from tests.helpers import THREE_PASSAGES, make_mock_reranker

BODY = {"query": "q", "texts": THREE_PASSAGES}
LONG_TEXTS = ["worth 1 " * 600, "worth 2"]


def post_body(client, **changes):
    return client.post("/rerank", json=BODY | changes)


def get_ranks(client, **changes):
    response = post_body(client, **changes)
    assert response.status_code == 200
    return response.json()


def test_response_is_list_of_ranks_best_first(create_client):
    ranks = get_ranks(create_client(), truncate=False, truncation_direction="Right")
    assert [rank["index"] for rank in ranks] == [1, 0, 2]
    assert all(rank.keys() == {"index", "score"} for rank in ranks)


def test_return_text_adds_texts(create_client):
    ranks = get_ranks(create_client(), return_text=True)
    assert [rank["text"] for rank in ranks] == ["worth 3", "worth 2", "worth 1"]


def test_raw_scores_are_logits(create_client):
    client = create_client()
    probabilities = [1 / (1 + exp(-rank["score"])) for rank in get_ranks(client, raw_scores=True)]
    assert probabilities == pytest.approx([rank["score"] for rank in get_ranks(client)])


def test_long_text_is_truncated_unless_forbidden(create_client):
    assert len(get_ranks(create_client(), texts=LONG_TEXTS)) == 2


@pytest.mark.parametrize(
    ("changes", "expected_status", "expected_type", "expected_message"),
    [
        ({"texts": []}, 400, "Empty", "`texts` cannot be empty"),
        ({"texts": ["a"] * 4}, 413, "Validation", "batch size 4 > maximum allowed batch size 3"),
        ({"texts": "a"}, 422, "Validation", "texts"),
        ({"raw_scores": "yes"}, 422, "Validation", "raw_scores"),
        ({"return_texts": True}, 422, "Validation", "'return_text'"),
        ({"texts": LONG_TEXTS, "truncate": False}, 413, "Validation", "truncate"),
        ({"texts": LONG_TEXTS, "truncation_direction": "Left"}, 413, "Validation", "direction"),
        ({"texts": ["unanswered", "b"]}, 424, "Backend", ""),
    ],
)
def test_error_has_status_and_type(
    create_client, provider, changes, expected_status, expected_type, expected_message
):
    if expected_type == "Backend":
        provider.answer = lambda prompt: "no idea"
    response = post_body(create_client(max_documents=3), **changes)
    assert response.status_code == expected_status
    assert response.json().get("error_type") == expected_type
    assert expected_message in response.json()["error"]


def test_raw_scores_need_relevance_estimates(create_client, provider):
    client = create_client(make_mock_reranker(provider, method="listwise"))
    assert "raw_scores" in post_body(client, raw_scores=True).json().get("error", "")


def test_degraded_ranking_is_marked(create_client, provider):
    provider.answer = lambda prompt: "no idea"
    client = create_client(
        make_mock_reranker(provider, fallback=lambda request: '{"2":9,"1":5,"3":1}')
    )
    assert all(rank["degraded"] for rank in get_ranks(client))
