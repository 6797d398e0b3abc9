"""Models get the parameters that they accept, and one query's error does not affect another."""

import pytest

from eval.provider import MockError, count_tokens
from llmrank import RerankError, label
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    fail_on_text,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    script_responses,
)

# pydantic-ai 2.85, models/google.py
GEMINI_ERROR = {"message": "Request contains an invalid argument.", "status": "INVALID_ARGUMENT"}
BARE_REJECTION = MockError(400, body=[{"error": {"code": 400, **GEMINI_ERROR}}])
LONG_PASSAGES = [f"{passage} {'word ' * 450}" for passage in make_passages(20)]


def get_efforts(provider):
    return [prompt.body.get("reasoning_effort") for prompt in provider.prompts]


def accept_efforts(*efforts):
    return lambda prompt: (
        answer_as_oracle(prompt) if prompt.body["reasoning_effort"] in efforts else BARE_REJECTION
    )


def answer_as_reasoning_model(prompt):
    """Follows pydantic-ai's profiles/openai.py and profiles/anthropic.py."""
    if prompt.body.get("thinking") == {"type": "disabled"}:
        return MockError(400, '"thinking.type.disabled" is not supported for this model')
    if prompt.body.get("reasoning_effort") in ("none", "minimal"):
        return MockError(400, "Unsupported value: 'none'", {"param": "reasoning_effort"})
    for name in prompt.body.keys() & {"temperature", "logprobs"}:
        return MockError(400, f"Unsupported parameter: '{name}'", {"param": name})
    return answer_as_oracle(prompt)


def test_rerouted_gemini_model_starts_at_minimal_effort(provider):
    provider.answer = accept_efforts("minimal")
    make_mock_reranker(provider, "gemini:gemini-2.5-flash").rerank("q", THREE_PASSAGES)
    assert get_efforts(provider) == ["minimal"]


@pytest.mark.parametrize("model", ["gemini:new-model", "azure:deployment"])
def test_bare_rejection_tries_next_effort_and_keeps_it(provider, model):
    provider.answer, reranker = accept_efforts("low"), make_mock_reranker(provider, model)
    for _ in range(2):
        assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    assert get_efforts(provider) == ["none", "minimal", "low", "low"]


def test_bare_rejection_never_changes_effort_that_user_set(provider):
    provider.answer = accept_efforts("low")
    with pytest.raises(RerankError, match="invalid argument"):
        make_mock_reranker(provider, "gemini:new", reasoning="none").rerank("q", THREE_PASSAGES)
    assert set(get_efforts(provider)) == {"none"}


@pytest.mark.parametrize(
    "rejection",
    [
        BARE_REJECTION,
        MockError(400, "Invalid temperature"),
        MockError(400, "This input cannot be used with thinking disabled"),
        MockError(400, "max_tokens is too large"),
    ],
)
def test_invalid_input_does_not_change_later_requests(provider, rejection):
    provider.answer = fail_on_text("invalid query", rejection)
    reranker = make_mock_reranker(provider, "gemini:new-model", on_error="keep")
    reranker.rerank("invalid query", THREE_PASSAGES)
    reranker.rerank("q", THREE_PASSAGES)
    make_mock_reranker(provider, "gemini:new-model").rerank("q", THREE_PASSAGES)
    assert provider.prompts[-2].body == provider.prompts[-1].body


def test_single_bare_rejection_does_not_replace_accepted_effort(provider):
    reranker = make_mock_reranker(provider, "gemini:new-model")
    reranker.rerank("first", THREE_PASSAGES)
    provider.answer = script_responses(BARE_REJECTION)
    for query in ("second", "third"):
        reranker.rerank(query, THREE_PASSAGES)
    assert get_efforts(provider) == ["none", "none", "minimal", "none"]


def test_token_dense_query_does_not_shorten_later_prompts(provider):
    def count_dense_query_twice(prompt):
        is_too_long = "dense" in prompt.text and count_tokens(prompt.text) > 3000
        return MockError(400, "The prompt is too long") if is_too_long else answer_as_oracle(prompt)

    provider.answer, reranker = count_dense_query_twice, make_mock_reranker(provider)
    reranker.rerank("q", LONG_PASSAGES)
    dense_ranking = reranker.rerank("dense", LONG_PASSAGES)
    reranker.rerank("q", LONG_PASSAGES)
    assert parse_relevance(dense_ranking[0].text) == 19
    assert len(provider.prompts[-1].text) == len(provider.prompts[0].text)


