"""The first call has a JSON schema wherever the provider supports one."""

import json
from math import log

import pytest

from eval.provider import MockError
from llmrank import label
from tests.helpers import THREE_PASSAGES, answer_as_oracle, get_ranked_indices, make_mock_reranker

SCHEMA_REJECTIONS = {
    "openai": MockError(400, "'json_schema' is not supported", {"param": "response_format"}),
    "deepseek": MockError(400, "This response_format type is unavailable now"),
    "unexplained": MockError(400, "Bad Request"),
    "server error": MockError(500, "Failed to parse grammar"),
}


def reject_schema(rejection):
    return lambda prompt: rejection if prompt.schema else answer_as_oracle(prompt)


@pytest.mark.parametrize("method", [None, "listwise"])
@pytest.mark.parametrize(
    "model",
    [
        "openai:gpt-6-luna",
        "openai:ft:gpt-4.1:team::tuned",
        "anthropic:claude-haiku-5-5",
        "gemini:gemini-3.5-flash-lite",
        "groq:openai/gpt-oss-20b",
    ],
)
def test_first_call_has_schema_that_provider_accepts(provider, model, method):
    ranking = make_mock_reranker(provider, model, method=method).rerank("q", THREE_PASSAGES)
    assert [bool(prompt.schema) for prompt in provider.prompts] == [True]
    assert get_ranked_indices(ranking) == [1, 0, 2]


@pytest.mark.parametrize("model", ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"])
def test_batch_request_has_schema(provider, tmp_path, model):
    reranker = make_mock_reranker(provider, model)
    label(reranker, [("q", THREE_PASSAGES)], tmp_path / "out.jsonl", batch=True)
    assert [bool(prompt.schema) for prompt in provider.prompts] == [True]


def test_schema_does_not_force_passages_into_id_order(provider):
    make_mock_reranker(provider, "llamacpp:any").rerank("q", THREE_PASSAGES)
    assert "1" not in provider.prompts[0].schema["required"]


@pytest.mark.parametrize("rejection", SCHEMA_REJECTIONS.values(), ids=SCHEMA_REJECTIONS)
def test_server_that_rejects_schema_gets_plain_prompt(provider, rejection):
    provider.answer, reranker = reject_schema(rejection), make_mock_reranker(provider)
    for _ in range(2):
        assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    assert [bool(prompt.schema) for prompt in provider.prompts] == [True, False, False]
    assert '{"2":9,"1":4}' in provider.prompts[1].text


def test_answer_with_schema_is_cached_for_plain_prompt(provider, tmp_path):
    reranker = make_mock_reranker(provider, cache=tmp_path / "answers.sqlite")
    reranker.rerank("first", THREE_PASSAGES)
    provider.answer = reject_schema(SCHEMA_REJECTIONS["openai"])
    reranker.rerank("second", THREE_PASSAGES)
    assert reranker.rerank("first", THREE_PASSAGES).usage.calls == 0


def test_response_format_in_extra_body_replaces_schema(provider):
    extra_body = {"response_format": {"type": "json_object"}}
    make_mock_reranker(provider, "vllm:any", extra_body=extra_body).rerank("q", THREE_PASSAGES)
    assert provider.prompts[0].body["response_format"] == {"type": "json_object"}


def test_structured_label_keeps_its_probability(provider):
    alternatives = [{"token": "Yes", "logprob": log(0.7)}, {"token": "No", "logprob": log(0.3)}]
    tokens = [{"token": token, "logprob": 0.0} for token in ('{"', "answer", '":"', '"}')]
    tokens.insert(3, {**alternatives[0], "top_logprobs": alternatives})
    choice = {
        "message": {"content": json.dumps({"answer": "Yes"})},
        "logprobs": {"content": tokens},
    }
    provider.answer = lambda prompt: {"choices": [choice]} if prompt.schema else "It depends."
    ranking = make_mock_reranker(provider, method="yes-no").rerank("q", ["a passage"])
    assert ranking[0].score == pytest.approx(0.7)
