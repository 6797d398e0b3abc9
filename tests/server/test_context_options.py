"""Evidence, the token budget, deduplication and subqueries in the server's formats."""

import cohere
import pytest

from tests.evidence.conftest import word_overlap  # noqa: F401
from tests.helpers import THREE_PASSAGES

pytestmark = pytest.mark.usefixtures("word_overlap")

QUERY, ANSWER = "what causes tides", "The Moon causes tides, worth 9."
TEXT = f"Crabs \N{CRAB} hide under rocks. {ANSWER} Gulls nest on cliffs."


def post_body(client, **body):
    return client.post("/rerank", json={"query": QUERY, **body})


@pytest.mark.parametrize("key", ["documents", "texts"])
@pytest.mark.parametrize("options", [{"evidence": True}, {"max_context_tokens": 14}])
def test_spans_count_code_points(create_client, key, options):
    body = post_body(create_client(), **{key: [TEXT]}, **options).json()
    [result] = body if key == "texts" else body["results"]
    assert result["excerpt"] == ANSWER
    assert [TEXT[start:end] for start, end in result["spans"]] == [ANSWER]


def test_cohere_client_gets_relevant_spans(start_server):
    response = cohere.ClientV2("none", base_url=start_server()).rerank(
        model="any",
        query=QUERY,
        documents=[TEXT],
        relevant_spans={"mode": "enabled", "max_spans": 3},
    )
    assert [TEXT[span.start : span.end] for span in response.results[0].relevant_spans] == [ANSWER]
    assert "`max_spans` are not applied" in response.meta.warnings[-1]


def test_budget_that_fits_nothing_is_an_error(create_client):
    response = post_body(create_client(), documents=["\N{CRAB} worth 9"], max_context_tokens=1)
    assert response.status_code == 502
    assert "max_context_tokens=1" in response.json()["message"]


def test_deduplicate_omits_copies(create_client):
    body = post_body(create_client(), documents=[TEXT, TEXT, "worth 1"], deduplicate=True).json()
    assert [result["index"] for result in body["results"]] == [0, 2]


@pytest.mark.parametrize("limits", [{"max_documents": 6}, {"max_body_bytes": 250}])
def test_size_limits_count_each_subquery(create_client, limits):
    client = create_client(**limits)
    assert post_body(client, documents=THREE_PASSAGES, subqueries=["a", "b"]).status_code == 200
    response = post_body(client, documents=THREE_PASSAGES, subqueries=["a", "b", "c"])
    assert response.status_code == 413
    assert "times 3 subqueries" in response.json()["message"]
