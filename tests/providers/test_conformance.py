"""Each mock follows a server's own source or documentation, and not llmrank's parser."""

import re
from math import log

import pytest

from eval.provider import MockError, MockResponse, count_tokens
from llmrank import FatalError, InputError, Reranker, RerankError, label
from llmrank.providers.registry import PROVIDERS
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    get_ranked_indices,
    make_mock_reranker,
    make_passages,
    parse_relevance,
    script_responses,
    write_queries,
)

CHAT_MODELS = {
    "gemini": "gemini-3.5-flash-lite",
    "openrouter": "openai/gpt-6-luna",
    "deepseek": "deepseek-flash",
    "groq": "openai/gpt-oss-20b",
    "ollama": "qwen3:8b",
    "vllm": "Qwen/Qwen3-8B",
    "llamacpp": "any",
    "bedrock": "global.anthropic.claude-haiku-5-5",
    "vertex": "claude-haiku-5-5",
}


@pytest.fixture(autouse=True)
def static_cloud_settings(monkeypatch):
    """Static settings, and no lookup of credentials on a metadata address."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "project")


def reject_requests(should_reject, failure):
    return lambda prompt: failure if should_reject(prompt.body) else answer_as_oracle(prompt)


@pytest.mark.parametrize("name", CHAT_MODELS)
def test_provider_uses_only_its_own_environment_variables(provider, monkeypatch, name):
    monkeypatch.setenv(PROVIDERS[name].url_variable, provider.url)
    monkeypatch.setenv(PROVIDERS[name].key_variables[0], "its-own")
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    monkeypatch.setenv("OPENAI_ORG_ID", "another")
    ranking = Reranker(f"{name}:{CHAT_MODELS[name]}").rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert (ranking.usage.cost > 0) == bool(PROVIDERS[name].domains)
    assert provider.prompts[0].headers["Authorization"] == "Bearer its-own"
    assert "another" not in str(provider.prompts[0].headers)


def test_bedrock_signs_with_aws_credentials(provider, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    Reranker(f"bedrock:{CHAT_MODELS['bedrock']}", base_url=provider.root_url).rerank(
        "q", THREE_PASSAGES
    )
    assert provider.prompts[0].path == f"/model/{CHAT_MODELS['bedrock']}/invoke"
    assert provider.prompts[0].headers["Authorization"].startswith("AWS4-HMAC-SHA256")


def test_unknown_provider_error_suggests_openai_format():
    with pytest.raises(InputError, match="'openai:NAME' with base_url"):
        Reranker("together:some-model")


def test_gateway_key_is_not_sent_to_fallback(provider, monkeypatch):
    monkeypatch.setenv("LLMRANK_API_KEY", "for-the-gateway")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.root_url)
    provider.answer = lambda prompt: (
        answer_as_oracle(prompt) if "/messages" in prompt.path else MockError(401)
    )
    for anthropic_key in ("", "for-anthropic"):
        monkeypatch.setenv("ANTHROPIC_API_KEY", anthropic_key)
        provider.prompts.clear()
        make_mock_reranker(provider, fallback="anthropic:claude-haiku-5-5").rerank(
            "q", THREE_PASSAGES
        )
        gateway_prompt, fallback_prompt = provider.prompts
        assert "for-the-gateway" in str(gateway_prompt.headers)
        assert "for-the-gateway" not in str(fallback_prompt.headers)


TEXTS = {
    "prose": "The tide rises twice a day, and the boats wait in the harbour for it. ",
    "code": "if items[at] is not None:\n    total += weights.get(at, 0) * scale(at)\n",
    "chinese": "潮水每天涨两次，船只在港口等待。",
    "russian": "Прилив поднимается дважды в сутки, и корабли дожидаются его в гавани. ",
}


def count_ollama_tokens(text):
    """A small vocabulary: short pieces of words, every symbol, and every ideograph."""
    return len(re.findall(r"[a-zA-Z]{1,4}|[а-яА-Я]{1,2}|\n +|\S", text))


@pytest.mark.parametrize("text_type", TEXTS)
@pytest.mark.parametrize("model", ["ollama:llama3.2", "openai:llama3.2"])
@pytest.mark.parametrize("kept_tokens", [2050, 4096])
def test_rerank_recovers_from_ollama_prompt_truncation(provider, model, text_type, kept_tokens):
    def answer_as_ollama(prompt):
        token_count = count_ollama_tokens(prompt.text)
        if token_count > 4096:
            return MockResponse(prompt.format_ranking(list(range(20))), input_tokens=kept_tokens)
        return MockResponse(answer_as_oracle(prompt), input_tokens=token_count)

    provider.answer = answer_as_ollama
    repeats = 330 // count_ollama_tokens(TEXTS[text_type])
    ranking = make_mock_reranker(provider, model).rerank(
        "q", [f"{passage} {TEXTS[text_type] * repeats}" for passage in make_passages(20)]
    )
    assert [parse_relevance(hit.text) for hit in ranking[:3]] == [19, 18, 17]


@pytest.mark.parametrize(
    ("model", "pages"),
    [
        ("ollama:m", {"/api/ps": {"models": [{"name": "m:latest", "context_length": 1500}]}}),
        ("ollama:m", {"/api/ps": {"models": []}, "/api/show": {"parameters": "num_ctx   1500"}}),
        ("vllm:m", {"/v1/models": {"data": [{"id": "m", "max_model_len": 1500}]}}),
        (
            "llamacpp:m",
            {"/props": {"default_generation_settings": {"n_ctx": 1500}, "total_slots": 1}},
        ),
    ],
)
def test_self_hosted_server_reports_context_length(provider, model, pages):
    provider.static_responses = pages
    make_mock_reranker(provider, model).rerank(
        "q", [f"{passage} {'word ' * 300}" for passage in make_passages(10)]
    )
    assert 500 < count_tokens(provider.prompts[0].text) < 1500
    assert provider.prompts[0].body["response_format"]["type"] == "json_schema"


def test_rerank_adopts_context_length_from_error(provider):
    error = {"type": "exceed_context_size_error", "n_ctx": 2048}
    context_error = MockError(400, "the request exceeds the available context size", error)
    provider.answer = lambda prompt: (
        context_error if count_tokens(prompt.text) > 2048 else answer_as_oracle(prompt)
    )
    documents = [f"{passage} {'word ' * 300}" for passage in make_passages(20)]
    assert parse_relevance(make_mock_reranker(provider).rerank("q", documents)[0].text) == 19
    assert provider.calls == 2


@pytest.mark.parametrize(
    ("model", "expected_fields"),
    [
        ("ollama:qwen3:8b", {"reasoning_effort": "none"}),
        ("openai:qwen3:8b", {"reasoning_effort": "none"}),
        ("vllm:Qwen/Qwen3-8B", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("deepseek:deepseek-flash", {"thinking": {"type": "disabled"}}),
        ("openrouter:qwen/qwen3-32b", {"reasoning": {"effort": "none"}}),
        ("anthropic:claude-sonnet-5-6", {"output_config": {"effort": "low"}}),
        ("openai:gpt-6.2-sol", {"reasoning_effort": "low"}),
    ],
)
def test_reasoning_defaults_to_lowest_effort(provider, model, expected_fields):
    make_mock_reranker(provider, model).rerank("q", THREE_PASSAGES)
    [prompt] = provider.prompts
    prompt.body.get("output_config", {}).pop("format", None)
    assert prompt.body.items() >= expected_fields.items()
    assert (prompt.body["max_tokens"] > 1000) == ("low" in str(expected_fields))


def test_format_retry_reserves_reasoning_budget_in_full_window(provider):
    def answer_after_reasoning(prompt):
        output_tokens = min(prompt.body["max_tokens"], 4096 - len(prompt.text) // 3)
        return (
            f"<think>{'hm ' * 900}</think>{answer_as_oracle(prompt)}"
            if output_tokens > 1000
            else MockResponse("", "length")
        )

    provider.answer = answer_after_reasoning
    documents = [f"{passage} {'word ' * 300}" for passage in make_passages(20)]
    assert (
        parse_relevance(
            make_mock_reranker(provider, "ollama:unheard-of").rerank("q", documents)[0].text
        )
        == 19
    )


def test_logprobs_are_ignored_after_reasoning(provider):
    logprobs = {"content": [{"token": "No", "logprob": -0.1, "top_logprobs": []}]}
    message = {"content": "Yes", "reasoning": "No, wait."}
    provider.answer = lambda prompt: {"choices": [{"message": message, "logprobs": logprobs}]}
    assert (
        make_mock_reranker(provider, "ollama:m", method="yes-no").rerank("q", ["a"])[0].score == 1
    )


def test_rejected_system_role_is_merged_into_prompt(provider):
    failure = MockError(400, body={"object": "error", "message": "System role not supported"})
    provider.answer = reject_requests(lambda body: body["messages"][0]["role"] == "system", failure)
    assert get_ranked_indices(
        make_mock_reranker(provider, "vllm:tuned").rerank("q", THREE_PASSAGES)
    ) == [1, 0, 2]


@pytest.mark.parametrize("model", ["gemini:gemini-2.5-flash", "openai:gemini-2.5-flash"])
@pytest.mark.parametrize("method", ["grade", "yes-no", "pairwise"])
def test_rejected_logprobs_are_dropped(provider, model, method):
    error = {"code": 400, "message": "Logprobs is not enabled", "status": "INVALID_ARGUMENT"}
    provider.answer = reject_requests(
        lambda body: "logprobs" in body, MockError(400, body=[{"error": error}])
    )
    assert (
        get_ranked_indices(
            make_mock_reranker(provider, model, method=method).rerank("q", THREE_PASSAGES)
        )[0]
        == 1
    )


def test_top_logprobs_is_lowered_to_stated_limit(provider):
    def answer_as_azure(prompt):
        if prompt.body["top_logprobs"] > 5:
            return MockError(
                400, "Invalid value for 'top_logprobs': must be less than or equal to 5."
            )
        probability = parse_relevance(prompt.passages[0]) / 4
        return MockResponse("Yes", logprobs={"Yes": log(probability), "No": log(1 - probability)})

    provider.answer = answer_as_azure
    ranking = make_mock_reranker(provider, method="yes-no").rerank("q", THREE_PASSAGES)
    assert [hit.score for hit in ranking] == pytest.approx([0.75, 0.5, 0.25])


def test_logprobs_rejected_with_403_are_dropped_with_warning(provider, caplog):
    failure = MockError(403, "You are not allowed to request logprobs from this model")
    provider.answer = reject_requests(lambda body: "logprobs" in body, failure)
    assert get_ranked_indices(
        make_mock_reranker(provider, method="grade").rerank("q", THREE_PASSAGES)
    ) == [1, 0, 2]
    assert "will tie" in caplog.text


def test_output_limit_error_triggers_format_retry(provider):
    message = "Could not finish the message because max_tokens or model output limit was reached."
    provider.answer = reject_requests(
        lambda body: body["max_tokens"] < 1000, MockError(400, message)
    )
    assert get_ranked_indices(make_mock_reranker(provider).rerank("q", THREE_PASSAGES)) == [1, 0, 2]


@pytest.mark.parametrize(
    "error_text",
    [
        "Invalid input near 'worth 2 the temperature is not supported by'",
        "Bad request: could not process the text about temperature",
    ],
)
def test_error_that_only_quotes_option_keeps_profile(provider, error_text):
    reranker, provider.answer = (
        make_mock_reranker(provider, on_error="keep"),
        script_responses(MockError(400, error_text)),
    )
    reranker.rerank("q", ["worth 2 the temperature is not supported by data", "worth 1"])
    reranker.rerank("q", THREE_PASSAGES)
    assert provider.prompts[-1].body["temperature"] == 0


@pytest.mark.parametrize("path", ["/openai/v1/", ""])
def test_azure_authenticates_with_entra_id(provider, monkeypatch, path):
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "entra")
    reranker = Reranker("azure:mine", base_url=provider.root_url + path)
    assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]
    [prompt] = provider.prompts
    assert prompt.path.startswith("/openai/v1/chat/" if path else "/openai/deployments/mine/chat/")
    assert prompt.headers["Authorization"] == "Bearer entra"
    assert prompt.body["model"] == "mine"


@pytest.mark.parametrize("path", ["", "/openai/v1"])
def test_azure_does_not_receive_openai_account_ids(provider, monkeypatch, path):
    monkeypatch.setenv("OPENAI_ORG_ID", "account-id")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "account-id")
    Reranker("azure:mine", base_url=provider.root_url + path).rerank("q", THREE_PASSAGES)
    assert "account-id" not in str(provider.prompts[0].headers)


def test_azure_key_takes_precedence_over_entra_token(provider, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "entra-token")
    Reranker("azure:mine", base_url=provider.root_url, api_key="key").rerank("q", THREE_PASSAGES)
    assert "entra-token" not in str(provider.prompts[0].headers)


def test_error_inside_status_200_is_retried(provider, tmp_path):
    choice = {"message": {"content": "[3] > [1"}, "finish_reason": "error", "error": {"code": 502}}
    provider.answer = script_responses({"choices": [choice]})
    ranking = make_mock_reranker(provider, "openrouter:openai/gpt-6-luna", method="heats").rerank(
        "q", THREE_PASSAGES
    )
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.retries == 1


def test_anthropic_usage_limit_is_fatal(provider, tmp_path):
    provider.answer = lambda prompt: MockError(
        400, "You have reached your specified API usage limits."
    )
    reranker = make_mock_reranker(provider, "anthropic:claude-haiku-5-5", concurrency=2)
    with pytest.raises(FatalError):
        label(reranker, write_queries(tmp_path / "in.jsonl", 100), tmp_path / "out.jsonl")
    assert provider.calls <= 6


def test_batches_stay_under_queued_token_limit(provider, tmp_path):
    provider.max_batch_tokens = 1500
    source = write_queries(tmp_path / "in.jsonl", 20)
    assert (
        label(make_mock_reranker(provider), source, tmp_path / "out.jsonl", batch=True).done == 20
    )
    assert provider.calls == 20
    assert sum(batch.get("status") == "failed" for batch in provider.batches.values()) == 1


@pytest.mark.parametrize("method", [None, "heats", "grade", "yes-no", "swiss"])
def test_model_that_needs_a_schema_ranks(provider, method):
    provider.answer = lambda prompt: (
        answer_as_oracle(prompt) if prompt.schema else "Well, it depends."
    )
    assert make_mock_reranker(provider, method=method).rerank("q", THREE_PASSAGES)[0].index == 1


def test_user_options_are_sent_and_key_the_cache(provider, tmp_path):
    def count_calls(**options):
        return (
            make_mock_reranker(provider, cache=tmp_path / "c.sqlite", **options)
            .rerank("q", THREE_PASSAGES)
            .usage.calls
        )

    option_sets = [
        {},
        {"reasoning": "high"},
        {"extra_body": {"seed": 1}},
        {"extra_headers": {"X-Route": "b"}},
    ]
    assert [count_calls(**options) for options in option_sets * 2] == [1] * 4 + [0] * 4
    assert count_calls(extra_headers={"X-Api-Key": "rotated"}) == 0
    _, reasoning_prompt, seeded_prompt, routed_prompt = provider.prompts
    assert reasoning_prompt.body["reasoning_effort"] == "high"
    assert seeded_prompt.body["seed"] == 1
    assert reasoning_prompt.body["max_tokens"] > 4000
    assert routed_prompt.headers["X-Route"] == "b"


@pytest.mark.parametrize(
    ("options", "error_text"),
    [
        ({"reasoning": "max"}, "Unsupported value: 'reasoning_effort' does not support 'max'"),
        ({"extra_body": {"temperature": 0.5}}, "Unsupported parameter: 'temperature'"),
        ({"extra_body": {"top_k": 5}}, "Unrecognized request argument supplied: top_k"),
    ],
)
def test_rejected_user_option_fails_the_call(provider, options, error_text):
    provider.answer = lambda prompt: MockError(400, error_text)
    with pytest.raises(RerankError, match="which you set"):
        make_mock_reranker(provider, **options).rerank("q", THREE_PASSAGES)
    assert provider.calls == 1


@pytest.mark.parametrize("class_name", ["OpenAI", "AsyncOpenAI", "Anthropic", "AsyncAnthropic"])
def test_user_sdk_supports_prices_and_batches(provider, tmp_path, class_name):
    import anthropic
    import openai

    is_openai = "OpenAI" in class_name
    sdk = getattr(openai if is_openai else anthropic, class_name)(
        base_url=provider.url if is_openai else provider.root_url,
        api_key="k",
        default_headers={"X-Proxy": "mine"},
    )
    reranker = Reranker("openai:gpt-6-luna" if is_openai else "anthropic:claude-haiku-5-5", sdk=sdk)
    assert reranker.rerank("q", THREE_PASSAGES).usage.cost > 0
    assert provider.prompts[0].headers["X-Proxy"] == "mine"
    assert (
        label(reranker, [("other", THREE_PASSAGES)], tmp_path / "out.jsonl", batch=True).done == 1
    )
    assert len(provider.batches) == 1


def test_langchain_chat_model_ranks_and_keys_the_cache(provider, tmp_path):
    from langchain_openai import ChatOpenAI

    def make_reranker(**options):
        model = ChatOpenAI(model="m", base_url=provider.url, api_key="k", max_retries=0, **options)
        return Reranker(model, cache=tmp_path / "answers.sqlite")

    provider.answer = script_responses(MockError(503))
    ranking = make_reranker().rerank("q", THREE_PASSAGES)
    assert get_ranked_indices(ranking) == [1, 0, 2]
    assert ranking.usage.retries == 1
    assert ranking.usage.input_tokens == provider.input_tokens
    assert make_reranker().rerank("q", THREE_PASSAGES).usage.calls == 0
    assert make_reranker(seed=1).rerank("q", THREE_PASSAGES).usage.calls == 1


def test_llama_index_model_ranks():
    from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata

    class FixedReplyLLM(CustomLLM):
        @property
        def metadata(self):
            return LLMMetadata()

        def complete(self, prompt, **options):
            assert "[3] worth 1" in prompt
            return CompletionResponse(text='{"2":9,"1":4,"3":0}')

        stream_complete = complete

    assert get_ranked_indices(Reranker(FixedReplyLLM()).rerank("q", THREE_PASSAGES)) == [1, 0, 2]
