"""Short fields reach every kind of model whole, however long the other fields are."""

import pytest

from eval.provider import MockError
from llmrank import MMR, Reranker
from tests.helpers import MINILM, make_mock_reranker

DESCRIPTION = "The fabric is woven tightly, and its seams are taped against rain. " * 57
FIELDS = ["title", "description", "price", "in_stock"]


@pytest.fixture(autouse=True)
def answer_without_reading(provider):
    """A truncated passage may have lost the relevance that the default mock reads."""
    provider.answer = lambda prompt: (
        prompt.format_ranking([1, 0], [5, 8]) if prompt.labels else prompt.format_label("1")
    )


def make_products(count=2, **changes):
    return [
        {"title": f"Tent {index}", "description": DESCRIPTION}
        | {"price": 129.5, "in_stock": True, **changes}
        for index in range(count)
    ]


def get_lines_without_description(passage):
    return [line for line in passage.splitlines() if not line.startswith("description: The")]


EXPECTED_LINES = ["title: Tent 0", "price: 129.5", "in_stock: True"]


@pytest.mark.parametrize(
    "options", [{}, {"method": "grade"}, {"passage_tokens": 32}, {"context": 700}], ids=str
)
def test_llm_reads_short_fields_whole(provider, options):
    make_mock_reranker(provider, **options).rerank("seams", make_products(), fields=FIELDS)
    passages = [passage for prompt in provider.prompts for passage in prompt.passages]
    assert EXPECTED_LINES in map(get_lines_without_description, passages)


def test_llm_reads_part_of_each_long_field(provider):
    products = make_products(reviews="Reviewers liked the zippers on this model. " * 90)
    fields = ["title", "description", "reviews", "price"]
    make_mock_reranker(provider).rerank("seams", products, fields=fields)
    labels = [line.partition(":")[0] for line in provider.prompts[0].passages[0].splitlines()]
    assert labels == fields


def test_llm_reads_short_fields_of_function_result(provider):
    make_mock_reranker(provider).rerank("seams", make_products(), fields=dict)
    assert get_lines_without_description(provider.prompts[0].passages[0]) == EXPECTED_LINES


@pytest.mark.parametrize(
    "description", [DESCRIPTION, DESCRIPTION.split(". ")], ids=["text", "list"]
)
def test_llm_reads_short_values_of_nested_object(provider, description):
    hits = [{"product": product} for product in make_products(description=description)]
    make_mock_reranker(provider).rerank("seams", hits, fields=["product"])
    assert provider.prompts[0].passages[0].endswith('"price": 129.5\n"in_stock": true')


def test_llm_reads_short_fields_beside_text_with_lone_surrogate(provider):
    products = make_products(description=DESCRIPTION + "é\ud800")
    make_mock_reranker(provider).rerank("seams", products, fields=FIELDS)
    assert get_lines_without_description(provider.prompts[0].passages[0]) == EXPECTED_LINES


def test_document_that_fits_is_not_changed(provider):
    make_mock_reranker(provider).rerank("q", make_products(description="Dry."), fields=FIELDS)
    expected = "title: Tent 0\ndescription: Dry.\nprice: 129.5\nin_stock: True"
    assert provider.prompts[0].passages[0] == expected


def test_rerank_api_with_length_limit_reads_short_fields_whole(provider):
    def answer(prompt):
        texts = prompt.body["documents"]
        if max(map(len, texts)) > 1500:
            # The message of the input validation in vllm-project/vllm.
            return MockError(
                400,
                "This model's maximum context length is 512 tokens. However, you requested 900 "
                "tokens in the input for score. Please reduce the length of the input.",
            )
        return {"results": [{"index": i, "relevance_score": i / 9} for i in range(len(texts))]}

    provider.answer = answer
    reranker = make_mock_reranker(provider, "vllm:m", method="rerank")
    reranker.rerank("seams", make_products(), fields=FIELDS)
    passage = provider.prompts[-1].body["documents"][0]
    assert get_lines_without_description(passage) == EXPECTED_LINES


def test_rerank_api_that_truncates_silently_reads_short_fields_whole(provider):
    provider.answer = lambda prompt: [{"index": 0, "score": 0.1}, {"index": 1, "score": 0.9}]
    make_mock_reranker(provider, "tei:m").rerank("seams", make_products(), fields=FIELDS)
    passage = provider.prompts[-1].body["texts"][0][:2000]  # about 512 tokens
    assert get_lines_without_description(passage) == EXPECTED_LINES


def test_rerank_api_that_truncates_silently_reads_short_values_of_nested_object(provider):
    provider.answer = lambda prompt: [{"index": 0, "score": 0.1}, {"index": 1, "score": 0.9}]
    hits = [{"product": product} for product in make_products()]
    make_mock_reranker(provider, "tei:m").rerank("seams", hits, fields=["product"])
    assert '"price": 129.5' in provider.prompts[-1].body["texts"][0][:2000]


@pytest.mark.model
@pytest.mark.parametrize("create_reranker", [lambda: Reranker(MINILM), lambda: MMR(diversity=0)])
def test_local_model_reads_short_fields_on_both_sides_of_long_one(create_reranker):
    products = [
        {"title": title, "description": DESCRIPTION, "colour": colour}
        for title, colour in [("Tent", "green"), ("Kayak", "purple"), ("Tent", "purple")]
    ]
    products.append(products[0])  # so that no tie-break selects the expected product
    fields = ["title", "description", "colour"]
    assert create_reranker().rerank("purple tent", products, fields=fields)[0].index == 2
