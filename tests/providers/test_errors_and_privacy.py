"""Permanent errors stop a job, and neither passages nor secrets go to logs or to other servers."""

import json

import pytest

from eval.provider import MockError, MockProviderServer, MockResponse
from llmrank import FatalError, Reranker, label
from tests.helpers import THREE_PASSAGES, answer_as_oracle, make_mock_reranker, script_responses


def create_gemini_quota_error(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "0s"}]
    error = {"message": "You exceeded your current quota", "status": "RESOURCE_EXHAUSTED"}
    return MockError(429, body=[{"error": {"code": 429, **error, "details": details}}])


# pydantic-ai 2.85, _model_errors.py, and Groq's messages
PERMANENT_ERRORS = {
    "daily quota": create_gemini_quota_error("GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
    "location": MockError(400, "User location is not supported", {"status": "FAILED_PRECONDITION"}),
    "usage limit": MockError(429, error={"code": "organization_usage_limit_exceeded"}),
    "billing limit": MockError(400, error={"code": "billing_hard_limit_reached"}),
    "retired model": MockError(400, error={"code": "model_decommissioned"}),
    "daily tokens": MockError(
        429, "Rate limit reached on tokens per day (TPD)", headers={"retry-after": "3600"}
    ),
    # The messages of Cohere, Ollama's cloud service, Gemini, Jina and DeepSeek
    "monthly calls": MockError(429, "You are using a Trial key, limited to 1000 API calls / month"),
    "weekly usage": MockError(429, "you have reached your weekly usage limit"),
    "daily requests": MockError(429, "Limit per day reached for minimax/minimax-m2"),
    "monthly spending": MockError(429, "Your project has exceeded its monthly spending cap."),
    "prepaid credit": MockError(429, "Your prepayment credits are depleted."),
    "balance": MockError(403, "Insufficient account balance. Top up your account."),
    "unknown model": MockError(400, "Model Not Exist"),
}
RATE_LIMIT_ERRORS = {
    "quota per minute": create_gemini_quota_error("GenerateRequestsPerMinute"),
    "calls per minute": MockError(429, "Limited to 10 API calls / minute, or 1000 / month"),
    "refilling daily quota": MockError(429, "Limit of requests per day. Try again in 0.01s."),
}
PASSAGE = "worth 1\nPatient Zelda Quux, record AB-77123, has 糖尿病和高血压."
ECHOES = {
    "whole": MockError(400, f"Invalid input: {PASSAGE}"),
    "escaped": MockError(400, f"Invalid input: {json.dumps(PASSAGE)}"),
    "fragments": MockError(400, "Blocked terms: 'Zelda', AB-77123, 尿病和高"),
    "server error": MockError(500, f"Cannot process {PASSAGE!r}"),
    "refusal": MockResponse(None, refusal=f"I will not rank {PASSAGE}"),
    "malformed": {"output": PASSAGE},
    "another key": MockError(400, "Upstream key sk-Zelda0123456789abcdef failed"),
}


@pytest.mark.parametrize("error", PERMANENT_ERRORS.values(), ids=PERMANENT_ERRORS)
def test_permanent_error_stops_job(provider, tmp_path, error):
    provider.answer = lambda prompt: error
    reranker = make_mock_reranker(provider, "gemini:gemini-3.5-flash-lite", retries=0)
    with pytest.raises(FatalError) as error_info:
        label(reranker, [("q", THREE_PASSAGES)], tmp_path / "out.jsonl")
    assert error_info.type is FatalError
    assert provider.calls == 1


@pytest.mark.parametrize("error", RATE_LIMIT_ERRORS.values(), ids=RATE_LIMIT_ERRORS)
def test_rate_limit_is_retried(provider, error):
    provider.answer = script_responses(error)
    reranker = make_mock_reranker(provider, "gemini:gemini-3.5-flash-lite")
    assert reranker.rerank("q", THREE_PASSAGES).usage.retries == 1


@pytest.mark.parametrize("response", ECHOES.values(), ids=ECHOES)
def test_log_omits_what_provider_echoes(provider, caplog, response):
    provider.answer = lambda prompt: response
    make_mock_reranker(provider, on_error="keep", retries=0).rerank("q", [PASSAGE])
    assert "degraded" in caplog.text
    assert [text for text in ("Zelda", "77123", "病和", "u75c5") if text in caplog.text] == []


@pytest.mark.parametrize("status", [400, 413, 500])
def test_log_omits_what_rerank_api_echoes(provider, caplog, status):
    provider.answer = lambda prompt: MockError(status, f"Cannot read {PASSAGE}")
    make_mock_reranker(provider, "cohere:m", on_error="keep", retries=0).rerank("q", [PASSAGE])
    assert "Cannot read" in caplog.text
    assert "Zelda" not in caplog.text


def test_log_omits_passage_in_exception_of_user_function(caplog):
    def raise_with_prompt(request):
        raise ValueError(f"cannot read {request.prompt[:150]}")

    Reranker(raise_with_prompt, on_error="keep").rerank("q", [PASSAGE])
    assert "cannot read" in caplog.text
    assert "Zelda" not in caplog.text


@pytest.mark.parametrize(
    "model", ["groq:m", "gemini:m", "ollama:m", "azure:m", "bedrock:claude-m", "vertex:claude-m"]
)
def test_sdk_headers_are_not_sent_to_other_providers(provider, monkeypatch, model):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "project")
    for variable in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(variable, "X-Gateway: gateway-secret\nAuthorization: gateway-secret")
    make_mock_reranker(provider, model, api_key="its-own").rerank("q", THREE_PASSAGES)
    headers = str(provider.prompts[0].headers)
    assert "gateway-secret" not in headers
    assert "its-own" in headers


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_sdk_headers_go_only_to_server_in_sdk_variable(provider, monkeypatch, name):
    with MockProviderServer(answer_as_oracle) as gateway:
        monkeypatch.setenv(f"{name.upper()}_BASE_URL", gateway.url)
        monkeypatch.setenv(f"{name.upper()}_CUSTOM_HEADERS", "X-Gateway: gateway-secret")
        Reranker(f"{name}:m").rerank("q", THREE_PASSAGES)
        make_mock_reranker(provider, f"{name}:m").rerank("q", THREE_PASSAGES)
    assert "X-Gateway" in gateway.prompts[0].headers
    assert "X-Gateway" not in provider.prompts[0].headers
