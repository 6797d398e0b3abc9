"""Which responses of a rerank API are judgments, their scale, and the tokens that they report."""

from math import exp, inf, nan

import pytest

from llmrank import InputError, Reranker, RerankError, rerank_file
from tests.helpers import get_ranked_indices, make_mock_reranker, make_passages, script_responses


def make_response(*scores, indices=None, **fields):
    pairs = zip(indices or range(len(scores)), scores, strict=True)
    return {"results": [{"index": i, "relevance_score": score} for i, score in pairs], **fields}


def get_estimates(reranker, document_count):
    ranking = reranker.rerank("q", make_passages(document_count))
    return [hit.relevance for hit in sorted(ranking, key=lambda hit: hit.index)]


def expect_sigmoid(*logits):
    return pytest.approx([1 / (1 + exp(-logit)) for logit in logits])


def make_llama_cpp_reranker(provider, name="any-name", **options):
    return make_mock_reranker(provider, f"llamacpp:{name}", method="rerank", **options)


INVALID_RESPONSES = {
    "constant": (20, make_response(*[0.5] * 20)),
    "constant for three": (3, make_response(0.73, 0.73, 0.73)),
    "constant maximum": (20, make_response(*[1.0] * 20)),
    "constant logit": (5, make_response(*[3.2] * 5)),
    "repeated index": (2, make_response(0.9, 0.5, 0.1, indices=[0, 1, 0])),
    "repeated and missing index": (3, make_response(0.9, 0.5, 0.1, indices=[0, 1, 0])),
    "index out of range": (2, make_response(0.9, 0.5, 0.1)),
    "negative index": (2, make_response(0.9, 0.5, 0.1, indices=[0, 1, -1])),
    "indices from one": (2, make_response(0.9, 0.5, indices=[1, 2])),
    "nan": (2, make_response(0.9, nan)),
    "infinity": (2, make_response(0.9, inf)),
}


@pytest.mark.parametrize("name", INVALID_RESPONSES)
def test_invalid_response_fails_and_is_not_cached(provider, name):
    document_count, response = INVALID_RESPONSES[name]
    valid_scores = [index / 20 for index in range(document_count)]
    provider.answer = script_responses(response, make_response(*valid_scores))
    reranker = make_mock_reranker(provider, "cohere:m", cache=True)
    with pytest.raises(RerankError):
        reranker.rerank("q", make_passages(document_count))
    assert get_estimates(reranker, document_count) == pytest.approx(valid_scores)


def test_constant_zero_logit_fails(provider):
    provider.answer = script_responses(make_response(0, 0, 0))
    with pytest.raises(RerankError, match="same score"):
        make_llama_cpp_reranker(provider).rerank("q", make_passages(3))


@pytest.mark.parametrize(
    ("documents", "score"),
    [
        (["one"], 0.5),
        (["one", "two"], 0.5),
        (["the same"] * 10 + ["The  same", "THE SAME\n"], 0.5),
        ([f"{'shared prefix ' * 300}{index}" for index in range(5)], 0.5),
        (make_passages(20), 0.0),
        (make_passages(20), -11.0),
        (make_passages(3), 1.0),
    ],
    ids=["one", "two", "copies", "shared prefix", "irrelevant", "low logit", "few relevant"],
)
def test_plausible_tie_is_a_judgment(provider, documents, score):
    provider.answer = script_responses(make_response(*[score] * len(documents)))
    assert not make_mock_reranker(provider, "cohere:m").rerank("q", documents).degraded


# llama.cpp's src/llama-graph.cpp applies a softmax for Qwen3 rerankers, and for no others.
@pytest.mark.parametrize(
    ("name", "file_name"),
    [("Qwen3-Reranker-0.6B", None), ("bge", "qwen3-reranker-q8_0.gguf"), ("any-name", None)],
)
def test_llama_cpp_probabilities_are_unchanged(provider, name, file_name):
    provider.static_responses = {"/props": {"model_path": file_name and f"/models/{file_name}"}}
    provider.answer = script_responses(make_response(0.99, 0.001, 0.4))
    assert get_estimates(make_llama_cpp_reranker(provider, name), 3) == [0.99, 0.001, 0.4]


def test_llama_cpp_logits_within_unit_range_are_converted(provider):
    provider.static_responses = {"/props": {"model_path": "/models/bge-reranker-v2-m3.gguf"}}
    provider.answer = script_responses(make_response(0.9, 0.1))
    assert get_estimates(make_llama_cpp_reranker(provider), 2) == expect_sigmoid(0.9, 0.1)


def test_detected_logit_scale_applies_to_later_queries(provider):
    provider.answer = script_responses(make_response(7.7, 0.4, -2.3), make_response(0.9, 0.1))
    reranker = make_mock_reranker(provider, "cohere:m")
    assert get_estimates(reranker, 3) == expect_sigmoid(7.7, 0.4, -2.3)
    assert get_estimates(reranker, 2) == expect_sigmoid(0.9, 0.1)


def test_scores_that_contradict_the_scale_degrade_only_their_query(provider):
    probabilities = make_response(0.9, 0.1)
    provider.answer = script_responses(probabilities, make_response(3, 7, -2), probabilities)
    reranker = make_mock_reranker(provider, "cohere:m")
    get_estimates(reranker, 2)
    ranking = reranker.rerank("q", make_passages(3))
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert "score_scale" in "".join(ranking.problems)
    assert get_estimates(reranker, 2) == [0.9, 0.1]


def test_negative_cosine_similarity_is_not_a_logit(provider):
    provider.answer = script_responses(make_response(0.6, -0.1, -0.05))
    assert get_estimates(make_mock_reranker(provider, "jina:m"), 3) == [0.6, 0, 0]


def test_dry_run_does_not_select_the_scale(provider, tmp_path):
    provider.answer = script_responses(make_response(7.7, -2.3))
    reranker = make_mock_reranker(provider, "cohere:m")
    rerank_file(reranker, [("q", make_passages(3))], tmp_path / "output.jsonl", dry_run=True)
    assert get_estimates(reranker, 2) == expect_sigmoid(7.7, -2.3)


def test_score_scale_applies_to_cached_answers(provider):
    provider.answer = script_responses(make_response(0.9, 0.1))
    get_estimates(make_mock_reranker(provider, "cohere:m", cache=True), 2)
    reranker = make_mock_reranker(provider, "cohere:m", cache=True, score_scale="logit")
    assert get_estimates(reranker, 2) == expect_sigmoid(0.9, 0.1)
    assert provider.calls == 1


def test_score_scale_is_rejected_for_an_llm():
    with pytest.raises(InputError, match="score_scale"):
        Reranker("openai:m", score_scale="logit")


@pytest.mark.parametrize(
    "fields",
    [
        # cohere-python's types/api_meta.py: `tokens` includes what is not billed.
        {"meta": {"billed_units": {"input_tokens": 777.0}, "tokens": {"input_tokens": 999}}},
        {"meta": {"billed_units": {"search_units": 1}, "tokens": {"input_tokens": 777}}},
        {"meta": {"billed_units": {"total_tokens": 777}}},  # LiteLLM's types/rerank.py
        {"usage": {"total_tokens": 777}, "meta": None},
        {"usage": {"prompt_tokens": 777}},
    ],
)
def test_reported_tokens_are_billed(provider, fields):
    provider.answer = script_responses(make_response(0.9, 0.1, **fields))
    reranker = make_mock_reranker(provider, "cohere:m", prices=(1e6, 0))
    assert reranker.rerank("q", make_passages(2)).usage.cost == 777
