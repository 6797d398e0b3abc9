"""Passes options through each interface, and prints as JSON what reached `context.options`.

Usage: new_option_probe.py PROVIDER_URL OPTIONS_JSON. test_new_option.py runs it on a copy of the
package that declares those options.
"""

import asyncio
import json
import sys

import haystack
import jsonschema
import mcp
from fastapi.testclient import TestClient
from langchain_core.documents import Document
from llama_index.core.schema import NodeWithScore, TextNode

from llmrank import Reranker
from llmrank.adapters.haystack import LLMRankRanker
from llmrank.adapters.langchain import LLMRankCompressor
from llmrank.adapters.llama_index import LLMRankPostprocessor
from llmrank.cli import app
from llmrank.server import create_app
from llmrank.server.mcp import create_mcp_server
from llmrank.server.service import RerankService

MODEL, PROVIDER_URL, OPTIONS = "openai:gpt-6-luna", sys.argv[1], json.loads(sys.argv[2])
TEXTS = ["worth 1", "worth 2"]

received_options = []
run_without_recording = Reranker.run


async def run_and_record(self, context):
    received_options.append({name: getattr(context.options, name) for name in OPTIONS})
    return await run_without_recording(self, context)


def call_command_line():
    arguments = ["rerank", "in.jsonl", "-o", "out.jsonl", "-m", MODEL, "--base-url", PROVIDER_URL]
    arguments += ["--new-count", "7", "--new-flag", "--new-texts", "a", "--new-texts", "b"]
    app(arguments, standalone_mode=False)


def call_server(reranker, **options):
    client = TestClient(create_app(reranker), base_url="http://localhost")
    client.post("/rerank", json={"query": "q", "documents": TEXTS, **options}).raise_for_status()


async def call_mcp_tool(reranker, **options):
    arguments = {"query": "q", "documents": TEXTS, **options}
    async with mcp.Client(create_mcp_server(RerankService(reranker))) as client:
        [tool] = (await client.list_tools()).tools
        jsonschema.validate(arguments, tool.input_schema)
        await client.call_tool(tool.name, arguments)


def call_langchain(compressor, **options):
    compressor.compress_documents([Document(text) for text in TEXTS], "q", **options)


def call_llama_index(postprocessor):
    nodes = [NodeWithScore(node=TextNode(text=text)) for text in TEXTS]
    postprocessor.postprocess_nodes(nodes, query_str="q")


def call_haystack(ranker, serialize=False, **options):
    pipeline = haystack.Pipeline()
    pipeline.add_component("ranker", ranker)
    if serialize:
        pipeline = haystack.Pipeline.loads(pipeline.dumps(), allowed_modules=["llmrank.*"])
    documents = [haystack.Document(content=text) for text in TEXTS]
    pipeline.run({"ranker": {"query": "q", "documents": documents, **options}})


Reranker.run = run_and_record
plain = Reranker(MODEL, base_url=PROVIDER_URL)
configured = Reranker(MODEL, base_url=PROVIDER_URL, **OPTIONS)
# A "default" case checks that an interface that omits an option keeps the reranker's value.
calls = {
    "rerank": lambda: plain.rerank("q", TEXTS, **OPTIONS),
    "arerank": lambda: asyncio.run(plain.arerank("q", TEXTS, **OPTIONS)),
    "rerank_many": lambda: plain.rerank_many([("q", TEXTS)], **OPTIONS),
    "constructor": lambda: configured.rerank("q", TEXTS),
    "command line": call_command_line,
    "server": lambda: call_server(plain, **OPTIONS),
    "server default": lambda: call_server(configured),
    "mcp": lambda: asyncio.run(call_mcp_tool(plain, **OPTIONS)),
    "mcp default": lambda: asyncio.run(call_mcp_tool(configured)),
    "langchain": lambda: call_langchain(LLMRankCompressor(reranker=plain, **OPTIONS)),
    "langchain call": lambda: call_langchain(LLMRankCompressor(reranker=plain), **OPTIONS),
    "langchain default": lambda: call_langchain(LLMRankCompressor(reranker=configured)),
    "llama_index": lambda: call_llama_index(LLMRankPostprocessor(reranker=plain, **OPTIONS)),
    "llama_index default": lambda: call_llama_index(LLMRankPostprocessor(reranker=configured)),
    "haystack": lambda: call_haystack(LLMRankRanker(plain, **OPTIONS)),
    "haystack socket": lambda: call_haystack(LLMRankRanker(plain), **OPTIONS),
    "haystack default": lambda: call_haystack(LLMRankRanker(configured)),
    "haystack serialized": lambda: call_haystack(
        LLMRankRanker(MODEL, options={"base_url": PROVIDER_URL}, **OPTIONS), serialize=True
    ),
}
options_by_interface = {}
for interface, call_interface in calls.items():
    received_options.clear()
    call_interface()
    options_by_interface[interface] = received_options[-1]
print(json.dumps(options_by_interface))
