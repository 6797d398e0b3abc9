"""`llmrank serve`."""

import os
import signal
from typing import Annotated, Any

from typer import Option

from llmrank.cli.options import add_option_groups, create_reranker_group

_DEFAULT_HOST, _DEFAULT_PORT = "127.0.0.1", 8000


@add_option_groups(reranker_options=create_reranker_group())
def serve(
    reranker_options: dict[str, Any],
    mcp: Annotated[
        bool,
        Option(
            "--mcp",
            help="Offer reranking as an MCP tool: over stdio, or with --port or --host, at /mcp.",
        ),
    ] = False,
    host: Annotated[
        str | None,
        Option(
            help="A non-loopback address requires LLMRANK_SERVER_KEY.", show_default=_DEFAULT_HOST
        ),
    ] = None,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, help="0 selects any free port.", show_default=str(_DEFAULT_PORT)),
    ] = None,
    max_body_bytes: Annotated[
        int, Option(help="The limit on a request's size (status 413).")
    ] = 16_000_000,
    max_documents: Annotated[
        int, Option(help="The limit on a request's documents (status 413).")
    ] = 1000,
    max_requests: Annotated[
        int, Option(help="The limit on requests in flight (status 429).")
    ] = 128,
    request_deadline: Annotated[
        float, Option(help="Seconds for a request, queueing included (status 504).")
    ] = 120,
) -> None:
    """Serve /rerank, /v1/rerank and /v2/rerank, in the formats of Cohere, Jina and TEI, or MCP."""
    from llmrank import Reranker
    from llmrank.core.environment import require_extra

    if mcp:  # before the check for the `serve` extra, which this one includes
        require_extra("mcp", "mcp")
    from llmrank import server

    limits = server.ServerLimits(max_body_bytes, max_documents, max_requests, request_deadline)
    reranker = Reranker(**reranker_options)
    if mcp and host is None and port is None:
        from llmrank.server.mcp import serve_stdio

        if reranker.config.record:
            signal.signal(signal.SIGTERM, _flush_and_terminate)
        serve_stdio(reranker, limits)
        return
    host, port = _DEFAULT_HOST if host is None else host, _DEFAULT_PORT if port is None else port
    api_key = os.environ.get("LLMRANK_SERVER_KEY", "").strip()
    server.serve(reranker, host, port, api_key, limits, mcp=mcp)


def _flush_and_terminate(signal_number: int, frame: object) -> None:
    """Write the queued records, and then let the signal end the process."""
    from llmrank.files.recorded_files import flush_records

    flush_records()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
