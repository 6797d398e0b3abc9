"""The same work through each interface, and the server under load."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from eval.common import create_argument_parser, print_table, time_call
from llmrank import Reranker, read_queries, rerank_file
from llmrank.local_models import DEFAULT_CROSS_ENCODER

parser = create_argument_parser(__doc__, ["interfaces", "features", "load"])
parser.add_argument("--seconds", type=int, default=120)
parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
parser.add_argument("--sizes", type=int, nargs="+", default=[5, 100], help="for `features`")
ARGS = parser.parse_args()
QUERIES = list(read_queries(ARGS.data / "dl22" / "bm25.jsonl"))  # nothing was tuned on these
TEXTS = [document.text for query in QUERIES for document in query.documents]
RERANKER = Reranker(DEFAULT_CROSS_ENCODER).warm_up()
SERVE_ARGUMENTS = ["-m", "llmrank", "serve", "--model", DEFAULT_CROSS_ENCODER, "--mcp"]
TOOLS = [
    {
        "name": f"tool_{index}",
        "description": text[:100],
        "input_schema": {"properties": {"url": {}}},
    }
    for index, text in enumerate(TEXTS)
]
FEATURES: dict[str, dict[str, Any]] = {
    "Plain": {},
    "evidence": {"evidence": True},
    "max_context_tokens": {"max_context_tokens": 300},
    "deduplicate": {"deduplicate": True},
    "2 subqueries": {"subqueries": [query.text for query in QUERIES[:2]]},
}

Interface = Callable[..., object]  # (documents, **options)


@contextmanager
def run_server() -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, *SERVE_ARGUMENTS, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            next(line for line in process.stderr if b"running on" in line)
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()


def format_flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for element in value if isinstance(value, list) else [value]:
            yield flag if element is True else f"{flag}={element}"


@contextmanager
def open_interfaces() -> Iterator[dict[str, Interface]]:
    """Start the servers, and yield a function for each interface, by its name."""
    import cohere
    import haystack
    import mcp
    from anyio.from_thread import start_blocking_portal
    from langchain_core.documents import Document
    from llama_index.core.schema import NodeWithScore, TextNode

    from llmrank.adapters.haystack import LLMRankRanker
    from llmrank.adapters.langchain import LLMRankCompressor
    from llmrank.adapters.llama_index import LLMRankPostprocessor

    query = QUERIES[0].text

    def run_job(documents: list[Any], top_k: int | None = None, **options: Any) -> None:
        reranker = Reranker(RERANKER, **options) if options else RERANKER
        output_path = Path(temporary_directory, "out.trec")
        rerank_file(reranker, [(query, documents)], output_path, top_k=top_k, keep_state=False)

    def run_command_line(documents: list[Any], **options: Any) -> None:
        command = [sys.executable, "-m", "llmrank", "rerank", "-", "-m", DEFAULT_CROSS_ENCODER]
        line = json.dumps({"query": query, "candidates": documents})
        command += format_flags(options)
        subprocess.run(command, input=line, text=True, check=True, capture_output=True)

    def call_server(documents: list[Any], **options: Any) -> None:
        request_options = {"additional_body_parameters": options}
        client.rerank(model="", query=query, documents=documents, request_options=request_options)

    def call_tool(mcp_client: mcp.Client, documents: list[Any], **options: Any) -> None:
        arguments = {"query": query, "documents": documents, **options}
        if (result := portal.call(mcp_client.call_tool, "rerank", arguments)).is_error:
            raise RuntimeError(result.content[0].text)

    def connect_tool(server: mcp.StdioServerParameters | str) -> Interface:
        mcp_client = stack.enter_context(portal.wrap_async_context_manager(mcp.Client(server)))
        call_tool(mcp_client, TEXTS[:1])  # waits until the model has loaded
        return partial(call_tool, mcp_client)

    with ExitStack() as stack:
        url, _ = stack.enter_context(run_server())
        temporary_directory = stack.enter_context(tempfile.TemporaryDirectory())
        portal = stack.enter_context(start_blocking_portal())
        client = cohere.ClientV2("none", base_url=url)
        stdio_server = mcp.StdioServerParameters(
            command=sys.executable, args=SERVE_ARGUMENTS, env=dict(os.environ)
        )
        yield {
            "rerank": partial(RERANKER.rerank, query),
            "arerank": lambda texts, **options: asyncio.run(
                RERANKER.arerank(query, texts, **options)
            ),
            "rerank_file": run_job,
            "llmrank rerank (a new process)": run_command_line,
            "llmrank serve, by Cohere's SDK": call_server,
            "MCP over stdio": connect_tool(stdio_server),
            "MCP over HTTP": connect_tool(f"{url}/mcp"),
            "LangChain": lambda texts, **options: LLMRankCompressor(
                reranker=RERANKER, **options
            ).compress_documents(list(map(Document, texts)), query),
            "LlamaIndex": lambda texts, **options: LLMRankPostprocessor(
                reranker=RERANKER, **options
            ).postprocess_nodes(
                [NodeWithScore(node=TextNode(text=text)) for text in texts], query_str=query
            ),
            "Haystack": lambda texts, **options: LLMRankRanker(RERANKER, **options).run(
                query, [haystack.Document(content=text) for text in texts]
            ),
        }


def measure_milliseconds(interface: Interface, documents: list[Any], **options: Any) -> str:
    repeat_count = ARGS.repeats if len(documents) < 1000 else 1
    seconds = [time_call(lambda: interface(documents, **options))[1] for _ in range(repeat_count)]
    return f"{1000 * min(seconds):,.0f}"


def benchmark_interfaces() -> None:
    with open_interfaces() as interfaces:
        rows = (
            [name, *(measure_milliseconds(interface, TEXTS[:count]) for count in (5, 100, 1000))]
            for name, interface in interfaces.items()
        )
        print_table(
            "The cross-encoder, milliseconds", ["Interface", "5 passages", "100", "1,000"], rows
        )


def benchmark_features() -> None:
    def measure_row(name: str, interface: Interface, document_count: int) -> Iterator[str]:
        yield name
        for options in FEATURES.values():
            yield measure_milliseconds(interface, TEXTS[:document_count], top_k=5, **options)
        if name in ("LangChain", "LlamaIndex", "Haystack"):  # they take their own documents
            yield ""
        else:
            yield measure_milliseconds(interface, TOOLS[:document_count], top_k=5)

    with open_interfaces() as interfaces:
        for document_count in ARGS.sizes:
            print_table(
                f"The top 5 of {document_count} by the cross-encoder, milliseconds",
                ["Interface", *FEATURES, "Tool definitions"],
                (list(measure_row(*item, document_count)) for item in interfaces.items()),
            )


def benchmark_load() -> None:
    requests = [
        (query.text, [document.text for document in query.documents[:20]]) for query in QUERIES
    ]
    rankings, library_seconds = time_call(lambda: RERANKER.rerank_many(requests * 4))
    expected = [[(hit.index, hit.score) for hit in ranking] for ranking in rankings]
    request_indices, matches, memory_samples = cycle(range(len(requests))), [], []

    async def run_client(session: aiohttp.ClientSession, end_time: float) -> None:
        while time.monotonic() < end_time:
            query, texts = requests[index := next(request_indices)]
            async with session.post(
                "/v2/rerank", json={"query": query, "documents": texts}
            ) as response:
                results = (await response.json()).get("results", [])
            matches.append(
                [(result["index"], result["relevance_score"]) for result in results]
                == expected[index]
            )

    async def run_clients(url: str, process: psutil.Process) -> None:
        async with aiohttp.ClientSession(url) as session:
            client_tasks = asyncio.gather(
                *(run_client(session, time.monotonic() + ARGS.seconds) for _ in range(64))
            )
            while not client_tasks.done():
                with suppress(TimeoutError):
                    await asyncio.wait_for(asyncio.shield(client_tasks), ARGS.seconds / 4)
                memory_samples.append(f"{process.memory_info().rss / 1e6:.0f}")

    with run_server() as server:
        server_seconds = time_call(lambda: asyncio.run(run_clients(*server)))[1]
    library_rate, server_rate = len(rankings) / library_seconds, len(matches) / server_seconds
    rows = {
        "Wrong or failed answers": f"{matches.count(False)} of {len(matches):,}",
        "Requests a second, the library": f"{library_rate:.1f}",
        "Requests a second, the server": f"{server_rate:.1f} ({server_rate / library_rate:.0%})",
        "Memory at each quarter, MB": ", ".join(memory_samples[:4]),
    }
    print_table(f"64 clients for {ARGS.seconds} s, 20 passages a request", ["", ""], rows.items())


BENCHMARKS = {
    "interfaces": benchmark_interfaces,
    "features": benchmark_features,
    "load": benchmark_load,
}
for part in ARGS.only:
    BENCHMARKS[part]()
