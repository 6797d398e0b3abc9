"""The server, over HTTP on loopback."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import cohere
import httpx2
import pytest

from eval.provider import MockError
from llmrank import Reranker
from tests.helpers import (
    THREE_PASSAGES,
    answer_as_oracle,
    build_cli_command,
    get_ranked_indices,
    make_mock_reranker,
    run_cli,
    wait_until,
)

BODY = {"query": "q", "documents": THREE_PASSAGES}
CLIENT_TIMEOUT_SECONDS = 60  # only ends a test that hangs


def post_rerank(url, body=BODY, **options):
    return httpx2.post(f"{url}/rerank", json=body, timeout=CLIENT_TIMEOUT_SECONDS, **options)


def send_raw_request(url, body, content_length):
    """Send `body` with a `content_length` header, and return the open socket."""
    address = "127.0.0.1", httpx2.URL(url).port
    connection = socket.create_connection(address, CLIENT_TIMEOUT_SECONDS)
    head = f"POST /rerank HTTP/1.1\r\nHost: localhost\r\nContent-Length: {content_length}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def block_responses(provider, should_block=lambda prompt: True):
    """Block `provider`'s responses to the matching prompts until the returned event is set."""
    release_event = threading.Event()

    async def answer_when_released(prompt):
        while should_block(prompt) and not release_event.is_set():
            await asyncio.sleep(0.01)
        return answer_as_oracle(prompt)

    provider.answer = answer_when_released
    return release_event


def fallback_client(request):
    return '{"2":9,"1":5,"3":1}'


def test_cohere_v1_client_gets_ranked_documents(start_server):
    response = cohere.Client("secret", base_url=start_server(api_key="secret")).rerank(
        query="q",
        documents=[{"body": text} for text in THREE_PASSAGES],
        rank_fields=["body"],
        return_documents=True,
    )
    assert [result.index for result in response.results] == [1, 0, 2]
    assert [result.document.text for result in response.results] == [
        THREE_PASSAGES[1],
        THREE_PASSAGES[0],
        THREE_PASSAGES[2],
    ]


def test_cohere_v2_client_gets_top_n_results(start_server):
    client = cohere.ClientV2("secret", base_url=start_server(api_key="secret"))
    response = client.rerank(model="any", query="q", documents=THREE_PASSAGES, top_n=2)
    assert [result.index for result in response.results] == [1, 0]
    assert 1 >= response.results[0].relevance_score > response.results[1].relevance_score >= 0
    assert response.meta.tokens.input_tokens > 0


def test_llmrank_cohere_provider_gets_ranking(start_server):
    reranker = Reranker("cohere:any", base_url=start_server(api_key="secret"), api_key="secret")
    assert get_ranked_indices(reranker.rerank("q", THREE_PASSAGES)) == [1, 0, 2]


def test_api_key_protects_every_route_except_health(start_server):
    url = start_server(api_key="secret")
    with pytest.raises(cohere.UnauthorizedError):
        cohere.ClientV2("wrong", base_url=url).rerank(
            model="any", query="q", documents=THREE_PASSAGES
        )
    assert httpx2.get(f"{url}/metrics").status_code == 401
    assert httpx2.get(f"{url}/health").status_code == 200


def test_rerank_ignores_unknown_fields(start_server, provider):
    unknown_fields = {
        "colour": 1,
        "model": "openai:other",
        "base_url": f"{provider.root_url}/other",
    }
    response = post_rerank(start_server(), BODY | {"top_n": None, "trace": []} | unknown_fields)
    assert response.status_code == 200
    assert provider.prompts[0].body["model"] == "gpt-6-luna"
    assert provider.prompts[0].path == "/v1/chat/completions"


def test_response_has_scores_and_usage(start_server):
    body = post_rerank(start_server()).json()
    assert all(result.keys() == {"index", "relevance_score"} for result in body["results"])
    scores = {result["index"]: result["relevance_score"] for result in body["results"]}
    assert scores[1] > scores[0] > scores[2]
    assert body["usage"]["total_tokens"] == sum(body["meta"]["tokens"].values()) > 0


def test_rerank_applies_top_k_and_return_documents(start_server):
    response = post_rerank(start_server(), BODY | {"top_k": 1, "return_documents": True})
    [result] = response.json()["results"]
    assert result["document"] == {"text": "worth 3"}


def test_rerank_accepts_empty_documents(start_server):
    assert post_rerank(start_server(), BODY | {"documents": []}).json()["results"] == []


def test_metrics_count_requests_by_status(start_server):
    url = start_server()
    for _ in range(3):
        post_rerank(url)
    assert 'llmrank_requests_total{status="200"} 3' in httpx2.get(f"{url}/metrics").text


