"""The FastAPI app: its routes, its key check, and reading a request's body."""

import asyncio
import hmac
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, nullcontext
from typing import TypeVar

import prometheus_client as prometheus
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from llmrank.core.errors import InputError, check_count
from llmrank.core.loop import get_time
from llmrank.core.option_types import check_option_type
from llmrank.core.ranking import Ranking
from llmrank.core.threads import run_in_new_thread
from llmrank.files.recorded_files import flush_records
from llmrank.providers.endpoint import is_loopback
from llmrank.server.schema import (
    HTTPError,
    check_container_count,
    parse_json_object,
    select_request_type,
)
from llmrank.server.service import RerankService, ServerLimits, run_step
from llmrank.stages.base import Stage

T = TypeVar("T")

_CLIENT_CLOSED_STATUS = 499
_MAX_PORT = 65535
_BODY_READ_TIMEOUT_SECONDS = 10.0  # for each chunk of a request body


def serve(
    reranker: Stage,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    limits: ServerLimits | None = None,
    *,
    mcp: bool = False,
) -> None:
    """Serve `reranker` until SIGINT or SIGTERM, and then finish the requests in flight.

    Args:
        reranker: The reranker. Its models are loaded before the port opens.
        host: The address to bind.
        port: The port to bind. 0 selects any free port.
        api_key: The Bearer token that clients must send.
        limits: The limits on requests. By default, `ServerLimits()`.
        mcp: Whether to serve MCP too, at /mcp.

    Raises:
        InputError: `host` is not a loopback address, and `api_key` is not set.
        FatalError: A model cannot be loaded.
    """
    check_option_type("host", host, "str")
    check_count("port", port, 0)
    if port > _MAX_PORT:
        raise InputError(f"port must be at most {_MAX_PORT}, not {port}")
    if not api_key and not is_loopback(host):
        raise InputError(f"serving on {host!r} requires an API key: set LLMRANK_SERVER_KEY")
    app = create_app(reranker, api_key, limits, mcp=mcp)
    reranker.warm_up()
    uvicorn.run(app, host=host, port=port, access_log=False, timeout_keep_alive=75)


def create_app(
    reranker: Stage,
    api_key: str | None = None,
    limits: ServerLimits | None = None,
    *,
    mcp: bool = False,
) -> FastAPI:
    """Create the ASGI application.

    Args:
        reranker: The reranker. Its models are loaded when the application starts.
        api_key: The Bearer token that clients must send. Without one, only requests with a local
            `Host` header and no `Origin` header are accepted.
        limits: The limits on requests. By default, `ServerLimits()`.
        mcp: Whether to serve MCP too, at /mcp. It requires the `mcp` extra.

    Returns:
        An application that serves /rerank, /v1/rerank, /v2/rerank, /health and /metrics.

    Raises:
        InputError: An argument has the wrong type.
    """
    service = RerankService(reranker, limits)
    check_option_type("api_key", api_key, "str | None")
    check_option_type("mcp", mcp, "bool")
    handlers = _HTTPHandlers(service, api_key)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        await service.load_models()
        async with mcp_endpoint.run() if mcp else nullcontext():
            yield
        await run_in_new_thread(flush_records)  # after SIGTERM, no exit handler runs

    async def handle_mcp(request: Request) -> Response:
        handlers.authorize_request(request)
        async with service.enforce_deadline():  # the tool call has its own, for a tool error
            body = await handlers.read_body(request)
        check_container_count(body)
        return await _run_until_disconnect(mcp_endpoint.answer_request(request, body), request)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    for path in ("/rerank", "/v1/rerank", "/v2/rerank"):
        app.add_api_route(path, handlers.handle_rerank, methods=["POST"])
    if mcp:
        from llmrank.server.mcp import MCPEndpoint

        mcp_endpoint = MCPEndpoint(service)
        app.add_api_route("/mcp", handle_mcp, methods=["POST"])
    app.add_api_route("/health", handlers.handle_health)
    app.add_api_route("/metrics", handlers.handle_metrics)
    app.add_exception_handler(HTTPError, handlers.handle_error)  # type: ignore[arg-type]
    return app


