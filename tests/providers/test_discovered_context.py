"""A self-hosted server's context length is used, and is no part of a job's key."""

import pytest

from eval.provider import count_tokens
from llmrank import generate, rerank_file
from tests.helpers import answer_as_oracle, make_mock_reranker, make_passages

QUERIES = [(f"question {index}", make_passages(3, index)) for index in range(3)]


def report_context(provider, context):
    provider.static_responses = {
        "/api/ps": {"models": [{"name": "m:latest", "context_length": context}]},
        "/v1/models": {"data": [{"id": "m", "max_model_len": context}]},
        "/props": {"default_generation_settings": {"n_ctx": context}, "total_slots": 1},
    }


def test_ollama_model_is_loaded_before_its_context_is_read(provider):
    """Ollama's docs/api.md: a request to /api/generate without a prompt loads the model."""

    def answer(prompt):
        if prompt.path != "/api/generate":
            return answer_as_oracle(prompt)
        report_context(provider, 32_768)
        return {"model": "m", "response": "", "done": True, "done_reason": "load"}

    provider.answer = answer
    model_details = {"model_info": {"llama.context_length": 131_072}}
    provider.static_responses = {"/api/ps": {"models": []}, "/api/show": model_details}
    documents = [f"{passage} {'word ' * 250}" for passage in make_passages(20)]
    make_mock_reranker(provider, "ollama:m").rerank("q", documents, top_k=3)
    assert max(count_tokens(prompt.text) for prompt in provider.prompts) > 5000


@pytest.mark.parametrize("model", ["ollama:m", "vllm:m", "llamacpp:m"])
def test_job_resumes_after_the_reported_context_changes(provider, tmp_path, model):
    for context in (5000, 7000):
        report_context(provider, context)
        report = rerank_file(make_mock_reranker(provider, model), QUERIES, tmp_path / "out.jsonl")
    assert report.resumed == len(QUERIES)


def test_generation_resumes_after_the_reported_context_changes(provider, tmp_path):
    provider.answer = lambda prompt: "what causes tides"
    for context in (5000, 7000):
        report_context(provider, context)
        llm = make_mock_reranker(provider, "vllm:m")
        report = generate("queries", llm, [{"id": "a", "text": "Tides."}], tmp_path / "out.jsonl")
    assert report.resumed == 1


def test_explicit_context_is_part_of_the_key(provider, tmp_path):
    report_context(provider, 4096)
    for context in (2048, 4096, None):
        reranker = make_mock_reranker(provider, "ollama:m", context=context)
        assert rerank_file(reranker, QUERIES, tmp_path / "out.jsonl").resumed == 0
