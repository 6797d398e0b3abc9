"""Which connection options key a hosted model's stored answers."""

import json
import pickle

import anthropic
import httpx2
import openai
import pytest

from eval.provider import MockError
from llmrank import FatalError, Reranker
from tests.helpers import THREE_PASSAGES, make_mock_reranker

URL = "http://127.0.0.1:9/v1"  # never called
BASE_IDENTITY = "openai:m cd4a9f297a66ee3b"


def get_identity(model="openai:m", **options):
    [pipeline] = Reranker(
        model, **({} if "sdk" in options else {"base_url": URL}) | options
    ).get_clients()
    return pipeline.client.identity


def make_sdk(**options):
    return openai.OpenAI(base_url=URL, api_key="key", **options)


def make_inline_config(model, api_key):
    return json.dumps({"targets": [{"api_key": api_key, "override_params": {"model": model}}]})


ROUTING_HEADERS = [
    "x-portkey-config",
    "x-portkey-virtual-key",
    "x-portkey-provider",
    "X-Routing-Key",
    "X-Model-Token",
    "X-Country-Code",
    "X-Author",
    "X-Design",
]
AUTHENTICATION_HEADERS = [
    "Authorization",
    "X-Api-Key",
    "x-portkey-api-key",
    "x-portkey-aws-session-token",
    "x-portkey-trace-id",
    "X-Provider-Api-Key",
    "Helicone-Auth",
    "Ocp-Apim-Subscription-Key",
    "X-Functions-Key",
    "CF-Access-Client-Secret",
    "X-Gateway-Token",
    "Cookie",
]
ROUTING_OPTIONS = {
    "url query": lambda value: {"base_url": f"{URL}?route={value}&key=secret"},
    "body": lambda value: {"extra_body": {"eos_token": value}},
    "inline config": lambda value: {
        "extra_headers": {"x-portkey-config": make_inline_config(value, "secret")}
    },
    "sdk header": lambda value: {"sdk": make_sdk(default_headers={"X-Route": value})},
    "sdk unknown header": lambda value: {"sdk": make_sdk(default_headers={"X-Tier": value})},
    "sdk query": lambda value: {"sdk": make_sdk(default_query={"route": value})},
    "http client header": lambda value: {
        "sdk": make_sdk(http_client=httpx2.Client(headers={"X-Route": value}))
    },
    "anthropic sdk header": lambda value: {
        "model": "anthropic:m",
        "sdk": anthropic.Anthropic(base_url=URL, api_key="key", default_headers={"X-Route": value}),
    },
}
AUTHENTICATION_OPTIONS = {
    "api_key": lambda value: {"api_key": value},
    "sdk jwt": lambda value: {"sdk": make_sdk(default_headers={"Cf-Access-Jwt-Assertion": value})},
    "sdk header": lambda value: {"sdk": make_sdk(default_headers={"X-Api-Key": value})},
    "sdk query": lambda value: {"sdk": make_sdk(default_query={"code": value})},
}


@pytest.mark.parametrize("header", ROUTING_HEADERS)
def test_identity_changes_with_routing_header(header):
    identity = get_identity(extra_headers={header: "cheap"})
    assert identity != get_identity(extra_headers={header: "strong"})


@pytest.mark.parametrize("make_options", ROUTING_OPTIONS.values(), ids=ROUTING_OPTIONS)
def test_identity_changes_with_routing_option(make_options):
    assert get_identity(**make_options("cheap")) != get_identity(**make_options("strong"))


@pytest.mark.parametrize("provider_name", ["openai", "anthropic"])
def test_identity_changes_with_environment_header(monkeypatch, provider_name):
    variable = f"{provider_name.upper()}_CUSTOM_HEADERS"
    monkeypatch.setenv(variable, "X-Api-Key: secret\nx-portkey-config: cheap")
    identity = get_identity(f"{provider_name}:m")
    monkeypatch.setenv(variable, "X-Api-Key: secret\nx-portkey-config: strong")
    assert identity != get_identity(f"{provider_name}:m")


@pytest.mark.parametrize("header", AUTHENTICATION_HEADERS)
def test_identity_ignores_authentication_header(header):
    assert get_identity(extra_headers={header: "secret"}) == BASE_IDENTITY


@pytest.mark.parametrize(
    "make_options", AUTHENTICATION_OPTIONS.values(), ids=AUTHENTICATION_OPTIONS
)
def test_identity_ignores_authentication_option(make_options):
    assert get_identity(**make_options("secret")) == BASE_IDENTITY


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, BASE_IDENTITY),
        ({"base_url": f"{URL}/?route=a%20b&flag"}, "openai:m 3a4d707b5f5f84d1"),
        ({"base_url": URL.replace("://", "://user:secret@")}, "openai:m bb2efe7e67951c16"),
        ({"base_url": f"{URL}?api-key=secret"}, "openai:m a6f86d400b83020e"),
        ({"extra_body": {"api_key": "secret"}}, "openai:m cd4a9f297a66ee3b 4a133cc71d0e2a05"),
        (
            {"extra_headers": {"Cf-Access-Jwt-Assertion": "secret", "X-Team": "search"}},
            "openai:m cd4a9f297a66ee3b a076e99bfe7a56d9",
        ),
        ({"sdk": make_sdk(default_headers={"X-Via": "proxy", "HTTP-Referer": "a"})}, BASE_IDENTITY),
        ({"reasoning": "high"}, "openai:m cd4a9f297a66ee3b 8f19351b5197d39f"),
        (
            {"extra_body": {"seed": 7, "prompt_cache_key": "a", "stop": ["{"]}},
            "openai:m cd4a9f297a66ee3b bcc9db6524355c5b",
        ),
        (
            {"extra_headers": {"X-Route": '{"b":1, "a":2}', "X-Api-Key": "secret"}},
            "openai:m cd4a9f297a66ee3b 8e7bfd0612f7143b",
        ),
        (
            {"sdk": make_sdk(organization="org", default_headers={"User-Agent": "app"})},
            BASE_IDENTITY,
        ),
        (
            {
                "model": "azure:m",
                "sdk": openai.AzureOpenAI(base_url=URL, api_key="k", api_version="1"),
            },
            "azure:m cd4a9f297a66ee3b",
        ),
    ],
)
def test_identity_matches_stored_value(options, expected):
    assert get_identity(**options) == expected


def test_cache_separates_gateway_configs_and_stores_no_header_value(provider, tmp_path):
    call_counts = []
    for config in ("pc-cheap", "pc-strong", "pc-cheap"):
        headers = {"x-portkey-config": config}
        reranker = make_mock_reranker(
            provider, extra_headers=headers, cache=tmp_path / "cache.sqlite"
        )
        call_counts.append(reranker.rerank("q", THREE_PASSAGES).usage.calls)
    assert call_counts == [1, 1, 0]
    assert b"pc-cheap" not in pickle.dumps(reranker)
    assert b"pc-cheap" not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


def test_error_message_redacts_sdk_header(provider):
    provider.answer = lambda prompt: MockError(401, "hunter2 is wrong")
    sdk = openai.OpenAI(base_url=provider.url, api_key="k", default_headers={"X-Auth": "hunter2"})
    with pytest.raises(FatalError) as error_info:
        Reranker("openai:m", sdk=sdk).rerank("q", THREE_PASSAGES)
    assert "hunter2" not in str(error_info.value)
