"""A Model Context Protocol (MCP) server with one tool, over stdio or streamable HTTP."""

import asyncio
import logging
from contextlib import AbstractAsyncContextManager
from typing import Any

from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message

import llmrank
from llmrank.core.environment import require_extra
from llmrank.core.errors import LLMRankError
from llmrank.core.loop import get_time
from llmrank.core.ranking import Ranking
from llmrank.server.mcp_schema import (
    INPUT_SCHEMA,
    OUTPUT_SCHEMA,
    TOOL_DESCRIPTION,
    TOOL_NAME,
    ToolRequest,
)
from llmrank.server.schema import HTTPError
from llmrank.server.service import RerankService, ServerLimits
from llmrank.stages.base import Stage

require_extra("mcp", "mcp")

from mcp import MCPError, types  # noqa: E402
from mcp.server import Server  # noqa: E402
from mcp.server.stdio import stdio_server  # noqa: E402
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager  # noqa: E402

logger = logging.getLogger("llmrank")

_TOOL = types.Tool(
    name=TOOL_NAME,
    title="Rerank documents",
    description=TOOL_DESCRIPTION,
    input_schema=INPUT_SCHEMA,
    output_schema=OUTPUT_SCHEMA,
    annotations=types.ToolAnnotations(read_only_hint=True),
)


def serve_stdio(reranker: Stage, limits: ServerLimits | None = None) -> None:
    """Serve MCP on standard input and output, until the input ends.

    Args:
        reranker: The reranker. Its models load in the background, and only tool calls wait.
        limits: The limits on tool calls. By default, `ServerLimits()`.

    Raises:
        InputError: An argument has the wrong type.
    """
    asyncio.run(_run_stdio_server(RerankService(reranker, limits)))


async def _run_stdio_server(service: RerankService) -> None:
    async def preload_models() -> None:
        try:
            await service.load_models()
        except LLMRankError as error:  # each tool call tries again, and returns its error
            logger.warning("%s", error)

    server = create_mcp_server(service)
    async with stdio_server() as (reader, writer):  # it redirects other output to standard error
        preload_task = asyncio.create_task(preload_models())
        await server.run(reader, writer, server.create_initialization_options())
        preload_task.cancel()


class MCPEndpoint:
    """Streamable HTTP for `service`, without sessions. The app checks the key and the `Host`."""

    def __init__(self, service: RerankService) -> None:
        self._session_manager = StreamableHTTPSessionManager(
            create_mcp_server(service),
            json_response=True,
            stateless=True,
            max_request_body_size=service.limits.max_body_bytes,
        )

    def run(self) -> AbstractAsyncContextManager[None]:
        """Return the context manager that must enclose all requests."""
        return self._session_manager.run()

    async def answer_request(self, request: Request, body: bytes) -> Response:
        """Return the SDK's response to `request`, whose `body` the app has already read."""
        incoming: asyncio.Queue[Message] = asyncio.Queue()
        outgoing: asyncio.Queue[Message] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": body})
        await self._session_manager.handle_request(request.scope, incoming.get, outgoing.put)
        start, *chunks = (outgoing.get_nowait() for _ in range(outgoing.qsize()))
        content = b"".join(chunk["body"] for chunk in chunks)
        return Response(content, start["status"], Headers(raw=start["headers"]))


def create_mcp_server(service: RerankService) -> Server[Any]:
    """Return the SDK's server, whose tool calls `service` answers."""

    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_TOOL])

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name != TOOL_NAME:
            message = f"unknown tool {call.name!r:.60}: the only one is {TOOL_NAME!r}"
            raise MCPError(types.INVALID_PARAMS, message)
        try:
            return await _answer_call(service, call.arguments or {})
        except (HTTPError, LLMRankError) as error:  # the latter is a failure to load a model
            service.record_error(error.status if isinstance(error, HTTPError) else 502)
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    return Server(
        "llmrank", version=llmrank.__version__, on_list_tools=list_tools, on_call_tool=call_tool
    )


async def _answer_call(service: RerankService, arguments: dict[str, Any]) -> types.CallToolResult:
    async with service.enforce_deadline():
        with service.reserve_capacity():
            await service.load_models()
            return await service.answer_request(
                ToolRequest, arguments, len(to_json(arguments)), get_time(), _create_result
            )


def _create_result(body: object, ranking: Ranking) -> types.CallToolResult:
    text = types.TextContent(text=to_json(body).decode())  # for clients that read only the text
    return types.CallToolResult(content=[text], structured_content=body)
