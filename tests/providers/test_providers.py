"""The real SDKs, against a loopback server."""

import asyncio
import json
import traceback
from collections import defaultdict, deque

import pytest
from openai import OpenAI

from eval.provider import MockError, MockResponse
from llmrank import FatalError, InputError, Reranker, RerankError, TransientError, read_queries
from llmrank.providers.hosted import Connection
from llmrank.providers.openai import OpenAIClient
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    script_responses,
)

parametrize_sdks = pytest.mark.parametrize(
    "model", ["openai:gpt-6-luna", "anthropic:claude-haiku-5-5"]
)
RETRY_AFTER_ERROR = MockError(429, headers={"retry-after-ms": "4", "retry-after": "99"})
GEMINI_RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0.004s"}
GEMINI_RETRY_DELAY_ERROR = MockError(
    429, body=[{"error": {"code": 429, "details": [GEMINI_RETRY_INFO]}}]
)


async def never_answer(prompt):
    await asyncio.sleep(60)


@parametrize_sdks
def test_rerank_returns_order_and_cost(provider, model):
    ranking = make_mock_reranker(provider, model, api_key="secret").rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.cost > 0
    assert any("secret" in value for value in provider.prompts[0].headers.values())


def test_azure_routes_to_deployment(provider, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", provider.root_url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "secret")
    assert get_ranked_indices(Reranker("azure:mine").rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    assert provider.prompts[0].path.startswith("/openai/deployments/mine/chat/completions?api-v")
    assert provider.prompts[0].headers["api-key"] == "secret"


@parametrize_sdks
@pytest.mark.parametrize(
    "failure", [MockError(429), MockError(500), MockError(529), MockError(0), {"choices": None}]
)
def test_transient_errors_are_retried_up_to_limit(provider, model, failure):
    provider.answer = script_responses(failure, failure)
    ranking = make_mock_reranker(provider, model).rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.retries == 2
    assert provider.calls == 3
    provider.answer = lambda prompt: failure
    with pytest.raises(RerankError):
        make_mock_reranker(provider, model, retries=2).rerank("q", THREE_PASSAGES)
    assert provider.calls == 6


@pytest.mark.parametrize(
    ("model", "error"),
    [
        ("openai:gpt-6-luna", RETRY_AFTER_ERROR),
        ("anthropic:claude-haiku-5-5", RETRY_AFTER_ERROR),
        ("gemini:gemini-2.5-flash", GEMINI_RETRY_DELAY_ERROR),
    ],
)
def test_stated_retry_delay_reaches_retry_middleware(provider, model, error):
    retry_delays = []

    async def record_retry_delay(call, send):
        try:
            return await send(call)
        except TransientError as transient_error:
            retry_delays.append(transient_error.retry_after)
            raise

    provider.answer = script_responses(error)
    make_mock_reranker(provider, model, middleware=[record_retry_delay]).rerank("q", THREE_PASSAGES)
    assert retry_delays == [0.004]


@parametrize_sdks
def test_retry_after_over_limit_fails_the_call(provider, model):
    provider.answer = script_responses(MockError(429, headers={"retry-after": "3600"}))
    with pytest.raises(RerankError, match="429"):
        make_mock_reranker(provider, model).rerank("q", THREE_PASSAGES)


@parametrize_sdks
@pytest.mark.parametrize(
    "failure",
    [
        MockError(401, "Incorrect key: secret"),
        MockError(402),
        MockError(404),
        MockError(429, error={"code": "insufficient_quota"}),
        MockError(429, error={"details": {"error_code": "enforced_spend_limit_reached"}}),
    ],
)
def test_fatal_errors_are_not_retried_and_redact_key(provider, model, failure):
    provider.answer, key = lambda prompt: failure, "secret"
    with pytest.raises(FatalError, match=str(failure.status)) as error_info:
        make_mock_reranker(provider, model, api_key=key, on_error="keep").rerank(
            "q", THREE_PASSAGES
        )
    assert provider.calls == 1
    assert key not in "".join(traceback.format_exception(error_info.value))


@parametrize_sdks
def test_timeout_and_deadline_end_hanging_calls(provider, model):
    provider.answer = never_answer
    with pytest.raises(RerankError, match=r"timeout of 0\.1 s"):
        make_mock_reranker(provider, model, timeout=0.1, retries=1).rerank("q", THREE_PASSAGES)
    with pytest.raises(RerankError, match=r"deadline of 0\.2 s"):
        make_mock_reranker(provider, model, deadline=0.2).rerank("q", make_passages(50))


def test_failing_server_stops_strategy_early(provider):
    provider.answer = lambda prompt: MockError(500)
    make_mock_reranker(provider, method="heapsort", retries=0, on_error="keep").rerank(
        "q", make_passages(100)
    )
    assert provider.calls == 4


def test_rejected_options_are_downgraded_and_remembered(provider):
    def reject_default_options(prompt):
        if "temperature" in prompt.body:
            return MockError(400, "Unsupported value: 'temperature'", {"param": "temperature"})
        if "max_tokens" in prompt.body:
            return MockError(
                400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."
            )
        if prompt.body.get("reasoning_effort") == "none":
            return MockError(400, "'reasoning_effort' does not support 'none'")
        return answer_as_oracle(prompt)

    provider.answer = reject_default_options
    reranker = make_mock_reranker(provider)
    assert not reranker.rerank("q", make_passages(100)).degraded
    assert provider.prompts[0].body["temperature"] == 0
    provider.prompts.clear()
    reranker.rerank("q", THREE_PASSAGES)
    [prompt] = provider.prompts
    assert prompt.body["reasoning_effort"] == "low"
    assert "max_completion_tokens" in prompt.body


def test_anthropic_counts_cached_tokens_downgrades_thinking_and_reports_refusal(provider):
    reranker = make_mock_reranker(provider, "anthropic:claude-haiku-5-5")
    usage = {"input_tokens": 10, "cache_read_input_tokens": 990, "output_tokens": 5}
    cached = {"content": [{"type": "text", "text": '{"3":9,"2":5,"1":1}'}], "usage": usage}
    provider.answer = script_responses(
        MockError(400, "thinking.type: disabled is not supported"), cached
    )
    assert reranker.rerank("q", THREE_PASSAGES).usage.input_tokens == 1000
    assert ["thinking" in prompt.body for prompt in provider.prompts] == [True, False]
    provider.answer = lambda prompt: MockResponse("[1] > [2]", "refusal")
    with pytest.raises(RerankError, match="refused"):
        reranker.rerank("q", THREE_PASSAGES)


def test_provider_key_is_not_sent_to_other_hosts(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    assert OpenAIClient("openai", "m")._create_sdk().api_key == "secret"
    lookalike_client = OpenAIClient("openai", "m", Connection("https://api.openai.com.example/v1"))
    assert lookalike_client._create_sdk().api_key != "secret"
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(FatalError, match="set OPENAI_API_KEY"):
        _ = OpenAIClient("openai", "m")._create_sdk()


@pytest.mark.parametrize(
    ("model", "select_sdk"),
    [
        ("anthropic:m", lambda sdk: sdk),
        ("openai:m", lambda sdk: sdk.chat),
    ],
    ids=["other provider", "resource of a client"],
)
def test_reranker_rejects_incompatible_sdk(provider, model, select_sdk):
    sdk = select_sdk(OpenAI(base_url=provider.url, api_key="none"))
    with pytest.raises(InputError, match="sdk must be a client for"):
        Reranker(model, sdk=sdk)


def read_recorded_replies(data, name):
    recorded = defaultdict(deque)
    for line in (data / "dl19" / "replies" / f"{name}.jsonl").read_text().splitlines():
        recorded[json.loads(line)["qid"]].append(json.loads(line))
    return recorded


def test_vicuna_13b_replies_fail_every_query(provider, data):
    recorded = read_recorded_replies(data, "vicuna-13b")
    reranker = make_mock_reranker(provider, "openai:vicuna", method="sliding")
    for query in read_queries(data / "dl19" / "bm25.jsonl"):
        provider.answer = script_responses(
            *(call["reply"] for call in recorded[query.id] for _ in range(2))
        )
        with pytest.raises(RerankError, match="no ranking"):
            reranker.rerank(query.text, query.documents)


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m", "cohere:m", "ollama:m"])
def test_url_password_is_sent_and_never_logged(provider, model, caplog):
    provider.answer = lambda prompt: MockError(401, "hunter2 is wrong")
    reranker = Reranker(model, base_url=provider.url.replace("://", "://user:hunter2@"))
    with caplog.at_level("INFO"), pytest.raises(FatalError) as error_info:
        reranker.rerank("q", THREE_PASSAGES)
    assert provider.prompts[0].headers["Authorization"] == "Basic dXNlcjpodW50ZXIy"
    assert "hunter2" not in caplog.text + str(error_info.value)