def test_prompt_is_shortened_for_proxy_body_limit(provider):
    rejection = MockError(413, body="<html><h1>413 Request Entity Too Large</h1></html>")
    provider.answer = lambda prompt: (
        rejection if len(prompt.text) > 20_000 else answer_as_oracle(prompt)
    )
    assert parse_relevance(make_mock_reranker(provider).rerank("q", LONG_PASSAGES)[0].text) == 19


@pytest.mark.parametrize("model", ["mistralai/Mistral-Small-3.2", "served-name"])
def test_vllm_with_mistral_tokenizer_ranks(provider, model):
    # vllm/tokenizers/mistral.py
    rejection = MockError(400, "chat_template is not supported for Mistral tokenizers.")
    provider.answer = lambda prompt: (
        rejection if "chat_template_kwargs" in prompt.body else answer_as_oracle(prompt)
    )
    ranking = make_mock_reranker(provider, f"vllm:{model}").rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]


# The messages of Groq and OpenAI, of GitHub Models, and of Cerebras
TOKENS_PER_MINUTE_MESSAGE = (
    "Request too large for model `m` in organization `org` on tokens per minute (TPM): "
    "Limit 8000, Requested 9500, please reduce your message size and try again."
)
BODY_SIZE_MESSAGE = "Request body too large for m model. Max size: 8000 tokens."
LENGTH_MESSAGE = (
    "Please reduce the length of the messages or completion. "
    "Current length is 9500 while limit is 8000"
)


@pytest.mark.parametrize(
    ("model", "rejection"),
    [
        ("groq:openai/gpt-oss-20b", MockError(413, TOKENS_PER_MINUTE_MESSAGE)),
        ("groq:qwen/qwen3.8-27b", MockError(413, TOKENS_PER_MINUTE_MESSAGE)),
        ("openai:gpt-6-luna", MockError(429, TOKENS_PER_MINUTE_MESSAGE)),
        ("openai:m", MockError(413, BODY_SIZE_MESSAGE)),
        ("openai:m", MockError(400, LENGTH_MESSAGE)),
    ],
)
def test_stated_request_limit_becomes_context_length(provider, model, rejection):
    def limit_request_tokens(prompt):
        """The output limit counts too: github.com/zeeyado/koassistant.koplugin/issues/106"""
        output_limit = prompt.body.get("max_completion_tokens") or prompt.body["max_tokens"]
        is_within_limit = prompt.count_input_tokens() + output_limit <= 8000
        return answer_as_oracle(prompt) if is_within_limit else rejection

    provider.answer = limit_request_tokens
    reranker = make_mock_reranker(provider, model, context=128_000, passage_tokens=1024)
    assert parse_relevance(reranker.rerank("first", LONG_PASSAGES)[0].text) == 19
    provider.prompts.clear()
    assert reranker.rerank("second", LONG_PASSAGES).usage.calls == len(provider.prompts)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai:gpt-6-astra", {}),
        ("openai:gpt-6.1-sol", {}),
        ("openai:gpt-6-luna", {"reasoning": "high"}),
        ("anthropic:claude-opus-5-5", {}),
        ("anthropic:claude-fable-5-2", {}),
        ("anthropic:claude-sonnet-5-5", {}),
    ],
)
def test_known_reasoning_model_rejects_no_call(provider, model, options):
    provider.answer = answer_as_reasoning_model
    make_mock_reranker(provider, model, method="grade", **options).rerank("q", ["worth 1"])
    assert provider.calls == 1


@pytest.mark.parametrize(
    "model", ["openai:gpt-6-astra", "openai:gpt-9-new", "openai:alias", "anthropic:claude-new"]
)
def test_no_batch_fails_for_a_parameter(provider, tmp_path, model):
    provider.answer = answer_as_reasoning_model
    reranker = make_mock_reranker(provider, model, method="grade")
    label(reranker, [("q", THREE_PASSAGES)], tmp_path / "out.jsonl", batch=True)
    assert len(provider.batches) == 1


def test_one_live_call_corrects_every_parameter_after_a_failed_batch(provider, tmp_path):
    provider.answer = answer_as_reasoning_model
    reranker = make_mock_reranker(provider, method="grade")
    label(reranker, [("q", THREE_PASSAGES)], tmp_path / "out.jsonl", batch=True)
    assert len(provider.batches) == 2


def test_batch_job_shortens_prompt_that_is_too_long(provider, tmp_path):
    rejection = MockError(400, "This model's maximum context length is 4096 tokens.")
    provider.answer = lambda prompt: (
        rejection if count_tokens(prompt.text) > 4096 else answer_as_oracle(prompt)
    )
    reranker = make_mock_reranker(provider)
    assert label(reranker, [("q", LONG_PASSAGES)], tmp_path / "out.jsonl", batch=True).done == 1