class _HTTPHandlers:
    def __init__(self, service: RerankService, api_key: str | None) -> None:
        self._service, self._api_key = service, api_key
        self._buffered_bytes = 0  # of the request bodies that are still arriving

    async def handle_health(self) -> Response:
        return JSONResponse({"status": "ok"})

    async def handle_metrics(self, request: Request) -> Response:
        self.authorize_request(request)
        metrics = prometheus.generate_latest(self._service.registry)
        return Response(metrics, media_type=prometheus.CONTENT_TYPE_LATEST)

    async def handle_error(self, request: Request, error: HTTPError) -> Response:
        self._service.record_error(error.status)
        headers = {"Retry-After": "1"} if error.status == 429 else None
        return JSONResponse(error.build_body(), error.status, headers)

    async def handle_rerank(self, request: Request) -> Response:
        self.authorize_request(request)
        service, start_time = self._service, get_time()
        async with service.enforce_deadline():
            service.check_capacity()
            body = await self.read_body(request)
            # An upload is not counted as in flight, so a stalled one blocks no other request.
            with service.reserve_capacity():
                values = await run_step(len(body), parse_json_object, body)
                response = service.answer_request(
                    select_request_type(values), values, len(body), start_time, _create_response
                )
                return await _run_until_disconnect(response, request)

    def authorize_request(self, request: Request) -> None:
        if self._api_key:
            scheme, _, token = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                token.encode(), self._api_key.encode()
            ):
                raise HTTPError(401, "send the server's key as a Bearer token")
            return
        # A web page can reach loopback too, by a cross-site POST or by DNS rebinding.
        host = request.url.hostname or ""
        if "origin" in request.headers or not (is_loopback(host) or host == "host.docker.internal"):
            raise HTTPError(403, "without an API key, this server answers only local programs")

    async def read_body(self, request: Request) -> bytes:
        max_bytes, body = self._service.limits.max_body_bytes, bytearray()
        size_error = HTTPError(413, f"the body is larger than {max_bytes:,} bytes")
        if int(request.headers.get("content-length", 0)) > max_bytes:
            raise size_error
        chunks = aiter(request.stream())
        try:
            while (
                chunk := await asyncio.wait_for(anext(chunks, None), _BODY_READ_TIMEOUT_SECONDS)
            ) is not None:
                body += chunk
                self._buffered_bytes += len(chunk)
                if len(body) > max_bytes:
                    raise size_error
                if self._buffered_bytes > max_bytes * self._service.limits.max_requests:
                    raise HTTPError(429, "too many uploads are in progress")
        except TimeoutError:
            raise HTTPError(408, f"the body stalled for {_BODY_READ_TIMEOUT_SECONDS:g} s") from None
        except ClientDisconnect:
            raise _create_disconnect_error() from None
        finally:
            self._buffered_bytes -= len(body)
        return bytes(body)


async def _run_until_disconnect(work: Awaitable[T], request: Request) -> T:
    """Return the result of `work`, or cancel it and raise `HTTPError` if the client disconnects."""
    work_task = asyncio.ensure_future(work)
    # After the body, the only possible message is a disconnect.
    disconnect_task = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not work_task.done():
            raise _create_disconnect_error()
    finally:
        work_task.cancel()
        disconnect_task.cancel()
    return work_task.result()


def _create_disconnect_error() -> HTTPError:
    return HTTPError(_CLIENT_CLOSED_STATUS, "the client disconnected")


def _create_response(body: object, ranking: Ranking) -> Response:
    headers = {"X-LLMRank-Status": ranking.status.value, "X-LLMRank-Score-Kind": ranking.score_kind}
    return JSONResponse(body, headers=headers)