@pytest.mark.parametrize(
    ("request_options", "expected_status", "expected_message"),
    [
        ({"body": {"documents": THREE_PASSAGES}}, 400, "query"),
        ({"body": {"documents": THREE_PASSAGES, "min_score": "high"}}, 400, "query"),
        ({"body": BODY | {"top_n": -1}}, 400, "top_n"),
        ({"body": BODY | {"min_score": "high"}}, 400, "min_score"),
        ({"body": BODY | {"min_score": 2}}, 400, "min_score"),
        ({"body": BODY | {"time_budget": 0}}, 400, "time_budget"),
        ({"body": BODY | {"fields": "text"}}, 400, "fields"),
        ({"body": BODY | {"documents": [1]}}, 400, "document 0"),
        ({"body": None, "content": "[" * 9000}, 400, "not valid JSON"),
        ({"body": BODY | {"documents": THREE_PASSAGES * 2}}, 413, "more than 3"),
        ({"body": BODY | {"query": "q" * 10_000}}, 413, "10,000 bytes"),
        ({"body": None, "content": [b" " * 6000] * 2}, 413, "10,000 bytes"),  # sent chunked
        ({"headers": {"Host": "rebound.example"}}, 403, "local programs"),
        ({"headers": {"Origin": "https://page.example"}}, 403, "local programs"),
    ],
)
def test_rerank_rejects_invalid_request(
    start_server, provider, request_options, expected_status, expected_message
):
    response = post_rerank(start_server(max_documents=3, max_body_bytes=10_000), **request_options)
    assert response.status_code == expected_status
    assert expected_message in response.json()["message"]
    assert provider.calls == 0


def test_rerank_limits_instruction_length(start_server):
    response = post_rerank(start_server(), BODY | {"instruction": "x" * 10_001})
    assert response.status_code == 400
    assert "instruction" in response.json()["message"]


@pytest.mark.parametrize("failure", ["private words", MockError(401)])
def test_failed_judgment_gives_502_or_fallback_and_logs_no_text(
    start_server, provider, caplog, failure
):
    provider.answer = lambda prompt: failure
    assert (
        post_rerank(start_server(make_mock_reranker(provider, on_error="keep"))).status_code == 502
    )
    fallback_body = post_rerank(
        start_server(make_mock_reranker(provider, fallback=fallback_client))
    ).json()
    assert fallback_body["degraded"]
    assert "took over" in fallback_body["meta"]["warnings"][0]
    assert "502" in caplog.text
    assert "private" not in caplog.text
    assert "worth" not in caplog.text


def test_full_queue_gives_429_until_client_disconnects(start_server, provider):
    url, release_event = start_server(max_requests=1), block_responses(provider)
    body = json.dumps(BODY).encode()
    with send_raw_request(url, body, len(body)):
        wait_until(lambda: provider.in_flight_count)
        response = post_rerank(url)
        assert response.status_code == 429
        assert response.headers["retry-after"] == "1"
    wait_until(lambda: 'status="499"} 1' in httpx2.get(f"{url}/metrics").text)
    wait_until(lambda: not provider.in_flight_count)  # the model's call was cancelled too
    release_event.set()
    assert post_rerank(url).status_code == 200


def test_request_deadline_gives_504(start_server, provider):
    block_responses(provider)
    assert post_rerank(start_server(request_deadline=0.2)).status_code == 504


@pytest.mark.slow
def test_serve_command_requires_api_key_beyond_loopback(provider):
    process = run_cli("serve", "-m", "openai:m", "--base-url", provider.url, "--host", "0.0.0.0")
    assert process.returncode == 2
    assert "LLMRANK_SERVER_KEY" in process.stderr


@pytest.mark.slow
def test_serve_command_finishes_in_flight_request_after_sigterm(provider):
    release_event = block_responses(provider)
    process = subprocess.Popen(
        build_cli_command("serve", "-m", "openai:m", "--base-url", provider.url, "--port", 0),
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"LLMRANK_SERVER_KEY": "secret"},
    )
    try:
        url = next(
            word for line in process.stderr for word in line.split() if word.startswith("http")
        )
        assert url.startswith("http://127.0.0.1:")
        with ThreadPoolExecutor() as executor:
            future = executor.submit(post_rerank, url, headers={"Authorization": "Bearer secret"})
            wait_until(lambda: provider.in_flight_count)
            process.send_signal(signal.SIGTERM)
            assert "Shutting down" in process.stderr.readline()
            release_event.set()
            assert future.result().status_code == 200
        assert "shutdown complete" in process.communicate()[1]
    finally:
        process.kill()


def test_rerank_applies_rank_fields(start_server, provider):
    url = start_server()
    body = BODY | {
        "documents": [{"text": text, "title": "Heading", "price": 2.5} for text in THREE_PASSAGES]
    }
    post_rerank(url, body)
    assert post_rerank(url, body | {"rank_fields": ["text", "price"]}).status_code == 200
    assert [prompt.passages[0] for prompt in provider.prompts] == [
        "Heading: worth 2",
        "text: worth 2\nprice: 2.5",
    ]


def test_rerank_applies_min_score_and_instruction_to_chat_query(start_server, provider):
    body = {
        "query": [{"role": "user", "content": "q"}],
        "documents": ["worth 90", *THREE_PASSAGES],
        "min_score": 0.5,
        "instruction": "Be kind.",
    }
    results = post_rerank(start_server(), body).json()["results"]
    assert [result["index"] for result in results] == [0]
    assert "Be kind." in provider.prompts[-1].text


def test_stalled_uploads_do_not_block_other_requests(start_server, monkeypatch):
    monkeypatch.setattr("llmrank.server.app._BODY_READ_TIMEOUT_SECONDS", None)
    url = start_server(max_requests=2)
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(send_raw_request(url, b"{", 99))
        assert post_rerank(url).status_code == 200


def test_stalled_upload_gives_408(start_server, monkeypatch):
    monkeypatch.setattr("llmrank.server.app._BODY_READ_TIMEOUT_SECONDS", 0.1)
    with send_raw_request(start_server(), b"{", 99) as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 408")
