"""The MCP server, through the SDK's client, over stdio and over HTTP on loopback."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from eval.provider import MockError
from llmrank import FatalError, Reranker
from llmrank.core.options import EXPOSED_OPTION_TYPES
from llmrank.server import ServerLimits
from llmrank.server.mcp import create_mcp_server
from llmrank.server.service import RerankService
from tests.evidence.conftest import word_overlap  # noqa: F401
from tests.helpers import make_mock_reranker, wait_until
from tests.server.test_server import BODY, block_responses, fallback_client, post_rerank

LIST_TOOLS_MESSAGE = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
# Its models print, and load only once the file in the last argument exists.
SLOW_LOADING_SERVER = """
import asyncio, os, sys
from llmrank import Reranker, cli

async def prepare_all(self):
    print("loading", flush=True)
    while not os.path.exists(release_path):
        await asyncio.sleep(0.01)

Reranker.prepare_all, release_path = prepare_all, sys.argv.pop()
cli.main()
"""


@pytest.fixture
def call_tool(provider):
    """A function that calls the tool of a new in-process server, and returns the result."""

    async def call_in_process(arguments, reranker=None, **limits):
        service = RerankService(reranker or make_mock_reranker(provider), ServerLimits(**limits))
        async with mcp.Client(create_mcp_server(service)) as client:
            return await client.call_tool("rerank", BODY | arguments)

    return lambda *arguments, **limits: asyncio.run(call_in_process(*arguments, **limits))


@asynccontextmanager
async def connect_over_http(url, headers=None, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http_client,
        mcp.Client(
            streamable_http_client(f"{url}/mcp", http_client=http_client), mode=mode
        ) as client,
    ):
        yield client


async def call_over_http(url, **options):
    async with connect_over_http(url, **options) as client:
        return await client.call_tool("rerank", BODY)


def get_indices(result):
    return [entry["index"] for entry in result.structured_content["results"]]


def get_error_message(result):
    assert result.is_error
    assert result.structured_content is None
    return result.content[0].text


@pytest.mark.slow
def test_stdio_server_answers_before_its_models_load(provider, tmp_path):
    release_path, protocol_errors = tmp_path / "release", []
    arguments = ["-c", SLOW_LOADING_SERVER, "serve", "--mcp", "--model", "openai:gpt-6-luna"]
    arguments += ["--base-url", provider.url, str(release_path)]
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    async def record_error(message):
        if isinstance(message, Exception):
            protocol_errors.append(message)

    async def run_session():
        async with mcp.Client(server, mode="legacy", message_handler=record_error) as client:
            tools = (await client.list_tools()).tools
            release_path.touch()
            return tools, await client.call_tool("rerank", BODY)

    [tool], result = asyncio.run(run_session())
    assert {*tool.input_schema["properties"]} == {*BODY, "top_k", *EXPOSED_OPTION_TYPES}
    assert get_indices(result) == [1, 0, 2]
    assert protocol_errors == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_http_client_with_key_gets_ranking(start_server, mode):
    url, headers = start_server(api_key="secret", mcp=True), {"Authorization": "Bearer secret"}
    assert get_indices(asyncio.run(call_over_http(url, headers=headers, mode=mode))) == [1, 0, 2]


@pytest.mark.parametrize(
    ("server_options", "headers", "expected_status"),
    [
        ({}, {}, 200),
        ({"mcp": False}, {}, 404),
        ({"api_key": "secret"}, {"Authorization": "Bearer wrong"}, 401),
        ({}, {"Host": "rebound.example"}, 403),
        ({}, {"Origin": "http://page.example"}, 403),
        ({"max_body_bytes": 20}, {}, 413),
    ],
)
def test_http_endpoint_applies_the_servers_checks(
    create_client, server_options, headers, expected_status
):
    client = create_client(**{"mcp": True} | server_options)
    response = client.post("/mcp", json=LIST_TOOLS_MESSAGE, headers=headers)
    assert response.status_code == expected_status


def test_tool_calls_share_capacity_with_rerank_requests(start_server, provider):
    url, release_event = start_server(mcp=True, max_requests=1), block_responses(provider)

    async def call_while_full():
        request_task = asyncio.create_task(asyncio.to_thread(post_rerank, url))
        await asyncio.to_thread(wait_until, lambda: provider.prompts)
        try:
            return await call_over_http(url)
        finally:
            release_event.set()
            await request_task

    assert "max_requests=1" in get_error_message(asyncio.run(call_while_full()))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_disconnect_ends_the_tool_call(start_server, provider, mode):
    url, release_event = start_server(mcp=True), block_responses(provider)

    async def abandon_call():
        call_task = asyncio.create_task(call_over_http(url, mode=mode))
        await asyncio.to_thread(wait_until, lambda: provider.prompts)
        call_task.cancel()
        await asyncio.wait([call_task])

    asyncio.run(abandon_call())
    wait_until(lambda: "llmrank_requests_in_hand 0.0" in httpx2.get(f"{url}/metrics").text)
    release_event.set()


def test_result_identifies_documents_without_repeating_them(call_tool):
    tool = {"name": "get_tides", "description": "worth 3", "inputSchema": {}}
    result = call_tool({"documents": ["worth 2 " + "x" * 500, tool, "worth 1"], "top_k": 2})
    first_entry, second_entry = result.structured_content["results"]
    assert first_entry.keys() == {"index", "id", "score"}
    assert first_entry["id"] == "get_tides"
    assert second_entry["preview"] == "worth 2 " + "x" * 72
    assert result.structured_content["degraded"] is False
    assert json.loads(result.content[0].text) == result.structured_content


@pytest.mark.usefixtures("word_overlap")
def test_result_carries_evidence(call_tool):
    [entry] = call_tool({"evidence": True, "top_k": 1}).structured_content["results"]
    assert entry["excerpt"] == "worth 3"
    assert entry["spans"] == [[0, 7]]


@pytest.mark.parametrize(
    ("arguments", "limits", "expected_message"),
    [
        ({"topk": 1}, {}, "the nearest valid one is 'top_k'"),
        ({"trace": True}, {}, "unknown option 'trace'"),
        ({"min_score": 2}, {}, "min_score runs from 0 to 1"),
        ({"documents": "worth 1"}, {}, "documents: "),
        ({}, {"max_documents": 2}, "more than 2 documents"),
        ({}, {"max_body_bytes": 20}, "max_body_bytes=20"),
    ],
)
def test_invalid_call_is_a_tool_error(call_tool, provider, arguments, limits, expected_message):
    assert expected_message in get_error_message(call_tool(arguments, **limits))
    assert provider.prompts == []


def test_failed_judgment_is_a_tool_error(call_tool, provider):
    provider.answer = lambda prompt: MockError(500)
    reranker = make_mock_reranker(provider, retries=0, on_error="keep")
    assert "500" in get_error_message(call_tool({}, reranker))


def test_model_that_cannot_load_is_a_tool_error(call_tool, provider, monkeypatch):
    async def fail_to_load(reranker):
        raise FatalError("no such model")

    monkeypatch.setattr(Reranker, "prepare_all", fail_to_load)
    assert get_error_message(call_tool({})) == "no such model"


def test_fallback_ranking_is_marked_degraded(call_tool, provider):
    provider.answer = lambda prompt: MockError(500)
    reranker = make_mock_reranker(provider, retries=0, fallback=fallback_client)
    body = call_tool({}, reranker).structured_content
    assert body["degraded"] is True
    assert "500" in body["warnings"][0]
