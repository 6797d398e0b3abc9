"""What the server reads of a request, what it rejects, and that no request delays another."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from math import inf, nan

import pytest

from llmrank import InputError
from llmrank.server import ServerLimits
from tests.helpers import THREE_PASSAGES, delay_responses, make_mock_reranker

BODY = {"query": "q", "documents": THREE_PASSAGES}
PRODUCTS = [{"text": text, "specs": {"price": 5}} for text in THREE_PASSAGES]
OPTIONS = ["top_n", "top_k", "min_score", "time_budget", "instruction", "fields", "rank_fields"]


def post_body(client, **changes):
    """`json.dumps` also encodes infinity and NaN, which the client's own encoder rejects."""
    return client.post("/v2/rerank", content=json.dumps(BODY | changes))


def get_error(response):
    return f"{response.status_code} {response.json().get('message')}"


@pytest.mark.parametrize(
    ("rank_fields", "expected"),
    [(["text", "specs.price"], "text: worth 2\nspecs.price: 5"), (["title", "text"], "worth 2")],
)
def test_rank_fields_may_be_dotted_or_absent(create_client, provider, rank_fields, expected):
    post_body(create_client(), documents=PRODUCTS, rank_fields=rank_fields)
    assert provider.prompts[0].passages[0] == expected


@pytest.mark.parametrize("name", ["fields", "rank_fields"])
def test_misspelt_field_is_warning_of_its_own_request(create_client, name):
    client = create_client()
    first, second = (
        post_body(client, documents=PRODUCTS, **{name: ["text", path]}).json().get("meta", {})
        for path in ("specs.prise", "specs.price")
    )
    expected = "fields: no document has the field 'specs.prise': the nearest one is 'specs.price'"
    assert first.get("warnings") == [expected]
    assert second.get("warnings") == []


def test_fields_that_read_nothing_give_400(create_client):
    response = post_body(create_client(), documents=PRODUCTS, rank_fields=["title"])
    assert get_error(response).startswith("400 fields: no document has the field 'title'")


def test_image_gives_400(create_client):
    client, data_uri = create_client(), "data:image/png;base64,iVBORw0KGgo="
    image_part = {"type": "image_url", "image_url": {"url": data_uri}}
    for changes in (
        {"documents": ["worth 1", data_uri]},
        {"documents": [{"image": "https://example.com/a.png"}]},
        {"documents": [{"content": [image_part]}]},
        {"documents": [[image_part]]},
        {"query": {"image": data_uri}},
    ):
        assert "only text is supported" in get_error(post_body(client, **changes))


def test_invalid_option_values_give_400(create_client):
    client = create_client()
    for name in OPTIONS:
        for value in (inf, nan, True, -1, [1], {"a": 1}):
            assert get_error(post_body(client, **{name: value})).startswith(f"400 {name}")


def test_misspelt_option_gives_400_with_nearest_name(create_client):
    client = create_client()
    for name in [*OPTIONS, "query", "documents", "return_documents"]:
        expected = f"400 unknown parameter '{name}x': the nearest valid one is '{name}'"
        assert get_error(post_body(client, **{f"{name}x": 1})) == expected


def test_parameters_of_other_rerank_apis_are_ignored(create_client):
    names = ["max_tokens_per_doc", "max_chunks_per_doc", "truncation", "truncate_prompt_tokens"]
    names += ["return_embeddings", "return_input", "priority", "user", "top_p", "score_threshold"]
    assert post_body(create_client(), **dict.fromkeys(names, 1)).status_code == 200


@pytest.mark.parametrize("name", ["request_deadline", "max_documents"])
@pytest.mark.parametrize("value", [inf, nan, None, "1", 0])
def test_limits_reject_invalid_value(name, value):
    with pytest.raises(InputError, match=f"^{name}"):
        ServerLimits(**{name: value})


def test_deeply_nested_field_gives_400(create_client):
    value = json.loads("[" * 600 + "]" * 600)
    response = post_body(create_client(), documents=[{"a": value}], fields=["a"])
    assert get_error(response).startswith("400 document 0: `fields` selects a value nested")


def test_fields_that_multiply_output_give_400(create_client):
    fields = [f"a.f{index}" for index in range(100)]
    documents = [{"a": [None] * 2000, "text": "worth 1"}]
    response = post_body(create_client(), documents=documents, fields=[*fields[1:], "text"])
    assert get_error(response).startswith("400 document 0: `fields` selects the same values")


def test_health_is_answered_while_large_request_is_rendered(create_client, provider):
    is_rendering, is_health_answered, wait_results = threading.Event(), threading.Event(), []

    def render_document(document):
        is_rendering.set()
        wait_results.append(is_health_answered.wait(5))  # the timeout only ends a deadlock
        return "worth 1"

    client = create_client(make_mock_reranker(provider, fields=render_document))
    with ThreadPoolExecutor() as executor:
        executor.submit(post_body, client, documents=[{"text": "word " * 20_000}])
        is_rendering.wait(10)
        client.get("/health")
        is_health_answered.set()
    assert wait_results == [True]


def test_empty_result_gives_502_if_time_budget_left_documents_unjudged(create_client, provider):
    provider.answer = delay_responses(lambda prompt: 3600 * ("worth 3" in prompt.text))
    client = create_client(make_mock_reranker(provider, method="grade"))
    response = post_body(client, documents=["worth 0", "worth 3"], min_score=0.5, time_budget=0.3)
    assert response.status_code == 502
