"""Which URL a call goes to, and that the secrets in it stay private."""

import pickle
import traceback
from urllib.parse import urlsplit

import httpx2
import pytest

from eval.provider import MockError
from llmrank import FatalError, InputError, Reranker, RerankError, rerank_file
from tests.helpers import THREE_PASSAGES

SECRET = "s3cr3t%2Bvalue/"
QUERY = f"key={SECRET}&route=a&route=b"
PATHS_BY_MODEL = {
    "openai:m": ("/v1", "/v1/chat/completions"),
    "azure:m": ("/openai/v1/", "/openai/v1/chat/completions"),
    "azure:old": ("", "/openai/deployments/old/chat/completions"),
    "anthropic:m": ("/v1", "/v1/messages"),
    "bedrock:claude": ("", "/model/claude/invoke"),
    "vertex:claude": (
        "/v1",
        "/v1/projects/p/locations/global/publishers/anthropic/models/claude:rawPredict",
    ),
    "vllm:m": ("", "/v1/chat/completions"),
    "cohere:m": ("", "/v2/rerank"),
}


@pytest.fixture
def sent_requests(monkeypatch):
    """Replace the HTTP transports with one that records each request, and answers 401."""
    requests = []

    def handle_request(transport, request):
        requests.append(request)
        return httpx2.Response(401, json={})

    async def handle_async_request(transport, request):
        return handle_request(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", handle_request)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", handle_async_request)
    return requests


def send_failing_query(reranker):
    with pytest.raises(RerankError) as error_info:
        reranker.rerank("q", THREE_PASSAGES, trace=True)
    return error_info.value


@pytest.mark.parametrize("model", PATHS_BY_MODEL)
def test_query_string_is_sent_and_never_shown(provider, model, caplog, monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    base_path, expected_path = PATHS_BY_MODEL[model]
    provider.answer = lambda prompt: MockError(401, f"{prompt.path}: s3cr3t+value/ is invalid")
    reranker = Reranker(model, base_url=f"{provider.root_url}{base_path}?{QUERY}", api_key="key")
    with caplog.at_level("DEBUG"):
        error = send_failing_query(reranker)
    path, _, query = provider.prompts[0].path.partition("?")
    assert path == expected_path
    assert query.startswith(QUERY)
    outputs = [caplog.text, traceback.format_exception(error), error.ranking.trace, reranker]
    assert "s3cr3t" not in str([*outputs, pickle.dumps(reranker)])


def test_query_string_reaches_discovery(sent_requests):
    Reranker("llamacpp:m", base_url=f"http://127.0.0.1:9?{QUERY}").warm_up()
    assert sent_requests[0].url.raw_path == f"/props?{QUERY}".encode()


def test_api_version_in_url_replaces_the_default(provider):
    reranker = Reranker("azure:m", base_url=f"{provider.root_url}?api-version=1", api_key="key")
    reranker.rerank("q", THREE_PASSAGES)
    assert urlsplit(provider.prompts[0].path).query == "api-version=1"


def test_job_stores_no_url_secret(provider, tmp_path):
    provider.answer = lambda prompt: MockError(400, f"{prompt.path} {prompt.headers}")
    url = provider.url.replace("://", "://user:s3cr3t@") + "?t=s3cr3t-under-any-name"
    reranker = Reranker("openai:m", base_url=url, on_error="keep", cache=tmp_path / "answers")
    rerank_file(reranker, [("q", THREE_PASSAGES)], tmp_path / "output.jsonl")
    stored_bytes = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"s3cr3t" not in stored_bytes
    assert b"dXNlcjpzM2NyM3Q" not in stored_bytes  # the user-info in Base64


def test_malformed_url_is_rejected_without_its_password():
    with pytest.raises(InputError, match="base_url") as error_info:
        Reranker("openai:m", base_url="http://localhost:s3cr3t/x@127.0.0.1/v1")
    assert "s3cr3t" not in str(error_info.value)


# Ollama's envconfig/config.go: `Host` and `ConnectableHost`.
@pytest.mark.parametrize(
    ("value", "expected_url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:8000", "http://127.0.0.1:8000"),
        (":11435", "http://127.0.0.1:11435"),
        ("[::]:8000", "http://[::1]:8000"),
        ("::1", "http://[::1]:11434"),
        (' "gpu.test" ', "http://gpu.test:11434"),
        ("gpu.test/ollama/", "http://gpu.test:11434/ollama"),
        ("http://gpu.test", "http://gpu.test"),
        ("https://gpu.test/v1", "https://gpu.test"),
        ("ollama.com", "https://ollama.com"),
        ("ollama.com:443", "https://ollama.com"),
    ],
)
def test_ollama_host_is_parsed_as_ollama_does(sent_requests, monkeypatch, value, expected_url):
    monkeypatch.setenv("OLLAMA_HOST", value)
    send_failing_query(Reranker("ollama:m"))
    assert sent_requests[-1].url == f"{expected_url}/v1/chat/completions"


def test_ollama_key_is_sent_to_its_cloud_service(sent_requests, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "key")
    send_failing_query(Reranker("ollama:m", base_url="https://ollama.com"))
    assert sent_requests[-1].headers["Authorization"] == "Bearer key"


# The voyageai package's util.py selects the host by the key's prefix.
@pytest.mark.parametrize(
    ("key", "base_url", "expected_url"),
    [
        ("al-key", None, "https://ai.mongodb.com/v1/rerank"),
        ("pa-key", None, "https://api.voyageai.com/v1/rerank"),
        ("al-key", "http://127.0.0.1:9", "http://127.0.0.1:9/v1/rerank"),
    ],
)
def test_voyage_key_selects_the_host(sent_requests, monkeypatch, key, base_url, expected_url):
    monkeypatch.setenv("VOYAGE_API_KEY", key)
    assert isinstance(send_failing_query(Reranker("voyage:m", base_url=base_url)), FatalError)
    assert sent_requests[-1].url == expected_url


def test_tei_token_header_is_read(monkeypatch):
    async def handle_async_request(transport, request):
        scores = [{"index": 0, "score": 0.9}]
        return httpx2.Response(200, json=scores, headers={"x-compute-tokens": "777"})

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", handle_async_request)
    assert Reranker("tei:m").rerank("q", ["text"]).usage.input_tokens == 777
